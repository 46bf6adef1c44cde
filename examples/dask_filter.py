"""Low-pass filters a signal that need not fit in memory, on a local Dask cluster.

    pip install 'dask[array,distributed]'
    python examples/dask_filter.py signal.npy filtered.npy

The signal is a .npy file of (channels, frames). Each task reads one chunk and its overlap, runs a
prepared layer on it, and writes its part of the result, so memory depends only on the chunk size.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import planish

TAPS = 255
CUTOFF = 0.05  # in cycles a frame


@dataclass
class NpyFile:
    """Maps the file for each access: a np.memmap would be pickled with all of its values."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    ndim: int = 2

    def __getitem__(self, index: tuple[slice, ...]) -> np.ndarray:
        return np.array(np.load(self.path, mmap_mode="r")[index], self.dtype)

    def __setitem__(self, index: tuple[slice, ...], values: np.ndarray) -> None:
        np.load(self.path, mmap_mode="r+")[index] = values


def low_pass(channels: int) -> planish.Conv1d:
    taps = np.sinc(2 * CUTOFF * (np.arange(TAPS) - TAPS // 2)) * np.hamming(TAPS)
    weight = np.tile(taps / taps.sum(), (channels, 1, 1)).astype(np.float32)
    return planish.Conv1d(weight, padding="same", groups=channels)


def filter_file(source: Path, target: Path, chunk_frames: int, workers: int) -> None:
    if chunk_frames < TAPS or workers < 1:
        raise ValueError(f"--chunk-frames must be at least {TAPS}, and --workers at least 1")
    try:
        stored = np.lib.format.open_memmap(source, "r")
    except ValueError as error:
        raise ValueError(f"cannot read {source} as a .npy file: {error}") from error
    shape, dtype = stored.shape, np.dtype(np.float32)
    if stored.dtype.kind not in "fiu":
        raise ValueError(f"{source} holds {stored.dtype}, not real numbers")
    if len(shape) != 2 or shape[1] < TAPS:
        raise ValueError(f"{source} has the shape {shape}, not (channels, {TAPS} or more frames)")
    signal = da.from_array(
        NpyFile(source, shape, dtype), (-1, chunk_frames), name=False, meta=np.empty((0, 0), dtype)
    )
    filtered = signal.map_overlap(
        low_pass(shape[0]), depth={1: TAPS // 2}, boundary="none", meta=signal._meta
    )
    target.touch(exist_ok=False)
    try:
        np.lib.format.open_memmap(target, "w+", dtype, shape)
        # Dask sets OMP_NUM_THREADS=1 in its workers, so each one filters on a single thread.
        cluster = LocalCluster(
            n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        )
        with cluster, Client(cluster):
            filtered.store(NpyFile(target, shape, dtype), lock=False)
    except BaseException:
        target.unlink()
        raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path, help="must not exist")
    parser.add_argument("--chunk-frames", type=int, default=1 << 21)
    parser.add_argument("--workers", type=int, default=planish.get_num_threads())
    given = parser.parse_args()
    try:
        filter_file(
            given.source.resolve(), given.target.resolve(), given.chunk_frames, given.workers
        )
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
