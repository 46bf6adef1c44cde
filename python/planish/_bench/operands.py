"""Random data, and views of it that every library can take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

import planish
from planish._bench.harness import Setting

T = TypeVar("T")

CACHE_LINE = 64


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
