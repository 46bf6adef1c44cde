"""The transforms, with numpy.fft's signatures plus `device`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Sequence

    from planish._types import Data, Out, Result

Norm = Literal["backward", "ortho", "forward"] | None


def fft(
    a: Data,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The discrete Fourier transform along `axis`."""
    return _core.fft(a, n, axis, norm, out, device)


def ifft(
    a: Data,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The inverse of `fft`."""
    return _core.ifft(a, n, axis, norm, out, device)


def rfft(
    a: Data,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """Bins 0 to n // 2 of the transform of real data."""
    return _core.rfft(a, n, axis, norm, out, device)


def irfft(
    a: Data,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The inverse of `rfft`: n real samples, by default 2 * (bins - 1)."""
    return _core.irfft(a, n, axis, norm, out, device)


def hfft(
    a: Data,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The real transform of a Hermitian signal, given its first half."""
    return _core.hfft(a, n, axis, norm, out, device)


def ihfft(
    a: Data,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The inverse of `hfft`."""
    return _core.ihfft(a, n, axis, norm, out, device)


def fft2(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = (-2, -1),
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """`fftn`, by default over the last two axes."""
    return _core.fft2(a, s, axes, norm, out, device)


def ifft2(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = (-2, -1),
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The inverse of `fft2`."""
    return _core.ifft2(a, s, axes, norm, out, device)


def rfft2(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = (-2, -1),
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """`rfftn`, by default over the last two axes."""
    return _core.rfft2(a, s, axes, norm, out, device)


def irfft2(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = (-2, -1),
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The inverse of `rfft2`."""
    return _core.irfft2(a, s, axes, norm, out, device)


def fftn(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = None,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The transform over `axes`, by default all, cropped or padded to the lengths `s`."""
    return _core.fftn(a, s, axes, norm, out, device)


def ifftn(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = None,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The inverse of `fftn`."""
    return _core.ifftn(a, s, axes, norm, out, device)


def rfftn(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = None,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """`fftn` of real data, with the last of `axes` halved as by `rfft`."""
    return _core.rfftn(a, s, axes, norm, out, device)


def irfftn(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = None,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The inverse of `rfftn`."""
    return _core.irfftn(a, s, axes, norm, out, device)


def hfftn(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = None,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """`hfft` along the last of `axes`, and `fft` along the others."""
    return _core.hfftn(a, s, axes, norm, out, device)


def ihfftn(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = None,
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The inverse of `hfftn`."""
    return _core.ihfftn(a, s, axes, norm, out, device)


def hfft2(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = (-2, -1),
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """`hfftn` over two axes."""
    return _core.hfft2(a, s, axes, norm, out, device)


def ihfft2(
    a: Data,
    s: Sequence[int | None] | None = None,
    axes: Sequence[int | None] | None = (-2, -1),
    norm: Norm = None,
    out: Out | None = None,
    *,
    device: str | None = None,
) -> Result:
    """The inverse of `hfft2`."""
    return _core.ihfft2(a, s, axes, norm, out, device)


def fft_split(
    re: Data,
    im: Data | None = None,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    *,
    inverse: bool = False,
    device: str | None = None,
) -> tuple[Result, Result]:
    """`fft` or `ifft` on separate planes of float32, float16 or bfloat16, giving that dtype."""
    return _core.fft_split(re, im, n, axis, norm, inverse, device)


def fftshift(
    x: Data,
    axes: int | Sequence[int] | None = None,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Move the zero frequency to the middle of each of `axes`, by default all."""
    return _core.fftshift(x, axes, out, device)


def ifftshift(
    x: Data,
    axes: int | Sequence[int] | None = None,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The inverse of `fftshift`."""
    return _core.ifftshift(x, axes, out, device)


def next_fast_len(target: int, real: bool = False) -> int:
    """The first length from `target` with no prime factor above 11, or above 5 if `real`."""
    return _core.next_fast_len(target, real)
