"""What convolution's guards against outliers cost, and that no length falls off a cliff.

`python -m benchmarks.guards cost` times noise, speech-like data, and noise with a few outliers.
`python -m benchmarks.guards sweep` times `convolve` over signal and filter lengths by octave, with
and without NaNs, against the trend of n log n; and how soon Ctrl-C ends the longest calls.
"""

import argparse
import functools
import signal
import statistics
import sys
import time
import timeit
from pathlib import Path

import numpy as np

import planish

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import realistic

LONGEST = 10**7


def seconds(call, least=0.02):
    """The quickest of a few runs."""
    once = timeit.timeit(call, number=1)
    if once > 10 * least:
        return min(once, timeit.timeit(call, number=1))
    number = max(1, int(least / 5 / once))
    return min(timeit.repeat(call, number=number, repeat=5)) / number


def with_outliers(rng, x, values=(np.nan, np.nan, realistic.FILL_VALUE, 1e4)):
    return realistic.spoiled(rng, x.ravel(), values)[0].reshape(x.shape)


def cost(rng):
    cases = {}
    for taps in (101, 1025, 48_000):
        call = functools.partial(planish.signal.convolve, taps=np.hamming(taps), device="cpu")
        cases[f"convolve 480000 by {taps}"] = call, (1, 480_000)
    for channels, taps in [(32, 3), (32, 11), (64, 7), (96, 5), (128, 11), (256, 3)]:
        weight = rng.standard_normal((channels, channels, taps), np.float32)
        layer = planish.Conv1d(weight, padding="same", device="cpu")
        cases[f"{channels} > {channels} x 4096, K {taps}"] = layer, (channels, 4096)

    print(f"{'microseconds':28} {'noise':>8} {'speech':>8} {'outliers':>8}")
    for name, (call, shape) in cases.items():
        noise = rng.standard_normal(shape, np.float32)
        speech = np.stack([realistic.speech(rng, shape[1]) for _ in noise]).astype(np.float32)
        inputs = noise, speech, with_outliers(rng, noise)
        times = [seconds(functools.partial(call, x)) for x in inputs]
        print(f"{name:28}", *(f"{1e6 * each:8.0f}" for each in times))


def seconds_to_stop(call, after):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.perf_counter()
    try:
        signal.setitimer(signal.ITIMER_REAL, after)
        call()
        time.sleep(after)
    except KeyboardInterrupt:
        return time.perf_counter() - start - after
    raise AssertionError("the signal did not come")


def sweep(rng):
    lengths = [LONGEST >> octave for octave in range(16, -1, -1)]
    noise = rng.standard_normal((2, LONGEST), np.float32)
    rates = {}  # seconds for each n log2 n of the result
    for samples in lengths:
        clean = noise[0, :samples]
        for label, x in [("", clean), (" with NaNs", with_outliers(rng, clean, [np.nan] * 3))]:
            for taps in lengths:
                call = functools.partial(planish.signal.convolve, x, noise[1, :taps], device="cpu")
                total = samples + taps
                if total >= 20_000:  # so that the call itself does not count
                    rates[f"{samples} by {taps}{label}"] = seconds(call) / (total * np.log2(total))
    trend = statistics.median(rates.values())
    print(f"{len(rates)} cases; the trend is {1e9 * trend:.3f} ns x n log2 n. Furthest above it:")
    for name in sorted(rates, key=rates.get, reverse=True)[:8]:
        print(f"  {name}: {rates[name] / trend:.2f}x")

    x = with_outliers(rng, noise[0])
    for algorithm in ("auto", "direct"):
        operands = x[None], noise[1][None, None]
        call = functools.partial(planish.conv1d, *operands, padding="same", algorithm=algorithm)
        delay = max(seconds_to_stop(call, after) for after in (0.03, 0.1, 0.2, 0.4))
        print(f"Ctrl-C stops {LONGEST} by {LONGEST}, {algorithm}, within {delay:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["cost", "sweep"])
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    planish.set_num_threads(arguments.threads)
    {"cost": cost, "sweep": sweep}[arguments.part](np.random.default_rng(0))
