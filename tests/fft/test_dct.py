"""Cosine, sine and Hermitian n-D transforms, against scipy in float64."""

import itertools
import pickle

import numpy as np
import pytest
import scipy.fft

import planish
import realistic
from planish import fft


@pytest.mark.parametrize("name", ["dct", "idct", "dst", "idst"])
@pytest.mark.parametrize("kind", [1, 2, 3, 4])
def test_each_line_is_scipys(rng, device, name, kind):
    lengths = [*range(1 + (kind == 1), 10), 97, 1024] if device == "cpu" else [7, 16]
    for length, norm in zip(lengths, itertools.cycle([None, "ortho", "forward"])):
        x = realistic.lines(rng, 70 if device == "cpu" else 3, length)
        exact = getattr(scipy.fft, name)(x.astype(float), kind, norm=norm)
        y = getattr(fft, name)(x, kind, norm=norm, device=device)
        assert y.dtype == np.float32
        assert realistic.line_errors(y, exact).max() < 1e-6


@pytest.mark.parametrize("name", ["dct", "dst"])
@pytest.mark.parametrize("kind", [1, 2, 3, 4])
@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 1e-6), (np.float64, 4e-15)])
def test_any_batch_and_layout(rng, name, kind, dtype, bound):
    """Few lines go one at a time, and many have a lane each."""
    lengths = [*rng.integers(2, 200, 12), *(8 * rng.integers(30, 200) + np.arange(8)), 33_000]
    for length, count in itertools.product(map(int, lengths), [1, 3, 37]):
        if count * length > 100_000:
            continue
        x = rng.standard_normal((count, length)).astype(dtype)
        n = length + int(rng.choice([0, 0, 5, -1])) * (length > 2)
        exact = getattr(scipy.fft, name)(x.astype(np.longdouble), kind, n)
        for given, out in [
            (x, None),
            (np.asfortranarray(x), np.empty((n, count), dtype).T),
            (np.repeat(x, 2, 1)[:, ::2], np.empty((count, n), dtype)[::-1, ::-1]),
        ]:
            y = getattr(fft, name)(given, kind, n, out=out)
            assert np.linalg.norm(y - exact) < bound * np.linalg.norm(exact), (length, n, count)


@pytest.mark.parametrize("name", ["dctn", "idctn", "dstn", "idstn"])
def test_any_axes_lengths_and_scaling(rng, name):
    x = rng.standard_normal((5, 6, 7)) + 1j * rng.standard_normal((5, 6, 7))
    shapes = [(None, None), ((9, 3), None), ((-1, 8), (2, 0)), (4, 1)]
    for kind, (s, axes), norm, orthogonalize, data in itertools.product(
        [1, 2, 3, 4], shapes, [None, "ortho"], [None, True, False], [x, x.real.T]
    ):
        y = getattr(fft, name)(data, kind, s, axes, norm, orthogonalize=orthogonalize)
        exact = getattr(scipy.fft, name)(data, kind, s, axes, norm, orthogonalize=orthogonalize)
        assert (y.shape, y.dtype) == (exact.shape, exact.dtype)
        assert realistic.line_errors(y.ravel(), exact.ravel()) < 1e-14


def test_in_place_and_complex(rng, device):
    x = rng.standard_normal((7, 32), np.float32).view(np.complex64)
    exact = scipy.fft.dctn(x.astype(complex))
    assert np.allclose(fft.dctn(x, out=x, device=device), exact, atol=1e-4)


@pytest.mark.parametrize("name", ["hfft2", "ihfft2", "hfftn", "ihfftn"])
@pytest.mark.parametrize("options", [{}, {"s": (4, 7), "axes": (2, 0), "norm": "ortho"}])
def test_hermitian_transforms(rng, device, name, options):
    x = rng.standard_normal((3, 4, 10), np.float32)
    x = x if name.startswith("i") else x.view(np.complex64)
    exact = getattr(scipy.fft, name)(x.astype(np.result_type(x, float)), **options)
    assert np.allclose(getattr(fft, name)(x, **options, device=device), exact, atol=1e-5)


def test_compiled_functions_reach_them(rng):
    x = rng.standard_normal((4, 9))
    exact = scipy.fft.dstn(scipy.fft.dct(x, 3, 12, 0, "ortho"))
    fast = planish.compile(lambda a: fft.dstn(fft.dct(a, 3, 12, 0, "ortho")))
    assert np.allclose(fast(x), exact)
    assert np.allclose(pickle.loads(pickle.dumps(fast))(x), exact)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": 5}, "type must"),
        ({"type": 1, "s": 1}, "from 2"),
        ({"axes": (0, -2)}, "must differ"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fft.dctn(np.ones((3, 3)), **options)
