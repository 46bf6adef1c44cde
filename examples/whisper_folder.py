"""Takes a folder of sound files, of any rate and channel count, to Whisper's features.

    python examples/whisper_folder.py recordings features

recordings/a/b.flac becomes features/a/b.flac.npy, of shape (mels, frames).
Needs soundfile and tqdm.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from planish import signal

RATE = 16_000


def features_of(samples: np.ndarray, rate: int, n_mels: int) -> np.ndarray:
    """`samples` is (frames, channels), as soundfile gives."""
    channels = samples.shape[1]
    # numpy's mean is slow along so short an axis.
    mono = sum(samples.T[1:], samples[:, 0]) / channels if channels > 1 else samples[:, 0]
    return np.asarray(signal.whisper_log_mel(signal.resample(mono, rate, RATE), n_mels))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--mels", type=int, default=80, help="128 for large-v3")
    arguments = parser.parse_args()
    if not arguments.source.is_dir():
        parser.error(f"{arguments.source} is not a folder")

    paths = [
        path for path in arguments.source.rglob("*") if path.is_file() and path.suffix != ".npy"
    ]
    failures = 0
    for path in tqdm(sorted(paths), unit="file"):
        try:
            samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        except (
            soundfile.SoundFileError,
            TypeError,
        ) as error:  # the second for a file with no header
            tqdm.write(f"cannot read {path}: {error}", sys.stderr)
            failures += 1
            continue
        target = arguments.target / f"{path.relative_to(arguments.source)}.npy"
        target.parent.mkdir(parents=True, exist_ok=True)
        np.save(target, features_of(samples, rate, arguments.mels))
    print(f"{len(paths) - failures} of {len(paths)} files are in {arguments.target}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
