"""Converts weights a tile at a time, so that memory does not grow with them."""

import math
import signal
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

import planish
from planish._convert.files import FLOATS, ConversionError, Tile
from planish._convert.plan import Job
from planish._convert.weights import STEP, Plain

# A tile has about this many values, which stay in the cache. To span whole rows, and so be one
# read, it may have up to LARGEST_TILE, for which a thread needs about 40 MB.
USUAL_TILE = 1 << 19
LARGEST_TILE = 1 << 21
MOST_THREADS = 4


class Squares(NamedTuple):
    """Sums of squares."""

    values: float = 0
    errors: float = 0


def tiles_of(job: Job) -> Iterator[Tile]:
    """Of the target."""
    matrices, rows, columns = job.target.grid
    step = STEP if job.transposes else max(job.source.row_step, job.target.row_step)
    width = max(min(columns, LARGEST_TILE // step if step > 1 else USUAL_TILE), 1)
    height = max(USUAL_TILE // (width * step), 1) * step
    for matrix in range(matrices):
        for row in range(0, rows, height):
            for column in range(0, columns, width):
                yield Tile(
                    matrix, range(rows)[row : row + height], range(columns)[column : column + width]
                )


def as_float32(values: np.ndarray) -> np.ndarray:
    return values if values.dtype == np.float32 else planish.cast(values, "float32")


def sum_of_squares(values: np.ndarray) -> float:
    return float(np.vecdot(values, values).sum())


def measure_carefully(job: Job, values: np.ndarray, restored: np.ndarray) -> Squares:
    """For a tile that has something that is not finite, or that float32 cannot square."""
    name = job.source.name
    if np.isnan(values).any():
        raise ConversionError(f"{name} has a NaN")
    # An infinity may be a mask, if it is a plain float and stays one.
    finite = np.isfinite(values)
    if not finite.all() and not (isinstance(job.source, Plain) and isinstance(job.target, Plain)):
        raise ConversionError(f"{name} has an infinity")
    if not np.isfinite(restored)[finite].all():
        raise ConversionError(f"{name} has a value too large for the target's format")
    squares = np.zeros(2)
    for row, row_restored, is_finite in zip(values, restored, finite, strict=True):
        wide = row[is_finite].astype(np.float64)
        squares += (
            sum_of_squares(wide),
            sum_of_squares(row_restored[is_finite].astype(np.float64) - wide),
        )
    return Squares(*squares)


@np.errstate(all="ignore")
def convert_tile(job: Job, tile: Tile) -> Squares:
    source_tile = Tile(tile.matrix, tile.columns, tile.rows) if job.transposes else tile
    values = job.source.decode(job.source.read(source_tile), source_tile)
    if job.transposes:
        values = planish.copy(values.T)
    parts = job.target.encode(values)
    job.target.write(tile, parts)
    if values.dtype.name not in FLOATS.values():
        return Squares()

    restored, wide = job.target.decode(parts, tile), as_float32(values)
    errors = 0 if job.kept_because else sum_of_squares(planish.math.subtract(restored, wide))
    squares = Squares(sum_of_squares(wide), errors)
    return squares if math.isfinite(sum(squares)) else measure_carefully(job, values, restored)


@contextmanager
def interrupts_deferred() -> Iterator[list[int]]:
    """Lists the signals that would raise KeyboardInterrupt, and raises it at the end.

    Raised inside a thread pool's own code, it could leave a lock held, and the pool stuck.
    """
    received: list[int] = []
    handler = signal.default_int_handler
    stops = [stop for stop in signal.valid_signals() if signal.getsignal(stop) is handler]
    for stop in stops:
        signal.signal(stop, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        for stop in stops:
            signal.signal(stop, handler)
    if received:
        raise KeyboardInterrupt


def run_jobs(jobs: list[Job], threads: int, advance: Callable[[float], object]) -> dict[str, float]:
    """Returns each weight's relative error. `advance` is told the bytes read."""
    sums = {job.source.name: np.zeros(2) for job in jobs}
    waiting: deque[tuple[Job, Tile, Future[Squares]]] = deque()

    def finish_one() -> None:
        job, tile, future = waiting.popleft()
        sums[job.source.name] += future.result()
        share = len(tile.rows) * len(tile.columns) / math.prod(job.target.grid)
        advance(share * sum(tensor.bytes for tensor in job.source.tensors))

    work = ((job, tile) for job in jobs for tile in tiles_of(job))
    with interrupts_deferred() as received, ThreadPoolExecutor(min(threads, MOST_THREADS)) as pool:
        for job, tile in work:
            if received:
                break
            waiting.append((job, tile, pool.submit(convert_tile, job, tile)))
            if len(waiting) > 4 * MOST_THREADS:
                finish_one()
        while waiting:
            finish_one()
    return {
        name: math.sqrt(errors / values) if values else 0 for name, (values, errors) in sums.items()
    }
