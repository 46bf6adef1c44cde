"""Runs an FFT, a conv1d and a cast on a recording, and prints errors and timings beside numpy."""

import argparse
import timeit
from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import numpy as np
from mel_picture import draw, load, synthesise
from numpy.lib.stride_tricks import sliding_window_view

import planish

FRAME, HOP = 400, 160
FILTERS, TAPS = 96, 5


def numpy_conv1d(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    frames = x.shape[-1] - TAPS + 1
    taps = np.ascontiguousarray(np.moveaxis(weight, -1, 0))
    return sum(matrix @ x[:, tap : tap + frames] for tap, matrix in enumerate(taps))


def compare(name: str, ours: Callable, theirs: Callable, exact: np.ndarray) -> None:
    difference = np.linalg.norm(ours().astype(exact.dtype) - exact)
    error = difference / (np.linalg.norm(exact) or 1)
    fast, slow = (min(timeit.repeat(call, number=1, repeat=9)) * 1e6 for call in (ours, theirs))
    print(f"{name:<42}{error:>9.1e}{fast:>12.0f}{slow:>11.0f}{slow / fast:>9.1f}x")


def demonstrate(path: Path | None, picture: Path | None) -> None:
    audio, rate = load(path) if path else synthesise()
    if audio.size < FRAME + (TAPS - 1) * HOP:
        raise ValueError(f"{path} has {audio.size} samples; {FRAME + (TAPS - 1) * HOP} are needed")

    print(f"{path or 'A synthesised signal'}: {audio.size / rate:.1f} s at {rate} Hz")
    print(f"{planish.instruction_set()}, {planish.get_num_threads()} thread(s)\n")
    print(f"{'':<42}{'error':>9}{'planish us':>12}{'numpy us':>11}{'speed-up':>10}")

    frames = sliding_window_view(audio, FRAME)[::HOP] * np.hanning(FRAME).astype(np.float32)
    compare(
        f"rfft of {len(frames)} frames of {FRAME}",
        lambda: planish.fft.rfft(frames),
        lambda: np.fft.rfft(frames),
        np.fft.rfft(frames.astype(np.float64)),
    )

    magnitudes = np.abs(planish.fft.rfft(frames)).T.copy()
    weight = np.random.default_rng(1).standard_normal((FILTERS, len(magnitudes), TAPS), np.float32)
    compare(
        f"conv1d of that spectrogram, {len(magnitudes)} > {FILTERS}, K {TAPS}",
        lambda: planish.conv1d(magnitudes, weight),
        lambda: numpy_conv1d(magnitudes, weight),
        numpy_conv1d(magnitudes.astype(np.float64), weight.astype(np.float64)),
    )

    # ml_dtypes does not saturate, so it is a reference only for values in range.
    samples = audio.clip(-448, 448)
    compare(
        f"cast of {audio.size} samples to float8_e4m3fn",
        lambda: planish.cast(samples, "float8_e4m3fn"),
        lambda: samples.astype(ml_dtypes.float8_e4m3fn),
        samples.astype(ml_dtypes.float8_e4m3fn).astype(np.float64),
    )
    print(
        "\nThe error is ||planish - exact|| / ||exact||: against float64, or ml_dtypes' rounding."
    )
    if picture:
        draw(audio, rate, picture)
        print(f"The mel spectrogram is in {picture}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wav", nargs="?", type=Path, help="default: a synthesised signal")
    parser.add_argument("--picture", type=Path, help="write the mel spectrogram here")
    arguments = parser.parse_args()
    try:
        demonstrate(arguments.wav, arguments.picture)
    except (OSError, ValueError, MemoryError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
