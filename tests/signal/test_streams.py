"""What every stream promises: convolution's, stft's and istft's."""

import copy
import itertools
import os
import signal as signals
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import signal_reference as reference

import conv_reference
import planish
from planish import signal
from support import normal, relative_error, run_python

WEIGHT = np.random.default_rng(0).standard_normal((2, 2, 5), np.float32)

# How to make each, the shape and dtype of its frames, and the exact result of a whole signal.
KINDS = {
    "conv": (
        planish.Conv1d(WEIGHT, dilation=3).stream,
        ((1, 2), np.float32),
        lambda x: conv_reference.exact(x, WEIGHT, None, dilation=3),
    ),
    "transposed": (
        planish.ConvTranspose1d(WEIGHT, stride=2).stream,
        ((1, 2), np.float32),
        lambda x: conv_reference.exact(x, WEIGHT, None, stride=2, transposed=True),
    ),
    "stft": (
        lambda **options: signal.StftStream(16, **options),
        ((2,), np.float32),
        lambda x: reference.stft(x, 16),
    ),
    "istft": (
        lambda **options: signal.IstftStream(16, **options),
        ((2, 9), np.complex64),
        lambda x: reference.istft(x, 16),
    ),
}


class Case:
    def __init__(self, rng, kind):
        self.make, (shape, dtype), exact = KINDS[kind]
        self.x = normal(rng, (*shape, 60), dtype)
        self.chunks = np.split(self.x, [30, 34, 38], -1)
        self.exact = exact(self.x)

    def finish(self, stream, pieces=()):
        """Feeds the chunks that follow those which gave `pieces`, and checks the whole."""
        pieces = [*pieces, *map(stream, self.chunks[len(pieces) :]), stream.flush()]
        assert relative_error(np.concatenate(pieces, -1), self.exact) <= 2e-6


@pytest.fixture(params=KINDS)
def case(request, rng):
    return Case(rng, request.param)


class Chunk:
    """Runs `action` in the middle of the call that reads it."""

    def __init__(self, values, action):
        self.values, self.action = values, action

    def __array__(self, dtype=None, copy=None):
        self.action()
        return self.values


@pytest.mark.parametrize("frames", [0, 1, 3, 40])
@pytest.mark.parametrize("ending", ["flush", "reset"])
def test_nothing_passes_into_the_next_signal(case, device, ending, frames):
    stream = case.make(device=device)
    stream(np.full_like(case.x[..., :frames], np.nan))
    getattr(stream, ending)()
    case.finish(stream)


@pytest.mark.parametrize(
    "make",
    [
        planish.Conv1d(np.ones((1, 1, 5), np.float32)).stream,
        planish.Conv1d(np.ones((1, 1, 9), np.float32), padding=4, padding_mode="reflect").stream,
        planish.ConvTranspose1d(np.ones((1, 1, 5), np.float32), padding=4).stream,
        lambda: signal.StftStream(8, center=False),
    ],
)
def test_a_signal_that_is_too_short_ends_with_no_frames(make):
    stream = make()
    assert stream(np.float32([[100, 100, 100]])).shape[-1] == 0
    assert stream.flush().shape[-1] == 0
    zeros = stream(np.zeros((1, 20), np.float32))
    assert zeros.size > 0
    assert not zeros.any()


def test_a_new_signal_may_have_another_batch_and_dtype(case):
    stream = case.make()
    stream.reset()
    stream(np.concatenate([case.x, case.x]).astype(np.result_type(case.x, float)))
    stream.reset()
    case.finish(stream)


def test_out_receives_the_result_and_a_wrong_one_costs_no_chunk(case, device):
    stream, twin, pieces = case.make(device=device), case.make(), []
    for chunk in case.chunks:
        out = np.asfortranarray(np.zeros_like(twin(chunk)))
        with pytest.raises(ValueError, match="out"):
            stream(chunk * np.float32(7), out[None])
        assert stream(chunk, out=out) is out
        pieces.append(out)
    case.finish(stream, pieces)


def test_copies_of_a_stream_go_their_own_ways(case):
    stream = case.make()
    pieces = list(map(stream, case.chunks[:2]))
    other = copy.copy(stream)
    pieces.append(stream(case.chunks[2]))
    other(np.full_like(case.chunks[2], np.nan))
    case.finish(stream, pieces)


def test_chunks_may_change_device(case, gpu):
    stream = case.make()
    places = zip(case.chunks, itertools.cycle(["cpu", gpu]))
    case.finish(stream, [stream(planish.asarray(chunk, device)) for chunk, device in places])


def test_a_long_history_through_small_and_huge_chunks(rng):
    x, weight = normal(rng, (1, 2, 200_000)), WEIGHT[..., :2]
    stream = planish.Conv1d(weight, dilation=3000, padding="causal").stream()
    cuts = [*range(0, 20_000, 97), *range(190_000, 200_000, 501)]
    y = np.concatenate(list(map(stream, np.split(x, cuts, -1))), -1)
    exact = conv_reference.exact(
        np.pad(x, [(0, 0), (0, 0), (3000, 0)]), weight, None, dilation=3000
    )
    assert relative_error(y, exact) <= 1e-6


@pytest.mark.parametrize("method", ["__call__", "flush", "reset"])
def test_an_interrupt_at_any_point_of_a_call_leaves_the_stream_as_it_was(case, method):
    """Python raises one as a function starts, or as a native one returns."""
    for point in itertools.count():
        stream = case.make()
        pieces = list(map(stream, case.chunks[:2]))
        call, arguments = getattr(stream, method), case.chunks[2:3] * (method == "__call__")
        events = itertools.count()

        def interrupt(frame, event, _, events=events, point=point):
            is_ours = frame.f_code.co_filename != __file__
            if is_ours and event in ("call", "c_return") and next(events) == point:
                raise KeyboardInterrupt

        try:
            sys.setprofile(interrupt)
            call(*arguments)
            break
        except KeyboardInterrupt:
            case.finish(stream, pieces)
        finally:
            sys.setprofile(None)
    assert point >= 4


def test_a_signal_handler_cannot_enter_the_stream_that_it_interrupted():
    source = """
        import signal, numpy as np, planish
        stream = planish.Conv1d(np.ones((64, 64, 9), np.float32), padding="causal").stream()
        chunk = np.ones((64, 20_000), np.float32)
        signal.signal(signal.SIGALRM, lambda *_: stream.reset())
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        try:
            while True:
                stream(chunk)
        except RuntimeError as error:
            print(error)
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    assert "ConvStream: the stream is in the middle of another call" in run_python(source)


@pytest.mark.parametrize("method", ["flush", "reset"])
def test_a_call_from_inside_a_call_raises(case, method):
    stream = case.make()
    pieces = [stream(case.chunks[0])]
    with pytest.raises(RuntimeError, match="in the middle of another call"):
        stream(Chunk(case.chunks[1], getattr(stream, method)))
    case.finish(stream, pieces)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_cannot_use_a_stream_that_a_thread_was_in(case):
    stream, entered, forked = case.make(device="cpu"), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(stream, Chunk(case.chunks[0], lambda: (entered.set(), forked.wait())))
        entered.wait()
        if (child := os.fork()) == 0:
            signals.alarm(30)
            try:
                stream.flush()
            except RuntimeError:
                os._exit(0)
            finally:
                os._exit(1)
        forked.set()
    assert os.waitpid(child, 0)[1] == 0
    case.finish(stream, [first.result()])


def test_threads_take_turns():
    stream = planish.Conv1d(np.ones((1, 1, 3), np.float32)).stream()
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(stream, [np.ones((1, 1000), np.float32)] * 100))
    assert np.array_equal(np.concatenate(pieces, -1), np.full((1, 99_998), 3))
