"""The hooks that `scipy.fft.set_backend` and `set_global_backend` look for."""

import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from planish.fft import _cosine, _transforms

__ua_domain__ = "numpy.scipy.fft"

_FOURIER = {
    name + axes
    for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
    for axes in ("", "2", "n")
}
_COSINE = {"dct", "idct", "dst", "idst", "dctn", "idctn", "dstn", "idstn"}


def __ua_function__(
    method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Run one of scipy's functions. What we decline, scipy does itself."""
    result = _transform(method.__name__, args, kwargs)
    if result is NotImplemented and _is_last_backend():
        with sys.modules["scipy.fft"].set_backend("scipy", only=True):
            return method(*args, **kwargs)
    return result


def _is_last_backend() -> bool:
    """Whether we are in scipy's own place, as `set_global_backend` puts us, and not before it."""
    scipy_fft = sys.modules["scipy.fft"]
    try:
        with scipy_fft.skip_backend(sys.modules["planish.fft"]):
            scipy_fft.fft([0.0])
    except NotImplementedError:
        return True
    return False


def _transform(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name not in _FOURIER and name not in _COSINE:
        return NotImplemented
    shape_names = ("s", "axes") if _has_several_axes(name) else ("n", "axis")
    positional: tuple[str, ...] = ("x", *shape_names, "norm", "overwrite_x", "workers")
    if name in _COSINE:
        positional = ("x", "type", *positional[1:], "orthogonalize")
    arguments = dict(zip(positional, args, strict=False), **kwargs)

    x = arguments.pop("x")
    workers = arguments.pop("workers", None)
    arguments.pop("overwrite_x", None)
    if arguments.pop("plan", None) is not None or not _is_valid_worker_count(workers):
        return NotImplemented
    if hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray):
        return NotImplemented  # scipy may hand another library's array to that library
    try:
        if _means_something_else(name, np.ndim(x), arguments):
            return NotImplemented
        return getattr(_cosine if name in _COSINE else _transforms, name)(x, **arguments)
    except (TypeError, ValueError):
        # Long doubles and the like, or bad arguments, for which callers expect scipy's errors.
        return NotImplemented


def _has_several_axes(name: str) -> bool:
    return name.endswith(("2", "n"))


def _is_valid_worker_count(workers: Any) -> bool:
    return workers is None or (workers != 0 and workers >= -(os.cpu_count() or 1))


def _means_something_else(name: str, rank: int, arguments: dict[str, Any]) -> bool:
    """Whether scipy and numpy, whose rules we follow, read these axes and lengths differently."""
    if not _has_several_axes(name):
        return False
    axes = arguments.get("axes", (-2, -1) if name.endswith("2") else None)
    if axes is None:
        return name.endswith("2")
    listed = np.atleast_1d(axes).tolist()
    return not listed or rank == 0 or len({axis % rank for axis in listed}) < len(listed)
