"""Normalization, as in torch.nn.functional."""

from __future__ import annotations

from typing import TYPE_CHECKING

from planish import _core

if TYPE_CHECKING:
    from planish._types import Data, Out, Result


def layer_norm(
    x: Data,
    weight: Data | None = None,
    bias: Data | None = None,
    eps: float = 1e-5,
    axis: int = -1,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Return `(x - mean) / sqrt(variance + eps) * weight + bias`, along `axis`.

    `weight` and `bias` have one value for each position along that axis.
    """
    return _core.layer_norm(x, weight, bias, eps=eps, axis=axis, out=out, device=device)


def rms_norm(
    x: Data,
    weight: Data | None = None,
    eps: float = 1e-6,
    axis: int = -1,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Return `x / sqrt(mean(x ** 2) + eps) * weight`, along `axis`."""
    return _core.rms_norm(x, weight, eps=eps, axis=axis, out=out, device=device)


def group_norm(
    x: Data,
    groups: int,
    weight: Data | None = None,
    bias: Data | None = None,
    eps: float = 1e-5,
    *,
    layout: str = "NCL",
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Like `layer_norm`, over all values of each item's `groups` groups of channels.

    `x` is (batch, channels, ...), or (batch, ..., channels) if `layout` is "NLC". `weight` and
    `bias` are (channels,) or (batch, channels), and may have more axes of length 1.
    """
    return _core.group_norm(x, groups, weight, bias, eps=eps, layout=layout, out=out, device=device)
