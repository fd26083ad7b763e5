"""A numba pipeline that optimises each kernel once, together with its steps. All code generation is numba's own.

As it comes, numba optimises each function three times and makes machine code of it, and then does all that again inside
each caller. Here a step is only translated to LLVM's language, and its kernel links it in. That is for the first start
alone: the detector gives the same results at the same speed without this pipeline, but takes much longer to compile.
"""

from typing import Any

import llvmlite.binding as llvm
from numba import _dynfunc, types  # type: ignore[attr-defined]
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, _LowerResult
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.registry import CPUDispatcher


class _StepLibrary(JITCodeLibrary):
    """Holds a step's code unoptimised, and makes no machine code of it."""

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
    """Links in every step that a kernel reaches, once each, and optimises the whole."""

    _optimize_functions = _StepLibrary._optimize_functions

    def finalize(self) -> None:
        needed: dict[Any, None] = {}  # a set that keeps its order
        waiting = list(self._linking_libraries)
        while waiting:
            if (library := waiting.pop()) not in needed:
                needed[library] = None
                if isinstance(library, _StepLibrary):
                    waiting += library._linking_libraries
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
class _LowerIntoLibrary(typed_passes.NativeLowering):
    """numba's lowering pass, with one of the libraries above in place of its own."""

    _name = "auvdetect_lowering"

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


class LeanCompiler(CompilerBase):
    """Has no passes for closures, contexts, array expressions, literal unrolling or parallel loops."""

    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("lean")
        for kind in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.AnnotateTypes,
            _LowerIntoLibrary,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(kind, kind.__name__)
        manager.finalize()
        return [manager]


class Step(CPUDispatcher):
    """The dispatcher of a step. It has no wrapper for Python, so a call from there raises and does not crash."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Otherwise each constant argument would compile the step again.
        return super().get_call_template([types.unliteral(arg) for arg in args], kws)

    def _compile_for_args(self, *args: Any, **kws: Any) -> Any:
        raise TypeError(f"{self.py_func.__name__} is a step: only a kernel can call it")

    def add_overload(self, cres: Any) -> None:
        self.overloads[tuple(cres.signature.args)] = cres
