"""Casts beside numpy's and ml_dtypes' `astype`, torch's `to` and MLX's `astype`."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

import planish
from benchmarks import elementwise
from benchmarks.elementwise import COMMON_DTYPES, DTYPES, Job, Peers, Shape, numpy_dtype
from benchmarks.layouts import label
from planish._bench import peers
from planish._bench.harness import Case, Race, Setting

LISTED = ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"]


def in_numpy(job: Job) -> Peers:
    x, dtype = job.inputs[0].numpy, job.result.dtype
    if dtype.kind != "c":
        x = x.real  # or numpy spends its time on a warning
    return job.in_numpy(x, lambda: x.astype(dtype))


def prepare(
    setting: Setting,
    shape: Shape,
    source: str,
    destination: str,
    arrangement: str,
    has_out: bool,
    rng: np.random.Generator,
) -> Race:
    # Within every type's range, where all contenders agree.
    values = elementwise.pattern(rng, shape, source, 0, 6)
    operand = elementwise.arrange(values, arrangement, rng)
    job = Job(setting, [operand], np.zeros(shape, numpy_dtype(destination)), has_out)
    x, out = elementwise.for_planish(setting, operand, source), job.out(destination)
    dtype = destination if destination == "bit" else job.result.dtype
    for_torch = getattr(peers.torch_for(setting), job.result.dtype.name, None)
    for_mlx = getattr(peers.mlx_for(setting), job.result.dtype.name, None)

    def in_torch(out: Any, x: Any) -> Any:
        return x.to(for_torch) if out is None else out.copy_(x)

    def exact(x: np.ndarray) -> np.ndarray:
        rounded = np.real(x).astype(np.float32).astype(job.result.dtype)
        return rounded.astype(np.complex64 if "complex" in destination else np.float32)

    cast = planish.cast
    return Race(
        (lambda: cast(x, dtype, out=out)) if has_out else lambda: cast(x, dtype),
        in_numpy(job) | job.in_torch(in_torch) | job.in_mlx(lambda x: x.astype(for_mlx)),
        job.check(exact),
        job.floor(),
    )


def case(
    setting: Setting, shape: Shape, source: str, destination: str, arrangement: str, has_out: bool
) -> Case:
    return Case(
        label(shape, source, ">", destination, arrangement, has_out and "out"),
        functools.partial(prepare, setting, shape, source, destination, arrangement, has_out),
    )


def listed(setting: Setting) -> Iterator[Case]:
    shape = (2**20 if setting.device == "cpu" else 2**26,)
    for narrow in LISTED:
        for source, destination in itertools.permutations(["float32", narrow]):
            yield case(setting, shape, source, destination, "dense", True)


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    """Half of the dtypes are the common floats."""
    choices = COMMON_DTYPES * 4 + DTYPES
    source = elementwise.draw_dtype(setting, rng, choices)
    others = [name for name in choices if numpy_dtype(name) != numpy_dtype(source)]
    destination = elementwise.draw_dtype(setting, rng, others)
    shape = elementwise.draw_shape(setting, rng, source, destination)
    arrangement = elementwise.draw_arrangement(setting, rng, source)
    return case(setting, shape, source, destination, arrangement, rng.random() < 0.4)
