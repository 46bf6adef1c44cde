"""Every kind of plan that a GPU has, and that it is chosen."""

import numpy as np
import pytest
from fft_support import check, check_length, reference, signal_for

import planish
from support import relative_error


def assert_dispatches(call, count):
    if call.device != "metal":  # whose pipelines may allow too few threads for that
        assert len(call.dispatches) == count


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_sampled_lengths(rng, gpu, name):
    radices = [*range(1, 33), 36, 51, 64, 100, 400, 480, 1024, 2187, 3718, 4096]
    for n in [*radices, *map(int, rng.integers(33, 4200, 8))]:
        check_length(name, rng, 3 if n > 100 else 70, n, device=gpu)


@pytest.mark.parametrize(
    ("n", "algorithm", "passes"),
    [
        (8192, "stockham", 1),  # real and imaginary parts are exchanged apart
        (10000, "stockham", 1),  # in two rounds each
        (16384, "stockham", 1),
        (48000, "stockham", 2),
        (1009, "rader", 1),
        (2039, "bluestein", 1),
        (2049, "bluestein", 1),  # as a convolution of 2n - 2 points
        (101 * 128, "rader", 2),  # one pass convolves, by itself
        (107 * 128, "bluestein", 2),
        (107 * 227, "bluestein", 2),  # both do
        (20011, "bluestein", 3),
    ],
)
def test_each_kind_of_plan(rng, gpu, n, algorithm, passes):
    call = check_length("fft", rng, 2, n, device=gpu)
    assert call.algorithm == algorithm or gpu == "metal"
    assert_dispatches(call, passes)
    for name, length in [("ifft", n), ("rfft", 2 * n), ("irfft", 2 * n)]:
        check_length(name, rng, 2, length, device=gpu)


@pytest.mark.parametrize("shape", [(105, 20000), (128, 128, 128)])
def test_a_large_batch_gets_the_largest_groups(rng, gpu, shape):
    axes = range(1, len(shape))
    assert_dispatches(check("fftn", signal_for("fftn", rng, shape), axes=axes, device=gpu), 1)


@pytest.mark.parametrize("channels", [2, 9])
@pytest.mark.parametrize("n", [48000, 2 * 20011])
def test_long_interleaved_channels(rng, gpu, n, channels):
    for name in ("fft", "rfft", "irfft"):
        check(name, signal_for(name, rng, (n, channels)), n, 0, device=gpu)


def test_what_out_held_does_not_reach_the_passes_that_work_in_it(rng, gpu):
    x = signal_for("rfft", rng, 2 * 107 * 227)
    out = planish.asarray(np.full(len(x) // 2 + 1, np.nan, np.complex64), gpu)
    planish.fft.rfft(planish.asarray(x, gpu), out=out)
    assert relative_error(out, reference("rfft", x)) <= 6e-7


@pytest.mark.parametrize(
    ("name", "shape", "axes", "dispatches"),
    [
        ("fftn", (70, 8, 8), (1, 2), 1),
        ("ifftn", (5, 28, 30), (2, 1), 1),
        ("fftn", (2, 100, 100), (1, 2), 1),
        ("fftn", (6, 10, 21), (0, 1), 1),
        ("ifftn", (12, 16, 20), (0, 1, 2), 2),
        ("rfftn", (12, 16, 20), (0, 1, 2), 2),
        ("irfftn", (12, 16, 20), (0, 1, 2), 2),
        ("fftn", (6, 3, 10), (0, 2), 2),
        ("fftn", (3, 37, 8), (1, 2), 2),
        ("fftn", (1, 50, 1), (0, 1, 2), 1),
    ],
)
def test_small_matrices_take_one_pass(rng, gpu, name, shape, axes, dispatches):
    call = check(name, signal_for(name, rng, shape), axes=axes, norm="ortho", device=gpu)
    assert_dispatches(call, dispatches)


@pytest.mark.parametrize(
    ("shape", "axis", "dispatches"),
    [
        ((5, 7, 60), 2, 1),  # the batch is walked in the input's order
        ((9, 30000), 1, 2),  # only the first pass goes across lines
        ((60000, 5), 0, 2),  # only the last does
        ((30000, 9), 0, 3),  # these two are copied first
        ((70, 64, 66), 1, 2),
    ],
)
def test_column_major_input(rng, gpu, shape, axis, dispatches):
    x = signal_for("fft", rng, shape[::-1])
    resident = planish.asarray(x, gpu).transpose()
    with planish.trace() as calls:
        result = planish.fft.fft(resident, axis=axis)
    assert relative_error(result, reference("fft", x.T, axis=axis)) <= 6e-7
    assert_dispatches(calls[0], dispatches)

    planes = [planish.asarray(part.copy(), gpu).transpose() for part in (x.real, x.imag)]
    re, im = map(np.asarray, planish.fft.fft_split(*planes, axis=axis))
    assert relative_error(re + 1j * im, reference("fft", x.T, axis=axis)) <= 6e-7
