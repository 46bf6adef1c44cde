import gc
import weakref

import numpy as np
import pytest

import planish
from exact import DTYPES, assert_same, random_array


class Tensor:
    """Offers an array through DLPack alone."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


class OldTensor(Tensor):
    """From before DLPack had versions."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cuda_torch(torch):
    if not torch.cuda.is_available():
        pytest.skip("no cuda device for torch")
    return torch


@pytest.mark.parametrize(("wrapper", "step"), [(Tensor, -1), (OldTensor, 2)])
def test_memory_is_shared_both_ways_with_numpy(wrapper, step):
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    array = planish.asarray(wrapper(x[::step, 1::2]))
    back = np.from_dlpack(wrapper(array.T))
    assert_same(back, x[::step, 1::2].T)
    assert np.shares_memory(back, x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_survives_a_round_trip(rng, dtype):
    x = random_array(rng, (3, 9), dtype)
    array = planish.cast(planish.asarray(x), dtype, saturate=False)
    for index in (..., np.s_[1:, 2:]):  # the second starts inside a byte of the packed types
        back = planish.asarray(Tensor(array[index]))
        assert back.dtype == array.dtype
        assert_same(back, x[index])


def test_host_tensors_give_numpy_results_and_serve_as_out(device):
    x, out = np.float32([1.5, 2.5]), np.zeros(2, np.int16)
    assert type(planish.cast(Tensor(x), "int16", device=device)) is np.ndarray
    planish.cast(x, "int16", out=Tensor(out), device=device)
    assert out.tolist() == [1, 2]


def test_read_only_memory_stays_unwritten():
    x = np.zeros(3)
    x.flags.writeable = False
    array = planish.asarray(Tensor(x))
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 1
    assert not np.from_dlpack(array).flags.writeable
    planish.asarray(OldTensor(array))[0] = 1  # which cannot say read-only, and so gets a copy
    assert x[0] == 0
    with pytest.raises(BufferError, match="copy is False"):
        array.__dlpack__(copy=False)


@pytest.mark.parametrize("share", [np.from_dlpack, lambda array: array.__dlpack__()])
def test_memory_lives_as_long_as_its_last_user(share):
    x = np.zeros(3)
    alive = weakref.ref(x)
    user = share(planish.asarray(Tensor(x)))
    del x
    gc.collect()
    assert alive() is not None
    del user
    assert alive() is None


def test_a_gpu_array_is_copied_to_the_host_on_request(gpu):
    array = planish.asarray(np.float32([1, 2]), gpu)
    assert np.from_dlpack(array, device="cpu").tolist() == [1, 2]
    if gpu != "cuda":
        with pytest.raises(BufferError, match="cannot be shared"):
            array.__dlpack__()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn", "complex64", "bool"])
def test_memory_is_shared_both_ways_with_torch(torch, dtype):
    tensor = torch.zeros(4, 6).to(getattr(torch, dtype))
    array = planish.asarray(tensor.T[1:])
    array[0, 2] = 1
    assert (array.dtype, tensor[2, 1].item()) == (dtype, 1)
    back = torch.from_dlpack(array)
    assert (back.dtype, back.data_ptr(), back.stride()) == (
        tensor.dtype,
        tensor.T[1:].data_ptr(),
        (1, 6),
    )


def test_views_that_torch_cannot_hold_or_export_do_no_harm(torch):
    backwards = planish.asarray(np.float32([1, 2, 3]))[::-1]
    assert torch.from_dlpack(backwards).tolist() == [3, 2, 1]
    with pytest.raises(TypeError, match="cast: x is a lazily negated tensor"):
        planish.cast(torch.tensor([1 + 2j]).conj().imag, "float16")


def test_cuda_memory_is_shared_both_ways_with_torch(cuda_torch):
    tensor = cuda_torch.arange(1001.0, device="cuda")
    array = planish.asarray(tensor[1:])
    assert cuda_torch.from_dlpack(array).data_ptr() == tensor[1:].data_ptr()
    result = planish.cast(tensor[3:], "int32")
    assert (result.device, result[-1]) == ("cuda", 1000)
    planish.copy(tensor[:-1], out=tensor[1:])
    assert tensor.tolist() == [0, *range(1000)]


def test_cuda_work_is_ordered_with_another_stream(cuda_torch):
    torch = cuda_torch
    planish.math.add(torch.ones(2**26, device="cuda"), 1)  # compiles, which would hide a race
    with torch.cuda.stream(torch.cuda.Stream()):
        for turn in range(5):
            tensor = torch.zeros(2**26, device="cuda")
            torch.cuda._sleep(50_000_000)
            tensor += turn
            array = planish.asarray(tensor)
            for _ in range(20):
                array = planish.math.add(array, 1)
            assert bool((torch.from_dlpack(array) == turn + 20).all())
