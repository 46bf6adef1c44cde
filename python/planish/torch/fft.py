"""A stand-in for `torch.fft`. Every transform, and every gradient, is one of three operators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch.fft import fftfreq, fftshift, ifftshift, rfftfreq
from torch.nn import functional

import planish
from planish.torch._library import define

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    Axes = Sequence[int] | int | None
    Transform = Callable[..., torch.Tensor]

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "hfft2",
    "hfftn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

# The norm that gives the opposite direction the same scale.
_OPPOSITE = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def _scale_paired_bins(spectrum: torch.Tensor, dim: int, n: int, factor: float) -> torch.Tensor:
    """Scale the bins that stand for two of the full spectrum: all but 0 and n / 2."""
    bins = torch.arange(spectrum.shape[dim], device=spectrum.device)
    factors = torch.where((bins > 0) & (2 * bins < n), factor, 1.0).to(spectrum.real.dtype)
    return spectrum * factors.reshape(-1, *[1] * (spectrum.ndim - 1 - dim))


def _fftn_backward(_: Any, grad: torch.Tensor, *args: Any) -> list[torch.Tensor]:
    _, dims, is_inverse, norm = args
    return [_fftn(grad, dims, not is_inverse, _OPPOSITE[norm])]


def _rfftn_backward(_: Any, grad: torch.Tensor, *args: Any) -> list[torch.Tensor]:
    _, dims, n, norm = args
    return [_irfftn(_scale_paired_bins(grad, dims[-1], n, 0.5), dims, n, _OPPOSITE[norm])]


def _irfftn_backward(_: Any, grad: torch.Tensor, *args: Any) -> list[torch.Tensor]:
    _, dims, n, norm = args
    return [_scale_paired_bins(_rfftn(grad, dims, n, _OPPOSITE[norm]), dims[-1], n, 2.0)]


def _complex_in(module: Any) -> Transform:
    return lambda x, dims, is_inverse, norm: (module.ifftn if is_inverse else module.fftn)(
        x, None, dims, norm
    )


def _real_in(function: Any) -> Transform:
    return lambda x, dims, n, norm: function(x, [*(x.shape[d] for d in dims[:-1]), n], dims, norm)


# `n` is the number of real samples along the last of `dims`, which `x` must fit already.
_fftn = define(
    "fftn(Tensor x, int[] dims, bool inverse, str norm) -> Tensor",
    _complex_in(planish.fft),
    _complex_in(torch.fft),
    _fftn_backward,
    is_linear=True,
)
_rfftn = define(
    "rfftn(Tensor x, int[] dims, SymInt n, str norm) -> Tensor",
    _real_in(planish.fft.rfftn),
    _real_in(torch.fft.rfftn),
    _rfftn_backward,
    is_linear=True,
)
_irfftn = define(
    "irfftn(Tensor x, int[] dims, SymInt n, str norm) -> Tensor",
    _real_in(planish.fft.irfftn),
    _real_in(torch.fft.irfftn),
    _irfftn_backward,
    is_linear=True,
)


def _axes(name: str, rank: int, s: Any, dim: Any) -> tuple[list[int], list[int]]:
    """Return the axes, counted from the first, and the length asked of each, or -1."""
    s = [s] if isinstance(s, int) else s
    if dim is None:
        dim = range(rank) if s is None else range(-len(s), 0)
    given = [dim] if isinstance(dim, int) else list(dim)
    dims = [each % rank for each in given if -rank <= each < rank]
    if not dims or len(dims) != len(given):
        raise IndexError(f"{name}: dim {given} is out of range for {rank} dimensions")
    lengths = [-1] * len(dims) if s is None else list(s)
    if not len(set(dims)) == len(dims) == len(lengths):
        raise ValueError(f"{name}: dim must be distinct and match s, got {dims} and {lengths}")
    return dims, lengths


def _resize(x: torch.Tensor, dim: int, length: int) -> torch.Tensor:
    if length == x.shape[dim]:
        return x
    return functional.pad(x, [0, 0] * (x.ndim - 1 - dim) + [0, length - x.shape[dim]])


def _transform(kind: str, x: torch.Tensor, s: Any, dim: Axes, norm: str | None) -> torch.Tensor:
    norm = "backward" if norm is None else norm
    if norm not in _OPPOSITE:
        raise ValueError(f"{kind}: norm must be 'backward', 'forward' or 'ortho', got {norm!r}")
    if not (x.is_floating_point() or x.is_complex()):
        x = x.to(torch.get_default_dtype())
    takes_real, gives_real = kind in ("rfft", "ihfft"), kind in ("irfft", "hfft")
    if takes_real and x.is_complex():
        raise TypeError(f"{kind}: input must be real, got {x.dtype}")

    dims, lengths = _axes(kind, x.ndim, s, dim)
    shape = x.shape
    if gives_real and lengths[-1] == -1:
        lengths[-1] = 2 * (shape[dims[-1]] - 1)
    for axis, length in zip(dims, lengths, strict=True):
        if length < 1 and (length != -1 or shape[axis] == 0):
            raise ValueError(f"{kind}: the length along dim {axis} must be at least 1")
        if length != -1:
            x = _resize(x, axis, length // 2 + 1 if gives_real and axis == dims[-1] else length)
    if not takes_real and not x.is_complex():
        x = x.to(torch.promote_types(x.dtype, torch.complex32))

    if kind == "rfft":
        return _rfftn(x, dims, x.shape[dims[-1]], norm)
    if kind == "ihfft":
        return _rfftn(x, dims, x.shape[dims[-1]], _OPPOSITE[norm]).conj().resolve_conj()
    if kind == "irfft":
        return _irfftn(x, dims, lengths[-1], norm)
    if kind == "hfft":
        return _irfftn(x.conj().resolve_conj(), dims, lengths[-1], _OPPOSITE[norm])
    return _fftn(x, dims, kind == "ifft", norm)


def _family(kind: str) -> tuple[Transform, Transform, Transform]:
    def one(
        input: torch.Tensor,
        n: int | None = None,
        dim: int = -1,
        norm: str | None = None,
        *,
        axis: int | None = None,
    ) -> torch.Tensor:
        lengths = None if n is None else [n]
        return _transform(kind, input, lengths, [dim if axis is None else axis], norm)

    def two(
        input: torch.Tensor,
        s: Axes = None,
        dim: Axes = (-2, -1),
        norm: str | None = None,
        *,
        axes: Axes = None,
    ) -> torch.Tensor:
        return _transform(kind, input, s, dim if axes is None else axes, norm)

    def many(
        input: torch.Tensor,
        s: Axes = None,
        dim: Axes = None,
        norm: str | None = None,
        *,
        axes: Axes = None,
    ) -> torch.Tensor:
        return _transform(kind, input, s, dim if axes is None else axes, norm)

    for function, suffix in ((one, ""), (two, "2"), (many, "n")):
        function.__name__ = function.__qualname__ = kind + suffix
        function.__doc__ = f"`torch.fft.{kind}{suffix}`."
    return one, two, many


fft, fft2, fftn = _family("fft")
ifft, ifft2, ifftn = _family("ifft")
rfft, rfft2, rfftn = _family("rfft")
irfft, irfft2, irfftn = _family("irfft")
hfft, hfft2, hfftn = _family("hfft")
ihfft, ihfft2, ihfftn = _family("ihfft")
