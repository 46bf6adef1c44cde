"""Random data, laid out in memory as users have it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

import planish
from planish._bench.harness import Setting

T = TypeVar("T")

CACHE_LINE = 64

# Half of all draws are dense.
ARRANGEMENTS = ["dense"] * 4 + ["strided", "sliced", "transposed", "unaligned"]


def pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> int:
    """An integer from `low` to `high`, each octave as likely as another."""
    return int(np.exp(rng.uniform(np.log(low), np.log(max(high, low) + 1))))


def noise(rng: np.random.Generator, shape: Sequence[int], dtype: str = "float32") -> np.ndarray:
    """Normal values. Long arrays repeat, since drawing 256 MB takes seconds."""
    count = min(int(np.prod(shape)), 100_003)
    values: np.ndarray = rng.standard_normal(count)
    if dtype.startswith("complex"):
        values = values + 1j * rng.standard_normal(count)
    return np.resize(values.astype(dtype), shape)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    memory = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@dataclass(frozen=True)
class Operand:
    """Dense memory, and a view that works on any library's copy of it."""

    storage: np.ndarray
    view: Callable[[Any], Any] = lambda storage: storage

    @property
    def numpy(self) -> np.ndarray:
        array: np.ndarray = self.view(self.storage)
        return array

    def for_planish(self, setting: Setting) -> Any:
        if setting.interface == "numpy":
            return self.numpy
        return self.view(planish.asarray(self.storage, setting.device))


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
