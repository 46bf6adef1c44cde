"""Toom-Cook's tiles on the GPUs: their sums, and the guard that keeps an outlier to its reach."""

import numpy as np
import pytest
from test_conv_outliers import check_beside_outliers

from conv_reference import Problem, pick, random_problem
from realistic import line_errors, speech

# An even tile's planes may be 16 times its quietest frame, and each is rounded as a direct sum is.
WORST_FRAME = 16 * 6e-7


def by_tiles(problem, gpu, **keywords):
    return np.asarray(problem.call(device=gpu, algorithm="toom_cook", **keywords))


@pytest.mark.parametrize("taps", [2, 3, 4, 5, 7, 11])
def test_tiles_with_any_arguments(gpu, rng, taps):
    for prepared in (False, False, True):
        sizes = pick(rng, 3, 16, 22), pick(rng, 8, 32, 41), pick(rng, 1, 30, 200, 500)
        problem = random_problem(rng, *sizes, taps, stride=1, groups=pick(rng, 1, 1, 2))
        seen = problem.check_traced(gpu, prepared, algorithm="toom_cook")
        assert seen == {"toom_cook"}, problem.text


@pytest.mark.parametrize("layout", ["NCL", "NLC"])
@pytest.mark.parametrize(("stride", "taps"), [(2, 4), (8, 16), (3, 11)])
def test_each_phase_of_a_transposed_layer_has_tiles(gpu, rng, stride, taps, layout):
    options = {"stride": stride, "transposed": True, "layout": layout, "padding": 3}
    problem = Problem(rng, 16, 12, 90, taps, residual=True, **options)
    assert problem.check_traced(gpu, algorithm="toom_cook") == {"toom_cook"}


def test_the_deepest_sum_that_has_tiles_is_accurate_and_a_deeper_one_is_direct(gpu, rng):
    assert Problem(rng, 1536, 32, 90, 3).check_traced(gpu, algorithm="toom_cook") == {"toom_cook"}
    assert Problem(rng, 1552, 32, 9, 3).check_traced(gpu, algorithm="toom_cook") == {"per_tap"}


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e20, 1e4])
@pytest.mark.parametrize(("taps", "dilation"), [(3, 1), (7, 3)])
def test_an_outlier_is_felt_only_where_it_reaches(gpu, rng, taps, dilation, value):
    problem = Problem(rng, 16, 32, 700, taps, dilation=dilation, padding="same", residual=True)
    ordinary = problem.exact()
    problem.x[0, rng.integers(16, size=9), 71 * np.arange(9)] = value
    expected = problem.exact()
    # In place, a tile that was written twice would get its residual twice.
    check_beside_outliers(by_tiles(problem, gpu, out=problem.residual), expected, ordinary)


@pytest.mark.parametrize("loudness", [4, 8, 16, 1e2, 1e30])
@pytest.mark.parametrize("taps", [2, 3, 11])
def test_loud_frames_do_not_spoil_the_rest_of_their_tiles(gpu, rng, taps, loudness):
    problem = Problem(rng, 64, 32, 320, taps, layout="NLC", bias=False)
    problem.weight *= np.hanning(taps + 2)[1:-1] ** 2
    problem.x[0, ::29] *= loudness
    result = by_tiles(problem, gpu)
    problem.check(result)
    assert line_errors(result, problem.exact()).max() <= WORST_FRAME


def test_speech_with_a_pause_of_exact_silence(gpu, rng):
    problem = Problem(rng, 16, 32, 600, 7, bias=False)
    problem.x[0] = speech(rng, 16 * 600).reshape(600, 16).T
    problem.x[..., 203:331] = 0
    result, expected = by_tiles(problem, gpu), problem.exact()
    assert np.array_equal(result == 0, expected == 0)
    problem.check(result)
