"""Prepared layers and their streams."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import planish
from conv_reference import Problem, pick, random_problem
from support import normal


def test_a_layer_owns_its_weights(device, rng):
    alphas = rng.uniform(0.5, 2, 8).astype(np.float32)
    problem = Problem(rng, 8, 8, 30, 3, pre=planish.Activation("snake", alphas))
    expected, layer = problem.exact(), problem.layer()
    for array in (problem.weight, problem.bias, alphas):
        array[...] = np.nan
    for copy in (layer, pickle.loads(pickle.dumps(layer))):
        np.testing.assert_allclose(copy(problem.x, device=device), expected, atol=1e-5)
    assert not layer.weight.flags.writeable
    assert not layer.bias.flags.writeable


def test_one_layer_takes_any_length_and_dtype(device, rng):
    problem = Problem(rng, 24, 24, 5, 5, dtype="float16")
    layer = problem.layer(device=device)
    for frames, dtype in [(5, "float16"), (400, "float32"), (9, "float32"), (400, "float16")]:
        problem.x, problem.dtype = normal(rng, (24, frames), dtype), dtype
        problem.check(layer(problem.x))


def test_weights_are_packed_once(gpu, rng):
    problem = Problem(rng, 8, 8, 30, 3)
    layer = problem.layer(device=gpu)
    with planish.trace() as trace:
        layer(problem.x)
        layer(problem.x)
    assert [len(call.dispatches) for call in trace.calls] == [2, 1]


def test_threads_share_a_layer_from_its_first_call(device, rng):
    problem = Problem(rng, 24, 24, 200, 5)
    layer = problem.layer(device=device)
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(layer, [problem.x] * 16):
            problem.check(result)


def test_a_pickle_of_version_1_opens():
    state = {
        "version": 1,
        "weight": np.array([[[1, 10]]], np.float32),
        "bias": None,
        "device": None,
        "options": {
            **{"stride": 2, "padding": (1, 0), "output_padding": 0, "dilation": 1, "groups": 1},
            **{"padding_mode": "zeros", "layout": "NCL", "algorithm": "auto"},
            **{"pre": ("leaky_relu", 0.5), "post": None},
        },
    }
    layer = planish.ConvTranspose1d.__new__(planish.ConvTranspose1d)
    layer.__setstate__(state)
    assert layer(np.array([[1, -2]], np.float32)).tolist() == [[10, -1, -10]]
    with pytest.raises(ValueError, match="version 2"):
        layer.__setstate__({**state, "version": 2})


def chunks_of(rng, problem):
    frames = problem.x.shape[problem.frame_axis]
    cuts = np.sort(rng.integers(0, frames + 1, pick(rng, 0, 2, 6)))
    return np.split(problem.x, [*cuts, *cuts[-1:]], problem.frame_axis)


def test_a_stream_equals_one_call_for_any_chunking(device, rng):
    for _ in range({"cpu": 300, "sim": 10}.get(device, 4)):
        transposed = pick(rng, False, True)
        mode = "zeros" if transposed else pick(rng, "zeros", "reflect", "replicate")
        sizes = (pick(rng, 1, 9), pick(rng, 1, 8), pick(rng, 1, 20, 90), pick(rng, 1, 2, 3, 7))
        fixed = {"transposed": transposed, "padding_mode": mode, "residual": False}
        problem = random_problem(rng, *sizes, **fixed)
        stream = problem.layer().stream()
        pieces = [stream(planish.asarray(chunk, device)) for chunk in chunks_of(rng, problem)]
        pieces.append(stream.flush())
        assert {piece.device for piece in pieces} == {device}
        problem.check(np.concatenate(pieces, problem.frame_axis))


@pytest.mark.parametrize(
    ("options", "totals"),
    [
        ({}, [0, 0, 1, 2, 3, 3]),
        ({"padding": "causal"}, [1, 2, 3, 4, 5, 5]),
        ({"padding": "same"}, [0, 1, 2, 3, 4, 5]),
        ({"padding": "causal", "padding_mode": "reflect"}, [0, 0, 3, 4, 5, 5]),
        ({"padding": 1, "stride": 2}, [0, 1, 1, 2, 2, 3]),
        ({"transposed": True, "stride": 2}, [2, 4, 6, 8, 10, 11]),
        ({"transposed": True, "stride": 2, "padding": "causal"}, [2, 4, 6, 8, 10, 10]),
        ({"transposed": True, "stride": 4}, [3, 7, 11, 15, 19, 19]),
    ],
)
def test_a_stream_emits_each_frame_as_soon_as_it_is_certain(rng, options, totals):
    problem = Problem(rng, 2, 2, 5, 3, **options)
    stream = problem.layer().stream()
    for _ in range(2):
        pieces = [*map(stream, np.split(problem.x, 5, -1)), stream.flush()]
        assert list(itertools.accumulate(piece.shape[-1] for piece in pieces)) == totals
        problem.check(np.concatenate(pieces, -1))


def test_a_stream_copies_what_it_holds_and_survives_a_bad_chunk(device, rng):
    problem = Problem(rng, 2, 2, 12, 5, padding="same")
    stream = problem.layer().stream(device=device)
    buffer = problem.x[..., :6].copy()
    first = stream(buffer)
    buffer[...] = problem.x[..., 6:]
    with pytest.raises(ValueError, match="chunk has 3 channels"):
        stream(normal(rng, (1, 3, 4)))
    with pytest.raises(ValueError, match="batch"):
        stream(normal(rng, (2, 2, 4)))
    with pytest.raises(TypeError, match="float16"):
        stream(buffer.astype(np.float16))
    problem.check(np.concatenate([first, stream(buffer), stream.flush()], -1))


def test_what_cannot_stream_is_refused(rng):
    weight = normal(rng, (1, 1, 3))
    with pytest.raises(ValueError, match="'circular' cannot stream"):
        planish.Conv1d(weight, padding=1, padding_mode="circular").stream()
    stream = planish.Conv1d(weight).stream()
    with pytest.raises(ValueError, match="no chunk"):
        stream.flush()
