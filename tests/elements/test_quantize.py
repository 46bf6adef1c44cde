import numpy as np
import pytest

import planish
from exact import FORMATS, assert_same, codes_of, decode, exact_cast, from_codes, magnitudes
from support import normal, untidy_forms

CODES = ["float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"]
INTEGER_TOPS = {"int8": 127, "int4": 7}
MX = "float8_e8m0fnu"
SCALES = ["float32", MX]
NARROW_SCALES = ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]


def by_element(scales, block, shape):
    for axis, length in zip(range(-len(block), 0), block, strict=True):
        scales = scales.take(np.arange(shape[axis]) // length, axis)
    return scales


def scale_values(scales):
    if scales.dtype != MX:
        return decode(scales)
    return np.where(codes_of(scales) == 255, np.nan, 2.0 ** (codes_of(scales) - 127.0))


@np.errstate(all="ignore")
def exact_quantize(x, dtype, block, scale_dtype):
    largest = np.abs(decode(x))
    for axis, length in zip(range(-len(block), 0), block, strict=True):
        largest = np.maximum.reduceat(largest, np.arange(0, x.shape[axis], length), axis)
    top = INTEGER_TOPS.get(dtype) or magnitudes(dtype)[FORMATS[dtype].largest]
    if scale_dtype == MX:
        exponents = np.where(largest == 0, 0, np.frexp(largest)[1] - np.frexp(top)[1] + 127)
        scales = from_codes(np.where(np.isfinite(largest), exponents.clip(0, 254), 255), MX)
    else:
        scales = np.where(largest == 0, 1, np.maximum(largest / top, 2.0**-149))
        scales = np.where(np.isfinite(largest), scales, np.nan).astype(np.float32)
    if scale_dtype in NARROW_SCALES:
        finite = magnitudes(scale_dtype)[:-1]
        above = finite.take(np.searchsorted(finite, scales), mode="clip")
        scales = exact_cast(np.where(np.isnan(scales), np.nan, above), scale_dtype)
    quotients = decode(x) / by_element(scale_values(scales), block, x.shape)
    quotients = quotients if x.dtype == np.float64 else np.float32(quotients)
    return exact_cast(np.rint(quotients) if dtype in INTEGER_TOPS else quotients, dtype), scales


@np.errstate(all="ignore")
def exact_dequantize(codes, scales, block, dtype):
    products = decode(codes) * by_element(scale_values(scales), block, codes.shape)
    return exact_cast(products if dtype == "float64" else np.float32(products), dtype)


def assert_round_trip_is_exact(x, dtype, block, scale_dtype, device):
    codes, scales = planish.quantize(x, dtype, block, scale_dtype=scale_dtype, device=device)
    expected_codes, expected_scales = exact_quantize(x, dtype, block, scale_dtype)
    assert_same(scales, expected_scales)
    assert_same(codes, expected_codes, x)
    restored = planish.dequantize(codes, scales, block, x.dtype, device=device)
    assert_same(restored, exact_dequantize(codes, scales, block, x.dtype.name))


@pytest.mark.parametrize(
    ("shape", "block", "source", "dtype", "scale_dtype"),
    [
        ((200, 300), (128, 128), "bfloat16", "float8_e4m3fn", "float32"),
        ((2, 130, 129), (128, 128), "float32", "float8_e5m2", "float32"),
        ((5, 2080), (32,), "float32", "float4_e2m1fn", MX),
        ((3, 2, 75), (32,), "float16", "float4_e2m1fn", MX),
        ((7, 1100), (1, 128), "float32", "float8_e4m3fn", MX),
        ((3, 9, 11), (1, 2, 3), "float32", "float4_e2m1fn", "float32"),
        ((5, 7, 11), (2, 3, 4), "float32", "float4_e2m1fn", "float32"),
        ((2, 4, 3, 5, 9), (2, 1, 9, 1), "bfloat16", "float8_e4m3fn", MX),
        ((3, 5, 2, 6), (2, 4, 1, 6), "float32", "float8_e5m2", "float32"),
        ((3, 2500), (2, 2200), "float16", "float8_e4m3fn", "float32"),
        ((40, 3), (1000, 1), "float32", "float8_e5m2", MX),
        ((1,), (32,), "float32", "float8_e4m3fn", MX),
        ((3, 1344), (64,), "bfloat16", "int4", "bfloat16"),
        ((5, 1040), (16,), "float32", "float4_e2m1fn", "float8_e4m3fn"),
        ((9, 1500), (1500,), "float16", "int8", "float16"),
        ((9, 75), (9, 75), "float32", "int8", "float32"),
        ((4, 960), (48,), "float32", "int4", MX),
        ((130, 131), (128, 128), "float32", "float8_e4m3fn", "bfloat16"),
        ((3, 201, 223), (3, 201, 223), "bfloat16", "int4", "float16"),
        ((2, 140_000), (140_000,), "float32", "float8_e4m3fn", MX),
        ((5, 4, 6), (2, 4, 9), "float32", "int8", "float32"),
    ],
    ids=str,
)
def test_whole_and_ragged_blocks_are_exact(device, rng, shape, block, source, dtype, scale_dtype):
    x = normal(rng, shape) * 2.0 ** rng.integers(-6, 6, shape)
    assert_round_trip_is_exact(exact_cast(x, source), dtype, block, scale_dtype, device)


@pytest.mark.parametrize("scale_dtype", SCALES + NARROW_SCALES)
@pytest.mark.parametrize("dtype", [*CODES, *INTEGER_TOPS])
def test_blocks_of_every_size_from_subnormal_to_huge(device, rng, dtype, scale_dtype):
    sizes = 2.0 ** np.arange(-152, 128, 0.5)[:, None]
    x = np.float32(rng.uniform(-1, 1, (sizes.size, 32)) * sizes)
    assert_round_trip_is_exact(x, dtype, (32,), scale_dtype, device)


@pytest.mark.parametrize("scale_dtype", [*SCALES, "float16"])
def test_float64_is_not_narrowed(rng, scale_dtype):
    x = normal(rng, (20, 70), np.float64)
    x[0, :2] = 448, -431.99999999999994
    assert_round_trip_is_exact(x, "float8_e4m3fn", (32,), scale_dtype, "cpu")
    x[0, :3] = 127, 2.5 + 1e-12, 3.5 - 1e-12
    assert_round_trip_is_exact(x, "int8", (32,), scale_dtype, "cpu")


@pytest.mark.parametrize("scale_dtype", ["float64", "float32", *NARROW_SCALES])
@pytest.mark.parametrize("dtype", INTEGER_TOPS)
def test_integer_codes_are_within_half_a_step(rng, dtype, scale_dtype):
    x = np.float32(normal(rng, (200, 64)) * 2.0 ** rng.uniform(-12, 8, (200, 1)))
    codes, scales = planish.quantize(x, dtype, 64, scale_dtype=scale_dtype)
    errors = np.abs(planish.dequantize(codes, scales, 64, "float64") - x)
    assert (errors <= 0.50001 * decode(scales)).all()


@pytest.mark.parametrize("scale_dtype", ["float64", "float32", *NARROW_SCALES])
@pytest.mark.parametrize(
    ("shape", "block"), [((), (6, 40)), ((), (4, 16)), ((1,), (6, 40)), ((6,), (40,)), ((6, 1), 40)]
)
def test_a_scale_for_the_tensor_or_for_each_row(device, rng, shape, block, scale_dtype):
    codes = exact_cast(normal(rng, (6, 40)), "float8_e4m3fn")
    scales = exact_cast(np.float32(rng.uniform(0.1, 3, shape)), scale_dtype)
    restored = planish.dequantize(codes, scales, block, "float32", device=device)
    assert_same(restored, np.float32(decode(codes) * decode(scales.reshape(-1, 1))))


@pytest.mark.parametrize("scale_dtype", SCALES)
@pytest.mark.parametrize("dtype", CODES)
def test_zeros_stay_zeros_and_a_nan_or_infinity_spoils_only_its_block(device, dtype, scale_dtype):
    x = np.ones((4, 32), np.float32)
    x[0], x[1, 3], x[2, 31] = 0, np.nan, -np.inf
    codes, scales = planish.quantize(x, dtype, (32,), scale_dtype=scale_dtype, device=device)
    assert scale_values(scales)[0, 0] == (2.0**-127 if scale_dtype == MX else 1)
    restored = planish.dequantize(codes, scales, (32,), "float32", device=device)
    np.testing.assert_allclose(restored, np.repeat([[0], [np.nan], [np.nan], [1]], 32, 1), 1e-6)


@pytest.mark.parametrize("dtype", CODES)
def test_every_code_with_every_mx_scale(device, dtype):
    count = 2 * FORMATS[dtype].sign
    codes = from_codes(np.tile(np.arange(count), (256, 1)), dtype)
    scales = from_codes(np.arange(256)[:, None], MX)
    restored = planish.dequantize(codes, scales, (count,), "float32", device=device)
    assert_same(restored, exact_dequantize(codes, scales, (count,), "float32"))


def test_untidy_input_and_out(device, rng):
    x = normal(rng, (9, 70))
    expected = exact_quantize(x, "float4_e2m1fn", (4, 32), "float32")
    for form in untidy_forms(x).values():
        out = tuple(untidy_forms(np.zeros_like(part))["strided"] for part in expected)
        result = planish.quantize(form, "float4_e2m1fn", (4, 32), out=out, device=device)
        for part, target, wanted in zip(result, out, expected, strict=True):
            assert part is target
            assert_same(part, wanted)


def test_packed_codes_may_start_inside_a_byte(device, rng):
    x = normal(rng, (65,))
    memory = planish.asarray(from_codes(np.full(67, 15), "float4_e2m1fn"), device)
    _, scales = planish.quantize(x, memory.dtype, 32, out=(memory[1:-1], None), device=device)
    codes = exact_quantize(x, "float4_e2m1fn", (32,), "float32")[0]
    assert codes_of(memory).tolist() == [15, *codes_of(codes), 15]
    restored = planish.dequantize(memory[1:-1], scales, 32, "float32")
    assert_same(restored, exact_dequantize(codes, scales, (32,), "float32"))


def test_from_one_mapped_file_into_another(rng, tmp_path, set_threads):
    set_threads(3)
    x = exact_cast(normal(rng, (300, 1500)), "bfloat16")
    x.tofile(tmp_path / "weights")
    mapped = np.memmap(tmp_path / "weights", x.dtype, "r", shape=x.shape)
    codes = np.memmap(tmp_path / "codes", "float8_e4m3fn", "w+", shape=x.shape)
    planish.quantize(mapped, codes.dtype, (128, 128), out=(codes, None))
    codes.flush()
    expected = exact_quantize(x, "float8_e4m3fn", (128, 128), "float32")[0]
    assert (tmp_path / "codes").read_bytes() == expected.tobytes()


def test_empty_arrays(device):
    codes, scales = planish.quantize(np.zeros((0, 40), np.float32), CODES[0], (32,), device=device)
    assert (codes.shape, scales.shape) == ((0, 40), (0, 2))
    assert planish.dequantize(codes, scales, (32,), "float16", device=device).shape == (0, 40)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"dtype": "float16"}, TypeError, "quantize: dtype must be"),
        ({"scale_dtype": "int8"}, TypeError, "quantize: scale_dtype must be"),
        ({"block": (0,)}, ValueError, "quantize: block"),
        ({"block": ()}, ValueError, "quantize: block"),
        ({"block": (1, 1, 1, 1)}, ValueError, "quantize: block"),
        ({"block": (4,)}, ValueError, "out has the wrong shape"),
        ({"x": np.zeros((2, 2, 8), np.complex64)}, TypeError, "quantize: x has dtype complex64"),
        ({"out": np.zeros(2)}, TypeError, "out must be a pair"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(arguments, error, message):
    out = np.ones((2, 2, 8), CODES[0]), np.full((2, 2, 1), 5, np.float32)
    good = {"x": np.zeros((2, 2, 8), np.float32), "dtype": CODES[0], "block": (8,), "out": out}
    with pytest.raises(error, match=message):
        planish.quantize(**{**good, **arguments})
    assert (out[0] == 1).all()
    assert (out[1] == 5).all()


def test_scales_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match=r"dequantize: scales has shape \(1,\).*need \(2,\)"):
        planish.dequantize(np.zeros(33, CODES[0]), np.ones(1, np.float32), (32,), "float32")
