"""Compiled random networks against float64: whole, in blocks, streamed and pickled."""

import pickle

import numpy as np
from graph_reference import Network

import planish
from conv_reference import pick
from realistic import same_bits
from support import normal, relative_error

BOUND = 1e-5  # for up to a dozen layers
DRAWS = {"cpu": 60, "sim": 3, "cuda": 4, "metal": 3}


def draw_input(rng, network, extra=200):
    frames = Network.SHORTEST + int(rng.integers(extra))
    return normal(rng, (pick(rng, 1, 1, 2), network.channels, frames))


def test_any_batch_and_length_from_one_trace(device, rng):
    for _ in range(DRAWS[device]):
        network, traces = Network(rng), []
        fast = planish.compile(
            lambda x, network=network, traces=traces: traces.append(1) or network(x)
        )
        for _ in range(2):
            x = draw_input(rng, network)
            result = fast(x, device=device)
            assert relative_error(result, network.exact(x)) <= BOUND, fast.explain(x, device=device)
            assert result.flags.c_contiguous
        assert len(traces) == 1


def test_long_signals_run_in_blocks_with_the_same_bits_on_any_threads(rng, set_threads):
    cuts = []
    for _ in range(15):
        network = Network(rng)
        fast, x = planish.compile(network), normal(rng, (1, network.channels, 20_011))
        set_threads(1)
        alone = fast(x)
        assert relative_error(alone, network.exact(x)) <= BOUND, fast.explain(x)
        set_threads(3)
        assert same_bits(fast(x), alone)
        cuts.append(fast.explain(x).count("blocks along time"))
    assert np.count_nonzero(cuts) >= 8


def test_a_stream_equals_one_call(device, rng):
    for _ in range(DRAWS[device]):
        network = Network(rng, can_stream=True)
        stream, x = planish.compile(network).stream(device=device), draw_input(rng, network)
        cuts = np.sort([0, 1, *rng.integers(x.shape[-1], size=9 if device == "cpu" else 1)])
        for _ in range(2 if device == "cpu" else 1):
            pieces = [stream(chunk) for chunk in np.split(x, cuts, axis=-1)] + [stream.flush()]
            assert relative_error(np.concatenate(pieces, -1), network.exact(x)) <= BOUND
            assert pieces[-1].shape[-1] < sum(piece.shape[-1] for piece in pieces) / 2


def test_a_pickle_takes_other_lengths_and_dtypes(rng):
    for _ in range(20):
        network = Network(rng)
        fast = planish.compile(network)
        fast(draw_input(rng, network))
        loaded, x = pickle.loads(pickle.dumps(fast)), draw_input(rng, network)
        assert relative_error(loaded(x), network.exact(x)) <= BOUND
        assert relative_error(loaded(x.astype(np.float64)), network.exact(x)) <= 1e-7
