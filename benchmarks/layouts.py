"""Data laid out in memory as users have it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from planish._bench.operands import Operand, aligned_copy

# Half of all draws are dense.
ARRANGEMENTS = ["dense"] * 4 + ["strided", "sliced", "transposed", "unaligned"]


def permute(array: Any, axes: tuple[int, ...]) -> Any:
    return array.permute(axes) if hasattr(array, "permute") else array.transpose(axes)


def reverse_axes(array: Any) -> Any:
    return permute(array, tuple(reversed(range(array.ndim))))


def arrange(values: np.ndarray, arrangement: str = "dense") -> Operand:
    """`values`, which have at least one axis, in one of ARRANGEMENTS, or "aligned"."""
    shape, length = values.shape, values.shape[-1]
    match arrangement:
        case "dense":  # wherever numpy's allocator puts it
            return Operand(np.ascontiguousarray(values))
        case "aligned":
            return Operand(aligned_copy(values))
        case "strided":  # one channel of interleaved stereo
            return Operand(np.repeat(values, 2, -1), lambda storage: storage[..., ::2])
        case "sliced":
            wider = np.concatenate([values, values[..., :3]], -1)
            return Operand(wider, lambda storage: storage[..., :length])
        case "transposed":
            return Operand(values.T.copy(), reverse_axes)
        case "unaligned":
            longer = np.concatenate([values.flat[:1], values.ravel()])
            return Operand(longer, lambda storage: storage[1:].reshape(shape))
    raise ValueError(f"unknown arrangement {arrangement!r}")


def label(shape: Sequence[int], *notes: object) -> str:
    """Such as "3x400 float64 strided". Notes that are empty, or the usual, are left out."""
    unusual = [str(note) for note in notes if note and note not in ("dense", "aligned")]
    return " ".join(["x".join(map(str, shape)), *unusual])
