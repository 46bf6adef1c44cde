"""The stand-in for metal_stdlib gives what Metal's specification says, by numpy's reckoning."""

import ml_dtypes
import numpy as np
import pytest

from kernel_support import run


def evaluate(device, cases, x, y, dtype, prefix=""):
    """Each expression in `a` and `b`, for each pair of values."""
    source = f"uint i = thread_position_in_grid.x; auto a = x[i]; auto b = y[i]; {prefix}\n"
    source += "".join(f"out[{row * len(x)} + i] = {text};\n" for row, text in enumerate(cases))
    shape = (len(cases), len(x))
    rows = run(source, device, {"x": x, "y": y}, out=shape, dtype=dtype, grid=len(x), group=64)
    return zip(cases, rows, cases.values(), strict=True)


def test_float_functions(device, rng):
    x, y = rng.uniform(-0.9, 0.9, (2, 64)).astype(np.float32)
    a, b = x.astype(float), y.astype(float)
    same = ["sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "exp2", "fabs", "log1p"]
    cases = {f"{name}(a)": getattr(np, name)(a) for name in same}
    cases |= {f"a{name}(a)": getattr(np, f"arc{name}")(a) for name in ("sin", "cos", "tan", "tanh")}
    cases |= {
        f"{name}(a * 8)": getattr(np, name)(a * 8) for name in ("floor", "ceil", "trunc", "rint")
    }
    cases |= {
        f"precise::{name}(b + 2)": getattr(np, name)(b + 2) for name in ("log", "log2", "sqrt")
    }
    cases |= {
        "rsqrt(a + 2)": (a + 2) ** -0.5,
        "pow(a + 2, b)": (a + 2) ** b,
        "exp10(a)": 10**a,
        "atan2(a, b)": np.arctan2(a, b),
        "sinpi(a * 4)": np.sin(4 * np.pi * a),
        "cospi(a * 4)": np.cos(4 * np.pi * a),
        "fract(a * 4)": a * 4 % 1,
        "fmod(a, 0.25)": np.fmod(a, 0.25),
        "fma(a, b, 1.0)": a * b + 1,
        "mix(a, b, 0.25)": 0.75 * a + 0.25 * b,
        "clamp(a, -0.5, 0.25)": a.clip(-0.5, 0.25),
        "median3(a, b, 0.0)": np.median([a, b, 0 * a], axis=0),
        "smoothstep(-1.0, 1.0, a)": 3 * ((a + 1) / 2) ** 2 - 2 * ((a + 1) / 2) ** 3,
        "sign(a) + step(a, b)": np.sign(a) + (b >= a),
        "select(a, b, a < 0)": np.where(a < 0, b, a),
        "fmax(a, NAN) + fmin(NAN, b)": a + b,
        "ldexp(a, 3)": a * 8,
        "isinf(a / 0.0) + 2 * isnan(a) + 4 * signbit(a)": 1 + 4 * (a < 0),
        "(complex64_t(a, b) * complex64_t(b, 2) / complex64_t(0, 1)).real": b * b + 2 * a,
    }
    for text, actual, exact in evaluate(device, cases, x, y, np.float32):
        np.testing.assert_allclose(actual, exact, rtol=2e-6, atol=1e-6, err_msg=text)


def test_vectors_and_swizzles(device, rng):
    x, y = rng.integers(-50, 50, (2, 64)).astype(np.float32)
    prefix = """
    float4 v = float4(float2(a, b), 3, 4);
    float4 w = v.wzyx;
    w.xy = v.xx;
    w.zw *= 2;
    float3 u = v.rgb;
    struct { float bar; float2 rg; } named = {a, v.zw};
    static_assert(sizeof(float3) == 16 && sizeof(packed_float3) == 12 && alignof(half4) == 8, "");
    """
    cases = {
        "dot(w, float4(1, 10, 100, 1000))": 11 * x + 200 * y + 2000 * x,
        "(1 - v * 2)[i % 2]": 1 - 2 * np.where(np.arange(64) % 2, y, x),
        "cross(u, float3(1, 0, 0)).z": -y,
        "length_squared(u.xy)": x * x + y * y,
        "max(v, 0.0).y + abs(int4(v)).x": np.maximum(y, 0) + abs(x),
        "any(v.xy > 0) + 2 * all(v > 0)": ((x > 0) | (y > 0)) + 2 * ((x > 0) & (y > 0)),
        "select(v, -v, v < 0).x": abs(x),
        "float4(half4(v) * 0.5h).y": y / 2,
        "(uchar4(as_type<uchar4>(0x04030201u)) << 1).z": 6 + 0 * x,
        "named.bar + named.rg.y + v.r + v.g + v.b + v.a": 2 * x + y + 11,
    }
    for text, actual, exact in evaluate(device, cases, x, y, np.float32, prefix):
        np.testing.assert_array_equal(actual, exact, err_msg=text)


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.uint64])
def test_integer_functions(device, rng, dtype):
    info = np.iinfo(dtype)
    x, y = rng.integers(info.min, info.max, (2, 64), dtype, endpoint=True)
    x[:3] = 0, info.min, info.max
    bits, mask = info.bits, 2**info.bits - 1
    cases = {
        "clz(a)": lambda a, b: bits - (a & mask).bit_length(),
        "ctz(a)": lambda a, b: (a & -a).bit_length() - 1 if a else bits,
        "popcount(a)": lambda a, b: (a & mask).bit_count(),
        "reverse_bits(a)": lambda a, b: int(f"{a & mask:0{bits}b}"[::-1], 2),
        "mulhi(a, b)": lambda a, b: a * b >> bits,
        "absdiff(a, b)": lambda a, b: abs(a - b),
        "hadd(a, b)": lambda a, b: (a + b) >> 1,
        "rhadd(a, b)": lambda a, b: (a + b + 1) >> 1,
        "addsat(a, b)": lambda a, b: min(max(a + b, info.min), info.max),
        "subsat(a, b)": lambda a, b: min(max(a - b, info.min), info.max),
        "rotate(a, b)": lambda a, b: (a & mask) * (mask + 2) >> (bits - b % bits),
        "insert_bits(a, b, 2, 3)": lambda a, b: a & ~28 | (b & 7) << 2,
        "extract_bits(a, 2, 3)": lambda a, b: (a >> 2 & 7) - (a >> 1 & 8 if info.min else 0),
        "Limits<decltype(a)>::max": lambda a, b: info.max,
        "numeric_limits<decltype(a)>::lowest()": lambda a, b: info.min,
    }
    for text, actual, exact in evaluate(device, cases, x, y, dtype):
        expected = [exact(a, b) & mask for a, b in zip(x.tolist(), y.tolist(), strict=True)]
        assert [value & mask for value in actual.tolist()] == expected, text


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_short_floats_round_to_nearest_even(device, dtype):
    every = np.arange(1 << 16, dtype=np.uint16).view(dtype).astype(np.float32)
    every = np.sort(every[np.isfinite(every) & (abs(every) > 1e-30)])
    middles = every[:-1] / 2 + every[1:] / 2
    x = np.concatenate(
        [every, middles, np.nextafter(middles, np.float32(0)), np.float32([1e9, -np.inf])]
    )
    source = "uint i = thread_position_in_grid.x; out[i] = T(x[i]);"
    y = run(source, device, {"x": x}, out=x.shape, grid=len(x), template=[("T", dtype)])
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(y, x.astype(dtype).astype(np.float32))


def test_conditionals_have_metals_types(device):
    source = """
    float first = 1, second = 2;
    (n > 0 ? first : second) += 10;
    const constant half* p = n > 0 ? h : 0;
    vec<float, sizeof(n) == 4 ? 2 : 3> pair = n < 0 ? float2(1, 2).yx : float2(n > 0 ? 3 : 4);
    out[0] = n > 0 ? p[0] : 0.1;
    out[1] = n > 0 ? 0.1 : h[0];
    out[2] = sizeof(n > 0 ? h[0] : h[1]) + 10 * sizeof(n > 0 ? h[0] : 1);
    out[3] = n < 0 ? 0.5f : n < 9 ? first + pair.y : 0.0f;
    """
    y = run(source, device, {"h": np.float16([5, 6]), "n": 1}, out=(4,))
    np.testing.assert_array_equal(y, np.float32([5, 0.1, 22, 14]))


def test_an_integer_may_start_from_a_half(device):
    source = "uint8_t a = h[0]; const int b = a > 0 ? h[1] : h[0]; out[0] = 10 * a + b;"
    assert run(source, device, {"h": np.float16([5.5, -2.5])}) == [48]


def test_simdgroup_functions(device, rng):
    x, y = rng.integers(-9, 9, (2, 64)).astype(np.int32)
    a, b, lane = x.reshape(2, 32), y.reshape(2, 32), np.arange(32)
    cases = {
        "simd_sum(a)": a.sum(1, keepdims=True),
        "simd_max(a) * simd_min(b)": a.max(1, keepdims=True) * b.min(1, keepdims=True),
        "simd_xor(a)": np.bitwise_xor.reduce(a, 1, keepdims=True),
        "simd_prefix_inclusive_sum(a)": a.cumsum(1),
        "simd_prefix_exclusive_sum(a)": a.cumsum(1) - a,
        "simd_shuffle(a, b + 9)": np.take_along_axis(a, b + 9, 1),
        "simd_shuffle_xor(int2(a, b), 5).y": b[:, lane ^ 5],
        "simd_shuffle_up(a, 3)": np.hstack([a[:, :3], a[:, :-3]]),
        "simd_shuffle_down(a, 3)": np.hstack([a[:, 3:], a[:, -3:]]),
        "simd_shuffle_rotate_down(a, 3)": np.roll(a, -3, 1),
        "simd_broadcast(a, 7) + simd_broadcast_first(b)": a[:, 7:8] + b[:, :1],
        "popcount(ulong(simd_ballot(a > 0)))": (a > 0).sum(1, keepdims=True),
        "simd_all(a > -99) + 2 * simd_any(a > 99) + 4 * simd_is_first()": 1 + 4 * (lane == 0),
        "quad_sum(a)": a.reshape(2, 8, 4).sum(2).repeat(4, 1),
    }
    for text, actual, exact in evaluate(device, cases, x, y, np.int32):
        np.testing.assert_array_equal(actual.reshape(2, 32), exact + 0 * a, err_msg=text)


def test_what_mlx_gives_every_kernel(device, rng):
    x, y = rng.uniform(0.1, 0.9, (2, 64)).astype(np.float32)
    a, b = x.astype(float), y.astype(float)
    z = a + 1j * b
    prefix = """
    threadgroup complex64_t shared[64];
    complex64_t z(a, b), zero;
    shared[i] = z;
    shared[i] += 1;
    """
    cases = {
        "hypot(a * 1e30, b * 1e30) / 1e30 + hypot(0.0, 0.0)": np.hypot(a, b),
        "float(shared[i]) + zero.imag": a + 1,
        "(2 * z / complex64_t(1e30, -2e30) * 1e30).imag": (2 * z / (1 - 2j)).imag,
        "log1p(z * 1e-6).real * 1e6 + log1p(z).imag": np.log1p(z * 1e-6).real * 1e6
        + np.log1p(z).imag,
        "(z < complex64_t(a, 0.5)) + 2 * (z > Limits<complex64_t>::min)": (b < 0.5) + 2,
        "simd_shuffle(z, i % 32 ^ 1).imag": b[np.arange(64) ^ 1],
        "simd_shuffle_down(long(i) << 40, 0) >> 40": np.arange(64),
        "bfloat16_to_uint16(uint16_to_bfloat16(i + 0x3f80))": np.arange(64) + 0x3F80,
        "cast_to<int>(a * 9) + cast_to<bool>(as_type<float>(1u))": np.trunc(x * 9) + 1,
        "precise::fmax3(bfloat(1), bfloat(i), bfloat(9))": np.maximum(np.arange(64), 9),
    }
    for text, actual, exact in evaluate(device, cases, x, y, np.float32, prefix):
        np.testing.assert_allclose(actual, exact, rtol=2e-6, err_msg=text)


def test_mlxs_helpers_for_strided_arrays(device):
    source = """
    uint3 at = thread_position_in_grid;
    uint i = (at.z * 4 + at.y) * 5 + at.x;
    static_assert(sizeof(elem_to_loc(i, x_shape, x_strides, x_ndim)) == 4, "");
    static_assert(sizeof(elem_to_loc(at, x_shape, x_strides, x_ndim)) == 8, "");
    LoopedElemToLoc<3> walk(x_ndim);
    walk.next(i, x_shape, x_strides);
    out[i] = x[elem_to_loc_3(at, x_strides)];
    out[60 + i] = x[elem_to_loc_2_nd(at, x_shape, x_strides, x_strides, x_ndim).y];
    out[120 + i] = x[walk.location()];
    """
    x = np.arange(60, dtype=np.float32).reshape(5, 4, 3).T
    y = run(
        source, device, {"x": x}, out=(3, *x.shape), grid=(5, 4, 3), ensure_row_contiguous=False
    )
    np.testing.assert_array_equal(y, [x] * 3)


def test_simdgroup_matrices(device, rng):
    source = """
    simdgroup_half8x8 left, right;
    simdgroup_load(left, a, 16, ulong2(8, 0));
    simdgroup_load(right, b, 8, ulong2(0, 0), true);
    simdgroup_float8x8 sum = make_filled_simdgroup_matrix<float, 8>(1.0f);
    simdgroup_multiply_accumulate(sum, left, right, sum);
    simdgroup_store(sum, out, 8);
    """
    a, b = (rng.integers(-9, 9, shape).astype(np.float16) for shape in ((8, 16), (8, 8)))
    y = run(source, device, {"a": a, "b": b}, out=(8, 8), grid=32)
    np.testing.assert_array_equal(y, a[:, 8:].astype(float) @ b.T + 1)


def test_threadgroup_atomics(device, rng):
    source = """
    threadgroup atomic_int cells[3];
    uint i = thread_position_in_grid.x;
    if (i < 3) atomic_store_explicit(&cells[i], 0, memory_order_relaxed);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    atomic_fetch_max_explicit(&cells[0], x[i], memory_order_relaxed);
    atomic_fetch_sub_explicit(&cells[1], x[i], memory_order_relaxed);
    int seen = 0;
    while (!atomic_compare_exchange_weak_explicit(&cells[2], &seen, seen + 2, memory_order_relaxed,
                                                  memory_order_relaxed)) {}
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (i < 3) out[i] = atomic_load_explicit(&cells[i], memory_order_relaxed);
    """
    x = rng.integers(-99, 99, 200).astype(np.int32)
    y = run(source, device, {"x": x}, out=(3,), dtype=np.int32, grid=200)
    assert y.tolist() == [x.max(), -x.sum(), 400]
