"""Making and describing arrays."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Sequence

    from planish._types import Data, DTypeLike

_EDGE_ITEMS = 3
_MOST_SHOWN = 1000
_PICKLE_VERSION = 1


def asarray(x: Data, device: str | None = None) -> _core.Array:
    """Return `x` as an `Array` on `device`, without a copy if it lives there already."""
    return _core.asarray(x, device)


def frombuffer(buffer: object, dtype: DTypeLike, shape: int | Sequence[int]) -> _core.Array:
    """Return an `Array` over the first bytes of `buffer`, which is copied only if misaligned.

    4-bit and 1-bit types are packed, low bits first, as `Array.tobytes` writes them. A `shape` of
    -1 takes all the elements there are.
    """
    return _core.frombuffer(buffer, dtype, shape)


def _edges_of(array: _core.Array) -> _core.Array:
    """Return `array` with each long axis cut down to its ends, and a spare item at each."""
    kept = _EDGE_ITEMS + 1
    order, shape, view = [], [], array
    for axis, length in enumerate(array.shape):
        order.append(axis)
        shape.append(min(length, 2 * kept))
        if length > 2 * kept:
            order.append(view.ndim)
            view = view.window(axis, kept, step=length - kept)
    return view.transpose(order).reshape(shape)


def describe(array: _core.Array) -> str:
    """Return `repr(array)`, reading only the elements that it shows."""
    if array.device == "placeholder":
        return f"Array(placeholder, shape={_core.spec_of(array)[0]}, dtype={array.dtype})"
    is_long = math.prod(array.shape) > _MOST_SHOWN
    values = np.array2string(
        np.asarray(_edges_of(array) if is_long else array),
        separator=", ",
        prefix="Array(",
        edgeitems=_EDGE_ITEMS,
        threshold=0 if is_long else _MOST_SHOWN,
    )
    return f"Array({values}, shape={array.shape}, dtype={array.dtype}, device='{array.device}')"


def reduce(array: _core.Array) -> tuple[object, tuple[object, ...]]:
    """Return what pickle stores for `array`."""
    fields = (array.tobytes(), str(array.dtype), array.shape, array.device)
    return unpickle, (_PICKLE_VERSION, *fields)


def unpickle(version: int, *fields: Any) -> _core.Array:
    """Rebuild an `Array`. Pickles name this function, so it must stay here."""
    if version != _PICKLE_VERSION:
        raise ValueError(f"Array: a pickle of version {version} needs a later planish")
    data, dtype, shape, device = fields
    return frombuffer(bytearray(data), dtype, shape).to(device)
