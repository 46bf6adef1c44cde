"""Other libraries: which are installed, and how each gets its data and waits for its work."""

import functools
import importlib
import importlib.util
import os
from collections.abc import Callable
from typing import Any

import numpy as np

import planish
from planish._bench.harness import Call, Setting
from planish._bench.operands import Operand, aligned_copy

TORCH_DEVICES = {"cpu": "cpu", "sim": "cpu", "cuda": "cuda", "metal": "mps"}


@functools.cache
def installed(name: str) -> Any:
    """The module, or None."""
    found = importlib.util.find_spec(name.partition(".")[0])
    return importlib.import_module(name) if found else None


def torch_for(setting: Setting) -> Any:
    """torch, or None if it is missing or was built without this device."""
    torch = installed("torch")
    return torch if torch and getattr(torch, TORCH_DEVICES[setting.device]).is_available() else None


def mlx_for(setting: Setting) -> Any:
    """mlx.core, or None likewise."""
    mx = installed("mlx.core")
    return mx if mx and (setting.device == "cpu" or mx.is_available(mx.gpu)) else None


def configure(setting: Setting) -> None:
    """Gives everyone the same threads, device and precision. Call it before a peer is imported."""
    planish.set_default_device(setting.device)
    planish.set_num_threads(setting.threads)
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(setting.threads)
    # Idle workers would otherwise hold a core through the next contender's turn.
    os.environ["KMP_BLOCKTIME"] = "1"
    os.environ["GOMP_SPINCOUNT"] = "30000"
    if torch := torch_for(setting):
        torch.set_num_threads(setting.threads)
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
    if mx := mlx_for(setting):
        mx.set_default_device(mx.cpu if setting.device == "cpu" else mx.gpu)


def waiter(setting: Setting) -> Call:
    """A call that waits for our queued work, and the peers'."""
    waits = [planish.synchronize]
    if torch := torch_for(setting):
        waits.append(getattr(torch, TORCH_DEVICES[setting.device]).synchronize)
    if mx := mlx_for(setting):
        waits.append(mx.synchronize)
    return lambda: [wait() for wait in waits]


def to_torch(operand: Operand, device: str) -> Any:
    """A copy in torch's own memory, with the same strides."""
    torch, storage = installed("torch"), operand.storage
    as_bytes = torch.from_numpy(storage.reshape(-1).view(np.uint8))
    tensor = as_bytes.view(getattr(torch, storage.dtype.name)).reshape(storage.shape)
    return operand.view(tensor.to(TORCH_DEVICES[device], copy=True))


def to_mlx(operand: Operand) -> Any:
    mx = installed("mlx.core")
    array = operand.view(mx.array(operand.storage))
    mx.eval(array)
    return array


def torch_call(setting: Setting, function: Callable[..., Any], *operands: Operand) -> Call:
    """`function` of these operands. If our call crosses to a GPU and back, so does this."""
    device = TORCH_DEVICES[setting.device]
    if device == "cpu" or not setting.data_is_on_host:
        return functools.partial(function, *(to_torch(each, setting.device) for each in operands))
    tensors = [to_torch(each, "cpu") for each in operands]
    return lambda: function(*(tensor.to(device) for tensor in tensors)).cpu()


def mlx_call(setting: Setting, function: Callable[..., Any], *operands: Operand) -> Call:
    """The same for MLX, which computes only what is asked for."""
    mx = installed("mlx.core")
    if setting.device != "cpu" and setting.data_is_on_host:
        arrays = [each.numpy for each in operands]
        return lambda: np.asarray(function(*map(mx.array, arrays)))
    resident = [to_mlx(each) for each in operands]
    evaluate = mx.eval if setting.device == "cpu" else mx.async_eval

    def call() -> Any:
        result = function(*resident)
        evaluate(result)
        return result

    return call


def fftw_plan(
    setting: Setting,
    x: Operand,
    out: np.ndarray,
    axes: tuple[int, ...] = (-1,),
    is_inverse: bool = False,
) -> Any:
    """A measured plan that does not scale, on aligned copies of these arrays."""
    plan = installed("pyfftw").FFTW(
        x.view(aligned_copy(x.storage)),
        aligned_copy(out),
        axes,
        "FFTW_BACKWARD" if is_inverse else "FFTW_FORWARD",
        flags=["FFTW_MEASURE"],
        threads=setting.threads,
        planning_timelimit=setting.planning_seconds,
        normalise_idft=not is_inverse,
    )
    plan.input_array[...] = x.numpy  # which planning overwrote
    return plan


def copy_floor(setting: Setting, bytes_moved: int) -> Call:
    """A plain copy that reads and writes this many bytes in all."""
    source = aligned_copy(np.ones(max(bytes_moved // 2, 1), np.uint8))
    if setting.device == "cpu" and setting.threads == 1:
        return functools.partial(np.copyto, aligned_copy(source), source)
    if setting.device != "cpu" and torch_for(setting):
        tensor = to_torch(Operand(source), setting.device)
        return functools.partial(tensor.clone().copy_, tensor)
    array, out = (planish.asarray(aligned_copy(source), setting.device) for _ in range(2))
    return lambda: planish.copy(array, out=out)
