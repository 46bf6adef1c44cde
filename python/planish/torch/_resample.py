"""Resampling of tensors. Its gradient comes from the same filter as a banded matrix."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

from planish import signal
from planish.torch._library import define
from planish.torch._signal import float_samples

if TYPE_CHECKING:
    from planish.signal import Quality

# The cutoff, half width and beta of `planish.signal.resample`'s Kaiser-windowed sinc.
_DESIGNS = {"high": (0.9425, 72, 12.8), "fast": (0.8625, 30, 12.8)}

_LARGEST_DENOMINATOR = 1 << 24
_LARGEST_RATIO = 1 << 16

# The band is cut into blocks of about this many outputs. They are all alike if a block can hold
# a whole period of the two rates.
_BLOCK = 64
_LONGEST_PERIOD = 1024


def _ratio(orig_sr: float, target_sr: float) -> tuple[int, int]:
    return Fraction(target_sr / orig_sr).limit_denominator(_LARGEST_DENOMINATOR).as_integer_ratio()


def _formula(x: torch.Tensor, orig_sr: float, target_sr: float, quality: str) -> torch.Tensor:
    up, down = _ratio(orig_sr, target_sr)
    if up == down or x.shape[-1] == 0:
        return x.clone()
    cutoff, half_width, beta = _DESIGNS[quality]
    bandwidth = min(up / down, 1)
    half = math.ceil(half_width / bandwidth)
    outputs = (x.shape[-1] * up + down - 1) // down

    is_periodic = up <= _LONGEST_PERIOD
    block = up * math.ceil(_BLOCK / up) if is_periodic else _BLOCK
    blocks = (outputs + block - 1) // block
    span = math.ceil(block * down / up) + 2 * half
    # Where each output lies, in 1 / up of a sample, and the samples that each block reads.
    places = torch.arange(blocks * block, device="cpu").view(blocks, block, 1) * down
    samples = places[:, :1] // up + torch.arange(1 - half, 1 - half + span, device="cpu")

    distinct = slice(1 if is_periodic else None)
    times = (samples[distinct] * up - places[distinct]).double() / up
    window = torch.i0(beta * (1 - (times / half) ** 2).clamp(min=0).sqrt())
    window = window * ((times > -half) & (times <= half)) / times.new_tensor(beta).i0()
    weights = cutoff * bandwidth * window * torch.sinc(cutoff * bandwidth * times)

    padded = functional.pad(x, (half, span))
    pieces = padded.index_select(-1, (samples + half).flatten().to(x.device))
    with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):
        weights = weights.to(x.dtype).to(x.device)
        y = torch.einsum("...bs,bks->...bk", pieces.unflatten(-1, (blocks, span)), weights)
    return y.flatten(-2).narrow(-1, 0, outputs)


def _run(x: Any, orig_sr: float, target_sr: float, quality: Any) -> Any:
    up, down = _ratio(orig_sr, target_sr)
    return signal.resample(x, down, up, quality=quality, axis=-1)


_resample = define(
    "resample(Tensor x, float orig_sr, float target_sr, str quality) -> Tensor", _run, _formula
)


def resample(
    input: torch.Tensor, orig_sr: float, target_sr: float, *, quality: Quality = "high"
) -> torch.Tensor:
    """`planish.signal.resample` along the last axis."""
    if quality not in _DESIGNS:
        raise ValueError(f"resample: quality must be 'high' or 'fast', got {quality!r}")
    is_positive = 0 < orig_sr < math.inf and 0 < target_sr < math.inf
    if not is_positive or max(orig_sr / target_sr, target_sr / orig_sr) > _LARGEST_RATIO:
        raise ValueError(
            f"resample: the rates must be positive, and at most {_LARGEST_RATIO} times apart, "
            f"got {orig_sr} and {target_sr}"
        )
    return _resample(float_samples("resample", input), float(orig_sr), float(target_sr), quality)
