import gc
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import planish
from exact import assert_same, from_codes, random_array


def numpy_window(x, axis, size, step, dilation):
    windows = np.lib.stride_tricks.sliding_window_view(x, (size - 1) * dilation + 1, axis)
    return windows[(slice(None),) * axis + (slice(None, None, step),)][..., ::dilation]


def draw_factors(draw, size):
    if size == 0:
        return [draw(st.integers(0, 3)), 0]
    lengths = []
    for _ in range(draw(st.integers(0, 3))):
        lengths.append(draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0])))
        size //= lengths[-1]
    return [*lengths, draw(st.sampled_from([size, -1]))]


def draw_view(draw, array, x):
    """One more view of both."""
    kind = draw(st.sampled_from(["index", "transpose", "reshape", "broadcast", "window"]))
    if kind == "index":
        index = draw(
            arrays.basic_indices(x.shape, allow_newaxis=True, allow_ellipsis=False, max_dims=6)
        )
        index = (*index, ...) if isinstance(index, tuple) else (index, ...)
        return array[index], x[index]
    if kind == "transpose":
        axes = draw(st.permutations(range(x.ndim)))
        return array.transpose(axes), x.transpose(axes)
    if kind == "reshape":
        shape = draw_factors(draw, x.size)
        return array.reshape(shape), x.reshape(shape)
    if x.size == 0 or x.size > 1000 or not 0 < x.ndim < 6:
        return array, x
    if kind == "broadcast":
        shape = [draw(st.integers(1, 3)) if length == 1 else length for length in (1, *x.shape)]
        return array.broadcast_to(shape), np.broadcast_to(x, shape)
    axis, step, dilation = draw(st.tuples(st.integers(0, x.ndim - 1), *[st.integers(1, 3)] * 2))
    size = draw(st.integers(1, (x.shape[axis] - 1) // dilation + 1))
    return array.window(axis, size, step, dilation), numpy_window(x, axis, size, step, dilation)


@settings(max_examples=200)
@given(data=st.data())
def test_chains_of_views_match_numpy(device, data):
    dtype = data.draw(st.sampled_from(["float32", "int4", "bit", "uint16", "int64"]))
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=4, max_side=7))
    x = random_array(np.random.default_rng(0), shape, dtype)
    array = planish.cast(planish.asarray(x, device), dtype)
    for _ in range(data.draw(st.integers(1, 5))):
        array, x = draw_view(data.draw, array, x)
    assert array.shape == x.shape
    assert_same(array, x)
    assert_same(planish.copy(array), x)
    assert_same(planish.asarray(x, device), x)


@given(data=st.data())
def test_reshape_copies_only_when_numpy_does(data):
    base = np.zeros((4, 6, 2, 3), np.float32)
    array, x = draw_view(data.draw, planish.asarray(base), base)
    shape = draw_factors(data.draw, x.size)
    shares = np.shares_memory(x.reshape(shape), base)
    assert np.shares_memory(np.asarray(array.reshape(shape)), base) == shares


def test_asarray_shares_memory_and_keeps_it_alive():
    x = np.arange(12.0).reshape(3, 4)
    array = planish.asarray(x.T)
    assert (array.shape, array.strides, array.dtype, array.device) == (
        (4, 3),
        (1, 4),
        x.dtype,
        "cpu",
    )
    array[1, 0] = -1
    assert x[0, 1] == -1
    view = np.asarray(array[1])
    del x, array
    gc.collect()
    assert view.tolist() == [-1, 5, 9]


def test_numpy_gets_a_copy_only_when_it_asks_for_one():
    x = np.zeros(3, np.float32)
    array = planish.asarray(x)
    assert np.shares_memory(np.asarray(array, copy=False), x)
    assert not np.shares_memory(np.array(array), x)
    assert np.asarray(array, np.int8).dtype == np.int8
    with pytest.raises(ValueError, match="copy is False"):
        np.asarray(planish.cast(array, "int4"), copy=False)


def test_packed_types_are_stored_low_bits_first(device):
    nibbles = planish.asarray(from_codes([1, 2, 3, 4, 15], "uint4"), device)
    assert (nibbles.tobytes(), nibbles[1:4].tobytes(), nibbles.nbytes) == (
        b"\x21\x43\x0f",
        b"\x32\x04",
        3,
    )
    bits = planish.frombuffer(b"\x05\x81", "bit", 16).to(device)
    assert np.flatnonzero(bits).tolist() == [0, 2, 8, 15]
    assert bits[2:11].tobytes() == b"\x41\x00"


def test_frombuffer_shares_aligned_memory_and_copies_the_rest():
    memory = bytearray(9)
    planish.frombuffer(memory, "int4", (2, 3))[1, 0] = -1
    assert memory[1] == 0xF0
    assert planish.frombuffer(memoryview(memory)[1:], "uint32", -1)[0] == 0xF0
    with pytest.raises(ValueError, match="read-only"):
        planish.frombuffer(bytes(4), "uint8", 4)[0] = 1
    with pytest.raises(ValueError, match=r"buffer has 9 bytes.*needs 12"):
        planish.frombuffer(memory, "float32", 3)
    with pytest.raises(TypeError, match="byte order"):
        planish.frombuffer(memory, ">f4", 1)


@pytest.mark.parametrize("dtype", ["bfloat16", "int4", "bit"])
def test_a_pickle_keeps_values_dtype_and_device(device, rng, dtype):
    x = random_array(rng, (3, 5), dtype)
    restored = pickle.loads(pickle.dumps(planish.cast(planish.asarray(x, device), dtype).T))
    assert (restored.dtype, restored.device) == (dtype, device)
    assert_same(restored, x.T)


def test_the_first_version_of_the_pickle_still_opens():
    stored = b"cplanish._array\nunpickle\n(I1\nC\x02\x21\x0fVint4\n(I3\ntVcpu\ntR."
    assert np.asarray(pickle.loads(stored)).tolist() == [1, 2, -1]
    with pytest.raises(ValueError, match="version 2"):
        pickle.loads(stored.replace(b"I1", b"I2"))


def test_bit_casts(device, rng):
    x = random_array(rng, (4, 6), "uint32")
    array = planish.asarray(x, device)
    assert_same(array.T.view("float32"), x.T.view(np.float32))
    assert_same(array[1:, 2:].view("uint8"), x[1:, 2:].view(np.uint8))
    assert_same(array[::-1, 2:].view("int64"), x[::-1, 2:].view(np.int64))
    assert_same(array.view("bit"), np.unpackbits(x.view(np.uint8), 1, bitorder="little").view(bool))
    assert_same(array.view("uint4")[:, 8:16].view("uint32"), x[:, 1:2])
    for bad in (
        array.T,
        array[:, :3],
        array[:, 1:3],
        array.view("uint4")[:, 1:17],
        array[0, 0, ...],
    ):
        with pytest.raises(ValueError, match="view: "):
            bad.view("int64")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int4", "int64"])
def test_elements_are_read_and_written_one_at_a_time(device, dtype):
    array = planish.asarray(np.zeros((2, 3), dtype), device)
    array[0, 1] = 3
    array[-1] = [1.0, 2.0, -4.0]
    array[:, 0] = array[:, 1]
    assert np.asarray(array).tolist() == [[3, 3, 0], [2, 2, -4]]
    assert (type(array[1, 2]), array[1, 2]) == (np.dtype(dtype).type, -4)
    assert [row.shape for row in array] == [(3,), (3,)]


def test_a_transfer_moves_only_what_the_view_needs(gpu):
    # A whole array of any of these shapes would be terabytes.
    x = np.arange(2**20, dtype=np.float32)
    repeated = planish.asarray(x).broadcast_to((2**22, 2**20)).to(gpu)
    assert_same(repeated[-1, -3:], x[-3:])
    assert repeated.to("cpu")[-1, -1] == x[-1]
    windows = planish.asarray(x)[::-1].window(0, 2**19).to(gpu)
    assert_same(windows[5, :3], x[::-1][5:8])
    assert planish.asarray(x.reshape(1024, 1024))[:, 5].to(gpu).strides == (1,)


def test_float64_is_not_put_on_a_gpu(gpu):
    with pytest.raises(planish.DeviceError, match="float64 lives only on 'cpu'"):
        planish.asarray(np.zeros(3), gpu)


def test_repr_shows_values_and_reads_only_the_edges(device):
    small = planish.asarray(np.array([1, -2], "int4"), device)
    assert repr(small) == f"Array([1, -2], shape=(2,), dtype=int4, device='{device}')"
    huge = planish.asarray(np.arange(50, dtype=np.int32), device).broadcast_to((2**40, 50))
    assert "[ 0,  1,  2, ..., 47, 48, 49],\n       ...,\n" in repr(huge)


@pytest.mark.parametrize(
    ("view", "error", "message"),
    [
        (lambda a: a.reshape(5), ValueError, r"reshape: .*\(2, 3\).*\(5,\)"),
        (lambda a: a.reshape(-1, -1), ValueError, "reshape: shape may have one -1"),
        (lambda a: a.reshape(2**62, 2**62), ValueError, "does not fit"),
        (lambda a: a.transpose(0, 0), ValueError, "transpose: axes"),
        (lambda a: a.transpose(0, 2), np.exceptions.AxisError, "axis 2"),
        (lambda a: a.broadcast_to((3, 3)), ValueError, "broadcast_to: "),
        (lambda a: a.broadcast_to((-1, 2, 3)), ValueError, "negative"),
        (lambda a: a.window(1, 4), ValueError, "window: size 4"),
        (lambda a: a.window(1, 2, step=0), ValueError, "window: step"),
        (lambda a: a.window(2**32, 1), np.exceptions.AxisError, "window: axis"),
        (lambda a: a[2], IndexError, "index 2 is out of bounds"),
        (lambda a: a[0, 0, 0], IndexError, "too long"),
        (lambda a: a[..., ...], IndexError, "more than one"),
        (lambda a: a[[0, 1]], IndexError, "an index must be"),
        (lambda a: a[True], IndexError, "an index must be"),
        (lambda a: a[::0], ValueError, "step"),
        (lambda a: a.__setitem__(0, [1, 2]), ValueError, "do not broadcast"),
        (lambda a: a.broadcast_to((2, 3)).__setitem__(0, 1), ValueError, "read-only"),
        (lambda a: planish.copy(a.window(1, 2), out=a.window(1, 2)), ValueError, "overlaps itself"),
    ],
)
def test_bad_views_are_refused_by_name(view, error, message):
    with pytest.raises(error, match=message):
        view(planish.asarray(np.zeros((2, 3), np.float32)))
