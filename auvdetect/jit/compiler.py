"""numba's compiler, cut down to what allocation-free kernels need.

As it comes, numba optimises each function three times and makes machine code of it, and then does all that again inside
each caller. Here a step is only translated. Its kernel links all its steps in, and is optimised once.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as llvm
from numba import _dynfunc, types  # type: ignore[attr-defined]
from numba.core import ir, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, _LowerResult
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.registry import CPUDispatcher

from auvdetect.jit import extremes
from auvdetect.jit.lowering import LeanLower


class _StepLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def finalize(self) -> None:
        """Its own steps are left for the kernel to link, once each."""
        self._finalize_final_module()


class _KernelLibrary(JITCodeLibrary):
    _optimize_functions = _StepLibrary._optimize_functions

    def finalize(self) -> None:
        needed: dict[Any, None] = {}  # a set that keeps its order
        waiting = list(self._linking_libraries)
        while waiting:
            if (library := waiting.pop()) not in needed:
                needed[library] = None
                waiting += library._linking_libraries if isinstance(library, _StepLibrary) else ()
        self._own = {function.name for function in self._final_module.functions if not function.is_declaration}
        self._linking_libraries = list(needed)
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.name not in self._own:
                # LLVM may then drop unused arguments, and the function itself once it is inlined.
                function.linkage = llvm.Linkage.internal
        passes, builder = self._codegen._module_pass_manager(opt=2)
        passes.run(self._final_module, builder)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "auvdetect_lowering"
    lowering_class = LeanLower

    def run_pass(self, state: Any) -> bool:
        is_step = state.flags.no_cpython_wrapper
        kind = _StepLibrary if is_step else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.flags.no_compile = is_step
        super().run_pass(state)
        if is_step:
            # Callers find a step by an entry point, though nothing ever enters by it.
            lowered = state.cr
            module = lowered.fndesc.lookup_module()
            entry = _dynfunc.make_function(module, lowered.fndesc.qualname, "", 0, lowered.env, (state.library,))
            state.targetctx.insert_user_function(entry, lowered.fndesc, [state.library])
            state.cr = _LowerResult(lowered.fndesc, lowered.call_helper, entry, lowered.env)
        return True


@register_pass(mutates_CFG=False, analysis_only=False)
class _PlainExtremes(FunctionPass):
    _name = "auvdetect_plain_extremes"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                if isinstance(name := assignment.value, ir.Global) and (name.value is min or name.value is max):
                    name.value = extremes.least if name.value is min else extremes.greatest
        return False


_signatures: dict[Any, Any] = {}


@contextmanager
def _remembering_signatures(context: Any) -> Iterator[None]:
    """To type one `a + b`, numba tries every meaning of `+` that it knows, and does so again for the next one.

    The garbage collector rests meanwhile: a compilation makes millions of objects and frees few.
    """
    if "resolve_function_type" in vars(context):  # a step, inside its kernel's compilation
        yield
        return
    resolve, collecting = context.resolve_function_type, gc.isenabled()

    def remembered(function: Any, args: Any, keywords: Any) -> Any:
        # A dispatcher compiles when it is asked, so it always is.
        if keywords or isinstance(function, types.Dispatcher):
            return resolve(function, args, keywords)
        key = function, *(arg if isinstance(arg, types.Type) else repr(arg) for arg in args)
        if (signature := _signatures.get(key)) is None:
            signature = _signatures[key] = resolve(function, args, keywords)
        return signature

    context.resolve_function_type = remembered
    gc.disable()
    try:
        yield
    finally:
        del context.resolve_function_type
        if collecting:
            gc.enable()


class LeanCompiler(CompilerBase):
    """Has no passes for closures, contexts, array expressions, literal unrolling or parallel loops."""

    def compile_extra(self, function: Any) -> Any:
        with _remembering_signatures(self.state.typingctx):
            return super().compile_extra(function)

    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("lean")
        for kind in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            _PlainExtremes,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.AnnotateTypes,
            _Lowering,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(kind, kind.__name__)
        manager.finalize()
        return [manager]


class Step(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Otherwise each constant argument would compile the step again.
        return super().get_call_template([types.unliteral(arg) for arg in args], kws)

    def _compile_for_args(self, *args: Any, **kws: Any) -> Any:
        raise TypeError(f"{self.py_func.__name__} is a step: only a kernel can call it")

    def add_overload(self, cres: Any) -> None:
        self.overloads[tuple(cres.signature.args)] = cres
