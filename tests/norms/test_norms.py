"""layer_norm, rms_norm and group_norm, against their formulas in wider arithmetic."""

import numpy as np
import pytest

import planish
import realistic
from conv_reference import DTYPES, pick
from realistic import line_errors, same_bits
from support import normal, relative_error, untidy_forms

BOUNDS = {"float64": 2e-15, "float32": 4e-7, "float16": 5e-4, "bfloat16": 4e-3}


def standardized(x, eps, axis=-1, centred=True):
    x = np.asarray(x).astype(np.float64)
    for _ in range(2 if centred else 0):  # the second time takes out the rounding of the first
        x = x - x.mean(axis, keepdims=True)
    return x / np.sqrt((x * x).mean(axis, keepdims=True) + eps)


def affine(y, weight, bias, shape):
    if weight is not None:
        y = y * np.asarray(weight).astype(float).reshape(shape)
    return y if bias is None else y + np.asarray(bias).astype(float).reshape(shape)


def exact_along(x, weight=None, bias=None, eps=1e-5, axis=-1, centred=True):
    shape = (-1,) + (1,) * (x.ndim - 1 - axis % x.ndim)
    return affine(standardized(x, eps, axis, centred), weight, bias, shape)


def exact_groups(x, groups, weight=None, bias=None, eps=1e-5, layout="NCL"):
    first = x if layout == "NCL" else np.moveaxis(x, -1, 1)
    y = standardized(first.reshape(len(x), groups, -1), eps).reshape(first.shape)
    y = affine(y, weight, bias, (-1, first.shape[1]) + (1,) * (x.ndim - 2))
    return y if layout == "NCL" else np.moveaxis(y, 1, -1)


def each_norm(x, axis, device, eps):
    """Yields each norm of the lines along `axis`, and whether it subtracts the mean."""
    yield planish.layer_norm(x, eps=eps, axis=axis, device=device), True
    yield planish.rms_norm(x, eps=eps, axis=axis, device=device), False
    if x.ndim == 2:
        channels = np.moveaxis(x, axis, -1)[None]
        y = planish.group_norm(channels, channels.shape[1], eps=eps, device=device)
        yield np.moveaxis(np.asarray(y)[0], -1, axis), True


def in_any_order(rng, shape, dtype):
    order = rng.permutation(len(shape))
    stored = normal(rng, [shape[axis] for axis in order], float) * 3 + rng.uniform(-5, 5)
    return stored.astype(dtype).transpose(np.argsort(order))


def random_dtype(rng, device):
    return pick(rng, "float32", *[name for name in DTYPES if name != "float64" or device == "cpu"])


def random_weights(rng, dtype, *shapes):
    values = normal(rng, pick(rng, *shapes), DTYPES[pick(rng, dtype, dtype, "float32")])
    return pick(rng, None, values, values)


def check(y, exact, x):
    y = np.asarray(y)
    assert y.dtype == x.dtype
    assert relative_error(y, exact) <= BOUNDS[x.dtype.name], (x.shape, x.strides, x.dtype)


def test_any_axis_order_and_dtype(device, rng):
    for _ in range(50):
        shape = [pick(rng, 1, 2, 3, 5, 8) for _ in range(rng.integers(1, 5))]
        shape[rng.integers(len(shape))] = pick(rng, 7, 40, 64, 300, 1100)
        dtype, axis = random_dtype(rng, device), int(rng.integers(-len(shape), len(shape)))
        x = in_any_order(rng, shape, DTYPES[dtype])
        weight, bias = (random_weights(rng, dtype, shape[axis]) for _ in range(2))
        y = planish.layer_norm(x, weight, bias, 1e-3, axis, device=device)
        check(y, exact_along(x, weight, bias, 1e-3, axis), x)
        y = planish.rms_norm(x, weight, axis=axis, device=device)
        check(y, exact_along(x, weight, None, 1e-6, axis, centred=False), x)
        assert 1 in shape or np.asarray(y).strides == x.strides


def test_any_groups_order_and_weights(device, rng):
    for _ in range(60):
        batch, groups = pick(rng, 1, 2, 3), pick(rng, 1, 2, 5)
        channels = groups * pick(rng, 2, 3, 8, 20)
        rest = pick(rng, (), (1,), (7,), (64,), (600,), (4, 6), (3, 2, 5))
        layout, dtype = pick(rng, "NCL", "NLC"), random_dtype(rng, device)
        shape = (batch, channels, *rest) if layout == "NCL" else (batch, *rest, channels)
        x = in_any_order(rng, shape, DTYPES[dtype])
        shapes = [(channels,), (batch, channels), (batch, channels, 1), (1, 1, channels)]
        weight, bias = (random_weights(rng, dtype, *shapes) for _ in range(2))
        y = planish.group_norm(x, groups, weight, bias, 1e-3, layout=layout, device=device)
        check(y, exact_groups(x, groups, weight, bias, 1e-3, layout), x)
        assert 1 in shape or np.asarray(y).strides == x.strides


@pytest.mark.parametrize("order", ["C", "F"])
def test_lines_of_many_pieces(device, rng, order):
    x = np.asarray(1000 + normal(rng, (3, 40_004)), order=order)
    weight, bias = normal(rng, (2, 40_004))
    check(planish.layer_norm(x, weight, bias, device=device), exact_along(x, weight, bias), x)
    y = planish.group_norm(x[None], 1, weight[:3], bias[:3], device=device)
    check(y, exact_groups(x[None], 1, weight[:3], bias[:3]), x)


def test_more_columns_than_one_batch_holds(device, rng):
    x, weight = normal(rng, (2, 5, 1200)), normal(rng, (2, 1200))
    y = planish.group_norm(x, 40, weight, layout="NLC", device=device)
    check(y, exact_groups(x, 40, weight, layout="NLC"), x)


@pytest.mark.parametrize("length", [50, 3000])
def test_each_real_looking_line_is_accurate(device, rng, length):
    rows = realistic.lines(rng, 10, length)
    rows[3, 0] = realistic.FILL_VALUE
    for x, axis, restore in realistic.arrangements(rows):
        for y, centred in each_norm(x, axis, device, 1e-12):
            exact = standardized(rows, 1e-12, centred=centred)
            assert line_errors(restore(np.asarray(y)), exact).max() < 6e-7


@pytest.mark.parametrize("length", [3, 1024])
def test_a_mean_near_the_deviation(device, rng, length):
    """Here the CPU's first sums cancel most without being done again."""
    square_waves = np.where(np.arange(length) % 2, 1, -1) + rng.uniform(0, 1.6, (100, 1))
    rows = (square_waves * rng.uniform(0.5, 2, (100, 1))).astype(np.float32)
    for x in (rows, np.asfortranarray(rows)):
        y = planish.layer_norm(x, eps=0, device=device)
        assert line_errors(y, standardized(rows, 0)).max() < 1e-6


@pytest.mark.parametrize("length", [33, 20_000])
def test_the_ends_of_the_range(device, rng, length):
    rows = rng.uniform(-1, 1, (4, length))
    rows[1] = np.where(np.arange(length) == 5, -1, 1 - abs(rows[1]) / 4)
    rows[2, 0] = 0  # the first value is far from all the rest
    rows[2, 1:] = 0.5 + rows[2, 1:] / 1e4
    levels = [np.float32(3e38), np.float32(1e-30), np.float32(1)]
    for level in levels + ([np.float64(1e308), np.float64(1e-290)] if device == "cpu" else []):
        scaled = rows.astype(level.dtype) * level
        exact = np.ldexp(scaled.astype(float), -np.frexp(level)[1])
        for x, axis in [(scaled, 1), (scaled.T.copy(), 0)]:
            for y, centred in each_norm(x, axis, device, 0):
                result = np.moveaxis(np.asarray(y), axis, -1)
                errors = line_errors(result, standardized(exact, 0, centred=centred))
                assert errors.max() < 2 * BOUNDS[x.dtype.name], (level, axis, centred)


@pytest.mark.parametrize("length", [1, 77, 20_000])
def test_a_constant_line_gives_the_bias(device, length):
    assert not planish.layer_norm(np.full((2, length), [[1e308], [0.1]])).any()
    rows = np.repeat(np.float32([[0.1], [-12345.678], [3e38], [0]]), length, 1)
    bias = np.linspace(1, 2, length, dtype=np.float32)
    for x in (rows, np.asfortranarray(rows)):
        y = planish.layer_norm(x, None, bias, device=device)
        assert np.array_equal(y, np.broadcast_to(bias, x.shape))
        assert not np.any(planish.group_norm(x[None], 4, device=device))


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_spoiled_line_leaves_the_others_alone(device, rng, order):
    clean = np.asarray(normal(rng, (6, 700)), order=order)
    spoiled = clean.copy(order)
    spoiled[1, 0], spoiled[4, 333] = np.nan, np.inf
    others = [0, 2, 3, 5]
    for (before, _), (after, centred) in zip(
        each_norm(clean, 1, device, 1e-5), each_norm(spoiled, 1, device, 1e-5), strict=True
    ):
        after = np.asarray(after)
        assert same_bits(np.asarray(before)[others], after[others])
        assert np.isnan(after[[1, 4] if centred else 1]).all()


def test_the_thread_count_changes_no_bit(rng):
    x = normal(rng, (2, 8, 70_000))
    last = np.ascontiguousarray(x.swapaxes(1, 2))

    def results(threads):
        planish.set_num_threads(threads)
        return [
            planish.layer_norm(x),
            planish.layer_norm(x, axis=1),
            planish.group_norm(x[:1], 1),
            planish.group_norm(last, 2, layout="NLC"),
        ]

    before = planish.get_num_threads()
    try:
        assert all(map(same_bits, results(1), results(3)))
    finally:
        planish.set_num_threads(before)


def test_untidy_input_and_any_out(device, rng):
    x, weight = normal(rng, (2, 6, 40)), normal(rng, 6)
    exact = exact_groups(x, 3, weight)
    for form in untidy_forms(x).values():
        check(planish.group_norm(form, 3, weight.tolist(), device=device), exact, x)
    data = planish.asarray(x, device)
    turned = planish.asarray(np.zeros((2, 40, 6), np.float32), device).transpose(0, 2, 1)
    shifted = planish.asarray(np.zeros(x.size + 1, np.float32), device)[1:].reshape(x.shape)
    for out in (turned, shifted, data):
        planish.group_norm(data, 3, weight, out=out)
        check(out, exact, x)


def test_integers_and_no_values(device):
    y = np.asarray(planish.layer_norm(np.int16([1, 3]), eps=0, device=device))
    assert (y.dtype, y.tolist()) == (np.float32, [-1, 1])
    for shape in [(0, 4, 3), (2, 4, 0), (2, 0, 3)]:
        x = np.zeros(shape, np.float32)
        assert planish.rms_norm(x, np.ones(shape[-1]), device=device).shape == shape
        assert planish.group_norm(x, 2, np.ones(shape[1]), device=device).shape == shape


def test_they_are_torchs(rng):
    torch = pytest.importorskip("torch")
    for shape in [(4, 6), (2, 6, 3, 6)]:
        x, (weight, bias) = torch.tensor(normal(rng, shape)), torch.tensor(normal(rng, (2, 6)))
        for ours, theirs in [
            (planish.layer_norm(x, weight, bias), torch.layer_norm(x, [6], weight, bias)),
            (planish.rms_norm(x, weight), torch.rms_norm(x, [6], weight, 1e-6)),
            (planish.group_norm(x, 2, weight, bias), torch.group_norm(x, 2, weight, bias)),
        ]:
            assert relative_error(ours, theirs.numpy()) < 1e-6


X = np.ones((4, 4, 5), np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: planish.layer_norm(X, np.ones(4)), ValueError, r"weight must have the shape \(5"),
        (lambda: planish.layer_norm(X, None, X[0]), ValueError, "bias must have the shape"),
        (lambda: planish.layer_norm(X, axis=3), np.exceptions.AxisError, "axis 3"),
        (lambda: planish.rms_norm(X, eps=-1), ValueError, "eps must be finite and at least 0"),
        (lambda: planish.rms_norm(X + 1j), TypeError, "x must be real"),
        (lambda: planish.group_norm(X, 3), ValueError, "groups is 3, which does not divide the 4"),
        (lambda: planish.group_norm(X, 0), ValueError, "groups is 0"),
        (lambda: planish.group_norm(X[0, 0], 1), ValueError, r"shape \(batch, channels, \.\.\.\)"),
        (lambda: planish.group_norm(X, 2, X[:, :1, :1]), ValueError, r"\(4,\) or \(4, 4\)"),
        (lambda: planish.group_norm(X, 2, out=X[1:].copy()), ValueError, "out has the wrong shape"),
    ],
)
def test_a_bad_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
