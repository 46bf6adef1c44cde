"""Draws docs/resample.png: python -m benchmarks.plot_resample docs/resample.png"""

import argparse

import matplotlib.pyplot as plt
import numpy as np

from planish import signal

ORIG, TARGET, SAMPLES = 48_000, 16_000, 6000


def sweep(tones: np.ndarray, quality: signal.Quality) -> tuple[np.ndarray, np.ndarray]:
    """Each tone's gain, and the level of all else in the output, in decibels."""
    x = np.cos(2 * np.pi * tones[:, None] * np.arange(SAMPLES) / ORIG).astype(np.float32)
    y = np.asarray(signal.resample(x, ORIG, TARGET, quality=quality), np.float64)
    ideal = np.cos(2 * np.pi * tones[:, None] * np.arange(y.shape[1]) / TARGET)
    y, ideal = y[:, 200:-200], ideal[:, 200:-200]
    gains = np.where(tones < TARGET / 2, (y * ideal).sum(1) / (ideal**2).sum(1), 0)
    rest = 2 * ((y - gains[:, None] * ideal) ** 2).mean(1)
    return 20 * np.log10(np.where(gains == 0, np.nan, abs(gains))), 10 * np.log10(rest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    picture = parser.parse_args().picture
    tones = np.linspace(20, ORIG / 2 - 20, 1500)
    figure, axes = plt.subplots(figsize=(7, 3), layout="constrained")
    qualities: list[signal.Quality] = ["fast", "high"]
    for index, quality in enumerate(qualities):
        gains, rest = sweep(tones, quality)
        axes.plot(tones / 1000, gains, f"C{index}", label=f"{quality}: the tone")
        axes.plot(tones / 1000, rest, f"C{index}", lw=0.5, label=f"{quality}: all else")
    axes.set(xlabel="tone (kHz)", ylabel="dB", ylim=(-160, 5))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    main()
