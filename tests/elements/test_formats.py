"""planish.formats against the formats' owners: the gguf package, and MLX where it is installed."""

import gguf
import numpy as np
import pytest

import planish
from exact import assert_same, decode, exact_cast, from_codes
from planish import formats
from realistic import lines
from support import normal, relative_error, untidy_forms

GGUF = ["gguf_q8_0", "gguf_q4_0", "gguf_mxfp4"]
K_QUANTS = ["gguf_q4_k", "gguf_q5_k", "gguf_q6_k"]
MLX = {
    "mlx_affine4": {"mode": "affine", "bits": 4, "group_size": 64},
    "mlx_affine8": {"mode": "affine", "bits": 8, "group_size": 64},
    "mlx_mxfp4": {"mode": "mxfp4", "bits": 4, "group_size": 32},
    "mlx_mxfp8": {"mode": "mxfp8", "bits": 8, "group_size": 32},
    "mlx_nvfp4": {"mode": "nvfp4", "bits": 4, "group_size": 16},
}
SOURCES = ["float32", "float16", "bfloat16"]


def gguf_type(name):
    return gguf.GGMLQuantizationType[name.removeprefix("gguf_").upper()]


def weights(rng, shape, dtype="float32"):
    """Heavy tails, rows of many sizes, a row of zeros, and one with no negative values."""
    x = 0.03 * rng.standard_t(4, shape) * 2.0 ** rng.uniform(-3, 3, (*shape[:-1], 1))
    x[0], x[-1] = 0, np.abs(x[-1])
    return exact_cast(x, dtype)


@np.errstate(all="ignore")
def assert_encodes_as_gguf(x, name, device):
    (rows,) = formats.encode(x, name, device=device)
    assert_same(rows, gguf.quantize(x.astype(np.float32), gguf_type(name)))


def test_the_names():
    assert (*GGUF, *K_QUANTS, *MLX) == formats.NAMES


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", GGUF)
def test_gguf_bytes(device, rng, name, source):
    assert_encodes_as_gguf(weights(rng, (3, 7, 416), source), name, device)


@pytest.mark.parametrize("name", GGUF)
def test_gguf_bytes_at_ties_and_opposite_peaks(device, rng, name):
    top = {"gguf_q8_0": 127, "gguf_q4_0": 8, "gguf_mxfp4": 6}[name]
    x = np.float32(rng.integers(-4 * top, 4 * top, (600, 32)) / 4)
    for peak in (top, -top):
        x[np.arange(600), rng.integers(32, size=600)] = peak
    x[200:400] = np.nextafter(x[200:400], rng.choice(np.float32([-1e3, 1e3]), (200, 32)))
    x[400:] *= np.float32(rng.uniform(0.01, 9, (200, 1)))
    x[0], x[1] = 0.0, -0.0
    assert_encodes_as_gguf(x, name, device)


@pytest.mark.parametrize("name", GGUF)
def test_gguf_bytes_just_under_each_power_of_two(device, name):
    bits = (np.arange(40, 256, 1 if device == "cpu" else 5)[:, None] << 23) - np.arange(1, 50)
    x = from_codes(bits, "float32").reshape(-1, 1) * np.linspace(-1, 0.9, 32, dtype=np.float32)
    assert_encodes_as_gguf(x, name, device)


@pytest.mark.skipif(
    np.errstate(all="ignore")(lambda: np.float32([np.inf, -3]).astype(np.uint8).tolist())()
    != [0, 253],
    reason="gguf's bytes here come from casts that differ by CPU; ours are those of x86",
)
@pytest.mark.parametrize("name", GGUF)
def test_gguf_bytes_from_subnormal_to_not_finite(device, rng, name):
    sizes = 2.0 ** np.arange(-152, 128, 0.25)[:, None]
    x = np.float32(rng.uniform(-1, 1, (sizes.size, 32)) * sizes)
    x[500, 3], x[501, 17], x[502, 31] = np.nan, np.inf, -np.inf
    assert_encodes_as_gguf(x, name, device)
    assert_encodes_as_gguf(lines(rng, 5, 1024), name, device)


@pytest.mark.parametrize("dtype", SOURCES)
@pytest.mark.parametrize("name", GGUF + K_QUANTS)
def test_any_bytes_decode_as_in_gguf(device, rng, name, dtype):
    values, size = gguf.GGML_QUANT_SIZES[gguf_type(name)]
    rows = rng.integers(0, 256, (11, 2816 // values * size), np.uint8)
    with np.errstate(all="ignore"):
        expected = exact_cast(gguf.dequantize(rows, gguf_type(name)), dtype)
    assert_same(formats.decode((rows,), name, dtype, device=device), expected)


@np.errstate(all="ignore")
def exact_mlx_decode(parts, name):
    """By the layout that MLX documents: the first code in the lowest bits."""
    bits, group = MLX[name]["bits"], MLX[name]["group_size"]
    words, scales = np.asarray(parts[0]), np.asarray(parts[1]).repeat(group, -1)
    codes = (words[..., None] >> np.arange(0, 32, bits) & (2**bits - 1)).reshape(scales.shape)
    if "affine" in name:
        return np.float32(codes * decode(scales)) + np.float32(parts[2]).repeat(group, -1)
    codes = decode(from_codes(codes, "float4_e2m1fn" if bits == 4 else "float8_e4m3fn"))
    if name == "mlx_nvfp4":
        return np.float32(codes * decode(scales.view("float8_e4m3fn")))
    return np.float32(codes * np.where(scales == 255, np.nan, 2.0 ** (scales - 127.0)))


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("name", "limit"), list(zip(MLX, [0.12, 0.012, 0.15, 0.03, 0.11], strict=True))
)
def test_mlx_parts_hold_the_values(device, rng, name, limit, source):
    x = weights(rng, (3, 7, 448), source)
    parts = formats.encode(x, name, device=device)
    expected = exact_mlx_decode(parts, name)
    assert relative_error(expected, np.float32(x)) < limit
    assert (expected[0] == 0).all()
    for dtype in ("float32", "bfloat16"):
        decoded = formats.decode(parts, name, dtype, device=device)
        np.testing.assert_array_equal(decode(decoded), decode(exact_cast(expected, dtype)))


@pytest.mark.parametrize("name", MLX)
def test_mlx_parts_are_the_same_on_every_device(gpu, rng, name):
    sizes = 2.0 ** np.arange(-152, 128, 0.5)[:, None]
    x = np.float32(rng.uniform(-1, 1, (sizes.size, 64)) * sizes)
    x = np.concatenate([x, np.float32(weights(rng, (500, 64), "bfloat16")), lines(rng, 50, 64)])
    for part, expected in zip(
        formats.encode(x, name, device=gpu), formats.encode(x, name, device="cpu"), strict=True
    ):
        assert_same(part, expected)


@pytest.mark.parametrize("name", MLX)
def test_a_nan_or_an_infinity_spoils_only_its_mlx_group(device, name):
    x = np.ones((4, MLX[name]["group_size"]), np.float32)
    x[0, 3], x[1, 0], x[2, -1] = np.nan, np.inf, -np.inf
    restored = formats.decode(formats.encode(x, name, device=device), name, device=device)
    assert np.isnan(restored[:3]).all()
    np.testing.assert_allclose(restored[3], 1, 0.04)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", MLX)
def test_mlx_reads_ours_with_no_more_error_than_its_own(rng, name, source):
    mx = pytest.importorskip("mlx.core")

    def to_mlx(array):
        wide = array if array.dtype.kind == "u" else np.float32(array)
        return mx.array(wide).astype(getattr(mx, array.dtype.name))

    def read(parts):
        return np.array(mx.dequantize(*parts, **MLX[name]).astype(mx.float32))

    x = weights(rng, (64, 1024), source)
    theirs = mx.quantize(to_mlx(x), **MLX[name])
    ours = [to_mlx(part) for part in formats.encode(x, name)]
    assert [(part.shape, part.dtype) for part in ours] == [(t.shape, t.dtype) for t in theirs]
    assert relative_error(read(ours), np.float32(x)) <= relative_error(read(theirs), np.float32(x))
    if source == "float32":
        decoded = formats.decode([np.array(part) for part in theirs], name)
        np.testing.assert_allclose(decoded, read(theirs), atol=1e-6)


@pytest.mark.parametrize("name", ["gguf_q4_0", "gguf_mxfp4", "mlx_affine4", "mlx_nvfp4"])
def test_untidy_input_and_out(device, rng, name):
    x = weights(rng, (5, 192))
    expected = formats.encode(x, name, device="cpu")
    restored = formats.decode(expected, name, device="cpu")
    for form, values in untidy_forms(x).items():
        out = tuple(untidy_forms(np.zeros_like(part))["strided"] for part in expected)
        result = formats.encode(values, name, out=out, device=device)
        for part, target, wanted in zip(result, out, expected, strict=True):
            assert part is target
            assert_same(part, wanted)
        parts = [untidy_forms(part)[form] for part in expected]
        assert_same(formats.decode(parts, name, device=device), restored)


@pytest.mark.parametrize("name", GGUF + K_QUANTS)
def test_records_and_values_may_start_anywhere(device, rng, name):
    def shifted(array):
        memory = planish.asarray(np.pad(array, 1, constant_values=7), device)
        return memory, memory[1:-1]

    values, size = gguf.GGML_QUANT_SIZES[gguf_type(name)]
    x = normal(rng, 1280)
    rows = rng.integers(0, 100, x.size // values * size, np.uint8)
    memory, out = shifted(np.zeros_like(x))
    formats.decode(shifted(rows)[1], name, out=out)
    assert_same(memory, np.pad(gguf.dequantize(rows, gguf_type(name)), 1, constant_values=7))
    if name in GGUF:
        memory, out = shifted(rows)
        formats.encode(shifted(x)[1], name, out=out)
        assert_same(memory, np.pad(gguf.quantize(x, gguf_type(name)), 1, constant_values=7))


@pytest.mark.parametrize("name", ["gguf_q8_0", "mlx_affine8", "mlx_mxfp4"])
def test_other_dtypes_threads_and_empty_arrays(rng, set_threads, name):
    x = rng.integers(-99, 99, (700, 576))
    set_threads(1)
    expected = formats.encode(np.float32(x), name)
    set_threads(3)
    for dtype in (np.float64, np.int16):
        for part, wanted in zip(formats.encode(x.astype(dtype), name), expected, strict=True):
            assert_same(part, wanted)
    assert_same(
        formats.decode(expected, name, "float64"), np.float64(formats.decode(expected, name))
    )
    for shape in ((0, 64), (3, 0)):
        assert (
            formats.decode(formats.encode(np.zeros(shape, np.float32), name), name).shape == shape
        )


def test_bad_arguments_are_named():
    x = np.zeros((2, 256), np.float32)
    codes, scales, biases = formats.encode(x, "mlx_affine4")
    for call, error, message in [
        (lambda: formats.encode(x, "q4"), ValueError, "format must be one of 'gguf_q8_0'"),
        (lambda: formats.encode(x, "gguf_q4_k"), ValueError, "can only be decoded"),
        (lambda: formats.encode(x[:, :96], "mlx_affine4"), ValueError, r"of 64.*\(2, 96\)"),
        (lambda: formats.encode(x[0, 0], "gguf_q8_0"), ValueError, "multiple of 32"),
        (lambda: formats.encode(x + 1j, "gguf_q8_0"), TypeError, "complex64"),
        (lambda: formats.encode(x, "gguf_q8_0", out=(None, None)), ValueError, "out has 2 parts"),
        (lambda: formats.encode(x, "mlx_affine4", out=(None, scales, scales)), ValueError, "same"),
        (lambda: formats.decode((), "gguf_q8_0"), ValueError, "parts is empty"),
        (lambda: formats.decode((codes, scales), "mlx_affine4"), ValueError, "3 parts, got 2"),
        (lambda: formats.decode((codes, scales, biases), "mlx_affine8"), ValueError, "scales have"),
        (lambda: formats.decode((codes, scales), "mlx_mxfp4"), TypeError, "must be uint8"),
        (lambda: formats.decode(x, "gguf_q8_0"), TypeError, "must be uint8, got float32"),
        (lambda: formats.decode(np.uint8(x), "gguf_q8_0"), ValueError, "multiple of 34"),
        (
            lambda: formats.decode((codes, scales, biases), "mlx_affine4", "int8"),
            TypeError,
            "dtype",
        ),
    ]:
        with pytest.raises(error, match=message):
            call()
