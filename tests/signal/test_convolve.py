"""convolve and correlate, against scipy in float64."""

import numpy as np
import pytest
import scipy.signal
from hypothesis import given, settings
from hypothesis import strategies as st

import planish
from planish import signal
from support import normal, relative_error, untidy_forms


def test_any_mode_axis_and_lengths(rng, device):
    @settings(max_examples=200 if device == "cpu" else 20)
    @given(
        st.sampled_from(["convolve", "correlate"]),
        st.sampled_from(["full", "same", "valid"]),
        st.lists(st.sampled_from([1, 2, 5, 64, 301]), min_size=1, max_size=2),
        st.sampled_from([1, 2, 3, 8, 65, 400]),
        st.sampled_from(["float32", "float32", "complex64"]),
        st.sampled_from(["float64", "float64", "complex128"]),
        st.data(),
    )
    def run(name, mode, shape, count, dtype, taps_dtype, data):
        axis = data.draw(st.integers(-len(shape), len(shape) - 1))
        # With a mean, so that a lone output is not a sum that happens to cancel.
        x, taps = normal(rng, shape, dtype) + 1, normal(rng, count, taps_dtype) + 1
        x = x.copy(data.draw(st.sampled_from("CF")))
        wide = x.astype(np.result_type(x, taps))
        exact = np.apply_along_axis(getattr(scipy.signal, name), axis, wide, taps, mode)
        result = getattr(signal, name)(x, taps, mode, axis, device=device)
        assert result.dtype == (np.complex64 if np.iscomplexobj(exact) else np.float32)
        assert relative_error(result, exact) <= 5e-6

    run()


@pytest.mark.parametrize(
    ("samples", "count", "by_fft"), [(20000, 3, False), (40000, 1025, True), (40000, 3001, True)]
)
def test_the_method_follows_the_cost(rng, device, samples, count, by_fft):
    x, taps = normal(rng, samples), normal(rng, count)
    with planish.trace() as calls:
        result = signal.convolve(x, taps, device=device)
    assert (
        relative_error(result, scipy.signal.fftconvolve(x.astype(float), taps.astype(float)))
        <= 5e-6
    )
    assert ("overlap_save" in calls[0].algorithm) == by_fft


def test_a_room_response(rng, device):
    x, taps = (
        normal(rng, (1, 30_000 if device in ("sim", "metal") else 480_000)),
        normal(rng, (1, 192_000)),
    )
    exact = scipy.signal.fftconvolve(x.astype(float), taps.astype(float), "same")
    assert relative_error(signal.convolve(x, taps[0], "same", device=device), exact) <= 5e-6


def test_a_nan_stays_local(rng, device):
    x = normal(rng, 1000)
    x[300] = np.nan
    result = signal.convolve(x, normal(rng, 200), device=device)
    assert np.flatnonzero(np.isnan(result)).tolist() == list(range(300, 500))


def test_a_middle_axis_in_place(rng, device):
    x, taps = normal(rng, (2, 50, 3)), normal(rng, 7)
    exact = scipy.signal.convolve(x.astype(float), taps[None, :, None].astype(float), "same")
    assert signal.convolve(x, taps, "same", 1, out=x, device=device) is x
    assert relative_error(x, exact) <= 5e-6


@pytest.mark.parametrize("count", [5, 40])
def test_untidy_operands_and_a_strided_out(rng, device, count):
    x, taps = normal(rng, (3, 60, 7), "complex64"), normal(rng, count)
    exact = scipy.signal.convolve(x.astype(complex), taps[None, :, None].astype(float), "same")
    for form in untidy_forms(x).values():
        out = np.zeros((3, 60, 14), x.dtype)[..., ::2]
        signal.convolve(form, taps, "same", 1, out=out, device=device)
        assert relative_error(out, exact) <= 5e-6


def test_float64_data_takes_taps_from_any_device(rng, device):
    x, taps = rng.standard_normal(50), normal(rng, 7)
    result = signal.convolve(x, planish.asarray(taps, device))
    assert relative_error(result, np.convolve(x, taps)) <= 1e-14


def test_the_shorter_operand_is_the_kernel(rng):
    x, taps = normal(rng, 3), normal(rng, 40000)
    taps[300] = np.nan
    assert np.flatnonzero(np.isnan(signal.convolve(x, taps))).tolist() == [300, 301, 302]


def test_integers_and_empty_batches():
    assert signal.convolve([1, 2, 3], [1, 1]).tolist() == [1, 3, 5, 3]
    assert signal.convolve(np.ones((0, 4)), [1, 1]).shape == (0, 5)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([1], []), ValueError, r"taps has the shape \(0,\)"),
        (([1], [[1]]), ValueError, "taps must have one axis"),
        (([1], [1], "wide"), ValueError, "mode must be one of .* 'wide'"),
        (([1], [1], "full", 1), np.exceptions.AxisError, "axis 1"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=f"convolve: {message}"):
        signal.convolve(*arguments)
