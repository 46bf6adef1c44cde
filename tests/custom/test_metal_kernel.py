"""A kernel written for MLX's metal_kernel runs unchanged on every device."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import planish
from kernel_support import run
from support import normal, untidy_forms

COPY = "uint i = thread_position_in_grid.x; out[i] = x[i];"
GATHER = """
uint i = thread_position_in_grid.x;
out[i] = x[elem_to_loc(i, x_shape, x_strides, x_ndim)];
"""


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_one_body_serves_each_float_type(device, rng, dtype):
    source = """
    uint i = thread_position_in_grid.x;
    T value = metal::exp(x[i]);
    out[i] = NEGATE ? -value : T(value * SCALE);
    """
    x = normal(rng, 1000, dtype)
    template = [("T", dtype), ("NEGATE", False), ("SCALE", -4)]
    y = run(source, device, {"x": x}, out=x.shape, dtype=dtype, grid=1000, template=template)
    tolerance = 4 * float(ml_dtypes.finfo(dtype).eps)
    np.testing.assert_allclose(y.astype(float), -4 * np.exp(x.astype(float)), rtol=tolerance)


def test_every_dtype_passes_through_as_several_outputs(device, rng):
    dtypes = [
        "bool",
        "complex64",
        *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)),
    ]
    arrays = [(50 * normal(rng, 9)).astype(np.int64).astype(dtype) for dtype in dtypes]
    inputs, outputs = [f"x_{dtype}" for dtype in dtypes], [f"y_{dtype}" for dtype in dtypes]
    source = "uint i = thread_position_in_grid.x;"
    source += "".join(f"y_{dtype}[8 - i] = x_{dtype}[i];" for dtype in dtypes)
    results = planish.metal_kernel("reverse", inputs, outputs, source)(
        inputs=arrays,
        output_shapes=[(9,)] * len(dtypes),
        output_dtypes=dtypes,
        grid=(9, 1, 1),
        threadgroup=(4, 1, 1),
        device=device,
    )
    for result, array in zip(results, arrays, strict=True):
        np.testing.assert_array_equal(result, array[::-1], strict=True)


def test_scalars_are_references_and_small_inputs_are_constant(device):
    source = """
    const constant short* taps = small;
    static_assert(sizeof(count) == 4 && sizeof(gain) == 4 && sizeof(big) == 8, "");
    out[0] = (flag ? count * gain : 0) + taps[2] + zero_d + element + (big >> 40) + resident[1];
    """
    resident = planish.asarray(np.float32([10, 20, 30]), device)
    inputs = {"count": 3, "gain": 0.5, "flag": True, "big": 5 << 40, "zero_d": np.float16(2)}
    inputs |= {"small": np.int16([1, 2, 300]), "resident": resident}
    inputs["element"] = resident[2:].reshape(())
    assert run(source, device, inputs) == [1.5 + 300 + 2 + 30 + 5 + 20]


def test_any_input_is_made_contiguous(device, rng):
    x = normal(rng, (70, 80))
    resident = planish.asarray(np.concatenate([x[:1], x]), device)
    shifted = planish.asarray(np.append(np.float32(0), x), device)[1:]
    forms = untidy_forms(x) | {"offset": resident[1:], "odd offset": shifted}
    source = """
    uint i = thread_position_in_grid.x;
    ((device float4*)out)[i] = ((const device float4*)x)[i];
    """
    for name, form in forms.items():
        y = run(source, device, {"x": form}, out=x.shape, grid=x.size // 4)
        np.testing.assert_array_equal(y, x, err_msg=name)


def test_strides_are_kept_on_request(device, rng):
    x = normal(rng, (6, 40, 50))
    resident = planish.asarray(x, device)
    for index in (np.s_[::2, 1:, ::-3], np.s_[::-1, :, :]):
        for view in (x[index], resident[index]):
            shape, size = x[index].shape, x[index].size
            y = run(GATHER, device, {"x": view}, out=shape, grid=size, ensure_row_contiguous=False)
            np.testing.assert_array_equal(y, x[index])
    source = "for (int i = 0; i < 3; ++i) out[i] = x_strides[i];"
    strides = run(source, device, {"x": x.T}, out=(3,), ensure_row_contiguous=False)
    assert strides.tolist() == [1, 50, 2000]
    assert run(source, device, {"x": x.T}, out=(3,)).tolist() == [240, 6, 1]


PLACES = """
uint3 at = thread_position_in_grid;
device uint* row = out + 16 * ((at.z * threads_per_grid.y + at.y) * threads_per_grid.x + at.x);
for (int axis = 0; axis < 3; ++axis) {
  row[axis] = threadgroup_position_in_grid[axis];
  row[3 + axis] = thread_position_in_threadgroup[axis];
  row[6 + axis] = threads_per_threadgroup[axis];
  row[9 + axis] = threadgroups_per_grid[axis];
}
row[12] = thread_index_in_threadgroup;
row[13] = simdgroup_index_in_threadgroup * threads_per_simdgroup + thread_index_in_simdgroup;
row[14] = simdgroups_per_threadgroup;
row[15] = simd_sum(1u);
"""


def check_places(device, grid, group):
    rows = run(PLACES, device, out=(np.prod(grid), 16), dtype=np.uint32, grid=grid, group=group)
    at = np.indices(grid[::-1]).reshape(3, -1)[::-1].T
    block, local = np.divmod(at, group)
    size = np.minimum(group, grid - block * group)
    index = local[:, 0] + size[:, 0] * (local[:, 1] + size[:, 1] * local[:, 2])
    threads = size.prod(axis=1)
    blocks = np.broadcast_to(-(-np.array(grid) // group), at.shape)
    lanes = np.minimum(32, threads - index // 32 * 32)
    expected = np.column_stack([block, local, size, blocks, index, index, -(-threads // 32), lanes])
    np.testing.assert_array_equal(rows, expected)


@settings(max_examples=20)
@given(st.tuples(*[st.integers(1, 13)] * 3), st.tuples(*[st.integers(1, 6)] * 3))
def test_groups_at_the_edges_of_a_grid_are_smaller(device, grid, group):
    check_places(device, grid, group)


@pytest.mark.parametrize(
    ("grid", "group"), [((1, 70001, 1), (1, 1, 1)), ((3, 1, 150), (2, 1, 100))]
)
def test_shapes_that_cuda_cannot_launch_in_one_piece(device, grid, group):
    check_places(device, grid, group)


def test_atomic_outputs_start_from_init_value(device, rng):
    bins = rng.integers(0, 10, 5000).astype(np.int32)
    source = (
        "atomic_fetch_add_explicit(&out[x[thread_position_in_grid.x]], 1, memory_order_relaxed);"
    )
    for dtype in (np.float32, np.uint32):
        options = {"atomic_outputs": True, "init_value": 7, "dtype": dtype}
        counts = run(source, device, {"x": bins}, out=(10,), grid=5000, **options)
        np.testing.assert_array_equal(counts, 7 + np.bincount(bins))


def test_a_reduction_through_a_header_and_threadgroup_memory(device, rng):
    header = """
    #define LANES 32
    constant int kColumns = 1000;
    template <typename T> T square(T value) { return value * value; }
    """
    source = """
    threadgroup float partial[LANES];
    uint row = threadgroup_position_in_grid.x, lane = thread_index_in_simdgroup;
    float sum = 0.0;
    for (int i = thread_index_in_threadgroup; i < kColumns; i += 96) {
      sum += square(x[row * kColumns + i]);
    }
    partial[simdgroup_index_in_threadgroup] = simd_sum(sum);
    threadgroup_barrier(mem_flags::mem_threadgroup);
    if (thread_index_in_threadgroup < 3) out[row] = simd_sum(partial[lane]);
    """
    x = normal(rng, (5, 1000))
    y = run(source, device, {"x": x}, out=(5,), grid=5 * 96, group=96, header=header)
    np.testing.assert_allclose(y, (x.astype(float) ** 2).sum(axis=1), rtol=1e-6)


def test_on_cpu_simdgroups_take_turns_so_a_narrow_race_gets_by_as_on_a_gpu():
    source = """
    threadgroup float shared[2];
    uint team = simdgroup_index_in_threadgroup, i = thread_position_in_grid.x;
    if (i % 32 == 0) shared[team] = team + 1;
    threadgroup_barrier(mem_flags::mem_threadgroup);
    out[i] = simd_max(shared[i % 2]);
    if (i % 32 == 0) shared[team] = 100;
    """
    assert (run(source, "cpu", out=(64,), grid=64) == 2).all()
    with pytest.raises(planish.KernelError, match="race"):
        run(source, "sim", out=(64,), grid=64)


def test_a_compile_error_has_the_users_line(device):
    line = r"{}[:(]{}[:)]"
    with pytest.raises(planish.KernelError, match=f"(?s){line.format('source', 3)}.*no_such"):
        run("\nout[0] = 1;\nout[0] = no_such(1);", device)
    with pytest.raises(planish.KernelError, match=f"(?s){line.format('header', 2)}.*texture9d"):
        run("out[0] = 1;", device, header="\nvoid f(texture9d t) {}")
    with pytest.raises(planish.KernelError, match="error"):
        run("if (true) { out[0] = 1;", device)


@pytest.mark.parametrize("where", ["sim", "cpu"])
def test_a_compile_error_is_the_first_one_in_metals_words(where):
    with pytest.raises(planish.KernelError) as caught:
        run("half4 v;\ndevice float* p = out + 0; p = v;\nv = p;", where)
    heading, error, line, caret = str(caught.value).splitlines()
    assert (heading, line) == (
        "test: does not compile:",
        "    2 | device float* p = out + 0; p = v;",
    )
    assert error.startswith("source:2:32: error: ")
    assert "'half4'" in error
    assert caret.index("^") == line.rindex("v")
    with pytest.raises(planish.KernelError, match=r"^[^\n]*\nsource:2:[^\n]*\n[^\n]*\n[^\n]*$"):
        run("\nout[0] = simd_and(out[0]);", where)
    with pytest.raises(planish.KernelError, match=r"\nheader: error: a '\{' is never closed$"):
        run("out[0] = 1;", where, header="void f() {")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("double d = 1;", "no 'double'"),
        ("long long n = 1;", "no 'long long'"),
        ("float* p = out;", "address space"),
        ("auto p = (const float4*)out;", "address space"),
        ("T& first = out[0];", "address space"),
    ],
)
def test_what_only_a_mac_would_refuse_is_refused(device, code, reason):
    if device == "metal":
        pytest.skip("Apple's compiler has its own words")
    with pytest.raises(planish.KernelError, match=f"source:2:.*{reason}"):
        run(f"out[0] = 1;\n{code}", device, template=[("T", np.float32)])


def test_what_only_looks_like_that_compiles(device):
    header = """
    #define SPACE device
    #define WIDE double
    #if 0
    double unused(float* p);
    #endif
    template <typename T> T twice(T value) { return 2 * value; }
    """
    source = """
    SPACE float* p = out;  // a double
    float device* q = p;
    const int T = 3, scale = 2;
    auto& first = *q;
    first = twice(T * scale);
    """
    assert run(source, device, header=header) == [12]


def test_declarations_may_differ_only_in_an_address_space(device):
    header = """
    template <typename T> struct pointee {};
    template <typename T> struct pointee<thread T*> { using type = remove_cv_t<T>; };
    template <typename T> struct pointee<device T*> { using type = remove_cv_t<T>; };
    template <typename T> struct pointee<constant T*> { using type = remove_cv_t<T>; };
    template <typename T> struct pointee<threadgroup T*> { using type = remove_cv_t<T>; };
    void bump(thread float& value) { value += 1; }
    void bump(device float& value) { value += 1; }
    """
    source = "pointee<device float*>::type v = 0.5; bump(v); out[0] = v; bump(out[0]);"
    assert run(source, device, header=header) == [2.5]


def test_what_mlx_takes_is_taken(device):
    kernel = planish.metal_kernel("2d_sum", ["z", "f"], ["out"], "out[0] = z * f;")
    options = {"inputs": [1 + 2j, np.float64(3)], "output_dtypes": ["complex64"], "device": device}
    (y,) = kernel(output_shapes=[()], grid=(1, 1, 1), threadgroup=(1, 1, 1), stream=None, **options)
    assert (y.shape, y) == ((), 3 + 6j)
    (y,) = kernel(output_shapes=[(0, 3)], grid=(0, 3, 1), threadgroup=(0, 1, 1), **options)
    assert y.shape == (0, 3)


@pytest.mark.parametrize("where", ["sim", "cpu"])
def test_printf(where, capsys):
    source = r"""
    uint i = thread_position_in_grid.x;
    if (i % 5000 == 1) printf("%u %.1f %s\n", i, half(1.5), "100%");
    out[i] = 0;
    """
    run(source, where, out=(10000,), grid=10000)
    assert sorted(capsys.readouterr().out.splitlines()) == ["1 1.5 100%", "5001 1.5 100%"]


def test_kernels_of_one_name_are_kept_apart(device):
    assert [run(f"out[0] = {value};", device)[0] for value in (1, 2, 1)] == [1, 2, 1]


def test_arrays_stay_on_their_device_and_calls_are_traced(gpu):
    kernel = planish.metal_kernel("same", ["x"], ["out"], COPY)
    x = planish.asarray(np.arange(9, dtype=np.float32), gpu)
    shapes = {"output_shapes": [(9,)], "output_dtypes": ["float32"]}
    with planish.trace() as calls:
        (y,) = kernel(inputs=[x], grid=(9, 1, 1), threadgroup=(32, 1, 1), **shapes)
    assert (y.device, np.asarray(y).tolist()) == (gpu, list(range(9)))
    assert list(calls) == [("same", gpu, "", ["same"])]


def test_with_no_device_named_it_takes_a_gpu_or_else_sim():
    with planish.trace() as calls:
        run("out[0] = 1;", None)
    assert calls[0].device == planish.devices()[1]


def test_a_pickled_kernel_works_from_several_threads(device):
    kernel = pickle.loads(pickle.dumps(planish.metal_kernel("same", ["x"], ["out"], COPY)))

    def copy(n):
        x = np.arange(n, dtype=np.float32)
        sizes = {"grid": (n, 1, 1), "threadgroup": (32, 1, 1), "output_shapes": [x.shape]}
        return np.array_equal(
            kernel(inputs=[x], output_dtypes=[x.dtype], device=device, **sizes)[0], x
        )

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(copy, range(1000, 1016)))


def test_verbose_prints_the_generated_source(capsys):
    run("out[0] = 1;", "cpu", verbose=True)
    assert "device float* out [[buffer(0)]]" in capsys.readouterr().out


DEFINITION = {"name": "k", "input_names": ["x"], "output_names": ["y"], "source": "not compiled"}
CALL = {
    "inputs": [np.zeros(9, np.float32)],
    "output_shapes": [(9,)],
    "output_dtypes": [np.float32],
    "grid": (9, 1, 1),
    "threadgroup": (9, 1, 1),
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": 'k"); system("'}, "not an identifier"),
        ({"input_names": ["1x"]}, "'1x' is not an identifier"),
        ({"output_names": ["x"]}, "'x' is repeated"),
        ({"output_names": []}, "output_names is empty"),
        ({"source": "a\0b"}, "source has a NUL"),
        ({"header": "\0"}, "header has a NUL"),
        ({"input_names": [f"x{i}" for i in range(31)]}, "31 slots"),
        ({"compile_options": {"math_mode": "quick"}}, "math_mode"),
        ({"compile_options": {"O": "3"}}, "unknown keys"),
        ({"inputs": []}, "inputs has 0"),
        ({"output_shapes": [(1,), (1,)]}, "output_shapes has 2"),
        ({"output_dtypes": []}, "output_dtypes has 0"),
        ({"output_shapes": [(2, -1)]}, "negative"),
        ({"grid": (1, -1, 1)}, "grid"),
        ({"grid": (1, 1, 2**31)}, "grid"),
        ({"grid": (2**31 - 1,) * 3}, "64 bits"),
        ({"grid": (1, 1)}, "three axes"),
        ({"threadgroup": (1, 1, 0)}, "threadgroup"),
        ({"threadgroup": (32, 33, 1)}, "more than 1024"),
        ({"threadgroup": (2**32, 2**32, 1)}, "more than 1024"),
        ({"template": [("a b", 1)]}, "not an identifier"),
        ({"template": [("T", 1), ("T", 2)]}, "repeated"),
        ({"template": [("N", 2**31)]}, "fit in an int"),
    ],
)
def test_bad_arguments_are_refused_before_compiling(change, message):
    is_of_call = change.keys() <= CALL.keys() | {"template"}
    with pytest.raises(ValueError, match=message):
        planish.metal_kernel(**DEFINITION | ({} if is_of_call else change))(
            **CALL | (change if is_of_call else {})
        )


def test_shapes_and_strides_count_against_metals_slots():
    inputs = {f"x{i}": np.zeros(9, np.float32) for i in range(16)}
    with pytest.raises(ValueError, match="33 buffers"):
        run("".join(f"{name}_shape;" for name in inputs), "cpu", inputs)


def test_float64_is_not_narrowed():
    with pytest.raises(TypeError, match="'x' has the dtype float64"):
        run(COPY, "cpu", {"x": np.zeros(9)})
