"""A decoder of HiFi-GAN V1's shape, with random weights: 78 layers, from mels to audio.

It is written plainly, and planish.compile fuses it. It takes any length, and streams.
"""

import argparse
import functools
import time

import numpy as np

import planish

MELS, CHANNELS = 80, 512
UPSAMPLING = [(8, 16), (8, 16), (2, 4), (2, 4)]  # stride, taps
BLOCK_TAPS = [3, 7, 11]
DILATIONS = [1, 3, 5]
LEAKY = planish.Activation("leaky_relu", 0.1)

Weights = dict[str, tuple[np.ndarray, np.ndarray]]


def random_weights(rng: np.random.Generator, channels: int = CHANNELS) -> Weights:
    """A weight and a bias for each layer, shaped as torch has them."""

    def layer(shape: tuple[int, int, int], outputs: int, terms: float) -> tuple:
        weight = rng.standard_normal(shape, np.float32) * np.float32(0.7 / terms**0.5)
        return weight, rng.standard_normal(outputs, np.float32) / 100

    weights = {"first": layer((channels, MELS, 7), channels, MELS * 7)}
    for stage, (stride, taps) in enumerate(UPSAMPLING):
        wide, channels = channels, channels // 2
        weights[f"up{stage}"] = layer((wide, channels, taps), channels, wide * taps / stride)
        for taps in BLOCK_TAPS:
            for name in [f"{stage}.{taps}.{d}.{half}" for d in DILATIONS for half in "ab"]:
                weights[name] = layer((channels, channels, taps), channels, channels * taps)
    weights["last"] = layer((1, channels, 7), 1, channels * 7)
    return weights


def decode(weights: Weights, mels: planish.Array) -> planish.Array:
    """(batch, 80, frames) to (batch, 1, 256 * frames)."""

    def conv(name: str, x: planish.Array, dilation: int = 1) -> planish.Array:
        return planish.conv1d(x, *weights[name], padding="same", dilation=dilation)

    def block(name: str, x: planish.Array) -> planish.Array:
        for dilation in DILATIONS:
            inner = conv(f"{name}.{dilation}.a", planish.activate(x, LEAKY), dilation)
            x = x + conv(f"{name}.{dilation}.b", planish.activate(inner, LEAKY))
        return x

    x = conv("first", mels)
    for stage, (stride, _) in enumerate(UPSAMPLING):
        x = planish.activate(x, LEAKY)
        x = planish.conv_transpose1d(x, *weights[f"up{stage}"], stride, padding="same")
        x = sum(block(f"{stage}.{taps}", x) for taps in BLOCK_TAPS) / len(BLOCK_TAPS)
    return planish.math.tanh(conv("last", planish.activate(x, "leaky_relu")))


def decoder(weights: Weights) -> planish.Compiled:
    return planish.compile(functools.partial(decode, weights))


def time_decoder(frames: int, device: str, explains: bool) -> None:
    rng = np.random.default_rng(0)
    mels = planish.asarray(rng.standard_normal((1, MELS, frames), np.float32), device)
    fast = decoder(random_weights(rng))
    for call in ("first", "second"):
        start = time.perf_counter()
        audio = np.asarray(fast(mels))
        print(f"{call} call: {audio.size} samples in {time.perf_counter() - start:.3f} s")
    if explains:
        print(fast.explain(mels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--frames", type=int, default=86, help="86 are a second at 22050 Hz")
    parser.add_argument("--explain", action="store_true", help="print the steps that run")
    arguments = parser.parse_args()
    if arguments.frames < 1:
        parser.exit(2, f"{parser.prog}: --frames must be at least 1, got {arguments.frames}\n")
    try:
        time_decoder(arguments.frames, arguments.device, arguments.explain)
    except (ValueError, MemoryError, planish.DeviceError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
