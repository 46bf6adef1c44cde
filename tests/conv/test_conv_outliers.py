"""Convolution on real-looking data: each line as if alone, and no value felt beyond its reach."""

import numpy as np
import pytest
import scipy.signal

import planish
import realistic
from conv_reference import Problem, exact, pick
from planish import signal
from realistic import FILL_VALUE, line_errors, same_bits
from support import normal, relative_error

BOUND = 5e-6


def direct(x, taps, mode="full"):
    """Each row by the plain sum in float64."""
    wide = x.astype(np.result_type(x, taps, np.float64))
    with np.errstate(all="ignore"):
        return np.apply_along_axis(scipy.signal.convolve, -1, wide, taps, mode, "direct")


def check_beside_outliers(result, expected, ordinary):
    """What is not finite must match. What no outlier reaches, so is as in `ordinary`, must be
    accurate by itself, as must the rest."""
    with np.errstate(over="ignore"):
        rounded = expected.astype(result.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(result[~finite], rounded[~finite])
    unreached = expected == ordinary
    assert unreached.any()
    for part in (unreached, finite & ~unreached):
        assert relative_error(result[part], expected[part]) <= BOUND


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("count", [5, 40, 101, 700])
def test_convolve_treats_each_line_as_if_alone(device, rng, count, dtype):
    rows = realistic.lines(rng, pick(rng, 3, 4, 6), 3000 if device == "cpu" else 900, dtype)
    taps = scipy.signal.firwin(count, 0.3)
    expected = direct(rows, taps)
    changed = rows.copy()
    changed[1] = realistic.spoiled(rng, rows[0])[0]
    pairs = list(zip(realistic.arrangements(rows), realistic.arrangements(changed), strict=True))
    for (x, axis, restore), (other, _, _) in pairs if device == "cpu" else pairs[:2]:
        result = restore(signal.convolve(x, taps, axis=axis, device=device))
        assert line_errors(result, expected).max() <= BOUND
        beside = restore(signal.convolve(other, taps, axis=axis, device=device))
        assert same_bits(np.delete(beside, 1, 0), np.delete(result, 1, 0))


LAYERS = {
    "dense": ((24, 20, 300, 3), {}),
    "dense with many taps": ((16, 16, 300, 11), {"dilation": 2}),
    "strided": ((12, 16, 300, 8), {"stride": 2}),
    "transposed": ((16, 12, 150, 8), {"transposed": True, "stride": 2}),
    "depthwise": ((1, 1, 400, 9), {"groups": 6}),
    "long depthwise": ((1, 1, 2500, 300), {"groups": 3}),
}


@pytest.mark.parametrize("layout", ["NCL", "NLC"])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_treat_each_item_and_group_as_if_alone(device, rng, name, layout):
    sizes, options = LAYERS[name]
    pre = pick(rng, None, "leaky_relu", "snake", "gelu")
    problem = Problem(rng, *sizes, batch=(3,), bias=False, layout=layout, pre=pre, **options)
    count, frames = 3 * options.get("groups", 1), sizes[2]
    rows = realistic.lines(rng, count, sizes[0] * frames)
    changed = rows.copy()
    changed[1] = realistic.spoiled(rng, rows[0])[0]

    def in_layout(array):
        return array.swapaxes(1, 2).copy() if layout == "NLC" else array

    def by_lines(lines, function, **keywords):
        problem.x = in_layout(lines.reshape(3, -1, frames))
        return in_layout(function(**keywords)).reshape(count, -1)

    expected = by_lines(rows, problem.exact)
    for algorithm in ("auto", "direct", "toom_cook", "fft") if device == "cpu" else ["auto"]:
        result = by_lines(rows, problem.call, device=device, algorithm=algorithm)
        assert line_errors(result, expected).max() <= BOUND
        beside = by_lines(changed, problem.call, device=device, algorithm=algorithm)
        assert same_bits(np.delete(beside, 1, 0), np.delete(result, 1, 0))


def put_outliers(rng, line, kind):
    """Changes the first two thirds of `line`."""
    room = 2 * len(line) // 3
    start = int(rng.integers(room // 2))
    places = rng.choice(room, 8, replace=False)
    stretch = slice(start, start + room // 3)
    if kind == "a fill value":
        line[start] = FILL_VALUE
    elif kind == "a click":
        line[start] = 1e4
    elif kind == "clicks of all sizes":
        line[start : start + 80 : 10] = 10.0 ** np.arange(3, 11)
        line[places[:3]] = 1e15, -1e22, 1e30
    elif kind == "each kind":
        line[places] = [np.nan, np.inf, -np.inf, FILL_VALUE] * 2
    elif kind == "a loud stretch":
        line[stretch] = 1e5 * rng.standard_normal(room // 3)
    elif kind == "scattered infinities":
        line[rng.choice(room, room // 30)] = np.inf
        line[places[:2]] = -np.inf, np.nan
    else:
        line[stretch] = kind


OUTLIERS = ["a fill value", "a click", "clicks of all sizes", "each kind", "a loud stretch"]
OUTLIERS += ["scattered infinities", FILL_VALUE, -9999.0, np.nan, -np.inf]


@pytest.mark.parametrize("kind", OUTLIERS)
def test_an_outlier_is_felt_only_where_it_reaches(device, rng, kind):
    on_cpu = device == "cpu"
    for count, dtype in [(101, "f4"), (1500, "f4"), (400, "f8")] if on_cpu else [(300, "f4")]:
        clean = pick(rng, realistic.noise, realistic.speech)(rng, 8 * count + 2000).astype(dtype)
        x = clean.copy()
        put_outliers(rng, x, kind)
        taps = pick(rng, np.hanning(count), np.hamming(count), normal(rng, count)) / count
        taps = taps.astype(dtype)
        result = signal.convolve(x, taps, device=device)
        check_beside_outliers(result, direct(x, taps), direct(clean, taps))


@pytest.mark.parametrize("kind", OUTLIERS)
def test_outliers_in_a_long_layer_with_any_arguments(rng, kind):
    options = {"dilation": pick(rng, 1, 3), "transposed": pick(rng, False, True), "groups": 2}
    problem = Problem(rng, 2, 3, 14000, 600, padding=50, residual=True, **options)
    ordinary = problem.exact()
    put_outliers(rng, problem.x[0, 1], kind)
    with planish.trace() as calls:
        result = problem.call(device="cpu")
    assert calls[0].algorithm == "overlap_save"
    check_beside_outliers(result[:, :3], problem.exact()[:, :3], ordinary[:, :3])


@pytest.mark.parametrize("kind", OUTLIERS[:4])
@pytest.mark.parametrize(("samples", "count"), [(900, 4000), (4000, 900), (1500, 1500), (50, 9)])
@pytest.mark.parametrize("operand", [0, 1])
def test_an_outlier_may_be_in_either_operand(device, rng, operand, samples, count, kind):
    clean = [normal(rng, samples), normal(rng, count) / 64]
    operands = [array.copy() for array in clean]
    if len(clean[operand]) < 300:
        operands[operand][4] = np.nan
    else:
        put_outliers(rng, operands[operand][len(clean[operand]) // 2 :], kind)
    result = signal.convolve(*operands, device=device)
    check_beside_outliers(result, direct(*operands), direct(*clean))


def test_clicks_leave_silence_silent(rng):
    x, taps = realistic.clicks(rng, 20_000).astype(np.float32), normal(rng, 500)
    result, expected = signal.convolve(x, taps, device="cpu"), direct(x, taps)
    assert np.array_equal(result == 0, expected == 0)
    assert relative_error(result, expected) <= BOUND


@pytest.mark.parametrize("loudness", [1e2, 1e4, 1e30])
@pytest.mark.parametrize("length", [1, 40])
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((128, 128, 300, 11), {}),
        ((32, 40, 300, 3), {"dilation": 3, "padding": "same"}),
        ((32, 32, 300, 6), {"stride": 2, "layout": "NLC"}),
        ((2, 32, 900, 70), {"padding": 30, "padding_mode": "reflect"}),
        ((32, 16, 200, 8), {"transposed": True, "stride": 2, "padding": "same"}),
    ],
)
def test_loud_frames_do_not_spoil_the_rest_of_their_tiles(rng, sizes, options, length, loudness):
    problem = Problem(rng, *sizes, batch=(2,), **options)
    problem.weight *= np.hanning(sizes[3] + 2)[1:-1] ** 2
    frames = np.moveaxis(problem.x, problem.frame_axis, 1)
    for start in (0, int(rng.integers(sizes[2] // 2))):
        frames[1, start : start + length] *= np.float32(loudness) ** 0.5 if start < 40 else loudness
    expected = np.moveaxis(problem.exact(), problem.frame_axis, 1)
    for algorithm in ("auto", "toom_cook", "fft"):
        result = problem.layer(algorithm=algorithm)(problem.x, device="cpu")
        errors = line_errors(np.moveaxis(result, problem.frame_axis, 1), expected)
        assert errors.max() <= BOUND


def test_the_thread_count_changes_no_bit_beside_outliers(rng, set_threads):
    for sizes in [(40, 40, 3000, 3), (32, 32, 2000, 11), (1, 1, 60_000, 500)]:
        problem = Problem(rng, *sizes)
        problem.x[..., rng.integers(sizes[2], size=30)] *= 10 ** rng.uniform(0, 4, 30)
        set_threads(1)
        alone = problem.call()
        set_threads(5)
        assert same_bits(problem.call(), alone)


@pytest.mark.parametrize("weight", [np.nan, np.inf])
def test_a_long_layer_with_a_weight_that_is_not_finite(rng, weight):
    problem = Problem(rng, 1, 2, 9000, 1000, padding=20)
    problem.weight[1, 0, [5, 700]] = weight
    np.testing.assert_allclose(problem.call(device="cpu"), problem.exact(), atol=1e-4)


@pytest.mark.parametrize("outputs", [1, 40, 5000])
def test_the_mean_of_a_constant(device, rng, outputs):
    for count in (250, 1000, 48_000, 1_000_000) if device == "cpu" else [48_000]:
        x = np.full(count + outputs - 1, rng.uniform(0.1, 10), np.float32)
        taps = np.full(count, 1 / count, np.float32)
        mean = float(x[0]) * float(taps[0]) * count
        assert np.abs(signal.convolve(x, taps, "valid", device=device) / mean - 1).max() <= BOUND


@pytest.mark.parametrize(
    ("inputs", "outputs", "frames", "taps", "options"),
    [
        (1, 1, 300, 200_000, {}),
        (1, 1, 40, 1000, {"groups": 32, "layout": "NLC"}),
        (64, 32, 40, 3000, {}),
        (30_000, 2, 2, 3, {}),
        (3, 5, 2, 2000, {"batch": (40,)}),
    ],
)
def test_direct_sums_of_equal_terms(rng, inputs, outputs, frames, taps, options):
    problem = Problem(rng, inputs, outputs, frames + taps - 1, taps, bias=False, **options)
    for _ in range(3):
        problem.x[...], problem.weight[...] = rng.uniform(0.1, 10, 2)
        total = float(problem.x.flat[0]) * float(problem.weight.flat[0]) * inputs * taps
        for call in (problem.call, lambda **how: problem.layer(**how)(problem.x)):
            assert np.abs(call(algorithm="direct", device="cpu") / total - 1).max() <= BOUND


@pytest.mark.parametrize(("count", "dtype"), [(2_000_000, "float64"), (4_000_000, "float32")])
def test_two_long_signals_take_the_fft(rng, count, dtype):
    x, taps = normal(rng, count, dtype), normal(rng, count, dtype)
    x[-5] = np.nan
    with planish.trace() as calls:
        result = signal.convolve(x, taps, device="cpu")
    assert "overlap_save" in calls[0].algorithm
    assert np.array_equal(np.flatnonzero(np.isnan(result)), np.arange(count - 5, 2 * count - 5))
    places = rng.integers(count - 5, size=10)
    expected = [x[: place + 1].astype(float) @ taps[place::-1].astype(float) for place in places]
    assert relative_error(result[places], np.array(expected)) <= (BOUND if count > 3e6 else 1e-14)


def test_a_layer_called_at_many_lengths_lists_what_it_keeps(rng):
    def spare():
        return planish.cache_info()["spare packed weights"]

    weight = normal(rng, (1, 1, 3000))
    layer = planish.Conv1d(weight, padding="causal")
    x = normal(rng, (1, 200_000))
    expected = exact(x[:, :600], weight, padding="causal")
    for length in [600, 1500, 4000, 9000, 20_000, 200_000] * 2:
        assert relative_error(layer(x[:, :length], device="cpu")[:, :600], expected) <= BOUND
    held = spare().bytes
    assert 0 < held <= spare().capacity
    del layer
    assert spare().bytes < held
