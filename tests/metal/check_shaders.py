"""Every shader, with all its instantiations, is strict Metal 3.1; and the check can tell."""

import numpy as np
import pytest
from places import SHADERS, name_of
from strict_metal import faults_in

import planish
from kernel_support import run

KERNEL = """
#include <metal_stdlib>
using namespace metal;
constant uint kSize [[function_constant(0)]];
struct Pair {{ float a; float b; float sum() const {{ return a + b; }} }};
{before}
template <typename T>
kernel void k(device T* y [[buffer(0)]], const device float* x [[buffer(1)]],
              constant Pair& pair [[buffer(2)]], uint i [[thread_position_in_grid]] {parameters}) {{
  threadgroup float tile[64];
  {body}
}}
template [[host_name("k_float")]] kernel decltype(k<float>) k<float>;
template [[host_name("k_bfloat")]] kernel decltype(k<bfloat>) k<bfloat>;
{after}
"""

VALID = {
    "nothing": {},
    "explicit bfloat": {"body": "y[i] = T(x[i] * 2.0); float f = y[0]; y[1] = 0;"},
    "struct out of constant": {"body": "Pair copy = pair; tile[i] = copy.sum() + pair.a;"},
    "derived constant": {"before": "constant uint kHalf = kSize / 2;", "body": "tile[kHalf] = 0;"},
    "constant size": {"before": "constant constexpr int kN = 4;", "body": "float a[kN];"},
    "table": {"before": "constant float kTable[2] = {1, 2};", "body": "tile[0] = kTable[i];"},
    "vectors": {"body": "float4 v = float4(half4(1.0h)) * 2; v.xy = v.wz; v[i] = dot(v, v);"},
    "vector load": {"body": "tile[0] = ((const device float4*)x)[i].y;"},
    "choice of structs": {"body": "Pair a = {}; Pair b = i ? Pair{1, 2} : a;"},
    "spaces": {
        "before": "void f(thread float& a, threadgroup float* b, const device float* c) {}",
        "body": "float a; f(a, tile, x);",
    },
}

FAULTS = {
    "bare pointer": ({"body": "const float* p = x;"}, "no address space"),
    "bare reference": ({"before": "void f(float& a) {}"}, "no address space"),
    "bare cast": ({"body": "tile[0] = *(const float*)x;"}, "no address space"),
    "bare reference in a template": (
        {"before": "template <class U> void f(U& a) {}", "body": "float a; f(a);"},
        "no address space",
    ),
    "threadgroup as device": ({"body": "device float* p = tile;"}, "cannot initialize"),
    "device as constant": ({"body": "constant float* p = x;"}, "address space"),
    "cast of constant": ({"body": "auto p = (const device float*)&pair.a;"}, "address space"),
    "write to constant": ({"body": "pair.a = 0;"}, "const"),
    "method on constant": ({"body": "tile[0] = pair.sum();"}, "object in thread memory"),
    "double": ({"body": "double d = 1;"}, "double"),
    "long long": ({"body": "long long n = 1;"}, "long long"),
    "mutable global": ({"before": "int counter;"}, "program scope"),
    "bare constexpr global": ({"before": "constexpr int kN = 4;"}, "program scope"),
    "bare static member": (
        {"before": "struct S { static constexpr int n = 4; };"},
        "program scope",
    ),
    "static local": ({"body": "static int calls = 0;"}, "static"),
    "implicit bfloat": ({"body": "y[i] = x[i];"}, "error"),
    "shuffled bfloat": ({"body": "y[i] = simd_shuffle_xor(y[i], 1);"}, "simd_shuffle_xor"),
    "shuffled long": ({"body": "simd_sum(long(i));"}, "simd_sum"),
    "implicit vector conversion": ({"body": "float4 v = half4(0);"}, "error"),
    "mixed types": ({"body": "min(i, 3);"}, "ambiguous"),
    "invented function": ({"body": "erf(x[i]);"}, "erf"),
    "name of metal's": ({"before": "struct filter {};", "body": "filter f;"}, "ambiguous"),
    "reserved type name": ({"before": "struct float8 { float v[8]; };"}, "float8"),
    "type as a name": ({"body": "float half = 0.5f;"}, "error"),
    "keyword as a name": ({"body": "float fragment = 0;"}, "error"),
    "constant as size": ({"body": "float a[kSize];"}, "not a constant"),
    "constant as threadgroup size": ({"body": "threadgroup float a[kSize];"}, "not a constant"),
    "constant as template argument": ({"body": "vec<float, kSize> v;"}, "constant expression"),
    "threadgroup variable in a function": (
        {"before": "void f() { threadgroup float a[4]; }"},
        "only a kernel",
    ),
    "lambda": ({"body": "auto f = [](float a) { return a; };"}, "lambda"),
    "goto": ({"body": "goto end; end:;"}, "goto"),
    "base class": ({"before": "struct Triple : Pair { float c; };"}, "base class"),
    "if constexpr": ({"body": "if constexpr (true) {}"}, "C++17"),
    "std": ({"body": "std::size_t n;"}, "std"),
    "standard header": ({"before": "#include <cstdint>"}, "cstdint"),
    "repeated buffer": ({"parameters": ", device float* z [[buffer(1)]]"}, "used twice"),
    "buffer 31": ({"parameters": ", device float* z [[buffer(31)]]"}, "over 30"),
    "repeated constant": ({"before": "constant int kB [[function_constant(0)]];"}, "used twice"),
    "repeated name": (
        {"after": 'template [[host_name("k_float")]] kernel decltype(k<half>) k<half>;'},
        "used twice",
    ),
    "misspelled attribute": ({"parameters": ", uint j [[thread_index]]"}, "unknown attribute"),
    "signed position": ({"parameters": ", int j [[thread_index_in_simdgroup]]"}, "the type int"),
    "mixed dimensions": ({"parameters": ", uint3 j [[threadgroups_per_grid]]"}, "components"),
    "mixed widths": ({"parameters": ", ushort n [[threads_per_grid]]"}, "the same type"),
}


def faults_in_kernel(folder, before="", parameters="", body="", after=""):
    path = folder / "kernel.metal"
    path.write_text(KERNEL.format(before=before, parameters=parameters, body=body, after=after))
    return "\n".join(faults_in(path)).replace(str(folder), "")


@pytest.mark.parametrize("shader", SHADERS, ids=name_of)
def test_a_shader_is_strict_metal(shader):
    faults = faults_in(shader)
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("parts", VALID.values(), ids=VALID)
def test_valid_metal_passes(parts, tmp_path):
    assert faults_in_kernel(tmp_path, **parts) == ""


@pytest.mark.parametrize(("parts", "message"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_caught(parts, message, tmp_path):
    assert message in faults_in_kernel(tmp_path, **parts)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int64", "complex64"])
def test_what_is_generated_around_a_users_kernel_is_strict_metal(dtype, tmp_path, capsys):
    body = """
    long at = elem_to_loc(thread_position_in_grid.x, x_shape, x_strides, x_ndim);
    out[ceildiv(at, 2)] = x[at];
    out[1] = few[0];
    out[2] = one;
    log1p(Limits<float>::min + Limits<int>::max + Limits<half>::max);
    exp(Limits<bfloat>::max);
    """
    x = planish.asarray(np.zeros(40, dtype), "sim")
    inputs = {"x": x[16:], "few": np.zeros(2, dtype), "one": x[:1].reshape(())}
    run(body, "sim", inputs, out=(3,), dtype=dtype, verbose=True)
    (tmp_path / "kernel.metal").write_text(capsys.readouterr().out)
    assert faults_in(tmp_path / "kernel.metal") == []
