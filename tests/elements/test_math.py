import math

import mpmath
import numpy as np
import pytest
import scipy.special

import planish
from exact import assert_same, decode, exact_cast, from_codes, random_array
from support import normal, untidy_forms

UNARY = ["exp", "exp2", "expm1", "log", "log2", "log1p", "sin", "cos", "tan"]
UNARY += ["asin", "acos", "atan", "sinh", "cosh", "tanh", "erf"]
ARITHMETIC = ["add", "subtract", "multiply", "divide"]
FUNCTIONS = [*UNARY, "pow", "atan2"]
SPECIAL = [0, 0.5, 1, 2, 3, 2.5, 1e-30, 1e30, 2.0**23 + 1, 2.0**24 + 2, np.inf, np.nan]


def in_float64(name, *inputs):
    with np.errstate(all="ignore"):
        function = scipy.special.erf if name == "erf" else getattr(np, name)
        # In full, since numpy's shortcuts for one exponent have other special values.
        return function(*(x.astype(np.float64) for x in np.broadcast_arrays(*inputs)))


def ulps(actual, exact):
    """The error in units of the last place of `actual`'s type. A wrong NaN is infinitely wrong."""
    info = np.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        rounded = exact.astype(actual.dtype)
        exponent = np.frexp(np.maximum(np.abs(exact), float(info.tiny)))[1]
        error = np.abs(actual.astype(np.float64) - exact) / np.ldexp(float(info.eps), exponent - 1)
    agree = (actual == rounded) | (np.isnan(actual) & np.isnan(exact))
    return np.where(agree & ~np.isfinite(rounded), 0, np.nan_to_num(error, nan=np.inf))


def assert_accurate(name, device, *inputs):
    actual = getattr(planish.math, name)(*inputs, device=device)
    exact = in_float64(name, *inputs)
    errors = ulps(actual, exact)
    if device != "cpu":  # where subnormals may flush
        for values in (*inputs, exact):
            errors[(values != 0) & (np.abs(values) < np.finfo(np.float32).tiny)] = 0
    worst = np.argmax(errors)
    given = [np.broadcast_to(x, exact.shape)[worst] for x in inputs]
    assert errors[worst] <= (4 if device == "cpu" else 16), (
        name,
        given,
        actual[worst],
        exact[worst],
    )
    signed = (exact == 0) & (errors == 0)
    assert (np.signbit(actual[signed]) == np.signbit(exact[signed])).all()
    return errors[worst]


def spread(rng, count, dtype):
    """Values of every size, with more of them where the functions bend, overflow or cross zero."""
    top = math.log(np.finfo(dtype).max)
    parts = [rng.uniform(-reach, reach, count) for reach in (1, 4, 1.2 * top, 1.6 * top)]
    parts.append(1 + rng.standard_normal(count) * 2.0 ** -rng.integers(1, 50, count))
    parts.append(rng.standard_normal(count) * 2.0 ** rng.integers(-40, 45, count))
    parts.append(np.round(2.0 ** rng.uniform(0, 40, count)) * (np.pi / 2))
    return np.concatenate(
        [*(part.astype(dtype) for part in parts), random_array(rng, (count,), dtype)]
    )


def inputs_for(name, rng, count, dtype):
    x = spread(rng, count, dtype)
    if name in UNARY:
        return [x]
    if name == "pow":  # where the logarithm's series is longest
        x = np.concatenate(
            [x, rng.uniform([0.69, 1.39], [0.72, 1.44], (4 * count, 2)).astype(dtype).ravel()]
        )
    y = rng.permutation(x)
    if name == "pow":  # results all over the range, which is what strains the logarithm
        with np.errstate(all="ignore"):
            reach = 1.2 * math.log(np.finfo(dtype).max)
            straining = (rng.uniform(-reach, reach, x.size) / np.log(np.abs(x))).astype(dtype)
            return [
                np.concatenate([x, np.abs(x), x]),
                np.concatenate([y, straining, np.round(straining)]),
            ]
    return [x, y]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_float32_is_accurate_over_the_whole_domain(device, rng, name):
    assert_accurate(
        name, device, *inputs_for(name, rng, 1000 if device == "sim" else 20000, "float32")
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_float64_is_accurate_over_the_whole_domain(rng, name):
    inputs = inputs_for(name, rng, 150, "float64")
    actual = getattr(planish.math, name)(*inputs)
    rough = in_float64(name, *inputs)
    is_ordinary = np.isfinite(rough) & (rough != 0) & np.isfinite(inputs).all(axis=0)
    assert ulps(actual[~is_ordinary], rough[~is_ordinary]).max(initial=0) <= 1

    others = {"exp2": lambda x: 2**x, "log2": lambda x: mpmath.log(x, 2), "pow": mpmath.power}
    function = others.get(name) or getattr(mpmath, name)
    with mpmath.workprec(120):
        for index in np.flatnonzero(is_ordinary):
            given = [mpmath.mpf(x[index]) for x in inputs]
            error = abs(mpmath.mpf(actual[index]) - function(*given)) / math.ulp(rough[index])
            assert error <= 4, given


@pytest.mark.parametrize("name", FUNCTIONS + ARITHMETIC)
def test_special_values_are_as_in_c(device, name):
    for dtype in ["float32", "float64"] if device == "cpu" else ["float32"]:
        values = np.array(SPECIAL + [-value for value in SPECIAL], dtype)
        inputs = [values] if name in UNARY else [x.ravel() for x in np.meshgrid(values, values)]
        assert_accurate(name, device, *inputs)


def test_exact_results_are_exact(device):
    def run(name, *inputs):
        return getattr(planish.math, name)(*map(np.float32, inputs), device=device).tolist()

    assert [run(name, 0) for name in ("exp", "exp2", "cos", "cosh")] == [1] * 4
    assert [run(name, 1) for name in ("log", "log2", "acos")] == [0] * 3
    assert [run(name, np.inf) for name in ("tanh", "erf")] == [1, 1]
    assert run("expm1", -np.inf) == -1
    powers = np.arange(-126, 128)
    assert run("exp2", powers) == (2.0**powers).tolist()
    assert run("log2", 2.0**powers) == powers.tolist()


def test_sine_and_cosine_never_pass_one(device):
    near = np.linspace(-0.01, 0.01, 20001)
    assert planish.math.cos(np.float32(near), device=device).max() == 1
    assert planish.math.sin(np.float32(near + np.pi / 2), device=device).max() == 1


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["exp", "log1p", "tanh"])
def test_half_types_go_through_float32(device, name, dtype):
    x = from_codes(np.arange(0, 2**16, 7), dtype)
    function = getattr(planish.math, name)
    wide = function(exact_cast(x, "float32"), device=device)
    assert_same(function(x, device=device), exact_cast(wide, dtype), x)


@pytest.mark.parametrize("name", ARITHMETIC)
@pytest.mark.parametrize(
    "shapes",
    [
        ((), ()),
        ((5, 1), (7,)),
        ((3, 1, 600), (4, 1)),
        ((900, 3), (3,)),
        ((2, 0, 3), (3,)),
        ((20001,), ()),
        ((2, 30, 300), (30, 1)),
    ],
    ids=str,
)
def test_arithmetic_broadcasts_and_rounds_correctly(device, rng, name, shapes):
    x, y = (normal(rng, shape) for shape in shapes)
    for a, b in ((x, y), (y, x)):
        expected = np.asarray(in_float64(name, a, b)).astype(np.float32)
        assert_same(getattr(planish.math, name)(a, b, device=device), expected)


@pytest.mark.parametrize("name", ["sin", "log", "pow"])
def test_an_elements_result_depends_on_nothing_else(device, rng, name):
    inputs = [x[:2000] for x in inputs_for(name, rng, 100, "float32")]
    function = getattr(planish.math, name)
    together = function(*inputs, device=device)
    for index in rng.integers(0, together.size, 40):
        alone = function(*(x[index : index + 1] for x in inputs), device=device)
        assert_same(alone, together[index : index + 1])


def test_untidy_operands_give_the_same_result(device, rng):
    x, y = normal(rng, (2, 3, 40, 70))
    expected = planish.math.atan2(x, y, device=device)
    for form in untidy_forms(x).values():
        assert_same(planish.math.atan2(form, y, device=device), expected)
    for form in untidy_forms(y[:1, :1, 0]).values():
        assert_same(planish.math.divide(x, form, device=device), x / y[0, 0, 0])
    turned = planish.asarray(y.T.copy(), device).transpose()
    out = planish.asarray(np.zeros((3, 40, 140), np.float32), device)[..., ::-2]
    assert_same(planish.math.atan2(x, turned, out=out), expected)


def test_a_result_has_the_axis_order_that_its_operands_agree_on(device, rng):
    for shape in [(2, 3, 4), (30, 20, 17)]:
        x = normal(rng, shape).transpose(2, 0, 1)
        for other in (x, 2, np.float32([[3]]), x[0, 0].copy(), x.copy(), x[:, :1].copy()):
            for result in (
                planish.math.multiply(x, other, device=device),
                planish.math.multiply(other, x, device=device),
            ):
                agree = np.shape(other) != x.shape or other is x
                assert result.strides == (x if agree else other).strides
                assert_same(result, x * other)


@pytest.mark.parametrize("exponent", [2, 3, 0.5, -1, -2, -0.5])
def test_simple_powers_are_as_accurate_and_have_the_same_special_values(device, rng, exponent):
    x = np.append(spread(rng, 300, "float32"), np.float32(SPECIAL + [-v for v in SPECIAL]))
    assert_accurate("pow", device, x, np.float32(exponent))
    if exponent == 2:
        assert_same(planish.math.pow(x[:300], 2, device=device), x[:300] * x[:300])
    for dtype in ("float16", "bfloat16"):
        halves = exact_cast(x, dtype)
        wide = planish.math.pow(exact_cast(halves, "float32"), exponent, device=device)
        assert_same(planish.math.pow(halves, exponent, device=device), exact_cast(wide, dtype))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic_on_half_types_rounds_correctly(device, rng, name, dtype):
    x, y = exact_cast(normal(rng, (2, 1001)), dtype)
    x[500], y[900] = np.nan, np.inf
    expected = exact_cast(in_float64(name, decode(x), decode(y)), dtype)
    assert_same(getattr(planish.math, name)(x, y, device=device), expected)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_a_number_for_each_long_row_gives_what_its_repeats_do(device, rng, dtype):
    x = rng.uniform(1, 9, (3, 1300)).astype(dtype)
    column = x[:, :1].copy()
    repeats = np.repeat(column, 1300, 1)
    for function in (planish.math.subtract, planish.math.atan2):
        assert_same(function(x, column, device=device), function(x, repeats, device=device))
        assert_same(function(column, x, device=device), function(repeats, x, device=device))


def test_out_may_be_or_overlap_an_input(device, rng):
    values = normal(rng, (50, 50))
    x = planish.asarray(values.copy(), device)
    assert planish.math.add(x, x, out=x) is x
    planish.math.subtract(x, x.T, out=x)
    planish.math.multiply(x, x[0], out=x)
    difference = 2 * values - 2 * values.T
    assert_same(x, difference * difference[0])


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("float16", "float16", "float16"),
        ("float16", "bfloat16", "float32"),
        ("bfloat16", "float32", "float32"),
        ("float8_e5m2", "int4", "float32"),
        ("int16", "float32", "float32"),
        ("int32", "float32", "float64"),
        ("float16", "float64", "float64"),
    ],
)
def test_mixed_dtypes_are_never_narrowed(device, first, second, result):
    x, y = exact_cast(np.float32([1, 2, 3]), first), exact_cast(np.float32([4, 5, 7]), second)
    if result == "float64" and device != "cpu":
        with pytest.raises(planish.DeviceError, match="float64"):
            planish.math.divide(x, y, device=device)
    else:
        assert_same(
            planish.math.divide(x, y, device=device), exact_cast(decode(x) / decode(y), result)
        )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_a_python_number_takes_the_arrays_dtype(device, dtype):
    x = planish.asarray(np.array([1, 2], dtype), device)
    for result, expected in [
        (planish.math.divide(1, x), [1, 0.5]),
        (planish.math.pow(x, 2.0), [1, 4]),
    ]:
        assert result.device == device
        assert_same(result, np.array(expected, dtype))


def test_numbers_and_lists_are_float64():
    assert_same(planish.math.add(0.1, 2), np.array(2.1))
    assert_same(planish.math.multiply([1, 2], [0.1]), np.array([0.1, 0.2]))


def test_bad_operands_are_named():
    with pytest.raises(ValueError, match=r"add: the shapes of x and y, \(2,\) and \(3,\)"):
        planish.math.add(np.zeros(2), np.zeros(3))
    with pytest.raises(TypeError, match="atan2: x has dtype complex128"):
        planish.math.atan2(np.zeros(2), np.zeros(2, complex))


@pytest.mark.slow
@pytest.mark.parametrize("name", UNARY)
def test_every_61st_float32_input(device, name):
    if device == "sim":
        pytest.skip("70 million elements take too long on sim")
    for start in range(0, 2**32, 2**28):
        x = np.arange(start, start + 2**28, 61).astype(np.uint32).view(np.float32)
        assert_accurate(name, device, x)
