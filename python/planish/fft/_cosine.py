"""Cosine and sine transforms, with scipy.fft's leading arguments."""

from __future__ import annotations

from typing import TYPE_CHECKING

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Sequence

    from planish._types import Data, Out, Result
    from planish.fft._transforms import Norm


def dct(
    x: Data,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    *,
    orthogonalize: bool | None = None,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The discrete cosine transform of type 1 to 4, along `axis`."""
    return _core.dct(locals())


def idct(
    x: Data,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    *,
    orthogonalize: bool | None = None,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The inverse of `dct`."""
    return _core.idct(locals())


def dst(
    x: Data,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    *,
    orthogonalize: bool | None = None,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The discrete sine transform of type 1 to 4, along `axis`."""
    return _core.dst(locals())


def idst(
    x: Data,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: Norm = None,
    *,
    orthogonalize: bool | None = None,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The inverse of `dst`."""
    return _core.idst(locals())


def dctn(
    x: Data,
    type: int = 2,
    s: int | Sequence[int] | None = None,
    axes: int | Sequence[int] | None = None,
    norm: Norm = None,
    *,
    orthogonalize: bool | None = None,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The discrete cosine transform of type 1 to 4, along `axes`."""
    return _core.dctn(locals())


def idctn(
    x: Data,
    type: int = 2,
    s: int | Sequence[int] | None = None,
    axes: int | Sequence[int] | None = None,
    norm: Norm = None,
    *,
    orthogonalize: bool | None = None,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The inverse of `dctn`."""
    return _core.idctn(locals())


def dstn(
    x: Data,
    type: int = 2,
    s: int | Sequence[int] | None = None,
    axes: int | Sequence[int] | None = None,
    norm: Norm = None,
    *,
    orthogonalize: bool | None = None,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The discrete sine transform of type 1 to 4, along `axes`."""
    return _core.dstn(locals())


def idstn(
    x: Data,
    type: int = 2,
    s: int | Sequence[int] | None = None,
    axes: int | Sequence[int] | None = None,
    norm: Norm = None,
    *,
    orthogonalize: bool | None = None,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The inverse of `dstn`."""
    return _core.idstn(locals())
