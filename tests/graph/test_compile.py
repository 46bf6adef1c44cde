"""What planish.compile traces, fuses, refuses and stores."""

import copy
import operator
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.signal

import planish
from conv_reference import BOUNDS, Problem, exact
from planish import signal
from support import normal, relative_error, run_python, untidy_forms

WEIGHT = normal(np.random.default_rng(0), (8, 8, 3)) / 5


def conv(x):
    return planish.conv1d(x, WEIGHT, padding="same")


@planish.compile
def residual(x):
    return x + conv(planish.activate(x, "relu"))


def exact_residual(x):
    return x + exact(np.maximum(x, 0), WEIGHT, padding="same")


def steps_of(fast, *arguments, **keywords):
    return [
        line for line in fast.explain(*arguments, **keywords).splitlines() if line[0].isdigit()
    ][1:]


def joined(stream, x, pieces=7, axis=-1):
    parts = [stream(chunk) for chunk in np.array_split(x, pieces, axis)]
    return np.concatenate([*parts, stream.flush()], axis)


def test_a_plain_block_becomes_one_step(device, rng):
    scale = normal(rng, (8, 1))
    fast = planish.compile(
        lambda x: x + planish.math.tanh(conv(planish.activate(x / 3, "relu")) * scale + 1)
    )
    x = normal(rng, (2, 8, 50))
    expected = x + np.tanh(exact(np.maximum(x / 3, 0), WEIGHT, padding="same") * scale + 1)
    assert relative_error(fast(x, device=device), expected) <= 5e-6
    (step,) = steps_of(fast, x, device=device)
    assert "fused before: divide, relu; fused after: multiply, add, tanh, add" in step
    assert " by " in step


def test_gates_and_sums_of_branches_are_fused(rng):
    def network(x):
        gated = conv(planish.math.tanh(x[:, :8]) * planish.activate(x[:, 8:], "sigmoid"))
        return (conv(gated) + gated + conv(gated) + gated) / 2

    fast, x = planish.compile(network), normal(rng, (1, 16, 40))
    gated = exact(np.tanh(x[:, :8]) * 1 / (1 + np.exp(-x[:, 8:])), WEIGHT, padding="same")
    assert relative_error(fast(x), gated + exact(gated, WEIGHT, padding="same")) <= 5e-6
    assert [step.split()[1] for step in steps_of(fast, x)] == ["slice"] * 2 + ["conv1d"] * 3


# With the method that each takes on a GPU.
FUSED_LAYERS = {
    "per_tap": ((20, 24, 70, 3), {"batch": (3,)}),
    "per_tap of few inputs": ((2, 32, 70, 7), {"padding_mode": "reflect"}),
    "per_tap in float16": ((16, 16, 9, 3), {"batch": (5,), "dtype": "float16", "layout": "NLC"}),
    "toom_cook": ((16, 32, 400, 7), {"algorithm": "toom_cook", "layout": "NLC"}),
    "sliding": ((1, 1, 300, 5), {"groups": 4}),
    "depthwise": ((1, 1, 30, 4), {"groups": 32, "layout": "NLC", "transposed": True, "stride": 2}),
    "overlap_save": ((1, 1, 5000, 600), {"groups": 2, "algorithm": "fft"}),
    "overlap_save of large blocks": ((1, 1, 900, 50_000), {"groups": 2, "algorithm": "fft"}),
}


@pytest.mark.parametrize("combine", [operator.add, operator.mul])
@pytest.mark.parametrize("name", FUSED_LAYERS)
def test_every_method_takes_a_norm_before_and_a_branch_or_mask_after(device, rng, name, combine):
    sizes, options = FUSED_LAYERS[name]
    options = {"batch": (2,), "padding": "same", "pre": "sigmoid", "layout": "NCL", **options}
    algorithm = options.pop("algorithm", "auto")
    problem = Problem(rng, *sizes, residual=True, **options)
    layer, x, time = problem.layer(algorithm=algorithm), problem.x * 3 + 5, problem.frame_axis
    other = normal(rng, problem.residual.shape, x.dtype)
    if combine is operator.mul:
        other = other.take([0], -3 - time)

    def block(x, residual, other):
        even = planish.group_norm(x, layer.in_channels, layout=options["layout"])
        return combine(other, layer(even) + residual)

    wide = x.astype(np.float64)
    wide -= wide.mean(time, keepdims=True)
    problem.x = wide / np.sqrt(wide.var(time, keepdims=True) + 1e-5)
    fast, inputs = planish.compile(block), (x, problem.residual, other)
    result = fast(*inputs, device=device)
    assert relative_error(result, combine(problem.exact(), other)) <= BOUNDS[problem.dtype]
    _, step = steps_of(fast, *inputs, device=device)
    assert device == "cpu" or name.split()[0] in step


@pytest.mark.parametrize("layout", ["NCL", "NLC"])
def test_a_norm_with_a_style_goes_into_the_next_layer(device, rng, layout):
    snake = planish.Activation("snake", rng.uniform(0.5, 2, 8).astype(np.float32))

    def block(x, scale, shift):
        even = planish.group_norm(x, 8, scale + 1, shift, layout=layout)
        return planish.conv1d(
            planish.activate(even, snake, layout=layout), WEIGHT, padding=1, layout=layout
        )

    x, (scale, shift) = normal(rng, (2, 8, 300)) + 1000, normal(rng, (2, 2, 8))
    wide = x.astype(np.float64)
    wide = (wide - wide.mean(-1, keepdims=True)) / np.sqrt(wide.var(-1, keepdims=True) + 1e-5)
    expected = exact(wide * (scale + 1)[..., None] + shift[..., None], WEIGHT, padding=1, pre=snake)
    if layout == "NLC":
        x, expected = x.swapaxes(1, 2), expected.swapaxes(1, 2)
    fast = planish.compile(block)
    assert relative_error(fast(x, scale, shift, device=device), expected) <= 5e-6
    assert "fused before: group_norm, snake" in fast.explain(x, scale, shift, device=device)


def test_inputs_that_were_alike_may_broadcast_later(rng):
    fast = planish.compile(lambda x, y: conv(x) + y)
    for first, second in [((1, 8, 9), (1, 8, 9)), ((1, 8, 9), (3, 8, 9)), ((2, 8, 30), (1, 8, 1))]:
        x, y = normal(rng, first), normal(rng, second)
        assert relative_error(fast(x, y), exact(x, WEIGHT, padding="same") + y) <= 5e-6


def test_results_are_of_the_inputs_kind_and_their_own(device, rng):
    x = normal(rng, (8, 20))
    for form in untidy_forms(x).values():
        assert relative_error(residual(form, device=device), exact_residual(x)) <= 5e-6
    assert residual(planish.asarray(x, device)).device == device
    same, view, again = planish.compile(lambda x: (x, x[::2].T, x))(x, device=device)
    assert np.array_equal(view, x[::2].T)
    assert not np.shares_memory(same, x)
    assert not np.shares_memory(same, again)


def test_out_may_be_the_input(device, rng):
    x = normal(rng, (8, 20))
    expected = exact_residual(x)
    assert residual(x, out=x, device=device) is x
    assert relative_error(x, expected) <= 5e-6
    with pytest.raises(ValueError, match="out"):
        residual(x, out=x[:4])


def test_arguments_may_be_nested_and_constants_are_traced_apart(rng):
    fast = planish.compile(lambda pair, *, gain=1: {"sum": pair[0] + pair[1] * gain, "gain": gain})
    x, y = normal(rng, 5), normal(rng, 5)
    for gain in (2, 0.5, 2):
        result = fast([x, y], gain=gain)
        assert result["gain"] == gain
        np.testing.assert_allclose(result["sum"], x + y * gain, rtol=1e-6)


def test_compiled_functions_nest_and_may_be_methods(rng):
    class Model:
        def __init__(self, gain):
            self.gain = gain

        @planish.compile
        def forward(self, x):
            return residual(x) * self.gain

    x = normal(rng, (8, 20))
    for gain in (2, 3):
        assert relative_error(Model(gain).forward(x), gain * exact_residual(x)) <= 5e-6


def test_other_arrays_are_copied_when_traced(rng):
    shift = np.ones(4, np.float32)
    fast = planish.compile(lambda x: x + shift)
    fast(shift)
    shift[:] = 5
    assert fast(np.zeros(4, np.float32)).tolist() == [1] * 4


def test_weights_may_be_arguments(device, rng):
    fast = planish.compile(lambda x, w: planish.conv1d(x, w * 2, padding=1))
    for taps in (2, 3):
        x, weight = normal(rng, (3, 30)), normal(rng, (4, 3, taps))
        assert (
            relative_error(fast(x, weight, device=device), exact(x, 2 * weight, padding=1)) <= 5e-6
        )


def test_free_lengths_go_into_views(rng):
    traces = []

    def function(x):
        traces.append(1)
        batch, channels, frames = x.shape
        last = x[..., frames - 1 :].broadcast_to((batch, channels, frames // 2))
        return (x[..., : frames // 2] * last).reshape(batch, -1), x[:, channels // 2, -frames]

    fast = planish.compile(function)
    for shape in [(1, 4, 6), (3, 5, 11)]:
        x = normal(rng, shape)
        product, column = fast(x)
        assert np.array_equal(
            product, (x[..., : shape[2] // 2] * x[..., -1:]).reshape(shape[0], -1)
        )
        assert np.array_equal(column, x[:, shape[1] // 2, 0])
    assert len(traces) == 1


def test_a_length_that_the_operations_fix_is_a_number(rng):
    fast = planish.compile(lambda x: conv(x) if x.shape[0] == 8 else x * np.arange(len(x))[:, None])
    x = normal(rng, (8, 9))
    assert relative_error(fast(x), exact(x, WEIGHT, padding="same")) <= 5e-6
    assert np.array_equal(fast(x[:3]), x[:3] * np.arange(3)[:, None])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.shape[-1] > 5 else -x, "length that is left free"),
        (lambda x: x / x.shape[-1], "length that is left free"),
        (lambda x: conv(x) if len(x) == 1 else x, "length that is left free"),
        (lambda x: x if x[0, 0, 0] else -x, "no values"),
        (lambda x: np.sin(x), "no values"),
        (lambda x: x * float(x), "no values"),
        (lambda x: np.from_dlpack(x), "placeholder"),
        (lambda x: signal.stft(np.ones(64), 16, window=x[0, 0]), "no values"),
        (lambda x: planish.math.exp(x, out=x), "out cannot be traced"),
    ],
)
def test_what_cannot_be_traced_is_refused_with_its_line(function, message):
    with pytest.raises((TypeError, BufferError), match=message) as raised:
        planish.compile(function)(np.ones((1, 8, 9), np.float32))
    assert f"test_compile.py:{function.__code__.co_firstlineno}" in str(raised.value)


def test_a_placeholder_does_not_outlive_its_trace():
    kept = []
    planish.compile(lambda x: kept.append(x) or x)(np.ones(3))
    with pytest.raises(TypeError, match="kept beyond"):
        kept[0] + 1


@pytest.mark.parametrize("stored", [False, True])
def test_an_error_at_a_later_call_names_the_line(stored):
    def function(x):
        return planish.conv1d(x, WEIGHT)

    fast = planish.compile(function)
    fast(np.ones((8, 9), np.float32))
    fast = pickle.loads(pickle.dumps(fast)) if stored else fast
    line = function.__code__.co_firstlineno + 1
    with pytest.raises(ValueError, match=f"x has only 2 .*test_compile.py:{line}"):
        fast(np.ones((8, 2), np.float32))
    assert fast(np.ones((8, 3), np.float32)).shape == (8, 1)


TAPS = scipy.signal.firwin(45, 0.2)
MASK = np.linspace(0, 1, 33, dtype=np.float32)[:, None]
SIGNAL_CHAINS = {
    "filter": lambda x: signal.correlate(signal.convolve(x, TAPS), TAPS[:10], "same") * 2,
    "mask": lambda x: signal.istft(signal.stft(x, 64, 16, window=np.hanning(64)) * MASK, 64, 16),
    "crop": lambda x: signal.convolve(x, TAPS)[..., : x.shape[-1]] + x,
    "length": lambda x: signal.istft(signal.stft(x, 64, 28), 64, 28, length=x.shape[-1]) - x / 2,
    "device": lambda x: x * planish.asarray(MASK[5:7], x.device),
    "mel": lambda x: conv(signal.mel_spectrogram(x, 8000, 128, 40, n_mels=8, log="db")),
    "power": lambda x: planish.cast(signal.spectrogram(x, 32, center=False, power=1), "float64"),
    "across": lambda x: planish.fft.irfft(planish.fft.rfft(planish.math.exp(x), 6, axis=0), axis=0),
}


@pytest.mark.parametrize("name", SIGNAL_CHAINS)
def test_signal_stages_run_in_blocks_stream_and_pickle(rng, name):
    function, x = SIGNAL_CHAINS[name], normal(rng, (2, 150_000))
    # Each function is held to an independent reference by its own tests.
    expected, fast = function(x.astype(np.float64)), planish.compile(function)
    assert relative_error(fast(x), expected) <= 5e-6
    assert relative_error(joined(fast.stream(), x), expected) <= 5e-6
    assert relative_error(pickle.loads(pickle.dumps(fast))(x), expected) <= 5e-6


def test_operations_with_several_results_trace_and_pickle(rng):
    def function(x):
        re, im = planish.fft.fft_split(x)
        codes, scales = planish.quantize(planish.fft.fftshift(re), "float8_e4m3fn", 8)
        return planish.dequantize(codes, scales, 8, "float32"), planish.fft.fftn(planish.copy(im))

    fast, x = planish.compile(function), normal(rng, (3, 16))
    fast(x)
    for run in (fast, pickle.loads(pickle.dumps(fast))):
        for result, expected in zip(run(x), function(x), strict=True):
            assert np.array_equal(result, expected)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: planish.fft.fft(conv(x)), "fft"),
        (lambda x: conv(x)[..., ::-1], "slice"),
        (lambda x: conv(x)[..., :5], "slice"),
        (lambda x: conv(x)[..., -5:], "slice"),
        (lambda x: signal.istft(signal.stft(x, 8), 8, length=5), "istft"),
        (lambda x: planish.conv1d(x, WEIGHT, padding=1, padding_mode="circular"), "conv1d"),
        (lambda x: planish.group_norm(conv(x), 2), "group_norm"),
    ],
)
def test_what_cannot_stream_is_named(function, name):
    fast, x = planish.compile(function), np.ones((1, 8, 9), np.float32)
    with pytest.raises(ValueError, match=f"{name} cannot stream.*test_compile.py"):
        fast.stream()(x)
    with pytest.raises(ValueError, match=f"{name} cannot stream"):
        fast.stream()


def test_a_stream_finds_time_in_channels_last_data(rng):
    layer = planish.Conv1d(WEIGHT, padding="same", layout="NLC")
    x = normal(rng, (2, 40, 8))
    result = joined(planish.compile(lambda x: layer(x) + x).stream(), x, 40, axis=1)
    assert relative_error(result, exact(x, WEIGHT, padding="same", layout="NLC") + x) <= 5e-6


def test_streams_copy_reset_and_survive_errors(rng):
    x = normal(rng, (8, 30))
    stream = residual.stream()
    stream(x * 7)
    stream.reset()
    head = stream(x[:, :10])
    with pytest.raises(ValueError, match="chunk has the shape"):
        stream(x[:5])
    with pytest.raises(ValueError, match="out"):
        stream(x[:, 10:], out=np.zeros(3))
    for each in (copy.copy(stream), copy.deepcopy(stream), stream):
        rest = each(x[:, 10:], out=np.zeros((8, 20), np.float32))
        assert relative_error(np.hstack([head, rest, each.flush()]), exact_residual(x)) <= 5e-6


def test_copies_of_a_stream_take_turns_without_sharing_frames(rng):
    start, tails = normal(rng, (8, 20)), normal(rng, (3, 8, 40))
    stream = residual.stream()
    head = [stream(chunk) for chunk in np.split(start, 4, axis=1)]
    streams, pieces = [stream, stream.copy(), stream.copy()], [list(head) for _ in tails]
    for first in range(0, 40, 5):
        for each, tail, made in zip(streams, tails, pieces, strict=True):
            made.append(each(tail[:, first : first + 5]))
    for each, tail, made in zip(streams, tails, pieces, strict=True):
        expected = exact_residual(np.hstack([start, tail]))
        assert relative_error(np.hstack([*made, each.flush()]), expected) <= 5e-6


def test_a_signal_too_short_for_one_call_flushes_to_nothing():
    stream = planish.compile(lambda x: planish.conv1d(x, WEIGHT)).stream()
    assert stream(np.ones((8, 2), np.float32)).shape == stream.flush().shape == (8, 0)


def test_many_threads_call_at_once(rng):
    fast = planish.compile(lambda x: residual(residual(x)))
    inputs = [normal(rng, (8, int(length))) for length in rng.integers(1, 30_000, 24)]
    with ThreadPoolExecutor(6) as pool:
        for x, result in zip(inputs, pool.map(fast, inputs), strict=True):
            assert relative_error(result, exact_residual(exact_residual(x))) <= 5e-6


def test_an_untraced_function_pickles_by_name_and_a_later_version_is_refused(rng):
    x = normal(rng, (8, 9))
    assert relative_error(pickle.loads(pickle.dumps(planish.compile(conv)))(x), conv(x)) <= 1e-6
    with pytest.raises(ValueError, match="version 2"):
        planish.compile(conv).__setstate__(residual.__getstate__() | {"version": 2})


def test_the_stages_of_a_block_are_cut_again(rng, set_threads):
    first, up = normal(rng, (8, 8, 61)) / 22, normal(rng, (8, 8, 64)) / 4

    def network(x, conv1d, conv_transpose1d):
        for _ in range(4):
            x = conv1d(x, first, padding=30)
        x = conv_transpose1d(x, up, stride=32, padding=16)
        inner = conv1d(x, WEIGHT, padding=1)
        return inner, x + conv1d(inner, WEIGHT, padding=1)

    x = normal(rng, (1, 8, 12_001))
    expected = network(
        x, exact, lambda *given, **options: exact(*given, transposed=True, **options)
    )
    fast = planish.compile(lambda x: network(x, planish.conv1d, planish.conv_transpose1d))
    for threads in (1, 3, 40):
        set_threads(threads)
        for result, each in zip(fast(x), expected, strict=True):
            assert relative_error(result, each) <= 5e-6
    assert "steps 1 to 7 run in" in fast.explain(x)
    assert "steps 5 to 7 run in" in fast.explain(x)


def test_extra_memory_does_not_grow_with_the_length():
    source = """
        import numpy as np, planish, resource, sys
        planish.set_default_device("cpu")
        planish.set_num_threads(2)
        up, down = np.ones((64, 1, 3), "f"), np.ones((1, 64, 3), "f")
        fast = planish.compile(lambda x: planish.conv1d(planish.conv1d(x, up), down))
        x = np.ones((1, 2_000_000), "f")
        def peak():
            unit = 1 if sys.platform == "darwin" else 1024
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        before = peak()
        print(-fast(x).nbytes - before + peak())
    """
    assert int(run_python(source)) < 16e6  # the value between the layers is 512 MB


def test_operators_on_arrays(device, rng):
    x, y = normal(rng, (3, 4)), normal(rng, 4)
    a, z = planish.asarray(x, device), normal(rng, (3, 4), "complex64")
    b = planish.asarray(z, device)
    pairs = [(a + y, x + y), (y - a, y - x), (2 * a, 2 * x), (1 / a, 1 / x), (-a, -x), (a**2, x**2)]
    pairs += [(b * y, z * y), (a * b, x * z), (b / 2, z / 2), (b - z[0], z - z[0])]
    for result, expected in pairs:
        assert (result.device, result.dtype) == (device, expected.dtype)
        assert relative_error(result, expected) <= 1e-6
    assert np.array_equal(b * z, z * z)
    assert (np.arange(3) + planish.asarray(np.arange(3))).dtype == np.int64
