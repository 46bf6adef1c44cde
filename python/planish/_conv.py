"""One-dimensional convolution and its activations, as functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypeAlias

    from planish._types import Data, Out, Result

    Setting: TypeAlias = int | Sequence[int]
    Padding: TypeAlias = int | Sequence[int] | str
    Fused: TypeAlias = "str | Activation | None"


class Activation(NamedTuple):
    """An activation with parameters, for `activate`, `pre=` and `post=`.

    `name` is "leaky_relu", "elu" or "snake", which is x + sin(alpha * x) ** 2 / beta. `alpha` and
    `beta` are numbers, or arrays with one for each channel. `beta` is `alpha` by default.
    """

    name: str
    alpha: Any = None
    beta: Any = None


def activate(
    x: Data,
    activation: Fused,
    *,
    layout: str = "NCL",
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Apply an activation to each value of `x`, which has any rank.

    `activation` is "relu", "leaky_relu", "elu", "gelu", "gelu_tanh", "sigmoid", "silu", "tanh",
    "snake" or an `Activation`. Its channels are axis 1, or axis 0 under rank 3, or the last axis
    if `layout` is "NLC".
    """
    return _core.activate(x, activation, layout, out, device)


def conv1d(
    x: Data,
    weight: Data,
    bias: Data | None = None,
    stride: Setting = 1,
    padding: Padding = 0,
    dilation: Setting = 1,
    groups: int = 1,
    *,
    padding_mode: str = "zeros",
    layout: str = "NCL",
    pre: Fused = None,
    post: Fused = None,
    residual: Data | None = None,
    algorithm: str = "auto",
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Return `post(conv(pre(x)) + bias) + residual`, where conv is torch's `conv1d`.

    `x` is (batch, channels, frames), or (batch, frames, channels) if `layout` is "NLC"; the batch
    may be left out. `weight` is (out channels, in channels / groups, taps).

    `padding` is an integer, (left, right), "valid", "same" or "causal", and `padding_mode` is
    "zeros", "reflect", "replicate" or "circular". `pre` and `post` are activations, as for
    `activate`. `algorithm="direct"` asks for the plain sum.

    To use the same weights again, `Conv1d` is faster.
    """
    # locals(), or 16 keywords, would make a dict, which takes half as long as a small convolution.
    return _core.conv1d(
        x,
        weight,
        bias,
        stride=stride,
        padding=padding,
        output_padding=0,
        dilation=dilation,
        groups=groups,
        padding_mode=padding_mode,
        layout=layout,
        pre=pre,
        post=post,
        residual=residual,
        algorithm=algorithm,
        out=out,
        device=device,
    )


def conv_transpose1d(
    x: Data,
    weight: Data,
    bias: Data | None = None,
    stride: Setting = 1,
    padding: Padding = 0,
    output_padding: Setting = 0,
    groups: int = 1,
    dilation: Setting = 1,
    *,
    padding_mode: str = "zeros",
    layout: str = "NCL",
    pre: Fused = None,
    post: Fused = None,
    residual: Data | None = None,
    algorithm: str = "auto",
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Like `conv1d`, with torch's `conv_transpose1d` as the convolution.

    `weight` is (in channels, out channels / groups, taps). `padding` cuts frames from the result:
    "same" and "causal" leave `stride` for each frame of `x`, the latter by cutting only the end.
    `padding_mode` can only be "zeros".
    """
    return _core.conv_transpose1d(**locals())
