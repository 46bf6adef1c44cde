"""Convolutions of tensors. The gradient of each one's input is the other."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

import planish
from planish.torch._library import define

if TYPE_CHECKING:
    from collections.abc import Sequence

    from planish._conv import Padding, Setting

# An operator packs its weights at each call, and passes through autograd in Python. On a Zen 5
# that pays from about this many frames, over the whole batch, and multiply-adds.
_LEAST_FRAMES = 1000
_LEAST_WORK = 40_000_000


def _weight_and_bias_gradients(
    needs: Sequence[bool], grad: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, *settings: Any
) -> tuple[Any, Any]:
    of_weight = None
    if needs[1]:
        only_weight = [False, True, False]
        backward = torch.ops.aten.convolution_backward
        of_weight = backward(grad, x, weight, None, *settings, only_weight)[1]
    return of_weight, grad.sum((0, 2)) if needs[2] else None


def _conv1d_backward(needs: Sequence[bool], grad: torch.Tensor, *args: Any) -> tuple[Any, ...]:
    x, weight, _, stride, padding, dilation, groups = args
    of_x = None
    if needs[0]:
        unread = (x.shape[2] + 2 * padding - dilation * (weight.shape[2] - 1) - 1) % stride
        of_x = _conv_transpose1d(grad, weight, None, stride, padding, unread, groups, dilation)
    settings = [stride], [padding], [dilation], False, [0], groups
    return of_x, *_weight_and_bias_gradients(needs, grad, x, weight, *settings)


def _transpose_backward(needs: Sequence[bool], grad: torch.Tensor, *args: Any) -> tuple[Any, ...]:
    x, weight, _, stride, padding, output_padding, groups, dilation = args
    of_x = None
    if needs[0]:
        of_x = _conv1d(grad, weight, None, stride, padding, dilation, groups)[..., : x.shape[2]]
    settings = [stride], [padding], [dilation], True, [output_padding], groups
    return of_x, *_weight_and_bias_gradients(needs, grad, x, weight, *settings)


_conv1d = define(
    "conv1d(Tensor x, Tensor weight, Tensor? bias, SymInt stride, SymInt padding,"
    " SymInt dilation, SymInt groups) -> Tensor",
    planish.conv1d,
    torch.conv1d,
    _conv1d_backward,
)
_conv_transpose1d = define(
    "conv_transpose1d(Tensor x, Tensor weight, Tensor? bias, SymInt stride, SymInt padding,"
    " SymInt output_padding, SymInt groups, SymInt dilation) -> Tensor",
    planish.conv_transpose1d,
    torch.conv_transpose1d,
    _transpose_backward,
)


def _single(name: str, setting: Any) -> Any:
    if not isinstance(setting, tuple | list):
        return setting
    if len(setting) != 1:
        raise ValueError(f"{name} must be one integer, got {setting}")
    return setting[0]


def _sides(padding: Any, stride: int, span: int) -> tuple[int, int]:
    if not isinstance(padding, str):
        is_pair = isinstance(padding, tuple | list) and len(padding) == 2
        return tuple(padding) if is_pair else (_single("conv1d: padding", padding),) * 2
    if padding == "same" and stride != 1:
        raise ValueError(f"conv1d: padding 'same' needs a stride of 1, got {stride}")
    named = {"valid": (0, 0), "same": (span // 2, span - span // 2), "causal": (span, 0)}
    if padding not in named:
        raise ValueError(f"conv1d: padding must be 'valid', 'same' or 'causal', got {padding!r}")
    return named[padding]


def _is_for_torch(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> bool:
    """Whether torch must cast, compute in complex numbers, or name what is wrong."""
    is_cast = x.device.type != "meta" and torch.is_autocast_enabled(x.device.type)
    is_mixed = weight.dtype != x.dtype or (bias is not None and bias.dtype != x.dtype)
    return bool(is_cast or is_mixed or x.is_complex() or x.ndim != 3 or weight.ndim != 3)


def is_worth_an_operator(x: torch.Tensor, weight: torch.Tensor, stride: int = 1) -> bool:
    frames = x.numel() // x.shape[-2] // stride if x.ndim > 1 else 0
    return bool(frames >= _LEAST_FRAMES and frames * weight.numel() >= _LEAST_WORK)


def conv1d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Setting = 1,
    padding: Padding = 0,
    dilation: Setting = 1,
    groups: int = 1,
    *,
    padding_mode: str = "zeros",
) -> torch.Tensor:
    """torch's `conv1d`. `padding` may also be (left, right) or "causal"."""
    step, spacing = _single("conv1d: stride", stride), _single("conv1d: dilation", dilation)
    left, right = _sides(padding, step, spacing * (weight.shape[-1] - 1))
    x = input.unsqueeze(0) if input.ndim == 2 else input
    if padding_mode != "zeros" or left != right:
        x = functional.pad(
            x, (left, right), "constant" if padding_mode == "zeros" else padding_mode
        )
        left = 0
    function = torch.conv1d if _is_for_torch(x, weight, bias) else _conv1d
    y = function(x, weight, bias, step, left, spacing, groups)
    return y.squeeze(0) if input.ndim == 2 else y


def conv_transpose1d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Setting = 1,
    padding: Setting = 0,
    output_padding: Setting = 0,
    groups: int = 1,
    dilation: Setting = 1,
) -> torch.Tensor:
    """torch's `conv_transpose1d`."""
    x = input.unsqueeze(0) if input.ndim == 2 else input
    function = torch.conv_transpose1d if _is_for_torch(x, weight, bias) else _conv_transpose1d
    y = function(
        x,
        weight,
        bias,
        _single("conv_transpose1d: stride", stride),
        _single("conv_transpose1d: padding", padding),
        _single("conv_transpose1d: output_padding", output_padding),
        groups,
        _single("conv_transpose1d: dilation", dilation),
    )
    return y.squeeze(0) if input.ndim == 2 else y
