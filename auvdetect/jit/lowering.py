"""From typed numba IR to LLVM, by a short way for the few statements of which kernels mostly consist.

numba's own way serves counted references and debuggers, and emits several times as many instructions. Every statement
without a short way here still goes that way.
"""

import operator
from collections import Counter
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.lowering import Lower
from numba.np.arrayobj import load_item, store_item

from auvdetect.jit import arrays
from auvdetect.jit.arrays import WORD, Index

# numba chooses other code for these when an operand is a constant.
_BY_CONSTANT = (operator.pow, operator.ipow, operator.contains)
_RANGE, _RANGE_ITERATOR = types.range_state64_type, types.range_iter64_type
_LAST = 2**63 - 1
_implementations: dict[tuple[Any, Any], Any] = {}


class LeanLower(Lower):
    def lower_function_body(self) -> Any:
        """A variable that is assigned once needs no slot, so long as its block comes before those that read it."""
        assigned = Counter(one.target.name for block in self.blocks.values() for one in block.find_insts(ir.Assign))
        self._once = {name for name, count in assigned.items() if count == 1}
        self._values: dict[str, Any] = {}
        self._members: dict[Any, list[Any]] = {}  # of the tuples, slices and ranges built here
        self._singly_assigned_vars: set[str] = set()
        self.blkmap = {label: self.function.append_basic_block(f"B{label}") for label in self.blocks}
        self.pre_lower()
        entry = self.builder.basic_block
        graph = compute_cfg_from_blocks(self.func_ir.blocks)
        for label in (*graph.topo_order(), *graph.dead_nodes()):
            self.builder.position_at_end(self.blkmap[label])
            for statement in self.blocks[label].body:
                self.loc = statement.loc
                self.lower_inst(statement)
        self.post_lower()
        return entry

    def incref(self, kind: Any, value: Any) -> None:
        pass

    decref = incref

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if name in self._once and name not in self.varmap:
            self._values[name] = value
        else:
            self.builder.store(value, self.getvar(name))

    def loadvar(self, name: str) -> Any:
        return self._values[name] if name in self._values else self.builder.load(self.getvar(name))

    def lower_inst(self, statement: Any) -> None:
        if isinstance(statement, ir.Assign):
            name = statement.target.name
            self.storevar(self.lower_assign(self.typeof(name), statement), name)
        elif not (isinstance(statement, ir.SetItem | ir.StaticSetItem) and self._set_item(statement)):
            super().lower_inst(statement)

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        short_way = getattr(self, f"_{expression.op}", None)
        value = short_way(kind, expression) if short_way else None
        return super().lower_expr(kind, expression) if value is None else value

    def _as(self, variable: Any, kind: Any) -> Any:
        return self.context.cast(self.builder, self.loadvar(variable.name), self.typeof(variable.name), kind)

    def _built(self, kind: Any, members: list[Any]) -> Any:
        value = self.context.get_value_type(kind)(None)
        for place, member in enumerate(members):
            value = self.builder.insert_value(value, member, place)
        self._members[value] = members
        return value

    def _member(self, value: Any, place: int) -> Any:
        return self._members[value][place] if value in self._members else self.builder.extract_value(value, place)

    def _binop(self, kind: Any, expression: Any) -> Any:
        signature = self.fndesc.calltypes[expression]
        if expression.fn in _BY_CONSTANT or not all(
            isinstance(arg, types.Number | types.Boolean) for arg in signature.args
        ):
            return None
        if (key := (expression.fn, signature)) not in _implementations:
            _implementations[key] = self.context.get_function(*key)
        operands = [self._as(*pair) for pair in zip((expression.lhs, expression.rhs), signature.args, strict=True)]
        value = _implementations[key](self.builder, operands)
        return self.context.cast(self.builder, value, signature.return_type, kind)

    _inplace_binop = _binop

    def _build_tuple(self, kind: Any, expression: Any) -> Any:
        return self._built(kind, [self._as(*pair) for pair in zip(expression.items, kind, strict=True)])

    def _call(self, kind: Any, expression: Any) -> Any:
        function, given = getattr(self.typeof(expression.func.name), "typing_key", None), expression.args
        kinds = [self.typeof(variable.name) for variable in given]
        if expression.vararg or expression.kws:
            return None
        if function is len and type(kinds[0]) is types.Array:
            return self.context.cast(
                self.builder, arrays.size_of(self.builder, self.loadvar(given[0].name), 0), types.intp, kind
            )
        if function is range and kind == _RANGE:
            limits = [self._as(variable, types.intp) for variable in given]
            return self._built(
                kind, ([WORD(0), *limits] if len(limits) == 1 else limits) + [WORD(1)] * (len(limits) < 3)
            )
        if function is slice and kind == types.slice2_type and len(given) == 2:
            ends = zip(given, kinds, (0, _LAST), strict=True)
            limits = [WORD(usual) if own == types.none else self._as(end, types.intp) for end, own, usual in ends]
            return self._built(kind, [*limits, WORD(1)])
        return None

    def _getiter(self, kind: Any, expression: Any) -> Any:
        if self.typeof(expression.value.name) != _RANGE:
            return None
        start, stop, step = (self._member(self.loadvar(expression.value.name), place) for place in range(3))
        counter = cgutils.alloca_once(self.builder, WORD)
        self.builder.store(start, counter)
        return self._built(kind, [counter, stop, step, counter])

    def _iternext(self, kind: Any, expression: Any) -> Any:
        if self.typeof(expression.value.name) != _RANGE_ITERATOR:
            return None
        builder = self.builder
        counter, stop, step = (self._member(self.loadvar(expression.value.name), place) for place in range(3))
        index = builder.load(counter)
        builder.store(builder.add(index, step, flags=["nsw"]), counter)
        rising = builder.icmp_signed(">", step, WORD(0))
        valid = builder.select(rising, builder.icmp_signed("<", index, stop), builder.icmp_signed(">", index, stop))
        return self._built(kind, [index, valid])

    def _pair_first(self, kind: Any, expression: Any, place: int = 0) -> Any:
        pair = self.loadvar(expression.value.name)
        return self._members[pair][place] if pair in self._members else None

    def _pair_second(self, kind: Any, expression: Any) -> Any:
        return self._pair_first(kind, expression, 1)

    def _locate(self, array: Any, index: Any) -> tuple[Any, list[tuple[Any, int]]] | None:
        """As `arrays.locate`, for variables. None unless the index is of integers and slices without a step."""
        if index is None or type(self.typeof(array.name)) is not types.Array or self.context.enable_boundscheck:
            return None
        kind, value = self.typeof(index.name), self.loadvar(index.name)
        several = isinstance(kind, types.BaseTuple)
        indices: list[Index] = []
        for place, own in enumerate(kind if several else [kind]):
            part = self._member(value, place) if several else value
            if isinstance(own, types.Integer):
                indices.append(self.context.cast(self.builder, part, own, types.intp))
            elif isinstance(own, types.SliceType) and not own.has_step:
                indices.append((self._member(part, 0), self._member(part, 1)))
            else:
                return None
        return arrays.locate(self.builder, self.typeof(array.name), self.loadvar(array.name), indices)

    def _getitem(self, kind: Any, expression: Any) -> Any:
        index = expression.index if expression.op == "getitem" else expression.index_var
        if not (place := self._locate(expression.value, index)):
            return None
        whole, (address, axes) = self.typeof(expression.value.name), place
        if axes:
            array = self.loadvar(expression.value.name)
            return arrays.view(self.builder, self.context.get_value_type(kind), array, address, axes)
        return self.context.cast(self.builder, load_item(self.context, self.builder, whole, address), whole.dtype, kind)

    _static_getitem = _getitem

    def _set_item(self, statement: Any) -> bool:
        index = statement.index if isinstance(statement, ir.SetItem) else statement.index_var
        if not (place := self._locate(statement.target, index)) or place[1]:
            return False
        whole = self.typeof(statement.target.name)
        store_item(self.context, self.builder, whole, self._as(statement.value, whole.dtype), place[0])
        return True
