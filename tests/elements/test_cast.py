import functools

import numpy as np
import pytest

import planish
from exact import (
    COMPLEX,
    DOUBLE,
    DTYPES,
    FORMATS,
    INTEGERS,
    assert_same,
    codes_of,
    exact_cast,
    from_codes,
    numpy_dtype,
    random_array,
    ties,
    width_of,
)
from support import untidy_forms

FP8 = ["float8_e4m3fn", "float8_e5m2"]


def around(values, dtype):
    """`values` and their neighbours in `dtype`, with both signs."""
    with np.errstate(over="ignore"):
        values = values.astype(dtype)
    near = np.concatenate([np.nextafter(values, -np.inf), values, np.nextafter(values, np.inf)])
    return np.concatenate([near, -near])


def hard_integers(name):
    """Each side of each power of two, and of the ties of every float just above it."""
    values = {
        sign * ((1 << power) + (odd << max(power - digits, 0)) + step)
        for power in range(65)
        for digits in (2, 3, 4, 8, 11, 24, 53)
        for odd in (0, 1, 3)
        for step in (-1, 0, 1)
        for sign in (1, -1)
    }
    return from_codes(np.array([value % 2 ** width_of(name) for value in values], np.uint64), name)


@functools.cache
def hard_inputs(source, destination):
    """Every code of a narrow type; of a wide one, the destination's ties, edges and random bits."""
    if width_of(source) <= 16:
        return from_codes(np.arange(2 if source == "bool" else 2 ** width_of(source)), source)
    rng = np.random.default_rng(0)
    parts = [random_array(rng, (1001,), source)]
    if source in INTEGERS:
        return np.concatenate([*parts, hard_integers(source)])
    real = np.zeros(0, source).real.dtype
    edges = [
        2.0 ** np.arange(-152, 130),
        np.arange(0, 18, 0.5),
        2.0 ** np.arange(66) - 1,
        [np.inf, np.nan],
    ]
    edges.append(np.outer(1 + 2.0**-24 * np.array([1, 3]), [2.0**-3, 1, 2.0**127]).ravel())
    edges.append(np.array([0.5, 1.5, 2.5]) * 2.0**-149)
    if destination in FORMATS:
        edges.append(ties(destination))
    parts.append(around(np.concatenate(edges), real).astype(source))
    if source in COMPLEX:
        parts.append(np.array([1j, -0.0j, 1e-45j], source))
    return np.concatenate(parts)


def runs_on(device, *dtypes):
    return device == "cpu" or not set(dtypes) & set(DOUBLE)


def place(x, name, device):
    array = planish.asarray(x)
    return (planish.cast(array, "bit", device="cpu") if name == "bit" else array).to(device)


@pytest.mark.parametrize("source", DTYPES)
def test_every_pair_is_exact_on_every_code_and_tie(device, source):
    if not runs_on(device, source):
        with pytest.raises(planish.DeviceError, match="float64"):
            planish.cast(np.zeros(3, source), "float32", device=device)
        return
    for destination in filter(functools.partial(runs_on, device), DTYPES):
        x = hard_inputs(source, destination)
        for saturate in (True, False) if destination in FP8 else (True,):
            result = planish.cast(place(x, source, device), destination, saturate=saturate)
            assert (result.dtype, result.device) == (destination, device)
            assert_same(result, exact_cast(x, destination, saturate), x)


@pytest.mark.parametrize("source", ["float32", *FORMATS])
def test_even_nans_have_the_same_bits_as_on_the_cpu(gpu, source):
    x = hard_inputs(source, "float8_e5m2")
    for destination in ["float32", *FORMATS]:
        on_cpu = planish.cast(x, destination, device="cpu")
        assert planish.cast(x, destination, device=gpu).tobytes() == on_cpu.tobytes()


@pytest.mark.parametrize("destination", FORMATS)
def test_unsaturated_casts_agree_with_ml_dtypes(device, destination):
    x = hard_inputs("float32", destination)
    if destination == "float4_e2m1fn":  # which has no NaN to agree on
        x = x[~np.isnan(x)]
    with np.errstate(all="ignore"):
        expected = x.astype(destination)
    assert_same(planish.cast(x, destination, saturate=False, device=device), expected, x)


@pytest.mark.parametrize(
    ("value", "destination", "expected"),
    [(-431.99999999999994, "float8_e4m3fn", -416), (1 + 2**-11 + 2**-40, "float16", 1 + 2**-10)],
)
def test_float64_is_rounded_once(value, destination, expected):
    assert float(planish.cast(value, destination)) == expected


def test_a_lone_value_beside_a_tie_of_bfloat16_is_rounded_once(rng):
    x = rng.standard_normal((4, 64, 64))
    ties = np.array([1, 1, 3, 3]) * 2.0**-8 + np.array([1, -1, 1, -1]) * 2.0**-40
    x[:, np.arange(64), np.arange(64)] = 1 + ties[:, None]
    x = x.ravel()
    assert_same(planish.cast(x, "bfloat16"), exact_cast(x, "bfloat16", True), x)


def test_inputs_that_broke_other_libraries(device):
    def cast(values, source, destination):
        return planish.cast(np.array(values, source), destination, device=device)

    nans = from_codes([0x7F, 0xFF], "float8_e4m3fn")
    assert np.isnan(planish.cast(nans, "float32", device=device)).all()
    assert cast([300, -300], "float32", "uint8").tolist() == [255, 0]
    assert codes_of(cast([2.0**-133], "float32", "bfloat16")).tolist() == [1]
    halves = cast([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5], "float32", "float4_e2m1fn")
    assert halves.tolist() == [0, 1, 1, 2, 2, 4, 4]
    assert codes_of(cast([np.nan, -np.nan], "float32", "float4_e2m1fn")).tolist() == [0, 0]


def test_any_byte_but_zero_is_true(device):
    flags = np.array([0, 1, 2, 255], np.uint8).view(bool)
    for destination in ("float32", "uint8", "int4"):
        assert planish.cast(flags, destination, device=device).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("source", "destination"),
    [
        ("float32", "float8_e4m3fn"),
        ("int16", "float4_e2m1fn"),
        ("int4", "complex64"),
        ("int64", "bit"),
    ],
)
def test_untidy_inputs_and_outputs_give_the_same_result(device, rng, source, destination):
    x = random_array(rng, (3, 37, 70), source)
    expected = exact_cast(x, destination)
    for form in untidy_forms(x).values():
        assert_same(planish.cast(form, destination, device=device), expected)
    for name, out in untidy_forms(np.zeros_like(expected)).items():
        if name != "read-only":
            assert planish.cast(x, destination, out=out, device=device) is out
            assert_same(out.astype(expected.dtype), expected)


@pytest.mark.parametrize("source", ["f2", "i2", "f4", "u4", "f8", "i8", "c8", "c16"])
def test_byte_swapped_input_of_every_width(rng, source):
    x = random_array(rng, (1500,), np.dtype(source).name)
    swapped = x.astype(x.dtype.newbyteorder())
    assert planish.copy(swapped).tobytes() == x.tobytes()
    assert_same(planish.cast(swapped[::-1], "bfloat16"), exact_cast(x[::-1], "bfloat16"))
    in_place = swapped.view(x.dtype)
    assert planish.copy(swapped, out=in_place).tobytes() == x.tobytes()


@pytest.mark.parametrize("destination", ["float16", "int4"])
@pytest.mark.parametrize("shape", [(3, 4, 5), (20, 30, 40)])
def test_a_result_keeps_the_axis_order_as_astype_does(device, rng, shape, destination):
    x = rng.integers(0, 7, shape).astype(np.float32)
    for view in (x.T, x.transpose(1, 2, 0), x.T[::-1, :, ::2], x[:, ::2]):
        result, expected = planish.cast(view, destination, device=device), view.astype(destination)
        assert result.strides == expected.strides
        assert_same(result, expected)
        assert_same(planish.cast(planish.asarray(view, device), destination), expected)


def test_a_4_bit_out_loses_whatever_its_bytes_held(device):
    out = np.full(5, 0xFF, np.uint8).view("float4_e2m1fn")
    planish.cast(np.float32([0, 1, 2, -3, 6]), out.dtype, out=out, device=device)
    assert codes_of(out).tolist() == [0, 2, 4, 13, 7]


def test_every_short_length_stays_inside_out(device, rng):
    x = random_array(rng, (70,), "float32")
    for length in range(70):
        guarded = planish.asarray(np.full(length + 32, 7, np.float16), device)
        planish.cast(x[:length], "float16", out=guarded[16:-16], device=device)
        guard = np.full(16, 7, np.float16)
        assert_same(guarded, np.concatenate([guard, exact_cast(x[:length], "float16"), guard]))


@pytest.mark.parametrize("shift", [0, 1, 700])
def test_out_may_overlap_the_input(device, shift):
    values = np.arange(3000, dtype=np.int32)
    memory = planish.asarray(values.copy(), device)
    out = memory[shift : shift + 2000].view("float32")
    planish.cast(memory[:2000], "float32", out=out)
    assert_same(out, values[:2000].astype(np.float32))


def test_threads_do_not_change_the_result(rng, set_threads):
    x = random_array(rng, (301, 1003), "float32")
    set_threads(5)
    for view in (x, x.T, x[::-1, 1::2]):
        for destination in ("bfloat16", "int4"):
            result = planish.cast(planish.asarray(view), destination, device="cpu")
            assert_same(result, exact_cast(view, destination))


def test_empty_arrays_lists_and_scalars(device):
    assert planish.cast(np.zeros((0, 3), np.float32), "int4", device=device).shape == (0, 3)
    assert planish.cast([[1, 2], [3, 300]], np.uint8, device=device).tolist() == [[1, 2], [3, 44]]
    assert planish.cast(np.float32(2.5), np.dtype("i2"), device=device).shape == ()


def test_float64_from_a_gpu_array_stays_on_the_cpu(gpu):
    result = planish.cast(planish.asarray(np.float32([0.1]), gpu), "float64")
    assert (result.device, result.item()) == ("cpu", float(np.float32(0.1)))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"dtype": "float7"}, TypeError, "cast: dtype 'float7'"),
        ({"dtype": None}, TypeError, "cast: dtype None"),
        ({"dtype": "float8_e8m0fnu"}, TypeError, "only for the scales"),
        ({"x": np.array(["a"])}, TypeError, "cast: x has the unsupported dtype"),
        ({"device": "tpu"}, ValueError, "cast: device"),
        ({"saturate": "no"}, TypeError, "cast: saturate"),
        ({"dtype": "int8"}, TypeError, "out has dtype float16"),
        ({"x": np.zeros(5, np.float32)}, ValueError, "out has the wrong shape"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(arguments, error, message):
    out = np.ones(4, np.float16)
    with pytest.raises(error, match=message):
        planish.cast(**{"x": np.zeros(4, np.float32), "dtype": "float16", "out": out, **arguments})
    assert (out == 1).all()


def expected_runs(codes, destination, saturate):
    """The exact casts of consecutive float32 codes, from the ends of each run of equal results.

    Rounding is monotonic, so a range of one sign whose ends agree is constant between them.
    """
    step = 1 << 8
    blocks = codes.view(np.float32).reshape(-1, step)
    first, last = (exact_cast(blocks[:, end], destination, saturate) for end in (0, -1))
    expected = np.repeat(first, step).reshape(-1, step)
    mixed = (codes_of(first) != codes_of(last)) | (
        np.isnan(blocks[:, 0]) != np.isnan(blocks[:, -1])
    )
    expected[mixed] = exact_cast(blocks[mixed], destination, saturate)
    return expected.ravel()


@pytest.mark.slow
@pytest.mark.parametrize("part", range(16))
def test_all_float32_inputs(device, part):
    if device == "sim":
        pytest.skip("2^32 elements take too long on sim")
    cases = [(name, True) for name in FORMATS] + [(name, False) for name in FP8]
    for start in range(part << 28, (part + 1) << 28, 1 << 24):
        codes = np.arange(1 << 24, dtype=np.uint32) + np.uint32(start)
        x = planish.asarray(codes.view(np.float32), device)
        for destination, saturate in cases:
            result = np.asarray(planish.cast(x, destination, saturate=saturate))
            assert result.dtype == numpy_dtype(destination)
            assert_same(result, expected_runs(codes, destination, saturate), codes)
