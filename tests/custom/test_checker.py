"""On sim, a planted fault raises an error that locates it, and its mended form does not."""

import re
import shutil

import numpy as np
import pytest

import planish
from kernels import run

X = np.arange(128, dtype=np.float32)
START = "uint i = thread_position_in_grid.x, t = thread_index_in_threadgroup;"
START += "threadgroup float tile[64];\n"
BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup);"

pytestmark = pytest.mark.skipif("sim" not in planish.devices(), reason="no sim device")


def check(body, inputs=None, grid=128, **options):
    """Two groups of 64. The body starts on line 2."""
    return run(
        START + body, "sim", {"x": X} | (inputs or {}), out=(128,), grid=grid, group=64, **options
    )


def fault(body, *expected, **options):
    with pytest.raises(planish.KernelError) as caught:
        check(body, **options)
    for text in expected:
        if shutil.which("addr2line") or not re.search(r"line \d+ of", text):
            assert text in str(caught.value)


@pytest.mark.parametrize("index", [128, -1, 1 << 20, 2**32 - 1, -(2**31), 1 << 36, 1 << 58])
@pytest.mark.parametrize(
    ("statement", "access"),
    [
        ("out[i] = x[far];", "reads x"),
        ("out[far] = 1;", "writes out"),
        ("tile[far] = 1; out[i] = tile[t];", "writes tile"),
    ],
)
def test_an_access_out_of_bounds_however_far(statement, access, index):
    body = f"tile[t] = 0; {BARRIER}\nif (i == 70) {{ {statement} }}"
    thread = "thread (70, 0, 0) of the grid, in group (1, 0, 0)"
    fault(
        body,
        "out of bounds",
        f"{access}[{index}]",
        thread,
        "line 3 of source",
        inputs={"far": np.int64(index)},
    )


def test_the_bounds_are_those_of_the_view_and_not_of_its_buffer():
    view = planish.asarray(X, "sim")[4:20]
    fault("out[i] = v[int(i) - 1];", "reads v[-1]", inputs={"v": view})
    fault("out[i] = v[i];", "reads v[16]", "'v' has 16 elements", inputs={"v": view})


def test_small_inputs_shapes_vectors_and_atomics_are_checked_too():
    fault("out[i] = small[i];", "reads small[3]", inputs={"small": X[:3]})
    fault("out[i] = x_shape[t];", "reads x_shape[1]")
    fault(
        "((device float4*)out)[i] = ((const device float4*)v)[i];",
        "reads v[10]",
        inputs={"v": X[:10]},
    )
    body = "atomic_fetch_add_explicit(&out[i + 1], 1, memory_order_relaxed);"
    fault(body, "writes out[128]", "line 2 of source", atomic_outputs=True)


def test_a_fault_in_the_header_is_placed_there():
    header = "\n\nfloat next(const device float* p, uint i) {\n  return p[i + 1];\n}"
    fault("out[i] = next(x, i);", "reads x[128]", "line 4 of header", header=header)


def test_a_missing_barrier_is_a_race():
    body = "tile[t] = x[i];\n{}\nout[i] = tile[t / 2];"
    fault(
        body.format(""),
        "race",
        "writes tile[0] on line 2 of",
        "thread (1, 0, 0)",
        "reads tile[0] on line 4 of",
    )
    fault(body.format("threadgroup_barrier(mem_flags::mem_device);"), "race", "mem_threadgroup")
    fault(
        body.format("simdgroup_barrier(mem_flags::mem_threadgroup);"), "race", "thread (32, 0, 0)"
    )
    np.testing.assert_array_equal(check(body.format(BARRIER)), X // 64 * 64 + X % 64 // 2)


def test_reusing_a_tile_needs_a_second_barrier():
    body = "for (int k = 0; k < 2; ++k) {{ tile[t] = x[i] + k; {} out[i] = tile[63 - t]; {} }}"
    fault(body.format(BARRIER, ""), "race", "tile[")
    mended = check(body.format(BARRIER, "threadgroup_barrier(mem_flags::mem_none);"))
    np.testing.assert_array_equal(mended, X.reshape(2, 64)[:, ::-1].ravel() + 1)


def test_a_write_races_with_any_earlier_reader():
    body = (
        f"tile[t] = 1; {BARRIER} out[i] = tile[0]; simdgroup_barrier(mem_flags::mem_threadgroup);"
    )
    fault(
        body + f"if (t == 63) tile[0] = 2; {BARRIER} out[i] += tile[0];",
        "race",
        "reads tile[0]",
        "thread (63, 0, 0)",
    )


def test_lanes_may_exchange_across_a_simdgroup_barrier():
    body = "tile[t] = x[i]; simdgroup_barrier(mem_flags::mem_threadgroup); out[i] = tile[t ^ 1];"
    np.testing.assert_array_equal(check(body), X[np.arange(128) ^ 1])


def test_two_groups_may_not_write_one_element():
    fault("out[t] = 1;", "race", "writes out[0]", "group (0, 0, 0)", "group (1, 0, 0)")
    body = "out[i] = 1; threadgroup_barrier(mem_flags::mem_device); if (i == 64) out[i] = out[0];"
    fault(body, "race", "reads out[0]")


def test_lanes_may_all_store_one_value_but_not_different_ones():
    assert check("out[i / 32] = simd_sum(x[i]);")[:4].tolist() == X.reshape(4, 32).sum(1).tolist()
    fault("out[i / 32] = x[i];", "race", "writes out[0]")
    fault("if (t > 61) out[i / 32] = x[i];", "race", "writes out[1]", grid=64)


def test_neighbouring_bytes_do_not_race_but_overlapping_widths_do():
    assert (check("out[i] = i;", dtype=np.uint8) == X).all()
    fault(
        "if (i == 0) *(device uint*)out = 0; if (i == 3) out[i] = 1;",
        "race",
        "out[3]",
        dtype=np.uint8,
    )


def test_an_atomic_races_with_a_plain_access():
    body = "atomic_fetch_add_explicit((device atomic_float*)out, 1, memory_order_relaxed);"
    body += "out[i + 1] = out[0];"
    fault(body, "race", "out[0]", grid=64, init_value=0)


def test_a_barrier_that_only_some_threads_reach():
    fault(
        f"if (t >= 40) return;\n{BARRIER} out[i] = 1;",
        "barrier on line 3",
        "(40, 0, 0) has returned",
    )
    fault(
        f"if (t < 9) {{ {BARRIER} }} else {{\n{BARRIER} }}",
        "barrier on line 2",
        "the one on line 3",
    )


def test_a_read_of_threadgroup_memory_that_nothing_wrote():
    fault(
        f"if (t < 63) tile[t] = 1; {BARRIER}\nout[i] = tile[63 - t];",
        "uninitialised",
        "tile[63] on line 3 of",
    )
    fault(
        f"if (i < 64) tile[t] = 1; {BARRIER} out[i] = tile[t];", "uninitialised", "group (1, 0, 0)"
    )


def test_the_padding_of_a_float3_is_not_an_unwritten_read():
    body = f"""
    threadgroup float3 points[64];
    points[t].x = points[t].y = points[t].z = x[i]; {BARRIER}
    float3 point = points[t];
    out[i] = point[i % 3];
    """
    np.testing.assert_array_equal(check(body), X)


def test_other_faults_that_a_gpu_would_hide():
    fault("out[i] = 7 / int(x[i]);", "divides an integer by zero on line 2 of")
    fault("((device float*)x)[i] = 0;", "'x' is read-only")
    fault("out[i] = *(const device ulong*)(x + 1);", "misaligned", "x[1]", grid=1)
    fault("threadgroup float more[8192]; more[t] = 0; out[i] = more[t];", "the limit is 32768")


def test_unwritten_outputs_are_poisoned():
    y = check("if (i != 5) out[i] = 0;")
    assert np.flatnonzero(np.isnan(y)).tolist() == [5]
    assert check("if (i != 5) out[i] = 0;", init_value=3)[5] == 3
