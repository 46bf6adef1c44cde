"""Times each family at a benchmark's size and at ten times that, beside a copy of its input.

tests/core/test_memory.py holds the same jobs to their memory.
"""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

import planish
from planish import fft, signal


def ones(*shape: int, dtype: str = "float32") -> np.ndarray:
    return np.ones(shape, dtype)


# For each job: its input at a scale, and the call.
JOBS: dict[str, tuple[Callable[[int], np.ndarray], Callable[[np.ndarray], object]]] = {
    "fft 3000x400": (lambda k: ones(3000 * k, 400, dtype="c8"), fft.fft),
    "fft 1024x1009": (lambda k: ones(1024 * k, 1009, dtype="c8"), fft.fft),
    "fft 2^20": (lambda k: ones(k << 20, dtype="c8"), fft.fft),
    "fft 1000003": (lambda k: ones({1: 1_000_003, 10: 10_000_019}[k], dtype="c8"), fft.fft),
    "conv 96>96 K5": (
        lambda k: ones(96, 16384 * k),
        partial(planish.conv1d, weight=ones(96, 96, 5)),
    ),
    "conv depthwise": (
        lambda k: ones(2048, 2048 * k),
        partial(planish.conv1d, weight=ones(2048, 1, 4), groups=2048),
    ),
    "conv transposed": (
        lambda k: ones(256, 1024 * k),
        partial(planish.conv_transpose1d, weight=ones(256, 128, 16), stride=8),
    ),
    "cast to fp8": (lambda k: ones(k << 20), partial(planish.cast, dtype="float8_e4m3fn")),
    "quantize": (
        lambda k: ones(1024 * k, 1024),
        lambda x: planish.quantize(x, "float8_e4m3fn", (32,))[0],
    ),
    "transposed copy": (lambda k: ones(1024 * k, 1024).T, planish.copy),
    "exp": (lambda k: ones(k << 20), planish.math.exp),
    "log-mel": (lambda k: ones(480_000 * k), signal.whisper_log_mel),
    "convolve K1025": (lambda k: ones(480_000 * k), partial(signal.convolve, taps=ones(1025))),
}


def seconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1, repeat=5))


def main() -> None:
    print("| job | ms | ms at ten times | growth | a copy's growth |\n|---|---|---|---|---|")
    for name, (make, call) in JOBS.items():
        inputs = [make(1), make(10)]
        small, large = (seconds(partial(call, x)) for x in inputs)
        copies = [seconds(partial(np.copyto, np.empty_like(x), x)) for x in inputs]
        print(
            f"| {name} | {small * 1e3:.2f} | {large * 1e3:.2f} | {large / small:.1f} "
            f"| {copies[1] / copies[0]:.1f} |"
        )


if __name__ == "__main__":
    main()
