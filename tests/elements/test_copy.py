import threading

import numpy as np
import pytest

import planish
from exact import assert_same, codes_of, exact_cast, from_codes, random_array

WIDTHS = ["bit", "int4", "uint8", "float16", "float32", "complex64", "complex128"]

VIEWS = {
    "transposed": ((136, 200), lambda x: x.transpose()),
    "transposed, ragged": ((67, 131), lambda x: x[1:, 2:].transpose()),
    "transposed, many tiles": ((530, 528), lambda x: x[3:, 5:].transpose()),
    "batch transposed": ((3, 20, 33), lambda x: x.transpose(0, 2, 1)),
    "tiny planes": ((300, 3, 3), lambda x: x.transpose(0, 2, 1)),
    "stereo": ((2, 3000), lambda x: x.transpose()),
    "planes to RGB": ((2, 3, 700), lambda x: x.transpose(0, 2, 1)),
    "planes to RGBA": ((4, 700), lambda x: x.transpose()),
    "RGB to planes": ((2, 700, 3), lambda x: x.transpose(0, 2, 1)),
    "transposed, backwards": ((40, 50), lambda x: x[::-1, ::-2].transpose()),
    "fourteen axes": ((2,) * 14, lambda x: x.transpose()),
    "from an odd offset": ((20001,), lambda x: x[1:]),
    "whole bytes of rows": ((30, 128), lambda x: x[:, 8:104]),
    "odd ends of rows": ((9, 1203), lambda x: x[:, 3:-2]),
    "every other": ((9, 1001), lambda x: x[:, ::2]),
    "reversed": ((5001,), lambda x: x[::-1]),
    "column": ((300, 7), lambda x: x[:, 3]),
}


def place(x, name, device):
    if name == "complex128" and device != "cpu":
        pytest.skip("complex128 lives only on cpu")
    return planish.cast(planish.asarray(x), name, device="cpu").to(device)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_views_are_copied_out_and_written_through(device, rng, dtype):
    for shape, view in VIEWS.values():
        x = random_array(rng, shape, dtype)
        array = place(x, dtype, device)
        copied = planish.copy(view(array))
        assert_same(copied, view(x))
        assert copied.strides == tuple(step // x.itemsize for step in view(x).copy().strides)
        assert_same(planish.copy(view(x), device=device), view(x))

        fresh = random_array(rng, copied.shape, dtype)
        planish.copy(place(fresh, dtype, device), out=view(array))
        view(x)[...] = fresh
        assert_same(array, x)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize(("size", "step"), [(2, 2), (3, 1), (5, 3), (17, 1)])
def test_patches_of_images(device, rng, dtype, size, step):
    x = random_array(rng, (2, 3, 26, 27), dtype)
    patches = place(x, dtype, device).window(2, size, step).window(3, size, step)
    expected = np.lib.stride_tricks.sliding_window_view(x, (size, size), (2, 3))[
        :, :, ::step, ::step
    ]
    assert_same(planish.copy(patches), expected)


def random_view(rng, shape, dtype):
    """An array of `shape` whose axes are permuted, padded, stepped and reversed at random."""
    order = rng.permutation(len(shape)) if rng.random() < 0.5 else np.arange(len(shape))
    steps = rng.choice([1, 1, 1, 1, -1, 2, 3, 4], len(shape))
    padded = [shape[axis] * abs(steps[axis]) + rng.integers(2) for axis in order]
    stored = rng.integers(0, 8, padded, np.uint8).astype(dtype).transpose(np.argsort(order))
    return stored[tuple(slice(None, None, step) for step in steps)][tuple(map(slice, shape))]


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_random_layouts_of_the_inputs_and_the_output(rng, set_threads, dtype):
    set_threads(3)
    for _ in range(150):
        shares = rng.dirichlet(np.full(rng.integers(1, 5), 0.7))
        shape = tuple(int(length) for length in 2 ** (rng.uniform(2, 14.5) * shares))
        x, out = random_view(rng, shape, dtype), random_view(rng, shape, dtype)
        assert (planish.copy(x, out=out) == x).all()
        y = random_view(rng, tuple(length if rng.random() < 0.7 else 1 for length in shape), dtype)
        assert (planish.copy(np.broadcast_to(y, shape), out=out) == y).all()
        total = random_view(rng, shape, "float64" if dtype == "float64" else "float32")
        assert (planish.math.add(x, y, out=total) == x + y).all()


@pytest.mark.parametrize(
    ("source", "destination"),
    [("float32", "bit"), ("int4", "uint4"), ("float4_e2m1fn",) * 2, ("float16", "float8_e5m2")],
)
def test_a_gpu_takes_two_passes_over_odd_packed_rows_and_short_axes(gpu, rng, source, destination):
    x = random_array(rng, (2501, 7, 5, 3), source)
    out = planish.cast(planish.asarray(np.zeros(x.T.shape, np.uint8), gpu), destination)
    with planish.trace() as calls:
        planish.cast(planish.asarray(x, gpu).T, destination, out=out)
    assert calls[-1].dispatches[0] == "convert_transposed"
    assert_same(out, exact_cast(x.T, destination))


def test_a_copy_keeps_infinities_and_the_payloads_of_nans(device):
    for dtype in ("float8_e5m2", "float8_e8m0fnu", "float16"):
        x = from_codes(np.arange(256 ** np.dtype(dtype).itemsize), dtype)
        assert planish.copy(x[::-1], device=device).tobytes() == x[::-1].tobytes()


def test_a_transpose_in_place(device, rng):
    x = random_array(rng, (70, 70), "int32")
    array = planish.asarray(x.copy(), device)
    planish.copy(array.T, out=array)
    assert_same(array, x.T)


def test_a_transpose_takes_the_tiled_path(device):
    array = planish.asarray(np.zeros((64, 64), np.float32), device)
    with planish.trace() as calls:
        planish.copy(array.T)
    assert [(call.device, call.algorithm) for call in calls] == [(device, "transposed")]


@pytest.mark.parametrize("dtype", ["uint4", "bit"])
def test_workers_that_share_bytes_lose_no_write(rng, set_threads, dtype):
    set_threads(4)
    x = random_array(rng, (1001, 333), dtype)
    array = place(x, dtype, "cpu")
    assert_same(planish.copy(array.T), x.T)
    assert_same(planish.copy(array[:, 1:-1]), x[:, 1:-1])


def test_python_threads_may_write_the_two_halves_of_the_same_bytes():
    array = planish.asarray(np.zeros(40000, "uint4"))
    lost = []

    def write(half):
        mine = array[half::2]
        for turn in range(200):
            mine[...] = turn % 16
            if (codes_of(mine) != turn % 16).any():
                lost.append(turn)

    threads = [threading.Thread(target=write, args=(half,)) for half in (0, 1)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert lost == []


@pytest.mark.slow
def test_more_than_2_to_the_32_elements(device):
    if device == "sim":
        pytest.skip("2^32 elements take too long on sim")
    row = (np.arange(2**16 + 3) % 251).astype(np.uint8)
    rows = planish.copy(planish.asarray(row, device).broadcast_to((2**16 + 1, row.size)))
    packed = planish.cast(rows, "uint4")
    assert_same(packed[-2:], from_codes([row % 16] * 2, "uint4"))
    assert_same(planish.copy(rows.T)[-1], np.full(2**16 + 1, row[-1]))
