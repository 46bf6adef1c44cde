"""Transforms of real-looking data: each line is as accurate as alone, and touches no other."""

import numpy as np
import pytest
from fft_support import BOUNDS, ONE_AXIS, SEVERAL_AXES, gives_real, reference, takes_real

import realistic
from planish import fft

# Small radices; Rader's or Bluestein's algorithm; and one too long for a single pass.
LENGTHS = [15, 400, 1009, 2062, 20_000]


def precisions(device):
    return ["single", "double"] if device == "cpu" else ["single"]


def dtype_for(name, precision):
    real, complex_ = {"single": ("f4", "c8"), "double": ("f8", "c16")}[precision]
    return real if takes_real(name) else complex_


def line_count(device, n):
    """More than the widest vector has lanes, and no multiple of them, where time allows."""
    return 18 if device != "sim" and n < 10_000 else 6


def check_lines(rng, call, rows, exact, bound):
    """`call(x, axis)` gives `exact` in every arrangement, whatever a neighbouring line holds."""
    victim = int(rng.integers(len(rows)))
    changed = rows.copy()
    changed[victim], _ = realistic.spoiled(rng, rows[victim])
    others = np.arange(len(rows)) != victim
    pairs = zip(realistic.arrangements(rows), realistic.arrangements(changed), strict=True)
    for (x, axis, restore), (changed_x, _, _) in pairs:
        result, after = restore(call(x, axis)), restore(call(changed_x, axis))
        assert realistic.line_errors(result, exact).max() <= bound, (x.shape, x.strides, axis)
        assert realistic.same_bits(result[others], after[others]), (x.shape, x.strides, axis)
        assert not np.isfinite(after[victim]).all()


@pytest.mark.parametrize("n", LENGTHS)
@pytest.mark.parametrize("name", ONE_AXIS)
def test_transforms_along_one_axis(rng, device, name, n):
    def call(x, axis):
        return getattr(fft, name)(x, n, axis, device=device)

    for precision in precisions(device):
        points = n // 2 + 1 if gives_real(name) else n
        rows = realistic.lines(rng, line_count(device, n), points, dtype_for(name, precision))
        check_lines(rng, call, rows, reference(name, rows, n), BOUNDS[precision])


@pytest.mark.parametrize("name", SEVERAL_AXES)
def test_transforms_over_two_axes(rng, device, name):
    picture = (12, 17)

    def call(x, axis):
        pictures = x.reshape(*x.shape[:axis], *picture, *x.shape[axis + 1 :])
        result = getattr(fft, name)(pictures, axes=(axis, axis + 1), device=device)
        return result.reshape(*x.shape[:axis], -1, *x.shape[axis + 1 :])

    for precision in precisions(device):
        rows = realistic.lines(rng, line_count(device, 1), 12 * 17, dtype_for(name, precision))
        exact = reference(name, rows.reshape(-1, *picture), axes=(1, 2)).reshape(len(rows), -1)
        check_lines(rng, call, rows, exact, BOUNDS[precision])


@pytest.mark.parametrize(("dtype", "bound"), [("float32", 6e-7), ("bfloat16", 2**-8)])
@pytest.mark.parametrize(("n", "inverse"), [(400, False), (1009, True)])
def test_split_planes(rng, device, n, inverse, dtype, bound):
    def call(x, axis):
        planes = x.real.astype(dtype), x.imag.astype(dtype)
        re, im = fft.fft_split(*planes, axis=axis, inverse=inverse, device=device)
        return np.stack([re, im], -1).astype(np.float32).view(np.complex64)[..., 0]

    rows = realistic.lines(rng, line_count(device, n), n, np.complex64)
    rows = rows.view(np.float32).astype(dtype).astype(np.float32).view(np.complex64)
    check_lines(rng, call, rows, reference("ifft" if inverse else "fft", rows), bound)


@pytest.mark.parametrize("n", [61, 400, 1009, 2062])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_a_constant_a_fill_value_and_the_ends_of_the_range(rng, device, name, n):
    rows = realistic.lines(rng, 4, n // 2 + 1 if gives_real(name) else n, dtype_for(name, "single"))
    rows[0] = 1 / 3
    rows[1, n // 3] = realistic.FILL_VALUE
    rows[2] = 1e38 / n * (1 + 1e-3 * realistic.noise(rng, rows.shape[1]))
    rows[3] = (1e-34 if device == "cpu" else 1e-25) * realistic.speech(rng, rows.shape[1])
    result = getattr(fft, name)(rows, n, device=device)
    assert realistic.line_errors(result, reference(name, rows, n)).max() <= BOUNDS["single"]


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
def test_shifts_move_every_bit(rng, device, name):
    rows = realistic.lines(rng, 6, 101)
    rows[2], _ = realistic.spoiled(rng, rows[2])
    for x, axis, restore in realistic.arrangements(rows):
        result = restore(getattr(fft, name)(x, axis, device=device))
        assert realistic.same_bits(result, getattr(np.fft, name)(rows, -1))
