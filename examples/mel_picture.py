"""Draws the mel spectrogram of a recording of any rate, sample width and channel count."""

import argparse
import sys
from pathlib import Path

import numpy as np
import soundfile

from planish import signal

MELS = 128
MOST_COLUMNS = 2000
SHOWN_DECIBELS = 80
SILENCE_DECIBELS = -300


def synthesise(rate: int = 16_000, seconds: int = 10) -> tuple[np.ndarray, int]:
    """Rising notes with vibrato and overtones, in a little noise."""
    time = np.arange(rate * seconds) / rate
    pitch = 220 * 2 ** (np.floor(time) / 5) * (1 + 0.03 * np.sin(2 * np.pi * 5 * time))
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    notes = sum(np.sin(k * phase) / k**2 for k in range(1, 9)) * np.exp(-4 * (time % 1))
    noise = np.random.default_rng(0).standard_normal(time.size)
    return (0.5 * notes + 2e-4 * noise).astype(np.float32), rate


def load(path: Path) -> tuple[np.ndarray, int]:
    """Mono samples and their rate."""
    try:
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            if sound.frames == sys.maxsize:
                raise ValueError(f"cannot read {path}: its header gives no length; encode it again")
            channels = sound.read(dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise ValueError(f"cannot read {path}: {error.error_string}") from error
    if channels.size == 0:
        raise ValueError(f"{path} has no samples")
    if not np.isfinite(channels).all():
        raise ValueError(f"{path} has samples that are NaN or infinite")
    return channels.mean(axis=1), sound.samplerate


def draw(audio: np.ndarray, rate: int, picture: Path) -> None:
    from matplotlib.figure import Figure

    n_fft = max(1 << round(np.log2(rate * 0.064 + 1)), 4 * MELS)
    hop = max(n_fft // 8, audio.size // MOST_COLUMNS)
    floor = 10 ** (SILENCE_DECIBELS / 10)
    levels = signal.mel_spectrogram(audio, rate, n_fft, hop, n_mels=MELS, log="db", floor=floor)
    peak = max(levels.max(), SILENCE_DECIBELS + SHOWN_DECIBELS)
    centres = signal.mel_filters(rate, n_fft, MELS).argmax(axis=1) * rate / n_fft

    figure = Figure(figsize=(9, 3), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(
        levels - peak,
        origin="lower",
        aspect="auto",
        extent=(0, audio.size / rate, 0, MELS),
        cmap="magma",
        vmin=-SHOWN_DECIBELS,
        vmax=0,
    )
    ticks = np.linspace(0, MELS - 1, 5).astype(int)
    axes.set_yticks(ticks + 0.5, [f"{centres[tick]:.0f}" for tick in ticks])
    axes.set(xlabel="seconds", ylabel="Hz")
    figure.colorbar(image, label="dB")
    figure.savefig(picture, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wav", type=Path)
    parser.add_argument("picture", type=Path, help="a .png, .jpg or .pdf to write")
    arguments = parser.parse_args()
    try:
        draw(*load(arguments.wav), arguments.picture)
    except (OSError, ValueError, MemoryError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
