"""Data that looks like recordings rather than white noise, and checks that go line by line.

A line is one signal: a row of a 2-D array here, which `arrangements` then lays out in other ways.
"""

import itertools

import numpy as np

from support import widen

FILL_VALUE = 9.97e36  # what netCDF files hold where a sample is missing


def speech(rng, length):
    """A gliding harmonic tone in syllables, over a noise floor 50 dB down."""
    time = np.arange(length) / 16_000
    phase = 2 * np.pi * rng.uniform(90, 240) * (time + 0.02 * np.sin(7 * time))
    voice = sum(np.sin(k * phase + rng.uniform(0, 6)) / k for k in range(1, 12))
    syllables = np.maximum(np.sin(2 * np.pi * 4 * time + rng.uniform(0, 6)), 0) ** 2
    return voice * syllables + 3e-3 * rng.standard_normal(length)


def offset(rng, length):
    """A small signal on a large constant."""
    return 1000 + rng.standard_normal(length)


def clicks(rng, length):
    """Exact silence, and a few single samples."""
    line = np.zeros(length)
    line[rng.integers(length, size=3)] = rng.uniform(0.5, 1, 3)
    return line


def decay(rng, length):
    """Noise that dies away through float32's subnormals to zero."""
    return rng.standard_normal(length) * np.logspace(0, -48, length)


def noise(rng, length):
    return rng.standard_normal(length)


KINDS = (speech, offset, clicks, decay, noise)


def lines(rng, count, length, dtype=np.float32):
    """(count, length), of each kind in turn. Neighbours' levels differ by up to 1e9."""
    start = int(rng.integers(len(KINDS)))
    result = np.zeros((count, length), np.complex128)
    for row in range(count):
        kind, level = KINDS[(start + row) % len(KINDS)], (1e5, 1e-4, 20)[row % 3]
        result[row] = level * (kind(rng, length) + 1j * kind(rng, length))
    return (result if np.dtype(dtype).kind == "c" else result.real).astype(dtype)


def spoiled(rng, line, values=(np.nan, np.inf, -np.inf, FILL_VALUE)):
    """A copy of one line with each of `values` in it once, and where they are."""
    places = rng.choice(len(line), min(len(values), len(line)), replace=False)
    line = line.copy()
    line[places] = values[: len(places)]
    return line, places


def arrangements(rows):
    """Yields (x, axis, restore): the lines along each axis of an array, in each memory order.

    `restore(result)` gives a result of the same rank back as rows.
    """
    count = len(rows)
    outer = next((factor for factor in (2, 3) if count % factor == 0 and count > factor), None)
    for batch in [(count,)] + ([(outer, count // outer)] if outer else []):
        for axis, order in itertools.product(range(len(batch) + 1), "CF"):
            x = np.moveaxis(rows.reshape(*batch, -1), -1, axis).copy(order)
            yield x, axis, lambda y, axis=axis: np.moveaxis(y, axis, -1).reshape(count, -1)


def line_errors(actual, exact, scale=None):
    """||actual - exact|| / ||scale|| along the last axis. `scale` is `exact` unless given."""
    actual, exact = widen(actual), widen(exact)
    assert actual.shape == exact.shape
    size = np.linalg.norm(exact if scale is None else widen(scale), axis=-1)
    return np.linalg.norm(actual - exact, axis=-1) / np.where(size == 0, 1, size)


def same_bits(first, second):
    first, second = np.asarray(first), np.asarray(second)
    same_kind = (first.shape, first.dtype) == (second.shape, second.dtype)
    return same_kind and first.tobytes() == second.tobytes()
