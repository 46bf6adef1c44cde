"""Makes MLX report a Metal GPU, which programs ask about before they use their kernels.

Where MLX has no GPU at all, `mx.gpu` becomes the CPU under another name.
"""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from typing import TYPE_CHECKING, Any

import mlx.core as mx

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

HAS_METAL: bool = mx.metal.is_available()

_Device: Any = mx.Device
_STREAM_TYPES = [getattr(mx, name) for name in ("Stream", "ThreadLocalStream") if hasattr(mx, name)]
_STREAM_MAKERS = ["new_stream", "new_thread_local_stream", "new_thread_unsafe_stream"]


class _Gpu(_Device):  # type: ignore[misc]
    """The CPU to MLX's operations, and the GPU to whatever compares it."""

    def __eq__(self, other: object) -> bool:
        return _is_gpu(other)

    def __ne__(self, other: object) -> bool:
        return not _is_gpu(other)

    def __hash__(self) -> int:
        return hash(mx.DeviceType.gpu)

    def __repr__(self) -> str:
        return "Device(gpu, 0)"

    @property
    def type(self) -> Any:
        return mx.DeviceType.gpu


_GPU = _Gpu(mx.cpu)


def _is_gpu(device: object) -> bool:
    return getattr(device, "type", device) is mx.DeviceType.gpu


def _device(kind: Any, index: int = 0) -> Any:
    return _GPU if _is_gpu(kind) else _Device(getattr(kind, "type", kind), index)


class _DeviceClass(type):
    """Lets `mx.Device(mx.gpu)` give our GPU."""

    def __call__(cls, type: Any, index: int = 0) -> Any:
        return _device(type, index)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _Device)


class _Streams:
    """Keeps track of which device is the default, and of which streams are the GPU's."""

    def __init__(self) -> None:
        self._default = _GPU
        self._on_gpu: set[str] = set()
        self._this_thread = threading.local()
        self._default_stream = mx.default_stream
        self._stream = mx.stream

    def default_device(self) -> Any:
        return self._default

    def set_default_device(self, device: Any) -> None:
        self._default = _device(device)

    def device_of(self, stream: Any) -> Any:
        return _GPU if repr(stream) in self._on_gpu else _Device(mx.cpu)

    def new_stream(self, make: Callable[[Any], Any], device: Any) -> Any:
        stream = make(_device(device))
        if _is_gpu(device):
            self._on_gpu.add(repr(stream))
        return stream

    def default_stream(self, device: Any) -> Any:
        if not _is_gpu(device):
            return self._default_stream(device)
        if not hasattr(self._this_thread, "stream"):
            self._this_thread.stream = mx.new_stream(_GPU)
        return self._this_thread.stream

    @contextlib.contextmanager
    def stream(self, s: Any) -> Iterator[None]:
        before = self._default
        with self._stream(_GPU if _is_gpu(s) else s):
            self._default = _device(getattr(s, "device", s))
            try:
                yield
            finally:
                self._default = before


def _add_gpu() -> None:
    streams = _Streams()
    module: Any = mx  # whose names are about to change their types
    module.gpu = _GPU
    module.Device = _DeviceClass("Device", (), {})
    equals = mx.DeviceType.__eq__
    module.DeviceType.__eq__ = lambda kind, other: (
        NotImplemented if other is _GPU else equals(kind, other)
    )
    for name in ("default_device", "set_default_device", "default_stream", "stream"):
        setattr(mx, name, getattr(streams, name))
    for name in _STREAM_MAKERS:
        if hasattr(mx, name):
            setattr(mx, name, functools.partial(streams.new_stream, getattr(mx, name)))
    for stream_type in _STREAM_TYPES:
        stream_type.device = property(streams.device_of)


def _metal_info(describe: Callable[..., dict[str, Any]], *args: Any, **kwargs: Any) -> Any:
    """Adds the keys that programs read once they have found Metal."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    sizes = ("memory_size", "max_recommended_working_set_size", "max_buffer_length")
    names = {"architecture": "planish", "device_name": "planish"}
    return dict.fromkeys(sizes, memory) | names | describe(*args, **kwargs)


@functools.cache
def pretend() -> None:
    if HAS_METAL:
        return
    if not mx.is_available(mx.gpu):
        _add_gpu()
    mx.metal.is_available = lambda: True
    mx.device_info = mx.metal.device_info = functools.partial(
        _metal_info, getattr(mx, "device_info", dict)
    )
