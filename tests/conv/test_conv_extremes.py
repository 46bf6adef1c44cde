"""Convolution on NaN, infinity and huge values, and at sizes where indices and grids give out."""

import ctypes
import mmap

import numpy as np
import pytest

import planish
from conv_reference import Problem, pick, random_problem
from support import normal, relative_error, run_python

PATHS = [
    ((20, 24, 150, 5), {}),
    ((20, 24, 150, 7), {"stride": 2}),
    ((20, 24, 150, 3), {"dilation": 4, "layout": "NLC"}),
    ((2, 24, 150, 5), {}),
    ((20, 8, 60, 7), {"transposed": True, "stride": 3}),
    ((1, 1, 300, 5), {"groups": 20}),
    ((1, 1, 300, 5), {"groups": 20, "layout": "NLC"}),
]


def algorithms_for(device, problem):
    if device == "cpu":
        return ["direct", "toom_cook", "fft"]
    return ["direct", "fft"] if problem.weight.size < 250 else ["direct"]


@pytest.mark.parametrize(("sizes", "options"), PATHS)
def test_nan_and_infinity_reach_what_they_reach_in_the_sum(device, rng, sizes, options):
    problem = Problem(rng, *sizes, batch=(2,), padding=2, **options)
    spoiled = problem.x[0].reshape(-1)
    spoiled[rng.choice(spoiled.size, 6, replace=False)] = [np.nan, np.inf, -np.inf] * 2
    expected = problem.exact()
    assert np.isnan(expected).any()
    assert np.isinf(expected).any()
    for algorithm in algorithms_for(device, problem):
        result = problem.call(device=device, algorithm=algorithm)
        np.testing.assert_allclose(result, expected, atol=1e-4)


@pytest.mark.parametrize(("sizes", "options"), PATHS)
def test_rows_of_a_batch_are_independent(device, rng, sizes, options):
    problem = Problem(rng, *sizes, batch=(3,), **options)
    clean = problem.x
    for algorithm in algorithms_for(device, problem):
        problem.x = clean.copy()
        before = problem.call(device=device, algorithm=algorithm)
        problem.x[0, 1, 1], problem.x[2, 0, 0] = np.nan, 1e30
        assert np.array_equal(problem.call(device=device, algorithm=algorithm)[1], before[1])


@pytest.mark.parametrize("algorithm", ["auto", "fft"])
def test_one_nan_under_200_taps_makes_200(device, rng, algorithm):
    x = normal(rng, (1, 1000))
    x[0, 300] = np.nan
    result = planish.conv1d(x, normal(rng, (1, 1, 200)), algorithm=algorithm, device=device)
    assert np.flatnonzero(np.isnan(result)).tolist() == list(range(101, 301))


@pytest.mark.parametrize("transposed", [False, True])
def test_overlap_save_keeps_nan_and_infinity_local(device, rng, transposed):
    problem = Problem(rng, 1, 2, 9000, 1000, transposed=transposed, residual=True)
    problem.x[0, 0, [300, 5000]] = np.nan, np.inf
    with planish.trace() as trace:
        np.testing.assert_allclose(problem.call(device=device), problem.exact(), atol=1e-4)
    assert trace.calls[0].algorithm == "overlap_save"


def test_a_nan_weight_spoils_only_its_channel(device, rng):
    problem = Problem(rng, 4, 8, 100, 5)
    problem.weight[3, 1, 2] = np.nan
    for algorithm in algorithms_for(device, problem):
        result = problem.call(device=device, algorithm=algorithm)
        np.testing.assert_allclose(result, problem.exact(), atol=1e-4)


def test_values_that_overflow_only_in_a_transform_stay_finite(device, rng):
    problem = Problem(rng, 2, 8, 100, 5, bias=False)
    problem.x = np.full_like(problem.x, 2e38)
    problem.weight /= 16
    for algorithm in algorithms_for(device, problem):
        problem.check(problem.call(device=device, algorithm=algorithm))


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((1, 65537, 3, 3), {}),
        ((2, 3, 32771, 3), {}),
        ((1, 1, 65993, 3), {}),
        ((1, 1, 3, 3), {"batch": (65537,)}),
        ((1, 1, 12000, 5000), {}),
        ((5, 7, 9000, 3), {"dilation": 4096}),
        ((5, 7, 9000, 3), {"stride": 3000}),
        ((1, 1, 9000, 3), {"stride": 3000, "dilation": 700}),
        ((3, 2, 3, 2), {"transposed": True, "stride": 3000}),
        ((3, 2, 1, 2), {"transposed": True, "stride": 2**30}),
    ],
)
def test_extreme_shapes(device, rng, sizes, options):
    Problem(rng, *sizes, **options).check_traced(device)


def test_a_transposed_stride_of_1024(device, rng):
    frames = 40 if device == "sim" else 5158
    x, weight = normal(rng, (1, 1, frames)), normal(rng, (1, 1, 4096))
    expected = np.zeros((frames + 3, 1024))
    for block, taps in enumerate(weight.reshape(4, 1024).astype(np.float64)):
        expected[block : block + frames] += x.reshape(-1, 1) * taps
    result = planish.conv_transpose1d(x, weight, stride=1024, device=device)
    assert result.shape == (1, 1, (frames + 3) * 1024)
    assert relative_error(result.ravel(), expected.ravel()) < 5e-6


@pytest.mark.parametrize(
    "call",
    [
        "conv1d(ones((1, 1, 200_000), 'f'), ones((1, 1, 30_000), 'f'))",
        "conv1d(ones((1, 16, 50_000), 'f'), ones((16, 16, 500), 'f'), algorithm='direct')",
        "conv1d(ones((1, 8, 30_000), 'f'), ones((8, 8, 3000), 'f'), dilation=9, algorithm='fft')",
        "conv_transpose1d(ones((1, 1, 5158), 'f'), ones((1, 1, 4096), 'f'), stride=1024)",
    ],
)
def test_scratch_does_not_grow_with_the_kernel(call):
    source = f"""
        import resource, sys
        from numpy import ones
        from planish import conv1d, conv_transpose1d, set_num_threads
        def peak():
            unit = 1 if sys.platform == "darwin" else 1024
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        set_num_threads(2)
        before = peak()
        result = {call}
        print(peak() - before - result.nbytes)
    """
    # The inputs are under 4 MB, and a matrix of frames by taps would be over 80 MB.
    assert int(run_python(source)) < 16e6


@pytest.mark.slow
@pytest.mark.parametrize(("channels", "groups"), [(8, 8), (8, 1)])
def test_more_than_2_to_the_32_elements(device, rng, channels, groups):
    if device == "sim":
        pytest.skip("too large for sim")
    problem = Problem(rng, channels // groups, channels // groups, 1 << 20, 3, groups=groups)
    problem.x, problem.weight = problem.x.astype(np.float16), problem.weight.astype(np.float16)
    layer = planish.Conv1d(problem.weight, groups=groups)
    row = planish.asarray(problem.x, device)
    result = layer(row.broadcast_to((520, channels, 1 << 20)))
    assert np.array_equal(np.asarray(result[-1]), np.asarray(layer(row))[0])


def fenced(array, at_end):
    """A copy that touches a page on which any access is fatal."""
    pages = -(-array.nbytes // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
    for fence in (memory, memory[-mmap.PAGESIZE :]):
        address = ctypes.c_void_p(fence.ctypes.data)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    inside = memory[mmap.PAGESIZE : -mmap.PAGESIZE]
    copy = (inside[-array.nbytes :] if at_end else inside[: array.nbytes]).view(array.dtype)
    copy[...] = array.ravel()
    return copy.reshape(array.shape)


def test_no_kernel_touches_memory_beside_its_operands(rng, set_threads):
    for _ in range(200):
        set_threads(pick(rng, 1, 3))
        inputs, outputs = pick(rng, 1, 1, 2, 19, 70), pick(rng, 1, 1, 3, 21, 100)
        frames = pick(rng, 1, 7, 50, 300, 3000 if inputs * outputs < 100 else 100)
        taps = pick(rng, 1, 2, 3, 4, 8, 20, 150 if inputs * outputs < 100 else 6)
        fixed = {"dtype": pick(rng, "float32", "float32", "float16", "float64")}
        fixed |= pick(
            rng, {}, {"dilation": 1, "pre": None}, {"stride": 1, "dilation": 1, "pre": None}
        )
        fixed |= {"groups": 21} if inputs * outputs == 1 else {}
        fixed |= {"batch": (37,)} if inputs * outputs * frames < 100 else {}
        problem = random_problem(rng, inputs, outputs, frames, taps, **fixed)
        at_end = pick(rng, False, True)
        for name in ("x", "weight", "bias", "residual"):
            if (operand := getattr(problem, name)) is not None:
                setattr(problem, name, fenced(operand, at_end))
        out = fenced(np.zeros(problem.exact().shape, problem.x.dtype), at_end)
        problem.check(problem.call(out=out, algorithm=pick(rng, "auto", "toom_cook", "fft")))
