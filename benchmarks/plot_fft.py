"""Plots the speed and error of complex64 FFTs against length: `python -m benchmarks.plot_fft`."""

import argparse
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.cases import fft
from planish._bench import harness, peers

SETTING = harness.Setting(planning_seconds=60)
PEERS = ["FFTW", "MKL", "ducc0", "scipy"]
POINTS = 1 << 18  # in each batch
SMOOTH = [8, 16, 32, 60, 64, 128, 256, 400, 480, 1000, 1024, 2048, 3000, 4096, 12000, 16384, 48000]
SMOOTH += [1 << 16, 1 << 18]
PRIME = [17, 61, 127, 257, 509, 1009, 2039, 4093, 10007, 49999, 65537]


def measure(n: int) -> dict[str, tuple[float, float]]:
    """Nanoseconds a point, and the error, by library."""
    job = fft.Job("fft", (POINTS // n, n))
    race = replace(fft.prepare(job, SETTING, np.random.default_rng(n)), floor=None)
    race = replace(race, peers={name: race.peers[name] for name in PEERS})
    errors = {}

    def check(name: str, result: np.ndarray) -> None:
        errors[name] = race.check(name, result)

    times = harness.run(replace(race, check=check), SETTING, 0.05).typical
    return {name: (times[name] * 1e9 / (job.shape[0] * n), errors[name]) for name in times}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    picture = parser.parse_args().picture
    peers.configure(SETTING)

    figure, axes = plt.subplots(2, 2, figsize=(10, 6.5), sharex="col", layout="constrained")
    for column, (title, lengths) in enumerate([("smooth lengths", SMOOTH), ("primes", PRIME)]):
        results = [measure(n) for n in lengths]
        for name in results[0]:
            style = {"color": "black", "linewidth": 2} if name == "planish" else {"linewidth": 1}
            for row in range(2):
                values = [result[name][row] for result in results]
                axes[row, column].loglog(lengths, values, ".-", label=name, **style)
        axes[0, column].set(title=title, ylabel="nanoseconds a point")
        axes[1, column].set(
            xlabel="length", ylabel="relative error", yscale="linear", ylim=(0, 7e-7)
        )
        axes[1, column].axhline(6e-7, color="grey", linestyle=":")
    axes[0, 0].legend(ncols=3)
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main()
