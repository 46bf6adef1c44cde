"""What a GPU's user waits for with an empty cache: a decoder at ten lengths, and new FFTs."""

import argparse
import os
import statistics
import tempfile
import time
from functools import partial

import numpy as np

import planish
from examples import hifigan
from planish._bench.harness import seconds_per_call
from planish._bench.operands import log_uniform, noise


def first_and_warm(function, x, device) -> tuple[float, float]:
    call = partial(function, planish.asarray(x, device))
    first, *later = (seconds_per_call(call, 1, planish.synchronize) for _ in range(6))
    return first, statistics.median(later)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    device, rng = arguments.device, np.random.default_rng(arguments.seed)

    start = time.perf_counter()
    planish.asarray(np.zeros(1, np.float32), device)
    print(f"starting {device}: {time.perf_counter() - start:.2f} s")
    print("| call | first, ms | warm, ms |\n|---|---|---|")
    fast = hifigan.decoder(hifigan.random_weights(rng))
    for frames in rng.integers(64, 531, 10):
        first, warm = first_and_warm(fast, noise(rng, (1, hifigan.MELS, frames)), device)
        print(f"| HiFi-GAN, {frames} frames | {1e3 * first:.2f} | {1e3 * warm:.2f} |")
    for _ in range(12):
        length = log_uniform(rng, 16, 1 << 20)
        first, warm = first_and_warm(planish.fft.fft, noise(rng, (8, length), "complex64"), device)
        print(f"| fft 8x{length} | {1e3 * first:.2f} | {1e3 * warm:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PLANISH_CACHE_DIR"] = folder
        main()
