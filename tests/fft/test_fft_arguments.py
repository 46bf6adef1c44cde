"""Axes, lengths, norms, dtypes, strides and `out`, as numpy.fft has them."""

import ml_dtypes
import numpy as np
import pytest
from fft_support import ONE_AXIS, SEVERAL_AXES, check, gives_real, reference, signal_for
from hypothesis import given, settings
from hypothesis import strategies as st

import planish
from support import normal, relative_error, untidy_forms

NORMS = st.sampled_from([None, "backward", "ortho", "forward"])
LENGTHS = st.sampled_from([1, 2, 3, 4, 7, 12, 16, 17, 33, 40])


def scrambled(data, x):
    """A view with the values of `x`, whose axes are stored in any order, direction and spacing."""
    order = data.draw(st.permutations(range(x.ndim)))
    steps = [data.draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in range(x.ndim)]
    memory = np.full([x.shape[axis] * abs(steps[axis]) for axis in order], 77, x.dtype)
    view = memory.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    view[...] = x
    return view, memory


def examples_for(device):
    return settings(max_examples=400 if device == "cpu" else 40)


def test_one_axis_of_any_view_into_any_view(rng, device):
    @examples_for(device)
    @given(st.data(), st.sampled_from(ONE_AXIS), st.lists(LENGTHS, min_size=1, max_size=3), NORMS)
    def run(data, name, shape, norm):
        axis = data.draw(st.integers(-len(shape), len(shape) - 1))
        n = data.draw(st.sampled_from([1, 2, 5, 6, 32, 34, 131, 262, 512, shape[axis]]))
        precision = data.draw(
            st.sampled_from(["single", "double" if device == "cpu" else "single"])
        )
        x = signal_for(name, rng, shape, precision) + 1
        exact = reference(name, x, n, axis, norm)
        dtype = x.real.dtype if gives_real(name) else np.result_type(x, 1j)
        out, memory = scrambled(data, np.zeros(exact.shape, dtype))
        source, _ = scrambled(data, x)

        assert getattr(planish.fft, name)(source, n, axis, norm, out, device=device) is out
        assert relative_error(out, exact) <= (6e-7 if precision == "single" else 3e-15)
        assert np.array_equal(source, x)
        out[...] = 77
        assert (memory == 77).all()

    run()


def test_several_axes(rng, device):
    @examples_for(device)
    @given(st.data(), st.sampled_from(SEVERAL_AXES), st.integers(2, 4), NORMS)
    def run(data, name, rank, norm):
        shape = [data.draw(st.sampled_from([2, 3, 6, 16])) for _ in range(rank)]
        axes = data.draw(st.lists(st.integers(-rank, rank - 1), min_size=1, max_size=3))
        lengths = st.lists(st.sampled_from([-1, 2, 5, 8]), min_size=len(axes), max_size=len(axes))
        s = data.draw(st.none() | lengths)
        check(name, signal_for(name, rng, shape), s, axes, norm, device=device)

    run()


def test_larger_views_of_real_or_complex_data_and_in_place(rng, device):
    """Sizes at which plans differ from those of small arrays."""

    @examples_for(device)
    @given(st.data(), st.sampled_from(["fftn", "ifftn", "rfftn", "irfftn"]), st.booleans())
    def run(data, name, is_real):
        long = data.draw(st.sampled_from([64, 256, 400, 1009, 2062, 6336]))
        others = data.draw(st.lists(st.sampled_from([1, 2, 3, 17]), max_size=2))
        shape = data.draw(st.permutations([long, *others]))
        axes = data.draw(st.lists(st.integers(0, len(shape) - 1), min_size=1, unique=True))
        lengths = [shape[axis] for axis in axes]
        x = signal_for("rfft" if is_real else name, rng, shape)
        exact = reference(name, x, lengths, axes)
        source, _ = scrambled(data, x)
        fits = exact.shape == x.shape and exact.dtype.kind == x.dtype.kind
        out = source if fits and data.draw(st.booleans()) else None

        result = getattr(planish.fft, name)(source, lengths, axes, out=out, device=device)
        assert relative_error(result, exact) <= 6e-7

    run()


@pytest.mark.parametrize("name", SEVERAL_AXES)
def test_default_axes(rng, device, name):
    check(name, signal_for(name, rng, (3, 16, 20)), device=device)


def test_a_batch_with_many_axes_that_do_not_merge(rng, device):
    x = signal_for("fft", rng, (3, 3, 3, 3, 3, 16))[:2, :2, :2, :2, :2]
    resident = planish.asarray(x.base, device)[:2, :2, :2, :2, :2]
    assert relative_error(planish.fft.fft(resident), reference("fft", x)) <= 6e-7


@pytest.mark.parametrize("n", [24, 1009, 20000])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_views_that_stay_on_the_device(rng, device, name, n):
    x = signal_for(name, rng, (4, 2 * n + 3))
    resident = planish.asarray(x, device)
    for index in [np.s_[::-1, 1 : n + 1], np.s_[1:3, ::-2], np.s_[::2, 2 : n // 2]]:
        exact = reference(name, x[index], n)
        wide = np.zeros((len(exact), 2 * exact.shape[1]), "f4" if gives_real(name) else "c8")
        out = planish.asarray(wide, device)
        getattr(planish.fft, name)(resident[index], n, out=out[:, 1::2])
        assert relative_error(np.asarray(out)[:, 1::2], exact) <= 6e-7
        assert not np.asarray(out)[:, ::2].any()


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_untidy_input_and_out(rng, device, name):
    x = signal_for(name, rng, (5, 48))
    exact = reference(name, x)
    transform = getattr(planish.fft, name)
    for form, untidy in untidy_forms(x).items():
        assert relative_error(transform(untidy, device=device), exact) <= 6e-7, form
    for form, out in untidy_forms(np.zeros_like(transform(x))).items():
        if form != "read-only":
            assert relative_error(transform(x, out=out, device=device), exact) <= 6e-7, form


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "float32"])
@pytest.mark.parametrize("n", [15, 64, 1024])
def test_narrow_floats_give_complex64(rng, device, dtype, n):
    for name in ONE_AXIS:
        check(name, normal(rng, (18, n), dtype), device=device)


@pytest.mark.parametrize("dtype", ["int16", "uint8", "int64", "bool"])
def test_integers_give_complex128(rng, dtype):
    check("rfft", rng.integers(0, 100, (3, 50)).astype(dtype))
    assert planish.fft.fft([1, 2]).tolist() == [3, -1]


@pytest.mark.parametrize("shape", [(40, 32), (3, 400), (2, 1009), (2, 1031), (2, 20000)])
def test_in_place_and_overlapping_out(rng, device, shape):
    x = signal_for("fft", rng, (shape[0] + 1, shape[1]))
    for out_rows in (np.s_[:-1], np.s_[1:]):
        memory = planish.asarray(x.copy(), device)
        planish.fft.fft(memory[:-1], out=memory[out_rows])
        assert relative_error(np.asarray(memory)[out_rows], reference("fft", x[:-1])) <= 6e-7


def test_real_data_in_the_memory_of_its_spectrum(rng):
    spectrum = np.zeros((20, 201), np.complex64)
    x = spectrum.view(np.float32)[:, :400]
    x[...] = normal(rng, x.shape)
    exact = reference("rfft", x)
    assert relative_error(planish.fft.rfft(x, out=spectrum), exact) <= 6e-7


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(35, 32), (17, 400), (3, 480), (2, 1024), (2, 131), (1, 20000)])
def test_split_planes(rng, device, dtype, shape):
    re, im = normal(rng, shape, dtype), normal(rng, shape, dtype)
    bound = 6e-7 if dtype is np.float32 else float(ml_dtypes.finfo(dtype).eps) / 2
    joined = re.astype(float) + 1j * im.astype(float)
    calls = [
        ((re, im), {}, np.fft.fft(joined)),
        ((re,), {"inverse": True, "norm": "ortho"}, np.fft.ifft(joined.real, norm="ortho")),
        ((re, np.asfortranarray(im), 20, 0), {}, np.fft.fft(joined, 20, 0)),
    ]
    for args, kwargs, exact in calls:
        planes = planish.fft.fft_split(*args, device=device, **kwargs)
        assert [plane.dtype for plane in planes] == [dtype, dtype]
        assert (
            relative_error(planes[0].astype(float) + 1j * planes[1].astype(float), exact) <= bound
        )


@pytest.mark.parametrize("axes", [None, 0, (1, 2), (-1, -1)])
@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
def test_shifts(rng, device, name, axes):
    x = normal(rng, (3, 4, 5))
    result = getattr(planish.fft, name)(planish.asarray(x, device), axes)
    assert result.device == device
    assert np.array_equal(result, getattr(np.fft, name)(x, axes))


def test_next_fast_len():
    assert [planish.fft.next_fast_len(n) for n in (0, 1, 13, 1021, 93059)] == [
        0,
        1,
        14,
        1024,
        93170,
    ]
    assert planish.fft.next_fast_len(13, real=True) == 15


def test_the_module_has_all_of_numpys_names():
    assert set(planish.fft.__all__) >= set(np.fft.__all__) - {"helper"}
