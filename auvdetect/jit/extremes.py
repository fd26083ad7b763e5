"""`min` and `max` of numbers as plain instructions. numba's own compiles a function for each mix of types."""

import operator
from typing import Any

from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


def least(*values: Any) -> Any:
    return min(values)


def greatest(*values: Any) -> Any:
    return max(values)


def _define(function: Any, beats: Any) -> None:
    @infer_global(function)
    class _Template(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            kinds = [types.unliteral(arg) for arg in args]
            if len(kinds) < 2 or not all(isinstance(kind, types.Number | types.Boolean) for kind in kinds):
                return None
            common = self.context.unify_types(*kinds)
            return common(*[common] * len(kinds))

    @lower_builtin(function, types.VarArg(types.Any))
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        """As in Python, the earlier value wins a tie, and wins against NaN."""
        compare = context.get_function(beats, types.boolean(*signature.args[:2]))
        best = args[0]
        for value in args[1:]:
            best = builder.select(compare(builder, (value, best)), value, best)
        return best


_define(least, operator.lt)
_define(greatest, operator.gt)
