"""Prepared plans, against numpy in float64."""

import pickle

import numpy as np
import pytest
from fft_support import ONE_AXIS, reference, signal_for

import planish
from planish import fft
from support import relative_error


@pytest.mark.parametrize("name", ONE_AXIS)
@pytest.mark.parametrize("shape", [(1024,), (16,), (3, 1009), (40, 8), (70, 45), (5, 300, 3)])
@pytest.mark.parametrize("options", [{}, {"axis": 0, "norm": "ortho"}, {"n": 50}])
def test_a_plan_is_its_function(rng, name, shape, options):
    x = signal_for(name, rng, shape)
    plan = fft.Plan(name, shape, x.dtype, **options)
    out = np.empty(plan.result_shape, plan.result_dtype)
    for values in (x, signal_for(name, rng, shape)):
        assert plan(values, out) is out
        assert relative_error(out, reference(name, values, **options)) <= 6e-7
        np.testing.assert_array_equal(out, getattr(fft, name)(values, **options), strict=True)
        np.testing.assert_array_equal(plan(values), out, strict=True)


@pytest.mark.parametrize("dtype", ["complex128", "float64", "float16", "int16", ">c8"])
def test_any_dtype_and_layout(rng, dtype):
    x = (100 * rng.standard_normal((6, 200))).astype(dtype)[::-1, ::2]
    plan = pickle.loads(pickle.dumps(fft.Plan("ifft", x.shape, dtype, 128, norm="forward")))
    exact = np.fft.ifft(x.astype(complex), 128, norm="forward")
    for given in (x, x.copy()):
        assert relative_error(plan(given), exact) <= 6e-7
        out = np.empty(plan.result_shape, plan.result_dtype, order="F")
        assert relative_error(plan(given, out=out), exact) <= 6e-7


@pytest.mark.parametrize("shift", [0, 1, 255])
def test_out_may_overlap_the_input(rng, shift):
    memory = signal_for("fft", rng, (1024,))
    x, out = memory[:512].reshape(2, 256), memory[shift : shift + 512].reshape(2, 256)
    exact = reference("fft", x)
    assert relative_error(fft.Plan("fft", x.shape, x.dtype)(x, out), exact) <= 6e-7


def test_it_runs_where_its_data_lives(rng, device):
    x = signal_for("rfft", rng, (3, 64))
    plan = fft.Plan("rfft", x.shape, x.dtype)
    with planish.trace() as calls:
        y = plan(planish.asarray(x, device))
    assert (calls[-1].operation, calls[-1].device, y.device) == ("rfft", device, device)
    assert relative_error(np.asarray(y), reference("rfft", x)) <= 6e-7


def test_a_compiled_function_may_call_it(rng):
    x = signal_for("fft", rng, (3, 64))
    plan = fft.Plan("fft", x.shape, x.dtype)
    assert relative_error(planish.compile(lambda a: plan(a))(x), reference("fft", x)) <= 6e-7


def test_it_outlives_the_cache_and_takes_an_empty_batch(rng):
    x = signal_for("fft", rng, (1009,))
    plan = fft.Plan("fft", 1009, "complex64")
    planish.clear_cache()
    assert relative_error(plan(x), reference("fft", x)) <= 6e-7
    assert fft.Plan("fft", (0, 64), "complex64")(np.ones((0, 64), "complex64")).shape == (0, 64)


def test_bad_operands_are_named_and_change_nothing():
    plan = fft.Plan("fft", 64, "complex64")
    x, out = np.ones(64, "complex64"), np.zeros(64, "complex64")
    read_only = out.view()
    read_only.flags.writeable = False
    for a, target, error, message in [
        (x[:32], out, ValueError, r"for shape \(64,\), but a has \(32,\)"),
        (x[None], None, ValueError, "for shape"),
        (x.astype(complex), out, TypeError, "for dtype complex64, but a has complex128"),
        (x, out[:32], ValueError, "out"),
        (x, out.view("float64"), TypeError, "out"),
        (x, read_only, ValueError, "out"),
    ]:
        with pytest.raises(error, match=message):
            plan(a, target)
    assert not out.any()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("fft2", 8, "complex64"), ValueError, "function must be one of"),
        (("rfft", 8, "complex64"), TypeError, "must be real"),
        (("fft", 8, "complex64", 0), ValueError, "n must be at least 1"),
        (("fft", 8, "complex64", None, 1), ValueError, "axis"),
        (("fft", (-2, 8), "complex64"), ValueError, "negative"),
        (("fft", (2**40, 2**40), "complex64"), ValueError, "does not fit"),
    ],
)
def test_bad_plans_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        fft.Plan(*arguments)
