"""Python's arithmetic operators on `Array`, which are those of `planish.math`."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from planish import _core
from planish._placeholders import Length

if TYPE_CHECKING:
    from collections.abc import Callable

_FUNCTIONS = {
    "add": _core.add,
    "sub": _core.subtract,
    "mul": _core.multiply,
    "truediv": _core.divide,
    "pow": _core.pow,
}


def _kind(operand: Any) -> str:
    return str(getattr(getattr(operand, "dtype", None), "kind", "f"))


def _in_parts(operand: Any) -> Any:
    """Return a view with a last axis for the real and imaginary parts, of one if it is real."""
    if isinstance(operand, int | float):
        return operand
    array: Any = _core.asarray(operand, None)[..., None]
    return array.view(np.finfo(array.dtype).dtype) if _kind(array) == "c" else array


def _apply(name: str, left: Any, right: Any) -> Any:
    left, right = (int(each) if isinstance(each, Length) else each for each in (left, right))
    kinds = _kind(left) + _kind(right)
    if "c" not in kinds and (kinds.strip("iub") or not _is_beside_numpy(left, right)):
        return _FUNCTIONS[name](left, right)

    # Complex numbers add, and are scaled, part by part.
    is_sum = kinds == "cc" and name in ("add", "sub")
    is_scaling = kinds.count("c") == 1 and (
        name == "mul" or (name == "truediv" and kinds[0] == "c")
    )
    if is_sum or is_scaling:
        parts = _core.copy(_FUNCTIONS[name](_in_parts(left), _in_parts(right)))
        return parts.view(np.result_type(parts.dtype, np.complex64))[..., 0]
    if _is_beside_numpy(left, right):
        return getattr(operator, name)(np.asarray(left), np.asarray(right))
    raise TypeError(f"Array: {name} is not defined for the dtypes {left.dtype} and {right.dtype}")


def _is_beside_numpy(left: Any, right: Any) -> bool:
    """Whether numpy can do what planish.math does not: integer and complex arithmetic."""
    return any(isinstance(each, np.ndarray | np.generic) for each in (left, right))


def _method(name: str, is_reflected: bool) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        return _apply(name, other, self) if is_reflected else _apply(name, self, other)

    return method


def install() -> None:
    """Give `Array` its operators."""
    methods: dict[str, Any] = {"__neg__": lambda self: _apply("mul", self, -1)}
    methods["__array_priority__"] = 100  # so that numpy leaves `ndarray * Array` to us
    for name in _FUNCTIONS:
        methods |= {f"__{name}__": _method(name, False), f"__r{name}__": _method(name, True)}
    for name, method in methods.items():
        setattr(_core.Array, name, method)
