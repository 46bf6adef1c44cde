import ctypes
import functools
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


class MetalTensor(Tensor):
    """Says that it lives on Metal, as MLX's arrays do on a Mac."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack_device__ = lambda: (8, 0)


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


@pytest.mark.parametrize(
    "export",
    [
        lambda x, **options: x.__dlpack__(**options | {"copy": True}),
        lambda x, **options: x.copy().__dlpack__(**options),
        lambda x, stream=None: x.copy().__dlpack__(),
    ],
    ids=["flagged", "unflagged", "old"],
)
def test_out_is_refused_if_it_exports_a_copy(export):
    out = Tensor(np.zeros(2))
    out.__dlpack__ = functools.partial(export, np.zeros(2))
    with pytest.raises(ValueError, match="exp: out exports a copy"):
        planish.math.exp(np.zeros(2), out=out)
    assert planish.math.exp(out).tolist() == [1, 1]


def test_out_is_asked_not_to_copy():
    x = np.zeros(2)
    out = Tensor(x)
    out.__dlpack__ = lambda copy=None, **options: x.__dlpack__(copy=copy is not False, **options)
    planish.math.exp(np.zeros(2), out=out)
    assert x.tolist() == [1, 1]


def test_a_tensor_on_another_kind_of_device_is_asked_to_come_to_the_host():
    array = planish.cast(planish.asarray(np.float32([1.5, -2]), "sim"), "bfloat16")
    tensor = MetalTensor(array)
    assert planish.cast(tensor, "float32").tolist() == [1.5, -2]
    with pytest.raises(BufferError, match="copy is False"):
        planish.copy(array, out=tensor)
    tensor.__dlpack__ = lambda: array.to("cpu").__dlpack__()  # as in MLX before DLPack 1
    assert planish.cast(tensor, "float32").tolist() == [1.5, -2]


def test_numpy_reads_a_tensor_that_will_not_come_to_the_host():
    array = planish.asarray(np.float32([1.5, -2]), "sim")
    tensor = MetalTensor(array)
    tensor.__dlpack__ = lambda **options: array.__dlpack__()
    tensor.__array__ = array.__array__
    assert planish.copy(tensor).tolist() == [1.5, -2]


@pytest.mark.parametrize("module", ["torch", "mlx.core"])
def test_dtypes_and_bfloat16_arrays_of_other_frameworks(module):
    framework = pytest.importorskip(module)
    for name in ["float16", "bfloat16", "float32", "complex64", "uint8", "int64"]:
        assert planish.cast([1.0], getattr(framework, name)).dtype == name
    assert planish.signal.mel_filters(8000, 64, 4, dtype=framework.float16).dtype == "float16"
    x = framework.ones(3, dtype=framework.bfloat16)
    assert planish.cast(x, framework.float32).tolist() == [1, 1, 1]


@pytest.mark.parametrize("call", [planish.math.sin, planish.copy, planish.fft.fftshift])
def test_autograd_sees_a_write_to_a_tensor_that_it_saved(torch, call):
    weight, saved = torch.ones(4, requires_grad=True), torch.ones(8)
    loss = (weight * saved[:4]).sum()
    with pytest.raises(ValueError, match="shape"):
        call(np.zeros(3, np.float32), out=saved)
    loss.backward(retain_graph=True)
    call(np.zeros(4, np.float32), out=saved[:4].detach())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_tensors_whose_memory_is_not_their_value_are_no_out(torch):
    with pytest.raises(BufferError, match="require gradient"):
        planish.copy(np.float32([1]), out=torch.zeros(1, requires_grad=True))
    with pytest.raises(BufferError, match="conjugate"):
        planish.copy(np.complex64([1j]), out=torch.tensor([2j]).conj())
    with pytest.raises(TypeError, match="out is a lazily negated tensor"):
        planish.copy(np.float32([1]), out=torch.tensor([2j]).conj().imag)
    with torch.inference_mode():
        assert planish.copy(np.float32([1]), out=torch.zeros(1)).item() == 1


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


def test_calls_on_cuda_tensors_stay_queued_and_in_order_with_their_stream(cuda_torch):
    torch = cuda_torch
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            out = torch.zeros(2**26, device="cuda")
            for turn in range(4):  # the first two compile and allocate, which waits
                x = torch.full((2**26,), float(turn), device="cuda")
                torch.cuda._sleep(500_000_000)
                asleep = stream.record_event()
                planish.math.add(x, 1, out=out)
                exported = torch.from_dlpack(planish.math.add(x, 2))
                del x
                torch.full((2**26,), -1.0, device="cuda")  # in the memory that x had
                lowest, highest = (out + exported).aminmax()
                del exported
                is_queued = not asleep.query()
                assert lowest.item() == highest.item() == 2 * turn + 3
            assert is_queued or not hasattr(ctypes.CDLL("libcuda.so.1"), "cuCtxWaitEvent")
