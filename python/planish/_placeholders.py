"""What a function sees of its placeholders while `compile` traces it."""

from __future__ import annotations

import operator
import sys
import threading
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType

_PACKAGE = str(Path(__file__).parent / "_")[:-1]

# A recipe sets `place` to where its step was first traced.
replaying = threading.local()


def users_place() -> str:
    """Return the file and line of the innermost call from outside planish."""
    if place := getattr(replaying, "place", ""):
        return str(place)
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return "" if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"


def name_the_line(error: Exception, place: str = "") -> None:
    """Add the user's line to the message of an error that came up during a trace."""
    frames = traceback.walk_tb(error.__traceback__)
    places = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames]
    place = place or next((each for each in places[::-1] if not each.startswith(_PACKAGE)), "")
    is_plain = (
        type(error) in (ValueError, TypeError, IndexError, BufferError) and len(error.args) == 1
    )
    if place and is_plain and place not in str(error):
        error.args = (f"{error}, at {place}",)


def _traced(symbol: str, function: Callable[..., Any]) -> tuple[Any, Any]:
    """Return an operator and its reflection, which stay traced among integers."""

    def apply(left: Any, right: Any) -> Any:
        if all(isinstance(each, int | Length) for each in (left, right)):
            return Length(_core.record(symbol, (left, right)))
        return _fixed(function)[0](left, right)

    return apply, lambda right, left: apply(left, right)


def _fixed(function: Callable[..., Any]) -> tuple[Any, Any]:
    """Return an operator and its reflection, which take the lengths as plain numbers."""

    def apply(*operands: Any) -> Any:
        return function(*(int(each) if isinstance(each, Length) else each for each in operands))

    return apply, lambda right, left: apply(left, right)


class Length:
    """The length of a placeholder's axis, which is only known at each call.

    It stays free through + - * // % and into a slice, `reshape` or `broadcast_to`. Any other use
    makes it a constant, which is an error if the function's operations leave it free.
    """

    def __init__(self, traced: _core.Array) -> None:
        self.traced_length = traced

    def __index__(self) -> int:
        return _core.fix_length(self.traced_length)

    def __neg__(self) -> Any:
        return 0 - self

    def __repr__(self) -> str:
        return f"Length({_core.length_value(self.traced_length)})"

    __add__, __radd__ = _traced("+", operator.add)
    __sub__, __rsub__ = _traced("-", operator.sub)
    __mul__, __rmul__ = _traced("*", operator.mul)
    __floordiv__, __rfloordiv__ = _traced("//", operator.floordiv)
    __mod__, __rmod__ = _traced("%", operator.mod)
    __truediv__, __rtruediv__ = _fixed(operator.truediv)
    __pow__, __rpow__ = _fixed(operator.pow)
    __lt__, __gt__ = _fixed(operator.lt)
    __le__, __ge__ = _fixed(operator.le)
    __eq__ = _fixed(operator.eq)[0]
    __bool__ = _fixed(bool)[0]
    __hash__ = _fixed(hash)[0]


def shape_of(placeholder: _core.Array) -> tuple[Length, ...]:
    """Return `placeholder.shape`."""
    axes = range(placeholder.ndim)
    return tuple(Length(_core.record("length", (placeholder, axis))) for axis in axes)
