"""Random networks, written once over a backend: planish, or numpy in float64."""

import numpy as np

import conv_reference
import planish
from conv_reference import pick
from support import normal


class Exact:
    """The planish functions that the networks call, in float64."""

    activate = staticmethod(lambda x, activation: conv_reference.activate(activation, x))
    conv1d = staticmethod(conv_reference.exact)
    tanh = staticmethod(np.tanh)
    exp = staticmethod(np.exp)

    @staticmethod
    def conv_transpose1d(x, weight, bias, **options):
        return conv_reference.exact(x, weight, bias, transposed=True, **options)

    @staticmethod
    def layer_norm(x, weight, axis):
        centred = x - x.mean(axis, keepdims=True)
        return centred / np.sqrt(x.var(axis, keepdims=True) + 1e-5) * weight[:, None]

    @staticmethod
    def group_norm(x, groups, weight, bias):
        rows = x.reshape(len(x), groups, -1)
        rows = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + 1e-5)
        return rows.reshape(x.shape) * weight[:, None] + bias[:, None]


class Ours:
    def __getattr__(self, name):
        return getattr(planish, name, None) or getattr(planish.math, name)


def conv(rng, inputs, outputs, taps=None, **options):
    taps = taps or pick(rng, 1, 3, 3, 4, 7)
    options = {"padding": pick(rng, "same", "causal"), "dilation": pick(rng, 1, 1, 3), **options}
    options.setdefault("padding_mode", pick(rng, "zeros", "zeros", "reflect", "replicate"))
    groups = options.get("groups", 1)
    weight = normal(rng, (outputs, inputs // groups, taps)) / (inputs // groups * taps) ** 0.5
    bias = pick(rng, None, normal(rng, outputs))
    return lambda f, x: f.conv1d(x, weight, bias, **options)


def pointwise(rng, channels):
    column = rng.uniform(0.5, 2, (channels, 1)).astype(np.float32)
    name = pick(rng, "relu", "leaky_relu", "elu", "gelu", "sigmoid", "silu", "snake")
    activation = planish.Activation(name, column.ravel()) if name == "snake" else name
    return pick(
        rng,
        *[lambda f, x: f.activate(x, activation)] * 4,
        lambda f, x: f.tanh(x),
        lambda f, x: column * x,
        lambda f, x: x - column,
        lambda f, x: x / 3,
        lambda f, x: -x + 0.5,
        lambda f, x: 1 - x,
        lambda f, x: f.exp(f.tanh(x)),
    )


def chain(*parts):
    def run(f, x):
        for part in parts:
            x = part(f, x)
        return x

    return run


def layer(rng, inputs, outputs, **options):
    before = [pointwise(rng, inputs) for _ in range(pick(rng, 0, 1, 1, 3))]
    after = [pointwise(rng, outputs) for _ in range(pick(rng, 0, 0, 1, 3))]
    return chain(*before, conv(rng, inputs, outputs, **options), *after)


def block(rng, channels, can_stream):
    """Returns a random block, and the channels that it leaves."""
    other = pick(rng, 2, 8, 18, 32)
    first, second, third = (layer(rng, channels, channels) for _ in range(3))
    wide = conv(rng, channels, 2 * channels)
    weight, shift = normal(rng, channels), normal(rng, channels)
    stride = pick(rng, 2, 3)
    up = normal(rng, (channels, other, 2 * stride)) / (2 * channels) ** 0.5
    padding = pick(rng, "same", "causal", 1)
    valid = conv(rng, channels, channels, 5, padding=0, dilation=1)

    def gate(f, x):
        h = wide(f, x)
        return x + first(f, f.tanh(h[:, :channels]) * f.activate(h[:, channels:], "sigmoid"))

    keeps_channels = [
        lambda f, x: x + second(f, first(f, x)),
        lambda f, x: sum(branch(f, x) for branch in (first, second, third)) / 3,
        lambda f, x: first(f, x) * f.activate(second(f, x), "sigmoid") - x,
        lambda f, x: valid(f, x) + x[..., 1:-3],
        lambda f, x: first(
            f, x.transpose(0, 2, 1)[:, None].reshape(x.shape[0], -1, channels).transpose(0, 2, 1)
        ),
        gate,
        layer(rng, channels, channels, groups=channels),
    ]
    if channels > 2:
        keeps_channels.append(lambda f, x: first(f, f.layer_norm(x, weight, axis=1)))
        if not can_stream:
            keeps_channels += [lambda f, x: first(f, f.group_norm(x, 2, weight, shift))] * 2
    changes_channels = [
        layer(rng, channels, other),
        layer(rng, channels, other, stride=stride, padding=2),
        lambda f, x: f.conv_transpose1d(x, up, None, stride=stride, padding=padding),
    ]
    if rng.random() < 0.7:
        return pick(rng, *keeps_channels), channels
    return pick(rng, *changes_channels), other


class Network:
    """Takes (batch, `channels`, at least SHORTEST frames)."""

    SHORTEST = 400

    def __init__(self, rng, can_stream=False):
        self.channels = channels = pick(rng, 2, 8, 20)
        blocks = []
        for _ in range(pick(rng, 1, 2, 4)):
            made, channels = block(rng, channels, can_stream)
            blocks.append(made)
        self.run = chain(*blocks)

    def __call__(self, x):
        return self.run(Ours(), x)

    def exact(self, x):
        return self.run(Exact, x.astype(np.float64))
