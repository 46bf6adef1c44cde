"""Decoders of published shapes, with random weights, written plainly over any library.

Each is a function of (layers, x), with x as (batch, channels, frames). `layers` makes and keeps the
weights by name, and its subclasses say how a library computes.
"""

import numpy as np

import planish
from examples.hifigan import BLOCK_TAPS, DILATIONS, LEAKY, MELS, UPSAMPLING


class Layers:
    """planish's functions."""

    def __init__(self, weights: dict) -> None:
        self.weights, self.rng = weights, np.random.default_rng(0)

    def get(self, name: str, shape: tuple[int, ...], outputs: int, terms: float) -> tuple:
        if name not in self.weights:
            weight = self.rng.standard_normal(shape, np.float32) * np.float32(0.7 / terms**0.5)
            self.weights[name] = weight, self.rng.standard_normal(outputs, np.float32) / 100
        return self.weights[name]

    def conv(self, name, x, inputs, outputs, taps, dilation=1, padding="same"):
        weights = self.get(name, (outputs, inputs, taps), outputs, inputs * taps)
        span = dilation * (taps - 1)
        sides = (span, 0) if padding == "causal" else (span // 2, span // 2)
        return self.conv1d(x, *weights, sides, dilation)

    def up(self, name, x, inputs, outputs, stride, padding="same"):
        weights = self.get(name, (inputs, outputs, 2 * stride), outputs, 2 * inputs)
        sides = (0, stride) if padding == "causal" else (stride // 2, stride // 2)
        return self.conv_transpose1d(x, *weights, stride, sides)

    def alphas(self, name, channels):
        if name not in self.weights:
            self.weights[name] = (self.rng.uniform(0.5, 2, (channels, 1)).astype(np.float32),)
        return self.weights[name][0]

    def conv1d(self, x, weight, bias, padding, dilation):
        return planish.conv1d(x, weight, bias, 1, padding, dilation)

    def conv_transpose1d(self, x, weight, bias, stride, padding):
        return planish.conv_transpose1d(x, weight, bias, stride, padding)

    def activate(self, x, name, alpha=None):
        return planish.activate(x, planish.Activation(name, alpha))


class TorchLayers(Layers):
    """`weights` has all of them, as tensors."""

    def conv1d(self, x, weight, bias, padding, dilation):
        from torch.nn import functional

        if padding[0] != padding[1]:
            x, padding = functional.pad(x, padding), (0, 0)
        return functional.conv1d(x, weight, bias, 1, padding[0], dilation)

    def conv_transpose1d(self, x, weight, bias, stride, padding):
        from torch.nn import functional

        y = functional.conv_transpose1d(x, weight, bias, stride, padding[0])
        return y if padding[0] == padding[1] else y[..., : -padding[1]]

    def activate(self, x, name, alpha=None):
        from torch.nn import functional

        if name == "snake":
            return x + (alpha * x).sin().pow(2) / alpha
        return getattr(functional, name)(x, *([] if alpha is None else [alpha]))


def hifigan(layers, x, channels=512):
    """HiFi-GAN V1, with the names of examples/hifigan.py."""

    def block(name, x, taps):
        for d in DILATIONS:
            inner = layers.conv(
                f"{name}.{d}.a", layers.activate(x, *LEAKY[:2]), channels, channels, taps, d
            )
            x = x + layers.conv(
                f"{name}.{d}.b", layers.activate(inner, *LEAKY[:2]), channels, channels, taps
            )
        return x

    x = layers.conv("first", x, MELS, channels, 7)
    for stage, (stride, _) in enumerate(UPSAMPLING):
        channels //= 2
        x = layers.up(f"up{stage}", layers.activate(x, *LEAKY[:2]), 2 * channels, channels, stride)
        first, *others = (block(f"{stage}.{taps}", x, taps) for taps in BLOCK_TAPS)
        x = sum(others, first) / len(BLOCK_TAPS)
    return layers.activate(
        layers.conv("last", layers.activate(x, "leaky_relu"), channels, 1, 7), "tanh"
    )


def dac(layers, x, channels=1536):
    """The decoder of DAC at 44 kHz."""

    def snake(name, x):
        return layers.activate(x, "snake", layers.alphas(f"{name} alpha", channels))

    x = layers.conv("first", x, 1024, channels, 7)
    for stage, stride in enumerate([8, 8, 4, 2]):
        x = layers.up(f"up{stage}", snake(f"up{stage}", x), channels, channels // 2, stride)
        channels //= 2
        for dilation in (1, 3, 9):
            name = f"{stage}.{dilation}"
            inner = layers.conv(f"{name}.a", snake(f"{name}.a", x), channels, channels, 7, dilation)
            x = x + layers.conv(f"{name}.b", snake(f"{name}.b", inner), channels, channels, 1)
    return layers.activate(layers.conv("last", snake("last", x), channels, 1, 7), "tanh")


def seanet(layers, x, inputs=512, channels=1024, strides=(8, 6, 5, 4)):
    """The causal decoder of Mimi, and with other sizes EnCodec's without its LSTM."""

    def conv(name, x, *sizes):
        return layers.conv(name, layers.activate(x, "elu"), *sizes, padding="causal")

    x = layers.conv("first", x, inputs, channels, 7, padding="causal")
    for stage, stride in enumerate(strides):
        channels //= 2
        x = layers.up(
            f"up{stage}", layers.activate(x, "elu"), 2 * channels, channels, stride, "causal"
        )
        inner = conv(f"{stage}.a", x, channels, channels // 2, 3)
        x = x + conv(f"{stage}.b", inner, channels // 2, channels, 1)
    return conv("last", x, channels, 1, 3)


def encodec(layers, x):
    return seanet(layers, x, 128, 512, (8, 5, 4, 2))


# Each with its input's channels, and its frames in a second.
DECODERS = {
    "HiFi-GAN": (hifigan, MELS, 86),
    "DAC": (dac, 1024, 86),
    "Mimi": (seanet, 512, 25),
    "EnCodec": (encodec, 128, 75),
}


class FusedByHand:
    """HiFi-GAN as prepared layers, channels-last, with `pre=` and `residual=`."""

    def __init__(self, weights: dict) -> None:
        def conv(name: str, scale: float = 1, **options) -> planish.Conv1d:
            weight, bias = weights[name]
            return planish.Conv1d(weight * scale, bias, padding="same", layout="NLC", **options)

        def block(name: str) -> list[tuple[planish.Conv1d, planish.Conv1d]]:
            return [
                (conv(f"{name}.{d}.a", dilation=d, pre=LEAKY, post=LEAKY), conv(f"{name}.{d}.b"))
                for d in DILATIONS
            ]

        # A stage ends in the mean of its blocks. The next layer's weights do the dividing.
        mean = 1 / len(BLOCK_TAPS)
        self.first = conv("first")
        self.stages = []
        for stage, (stride, taps) in enumerate(UPSAMPLING):
            weight, bias = weights[f"up{stage}"]
            weight = weight * mean if stage > 0 else weight
            padding = (taps - stride) // 2
            up = planish.ConvTranspose1d(weight, bias, stride, padding, layout="NLC", pre=LEAKY)
            self.stages.append((up, [block(f"{stage}.{taps}") for taps in BLOCK_TAPS]))
        self.last = conv("last", mean, pre="leaky_relu", post="tanh")

    def __call__(self, mels):
        """(batch, frames, 80) to (batch, 256 * frames, 1)."""
        x = self.first(mels)
        for up, blocks in self.stages:
            start, x = up(x), None
            for block in blocks:
                y = start
                for dilated, plain in block:
                    y = plain(dilated(y), residual=y)
                x = y if x is None else planish.math.add(x, y, out=x)
        return self.last(x)
