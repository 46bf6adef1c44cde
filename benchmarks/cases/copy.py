"""Views made row-major, beside numpy's `copy`, torch's `contiguous` and MLX's."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import planish
from benchmarks import elementwise
from benchmarks.elementwise import COMMON_DTYPES, DTYPES, Job, Peers, Shape
from benchmarks.layouts import label
from planish._bench import peers
from planish._bench.harness import Case, Race, Setting
from planish._bench.operands import Operand, pick


def patches(x: Any) -> Any:
    """Of up to 3 x 3 elements, from the last two axes."""
    for axis in range(max(x.ndim - 2, 0), x.ndim):
        size = min(3, x.shape[axis])
        if isinstance(x, np.ndarray):
            x = np.lib.stride_tricks.sliding_window_view(x, size, axis)
        else:
            x = x.unfold(axis, size, 1) if hasattr(x, "unfold") else x.window(axis, size)
    return x


def in_numpy(job: Job) -> Peers:
    x, dtype = job.inputs[0].numpy, job.result.dtype
    return job.in_numpy(x, (lambda: x.copy()) if x.dtype.isnative else lambda: x.astype(dtype, "C"))


def prepare(
    setting: Setting,
    shape: Shape,
    dtype: str,
    arrangement: str,
    has_out: bool,
    rng: np.random.Generator,
) -> Race:
    values = elementwise.pattern(rng, shape, dtype, 0, 6)
    is_patches = arrangement == "patches"
    operand = (
        Operand(values, patches) if is_patches else elementwise.arrange(values, arrangement, rng)
    )
    job = Job(setting, [operand], np.zeros(operand.numpy.shape, values.dtype), has_out)
    x, out = elementwise.for_planish(setting, operand, dtype), job.out(dtype)
    row_major = getattr(peers.torch_for(setting), "contiguous_format", None)

    def in_torch(out: Any, x: Any) -> Any:
        return x.clone(memory_format=row_major) if out is None else out.copy_(x)

    others = in_numpy(job) | job.in_torch(in_torch)
    if not is_patches and not operand.numpy.flags.c_contiguous:  # which MLX would not copy
        others |= job.in_mlx(lambda x: peers.installed("mlx.core").contiguous(x))
    copy = planish.copy
    ours = (lambda: copy(x, out=out)) if has_out else lambda: copy(x)
    wide = np.complex64 if "complex" in dtype else np.float32
    return Race(ours, others, job.check(lambda x: x.astype(wide)), job.floor())


def case(setting: Setting, shape: Shape, dtype: str, arrangement: str, has_out: bool) -> Case:
    return Case(
        label(shape, dtype, arrangement, has_out and "out"),
        functools.partial(prepare, setting, shape, dtype, arrangement, has_out),
    )


def listed(setting: Setting) -> Iterator[Case]:
    side, images = (1024, 2) if setting.device == "cpu" else (8192, 64)
    for dtype in ("float32", "float16", "uint8"):
        yield case(setting, (side, side), dtype, "transposed", True)
    yield case(setting, (images, 32, 64, 64), "float32", "patches", True)


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    """Few people copy what is dense already, so only one draw in six is."""
    dtype = elementwise.draw_dtype(setting, rng, COMMON_DTYPES * 4 + DTYPES)
    shape = elementwise.draw_shape(setting, rng, dtype)
    arrangement = elementwise.draw_arrangement(setting, rng, dtype)
    if arrangement == "dense":
        arrangement = pick(rng, ["dense", "dense", "transposed", "permuted", "patches"])
    if arrangement == "patches":
        shape = (max(shape[0] // 9, 1), *shape[1:])
    return case(setting, shape, dtype, arrangement, rng.random() < 0.4)
