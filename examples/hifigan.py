"""A decoder of HiFi-GAN V1's shape, with random weights: 78 prepared layers, from mels to audio.

Data is channels-last throughout, activations and residuals are fused, and it stays on the device.
"""

import argparse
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


class Decoder:
    def __init__(self, weights: Weights) -> None:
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


def time_decoder(frames: int, device: str) -> None:
    rng = np.random.default_rng(0)
    mels = planish.asarray(rng.standard_normal((1, frames, MELS), np.float32), device)
    decode = Decoder(random_weights(rng))
    for call in ("first", "second"):
        start = time.perf_counter()
        audio = np.asarray(decode(mels))
        print(f"{call} call: {audio.size} samples in {time.perf_counter() - start:.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--frames", type=int, default=86, help="86 are a second at 22050 Hz")
    arguments = parser.parse_args()
    if arguments.frames < 1:
        parser.exit(2, f"{parser.prog}: --frames must be at least 1, got {arguments.frames}\n")
    try:
        time_decoder(arguments.frames, arguments.device)
    except (ValueError, MemoryError, planish.DeviceError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
