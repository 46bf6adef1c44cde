"""Block-scaled formats, beside the same steps written in numpy and in torch."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import planish
from benchmarks import elementwise
from benchmarks.elementwise import COMMON_DTYPES, Job
from benchmarks.layouts import label
from planish._bench import peers
from planish._bench.harness import Case, Check, Race, Setting, check_relative_error
from planish._bench.operands import Operand, log_uniform, noise, pick

LARGEST_CODES = {"float8_e4m3fn": 448, "float8_e5m2": 57344, "float4_e2m1fn": 6}
LONGEST_ROW = 16384


@dataclass(frozen=True)
class Format:
    codes: str
    block: tuple[int, int]
    is_mx: bool

    def quantize(self, x: Any) -> tuple[Any, Any]:
        scale_dtype = "float8_e8m0fnu" if self.is_mx else "float32"
        return planish.quantize(x, self.codes, self.block, scale_dtype=scale_dtype)

    def in_blocks(self, x: Any) -> Any:
        """With the axes within a block at 1 and 3."""
        rows, columns = self.block
        return x.reshape(x.shape[0] // rows, rows, x.shape[1] // columns, columns)

    def scales_of(self, library: Any, largest: Any) -> Any:
        if self.is_mx:
            return library.exp2(library.floor(library.log2(largest)) - self.top.bit_length() + 1)
        return largest / self.top

    @property
    def top(self) -> int:
        return LARGEST_CODES[self.codes]


FORMATS = {
    "fp8 128x128": Format("float8_e4m3fn", (128, 128), False),
    "fp8 1x128": Format("float8_e4m3fn", (1, 128), False),
    "MX fp8": Format("float8_e4m3fn", (1, 32), True),
    "MX e5m2": Format("float8_e5m2", (1, 32), True),
    "MX fp4": Format("float4_e2m1fn", (1, 32), True),
}


def quantize_in_numpy(form: Format, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    blocks = form.in_blocks(x.astype(np.float32, copy=False))
    scales = form.scales_of(np, np.abs(blocks).max((1, 3), keepdims=True))
    return (blocks / scales).clip(-form.top, form.top).astype(form.codes).reshape(x.shape), scales


def quantize_in_torch(form: Format, x: Any) -> tuple[Any, Any]:
    torch = peers.installed("torch")
    blocks = form.in_blocks(x.float())
    scales = form.scales_of(torch, blocks.abs().amax((1, 3), keepdim=True))
    codes = (blocks / scales).clamp(-form.top, form.top).to(getattr(torch, form.codes))
    return codes.reshape(x.shape), scales


def restore(form: Format, codes: np.ndarray, scales: np.ndarray, dtype: str) -> np.ndarray:
    blocks = form.in_blocks(codes.astype(np.float32))
    scaled = blocks * scales.astype(np.float32).reshape(len(blocks), 1, -1, 1)
    restored: np.ndarray = scaled.astype(dtype, copy=False).reshape(codes.shape)
    return restored


@dataclass(frozen=True)
class Task:
    function: str  # "quantize" or "dequantize"
    format: str
    shape: tuple[int, int]
    dtype: str = "bfloat16"
    arrangement: str = "dense"


def compare_first_blocks(form: Format, values: np.ndarray) -> Check:
    rows = form.block[0]
    bound = 0.3 if form.codes == "float4_e2m1fn" else 0.1
    compare = check_relative_error(values[:rows].astype(float), bound)
    return lambda name, result: compare(name, result[:rows])


def prepare_quantize(setting: Setting, task: Task, rng: np.random.Generator) -> Race:
    form = FORMATS[task.format]
    operand = elementwise.arrange(noise(rng, task.shape, task.dtype), task.arrangement, rng)
    values, x = operand.numpy, operand.for_planish(setting)
    job = Job(setting, [operand], np.zeros(task.shape, form.codes), False)
    others = job.in_torch(lambda _, x: quantize_in_torch(form, x))
    if setting.data_is_on_host:
        others["numpy"] = lambda: quantize_in_numpy(form, values)
    compare = compare_first_blocks(form, values)

    def check(name: str, result: tuple[np.ndarray, np.ndarray]) -> None:
        compare(name, restore(form, result[0][: form.block[0]], result[1][:1], task.dtype))

    return Race(lambda: form.quantize(x), others, check, job.floor())


def prepare_dequantize(setting: Setting, task: Task, rng: np.random.Generator) -> Race:
    form, values = FORMATS[task.format], noise(rng, task.shape, task.dtype)
    codes, scales = form.quantize(Operand(values).for_planish(setting))
    host_codes, host_scales = np.asarray(codes), np.asarray(scales).astype(np.float32)
    job = Job(setting, [Operand(host_codes), Operand(host_scales[:, None, :, None])], values, False)
    for_torch = getattr(peers.torch_for(setting), task.dtype, None)

    def in_torch(_: None, codes: Any, scales: Any) -> Any:
        return (form.in_blocks(codes.float()) * scales).to(for_torch).reshape(task.shape)

    others = job.in_torch(in_torch)
    if setting.data_is_on_host:
        others["numpy"] = lambda: restore(form, host_codes, host_scales, task.dtype)
    return Race(
        lambda: planish.dequantize(codes, scales, form.block, task.dtype),
        others,
        compare_first_blocks(form, values),
        job.floor(),
    )


def case(setting: Setting, task: Task) -> Case:
    prepare = prepare_quantize if task.function == "quantize" else prepare_dequantize
    name = f"{task.function} {task.format}, {label(task.shape, task.dtype, task.arrangement)}"
    return Case(name, functools.partial(prepare, setting, task))


def listed(setting: Setting) -> Iterator[Case]:
    side = 1024 if setting.device == "cpu" else 8192
    for name in ("fp8 128x128", "MX fp8", "MX fp4"):
        for function in ("quantize", "dequantize"):
            yield case(setting, Task(function, name, (side, side)))


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    """Whole blocks, since the peers would have to pad."""
    name, dtype = pick(rng, list(FORMATS)), elementwise.draw_dtype(setting, rng, COMMON_DTYPES)
    rows, columns = FORMATS[name].block
    block_bytes = np.dtype(dtype).itemsize * rows * columns
    blocks = log_uniform(rng, 1, setting.largest_bytes / block_bytes)
    across = log_uniform(rng, 1, min(blocks, LONGEST_ROW // columns))
    shape = (blocks // across * rows, across * columns)
    if rng.random() < 0.5:
        return case(setting, Task("dequantize", name, shape, dtype))
    arrangement = elementwise.draw_arrangement(setting, rng, dtype)
    return case(setting, Task("quantize", name, shape, dtype, arrangement))
