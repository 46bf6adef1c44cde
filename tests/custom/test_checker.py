"""On sim, a planted fault raises an error that locates it, and its mended form does not."""

import re
import sys

import numpy as np
import pytest

import planish
from kernel_support import run
from support import run_python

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
        assert text in str(caught.value)
    return str(caught.value)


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
    sums = check("out[i / 32] = simd_sum(x[i]);", init_value=0)
    assert sums[:4].tolist() == X.reshape(4, 32).sum(1).tolist()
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


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool_])
def test_unwritten_outputs_are_poisoned_and_counted(dtype):
    with pytest.warns(RuntimeWarning, match=r"test: 3 of the 128 .* first is out\[5\]"):
        y = check("if (i < 5 || i > 7) out[i] = 0;", dtype=dtype)
    assert np.flatnonzero(y).tolist() == [5, 6, 7]


def test_adding_to_an_output_that_has_no_value_yet_gives_a_warning():
    with pytest.warns(RuntimeWarning, match=r"out\[7\] is read, or added to, before"):
        check("if (i < 7) out[i] = 0; out[i] += 1;")


@pytest.mark.filterwarnings("error")
def test_an_output_that_is_written_with_the_poisons_bits_or_has_an_init_value_gives_no_warning():
    assert (check("out[i] = -1;", dtype=np.int32) == -1).all()
    assert check("if (i != 5) out[i] = 0;", init_value=3)[5] == 3


@pytest.mark.parametrize("index", [4, -1, 1 << 28])
@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("constant float T[4] = {1, 2, 3, 4};", "out[i] = T[n];"),
        ("namespace a { constexpr constant float T[] = {1, 2, 3, 4}; }", "out[i] = at(a::T, n);"),
        ("", "constexpr float T[4] = {1, 2, 3, 4}; out[i] = *(T + n);"),
        ("", "float T[4] = {x[0]}; out[i] = T[n];"),
        ("", "float other[4] = {}, T[4] = {x[0]}; out[i] = at(T, n) + at(other, 1);"),
        ("struct S { float T[4], next[4]; };", "S s = {}; out[i] = s.T[n];"),
        ("", "float4 T = x[0]; out[i] = T[n];"),
    ],
)
def test_tables_and_a_threads_own_arrays_have_bounds(header, body, index):
    header += "template <class Pointer> float at(Pointer p, int k) { return p[k]; }"
    options = {"header": header, "inputs": {"n": index}}
    fault(body, f"reads T[{index}]", "'T' has 4 elements", **options)
    assert np.isfinite(check(body, header=header, inputs={"n": 3})).all()


def test_writes_beyond_a_threads_own_array():
    body = "float a[4];\nfor (int j = 0; j < 8; ++j) a[j] = x[j];\nout[i] = a[t % 4];"
    fault(body, "writes a[4] on line 3 of source")
    header = "void fill(thread float* p, int n) { for (int j = 0; j < n; ++j) *p++ = j; }"
    body = "float a[4]; fill(a, n); out[i] = a[t % 4];"
    fault(body, "writes a[4] on line 1 of header", header=header, inputs={"n": 10**6})


def test_ordinary_uses_of_arrays_are_no_faults():
    header = """
    constant constexpr int kSizes[2][2] = {{1, 2}, {3, 4}};
    constexpr int second(constant const int* row) { return row[1]; }
    struct Grid {
      float cells[4];
      thread float& operator[](int k) { return cells[k - 100]; }
    };
    """
    body = """
    float flat[2][kSizes[0][1]] = {{0, 1}, {2, 3}}, sum = 0;
    for (int k = 0; k < 4; ++k) sum += flat[0][k];
    for (thread float* p = &flat[0][0]; p != &flat[1][2]; ++p) sum += *p;
    const device float* rows[2] = {x, x + 64};
    Grid grid;
    grid[103] = rows[1][5];
    array<float2, 2> pairs = {float2(1, 2), float2(3, 4)};
    for (float2 pair : pairs.elements) sum += pair[0];
    float sized[second(kSizes[1])];
    out[i] = sum + grid[103] + pairs[1][1] + second(kSizes[t & 1]) + sizeof(sized);
    """
    expected = 6 + 6 + 4 + 69 + 4 + np.tile([2, 4], 64) + 16
    np.testing.assert_array_equal(check(body, header=header), expected)


@pytest.mark.parametrize(
    "body",
    ["float unused = x[i + 1]; out[i] = 0;", "float v = x[i + 1];\nout[i] = i < 127 ? v : 0;"],
)
def test_a_read_out_of_bounds_is_a_fault_even_if_its_value_is_not_used(body):
    fault(body, "reads x[128] on line 2")


def test_a_report_has_each_distinct_fault_with_its_lines_and_a_caret():
    body = "out[i] = x[i] + 0.5 * x[i + 1]\n  + x[int(i) - 2];\ntile[t / 2] = 1;\ntile[0] = 2;"
    report = fault(body, "faults\n", "It happened 2 times")
    assert "    2 | out[i] = x[i] + 0.5 * x[i + 1]\n      |                       ^\n" in report
    assert "    3 |   + x[int(i) - 2];\n      |     ^\n" in report
    assert "    5 | tile[0] = 2;\n      | ^\n    4 | tile[t / 2] = 1;\n      | ^\n" in report
    assert report.count("out of bounds") == 2


def test_a_named_fault_of_a_named_kernel_can_be_allowed(monkeypatch):
    body = "float v = x[i + 1]; out[i] = i < 127 ? v : -1;"
    (advice,) = re.findall(r"PLANISH_ALLOW=(\S+)", fault(body))
    for allowed in (advice, "other:race, te*:out-of-bounds-read"):
        monkeypatch.setenv("PLANISH_ALLOW", allowed)
        np.testing.assert_array_equal(check(body), [*X[1:], -1])
    assert "out of bounds" not in fault(body + "out[0] = i;", "race")
    for allowed in ("tes:out-of-bounds-read", "test:race", "test:out-of-bounds-read:out"):
        monkeypatch.setenv("PLANISH_ALLOW", allowed)
        fault(body, "reads x[128]")
    monkeypatch.setenv("PLANISH_ALLOW", "test:out-of-bounds-write")
    fault("out[i + (1 << 30)] = 0;", "out of bounds")
    monkeypatch.setenv("PLANISH_ALLOW", "test:everything")
    with pytest.raises(ValueError, match=r"test:everything.*uneven-barrier"):
        check(body)


def test_an_allowed_race_gets_by_as_on_a_gpu(monkeypatch):
    monkeypatch.setenv("PLANISH_ALLOW", "test:race")
    body = """
    tile[t] = x[i];
    for (uint step = 16; step > 0; step /= 2) if (t % 32 < step) tile[t] += tile[t + step];
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[i] = tile[0] + tile[32];
    tile[t] = 0;
    """
    np.testing.assert_array_equal(check(body), X.reshape(2, 64).sum(1).repeat(64))


@pytest.mark.parametrize(
    "body",
    [
        "out[i == 70000 ? 3 : i] = 1;",
        "out[i] = 1; if (i == 5) out[i] = out[99999];",
        "out[i] = x[i == 99999 ? 128 : 0];",
    ],
)
def test_reports_do_not_depend_on_the_number_of_threads(body, set_threads):
    reports = []
    for threads in (1, 2, 5):
        set_threads(threads)
        with pytest.raises(planish.KernelError) as caught:
            run(START + body, "sim", {"x": X}, out=(100000,), grid=100000)
        reports.append(str(caught.value))
    assert len(set(reports)) == 1


def test_results_do_not_depend_on_the_number_of_threads(set_threads):
    body = "((device uint*)out)[1 + atomic_fetch_add_explicit(out, 1, memory_order_relaxed)] = i;"
    options = {"dtype": np.uint32, "atomic_outputs": True, "init_value": 0}
    set_threads(4)
    y = run(START + body, "sim", out=(50001,), grid=50000, **options)
    np.testing.assert_array_equal(y[1:], np.arange(50000))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("dtype", "operator"), [("uint8", "="), ("uint8", "+="), ("float32", "=")])
def test_a_launch_takes_at_most_ten_times_its_buffers(dtype, operator):
    run_python(f"""
    import numpy as np
    from kernel_support import run
    from support import process_bytes

    def launch(count):
        source = "uint i = thread_position_in_grid.x;"
        source += "for (int k = 0; k < 16; ++k) out[16 * i + k] {operator} 1;"
        start = {{"init_value": 0}} if "{operator}" == "+=" else {{}}
        return run(source, "sim", out=(count,), dtype="{dtype}", grid=count // 16, **start)

    launch(1 << 17)
    before = process_bytes("VmRSS")
    y = launch((20 << 20) // np.dtype("{dtype}").itemsize)
    assert process_bytes("VmHWM") - before < 10 * y.nbytes
    assert (y == 1).all()
    """)
