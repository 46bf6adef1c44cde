"""Devices, threads, caches and traces."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from planish import _core


def devices() -> list[str]:
    """Return the devices that work in this process, "cpu" first. This starts each GPU's driver."""
    return _core.devices()


def set_default_device(name: str | None) -> None:
    """Set where host data runs when a call names no device. None restores the automatic choice."""
    _core.set_default_device(name)


def synchronize() -> None:
    """Wait for all queued GPU work, and raise if any of it failed."""
    _core.synchronize()


def instruction_set() -> str:
    """Return the SIMD kernels in use: "baseline", "avx2", "avx512" or "neon"."""
    return _core.instruction_set()


def set_num_threads(n: int) -> None:
    """Set the most threads that one call uses on "cpu", the caller's included."""
    _core.set_num_threads(n)


def get_num_threads() -> int:
    """Return the thread limit: by default OMP_NUM_THREADS, or else the CPUs that we may use.

    In a process with torch, the default is at most `torch.get_num_threads()`.
    """
    return _core.get_num_threads()


class CacheInfo(NamedTuple):
    """How full one cache or memory pool is. `bytes` never exceeds `capacity`."""

    entries: int
    bytes: int
    capacity: int


def cache_info() -> dict[str, CacheInfo]:
    """Return the state of each cache and memory pool that has been used, by name."""
    return {name: CacheInfo(**fields) for name, fields in _core.cache_info().items()}


def clear_cache() -> None:
    """Free all cached plans, pipelines and idle memory."""
    _core.clear_cache()


class TracedCall(NamedTuple):
    """One call: where it ran, by which algorithms (joined by "+"), and the shaders dispatched."""

    operation: str
    device: str
    algorithm: str
    dispatches: list[str]


class Trace:
    """The calls that a `with trace()` block has made so far."""

    def __init__(self) -> None:
        self._recorder: _core.Trace | None = _core.Trace()
        self._calls: list[TracedCall] = []

    @property
    def calls(self) -> list[TracedCall]:
        if self._recorder is not None:
            self._calls = [TracedCall(**fields) for fields in self._recorder.calls()]
        return self._calls

    def _stop(self) -> None:
        self._calls, self._recorder = self.calls, None

    def __iter__(self) -> Iterator[TracedCall]:
        return iter(self.calls)

    def __len__(self) -> int:
        return len(self.calls)

    def __getitem__(self, index: int) -> TracedCall:
        return self.calls[index]

    def __repr__(self) -> str:
        return f"Trace({self.calls})"


@contextmanager
def trace() -> Iterator[Trace]:
    """Record the device, algorithm and dispatches of each call that this thread makes."""
    record = Trace()
    try:
        yield record
    finally:
        record._stop()
