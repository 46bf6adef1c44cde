"""Batches on `cpu`, in every arrangement of lines in the lanes."""

import itertools

import numpy as np
import pytest

import planish
from planish import _core, fft
from planish._tune import planned_for

BOUNDS = {"float32": 6e-7, "float64": 3e-15}
GUARD = 12345


def in_guards(values):
    """A copy with a border on every axis, and the array that holds both."""
    whole = np.full([n + 2 for n in values.shape], GUARD, values.dtype)
    inside = whole[(slice(1, -1),) * values.ndim]
    inside[...] = values
    return inside, whole


def check_all_kinds(rng, shape, axis, dtype):
    """Returns the algorithms that were used."""
    n = shape[axis]
    real = rng.standard_normal(shape).astype(dtype)
    whole = real + 1j * rng.standard_normal(shape).astype(dtype)
    half = whole.take(range(n // 2 + 1), axis)
    jobs = {"fft": [real, whole], "ifft": [real, whole], "rfft": [real], "ihfft": [real]}
    jobs |= {"irfft": [half], "hfft": [half]}
    with planish.trace() as calls:
        for name, inputs in jobs.items():
            for x in inputs:
                exact = getattr(np.fft, name)(x.astype(np.result_type(x, float)), n, axis)
                dense = getattr(fft, name)(x, n, axis)
                out, guarded = in_guards(np.zeros_like(dense))
                getattr(fft, name)(np.asfortranarray(x), n, axis, out=out)
                assert np.count_nonzero(guarded == GUARD) == guarded.size - out.size
                spaced = getattr(fft, name)(np.repeat(x, 2, -1)[..., ::2], n, axis)
                results = [dense, out, spaced]
                if x is whole:
                    results += [
                        getattr(fft, name)(y, n, axis, out=y) for y in (x.copy(), in_guards(x)[0])
                    ]
                for result in results:
                    error = np.linalg.norm(result - exact) / np.linalg.norm(exact)
                    assert error < BOUNDS[dtype], (name, shape, axis)
    return {call.algorithm for call in calls}


@pytest.mark.parametrize("dtype", BOUNDS)
def test_short_lines_are_done_in_registers(rng, dtype):
    for n in [*range(1, 17), 32]:
        assert "short" in check_all_kinds(rng, (37, n), 1, dtype)
        assert "short" in check_all_kinds(rng, (3, n, 21), 1, dtype)


@pytest.mark.parametrize("dtype", BOUNDS)
def test_short_runs_of_lines_share_the_lanes(rng, dtype):
    for n, inner in itertools.product([3, 20, 45, 17], [2, 3, 4, 6, 8, 12]):
        assert (
            "lanes" in check_all_kinds(rng, (int(rng.integers(20, 90)), n, inner), 1, dtype)
            or n == 3
        )


@pytest.mark.parametrize("dtype", BOUNDS)
def test_lines_side_by_side_at_a_power_of_two(rng, dtype):
    for n in (20, 44):
        assert "lanes" in check_all_kinds(rng, (n, 256), 0, dtype)


@pytest.mark.parametrize("dtype", BOUNDS)
def test_real_lines_of_odd_length_in_the_lanes(rng, dtype):
    for n in [19, 21, 75, 97, 3 * 53, 17 * 19, 3 * 5 * 7 * 11, 5 * 97]:
        assert "lanes" in check_all_kinds(rng, (n, 33), 0, dtype)


@pytest.mark.parametrize("shape", [(37, 8, 1), (37, 20, 3), (1, 21, 37)])
def test_a_nan_stays_in_its_line(rng, shape):
    x = rng.standard_normal(shape, np.float32)
    x[-1, 0, -1] = np.nan
    for function in (fft.fft, fft.rfft, fft.irfft, fft.dct):
        assert np.isnan(function(x, axis=1)).any(1).sum() == 1


@pytest.mark.parametrize("dtype", BOUNDS)
@pytest.mark.parametrize("l1_bytes", [32 << 10, 48 << 10])
def test_conflicting_rows_with_and_without_copies(rng, dtype, l1_bytes):
    with planned_for(_core.cpu_profile() | {"l1_bytes": l1_bytes}):
        assert "lanes" in check_all_kinds(rng, (96, 256), 0, dtype)
        for shape in [(2, 1 << 16), (1, 3 << 17), (1, 1 << 20)]:
            assert "grid" in check_all_kinds(rng, shape, 1, dtype)
