"""What keeps convolution on a GPU accurate: outliers in overlap-save, and long direct sums."""

import os

import numpy as np
import pytest
import scipy.signal
from test_conv_outliers import BOUND, OUTLIERS, check_beside_outliers, put_outliers

import planish
import realistic
from conv_reference import Problem, pick, random_problem
from realistic import FILL_VALUE, line_errors, same_bits
from support import normal, relative_error

# Taps and input channels that take each form, and the kernel that ends it.
FORMS = {
    "one segment": (700, 1, "conv_overlap_save"),
    "segments": (4501, 1, "conv_overlap_save"),
    "large blocks": (4501, 5, "conv_join_blocks"),
}


def has_apple_plans(device):
    return device == "metal" or os.environ.get("PLANISH_GPU_PROFILE") in ("m1", "m3")


def correlate(x, taps, device, form):
    """Rows of x, with every output that a tap reaches. Any other channels are silent."""
    _, inputs, last_kernel = FORMS[form]
    if has_apple_plans(device) and form == "large blocks":
        inputs = 86  # Apple's costs prefer segments until they are more than a group's threads
    x = np.pad(x[:, None], [(0, 0), (inputs - 1, 0), (0, 0)])
    weight = np.tile(taps, (1, inputs, 1))
    with planish.trace() as calls:
        result = planish.conv1d(x, weight, padding=len(taps) - 1, algorithm="fft", device=device)
    assert calls[0].algorithm == "overlap_save"
    assert calls[0].dispatches[-1].startswith(last_kernel)
    return result[:, 0]


def direct(x, taps):
    with np.errstate(all="ignore"):
        return np.array([np.correlate(row, taps.astype(float), "full") for row in x.astype(float)])


def check_against_the_sum(x, clean, taps, device, form):
    """`x` is `clean` with outliers. A filter may remove most of a signal, so the results that they
    do not reach are held to the level that white noise would have."""
    result, expected = correlate(x, taps, device, form), direct(x, taps)
    finite, unreached = np.isfinite(expected), expected == direct(clean, taps)
    np.testing.assert_array_equal(result[~finite], expected[~finite])
    assert relative_error(result[finite & ~unreached], expected[finite & ~unreached]) <= BOUND
    assert np.abs(
        result[unreached] - expected[unreached]
    ).max() <= BOUND * clean.std() * np.linalg.norm(taps)


# A loud stretch would fill the short blocks of segments, and be their ordinary level.
@pytest.mark.parametrize(
    ("form", "kind"),
    [("large blocks", kind) for kind in OUTLIERS]
    + [("segments", kind) for kind in OUTLIERS if kind != "a loud stretch"],
)
def test_an_outlier_under_a_long_filter(gpu, rng, kind, form):
    clean = pick(rng, realistic.noise, realistic.speech)(rng, 12_000).astype(np.float32)[None]
    x = clean.copy()
    put_outliers(rng, x[0], kind)
    taps = pick(rng, np.hanning(4501), np.hamming(4501), normal(rng, 4501)).astype("f4") / 4501
    check_against_the_sum(x, clean, taps, gpu, form)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("fill", [FILL_VALUE, 1e20, -9999.0, np.inf])
def test_a_line_that_is_nearly_all_fill_values(gpu, rng, fill, form):
    count = FORMS[form][0]
    clean = normal(rng, (2, 9000))
    x = clean.copy()
    x[0, 10:] = x[1, :-200] = fill
    taps = np.hamming(count).astype(np.float32) / count
    check_against_the_sum(x, clean, taps, gpu, form)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("fill", [FILL_VALUE, -np.inf])
def test_a_run_of_many_blocks(gpu, rng, fill, form):
    count = FORMS[form][0]
    clean = normal(rng, (1, 20_000))
    x = clean.copy()
    x[0, 1024 + int(rng.integers(64)) : 19_000] = fill
    # A fill value that meets only zeros leaves an ordinary result.
    taps = np.pad(rng.uniform(0.5, 1, count - 100), 50).astype(np.float32) / count
    check_against_the_sum(x, clean, taps, gpu, form)


@pytest.mark.parametrize("form", FORMS)
def test_more_fill_values_than_count_as_a_few(gpu, rng, form):
    count = FORMS[form][0]
    clean = normal(rng, (1, 9000))
    x = clean.copy()
    x[0, rng.choice(3000, 900, replace=False)] = 1e20
    taps = normal(rng, count)
    check_against_the_sum(x, clean, taps, gpu, form)


@pytest.mark.parametrize("form", FORMS)
def test_clicks_and_fill_values_leave_silence_silent(gpu, rng, form):
    count = FORMS[form][0]
    x = np.zeros((2, 16_000), np.float32)
    x[0, rng.choice(9000, 40)] = 10 ** rng.uniform(-3, 3, 40)
    x[1, 5000:7000] = 1e20
    taps = np.hanning(count).astype(np.float32) + 0.1
    result, expected = correlate(x, taps, gpu, form), direct(x, taps)
    assert np.array_equal(result == 0, expected == 0)
    assert line_errors(result, expected).max() <= BOUND


@pytest.mark.parametrize("form", FORMS)
def test_each_line_is_as_if_alone(gpu, rng, form):
    count = FORMS[form][0]
    x, taps = realistic.lines(rng, 5, 5000), normal(rng, count)
    result = correlate(x, taps, gpu, form)
    assert line_errors(result, direct(x, taps)).max() <= BOUND
    x[2] = realistic.spoiled(rng, x[0])[0]
    beside = correlate(x, taps, gpu, form)
    assert same_bits(np.delete(beside, 2, 0), np.delete(result, 2, 0))


@pytest.mark.parametrize("seed", range(8))
def test_outliers_in_a_layer_with_any_arguments(gpu, rng, seed):
    inputs, outputs, taps = pick(rng, (1, 1, 90), (2, 2, 300), (1, 2, 4200), (7, 6, 40))
    fixed = {"dilation": pick(rng, 1, 3) if taps < 4200 else 1, "stride": pick(rng, 1, 1, 2)}
    fixed |= {"groups": pick(rng, 1, 2), "batch": (1,), "dtype": "float32"}
    problem = random_problem(rng, inputs, outputs, 6000, taps, pre=None, post=None, **fixed)
    frames = np.moveaxis(problem.x, problem.frame_axis, -1)
    ordinary = problem.exact()
    for value in (1e4, -1e12, np.nan, np.inf):
        frames[0, rng.integers(frames.shape[1]), rng.integers(900)] = value
    with planish.trace() as calls:
        result = problem.call(device=gpu, algorithm="fft")
    assert "overlap_save" in calls[0].algorithm, problem.text
    check_beside_outliers(result, problem.exact(), ordinary)


@pytest.mark.parametrize(("sizes", "dilation"), [((6, 5, 8500, 4200), 2), ((20, 2, 3000, 100), 1)])
def test_many_taps_or_channels_take_large_blocks(gpu, rng, sizes, dilation):
    problem = Problem(
        rng,
        *sizes,
        batch=(2,),
        groups=2 if sizes[3] < 1000 else 1,
        dilation=dilation,
        pre="relu",
        padding=9,
    )
    problem.x[1, 0, 20] = np.nan
    with planish.trace() as calls:
        result = problem.call(device=gpu, algorithm="fft")
    np.testing.assert_allclose(result, problem.exact(), atol=2e-5)
    assert "conv_sum_spectra" in calls[0].dispatches or has_apple_plans(gpu)


def test_a_run_that_is_longer_than_a_long_filter(gpu, rng):
    x, taps = normal(rng, 90_000), rng.uniform(0.5, 1, 30_000).astype(np.float32) / 30_000
    gap = np.zeros(len(x), bool)
    gap[20_001:71_234] = True
    reached = scipy.signal.fftconvolve(gap * 1.0, np.ones(len(taps))) > 0.5
    ordinary = scipy.signal.fftconvolve(x.astype(float), taps.astype(float))
    filled = scipy.signal.fftconvolve(gap * 1e30, taps.astype(float))
    x[gap] = 1e30
    result = planish.signal.convolve(x, taps, device=gpu)
    assert relative_error(result[~reached], ordinary[~reached]) <= BOUND
    assert np.abs(result[reached] / filled[reached] - 1).max() <= BOUND


@pytest.mark.parametrize("count", [70_000, pytest.param(10**7, marks=pytest.mark.slow)])
def test_two_long_signals_take_a_few_transforms(gpu, rng, count):
    if gpu == "sim" and count > 10**6:
        pytest.skip("too large for sim")
    x, taps = normal(rng, count), normal(rng, count)
    expected = scipy.signal.fftconvolve(x.astype(float), taps.astype(float))
    x[-5] = np.nan
    with planish.trace() as calls:
        result = planish.signal.convolve(x, taps, device=gpu)
    assert "overlap_save" in calls[0].algorithm
    assert len(calls[0].dispatches) < 40
    assert np.array_equal(np.flatnonzero(np.isnan(result)), np.arange(count - 5, 2 * count - 5))
    assert relative_error(result[: count - 5], expected[: count - 5]) <= BOUND


@pytest.mark.parametrize(
    ("sizes", "options", "method"),
    [
        ((1, 1, 3, 48_000), {}, "per_tap"),
        ((1, 32, 40, 3000), {}, "per_tap"),
        ((16, 8, 40, 700), {"layout": "NLC"}, "per_tap"),
        ((10_000, 8, 2, 3), {}, "per_tap"),
        ((1, 1, 2000, 2400), {"groups": 16}, "sliding"),
        ((1, 1, 500, 3000), {"groups": 128, "layout": "NLC"}, "depthwise"),
    ],
)
def test_direct_sums_of_equal_terms(gpu, rng, sizes, options, method):
    inputs, outputs, frames, taps = sizes
    problem = Problem(rng, inputs, outputs, frames + taps - 1, taps, bias=False, **options)
    problem.x[...], problem.weight[...] = rng.uniform(0.1, 10, 2)
    total = float(problem.x.flat[0]) * float(problem.weight.flat[0]) * inputs * taps
    with planish.trace() as calls:
        result = problem.call(algorithm="direct", device=gpu)
    assert calls[0].algorithm == method
    assert np.abs(result / total - 1).max() <= BOUND


@pytest.mark.parametrize("sizes", [(2, 8, 700, 300), (1, 1, 3000, 300)])
def test_a_long_direct_sum_keeps_an_infinity(gpu, rng, sizes):
    problem = Problem(rng, *sizes, groups=8, residual=True)
    problem.x[0, 0, 350] = np.inf
    result = problem.call(algorithm="direct", device=gpu)
    np.testing.assert_allclose(result, problem.exact(), atol=2e-5)
