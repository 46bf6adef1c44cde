"""FFTs beside FFTW, MKL, ducc0, scipy, numpy, torch and MLX."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import planish
from benchmarks.layouts import ARRANGEMENTS, arrange, label
from planish._bench import peers
from planish._bench.harness import Call, Case, Check, Planned, Race, Setting, check_relative_error
from planish._bench.operands import Operand, aligned_copy, log_uniform, noise, pick

GPU_POINTS = 1 << 25  # 256 MiB of complex64
CHECKED_LINES = 16


@dataclass(frozen=True)
class Job:
    function: str  # "fft", "ifft", "rfft" or "irfft"
    shape: tuple[int, ...]  # of the signal, for real transforms too
    axes: tuple[int, ...] = (-1,)
    dtype: str = "complex64"  # of the input
    arrangement: str = "aligned"
    has_out: bool = True

    @property
    def name(self) -> str:
        axes = self.axes != (-1,) and f"axes {','.join(map(str, self.axes))}"
        notes = (axes, self.dtype, self.arrangement, self.has_out and "out")
        return f"{self.function} {label(self.shape, *notes)}"

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.axes)

    @property
    def is_double(self) -> bool:
        return self.dtype in ("float64", "complex128", "int16")

    @property
    def is_inverse(self) -> bool:
        return self.function.startswith("i")

    @property
    def result_dtype(self) -> str:
        if self.function == "irfft":
            return "float64" if self.is_double else "float32"
        return "complex128" if self.is_double else "complex64"


CPU_JOBS = [
    Job("fft", (1, 1024)),
    Job("fft", (4096, 64)),
    Job("fft", (3000, 400)),
    Job("fft", (1024, 1024)),
    Job("fft", (256, 4096)),
    Job("fft", (1024, 1009)),
    Job("fft", (16, 48000)),
    Job("fft", (1, 1 << 20)),
    Job("fft", (1, 1000003)),
    Job("rfft", (3000, 400), dtype="float32"),
    Job("irfft", (3000, 400)),
    Job("rfft", (512, 2048), dtype="float32"),
    Job("fft", (512, 1024), dtype="complex128"),
    Job("fft", (1024, 1024), axes=(0,)),
    Job("fft", (512, 512), axes=(0, 1)),
]

GPU_JOBS = [
    *(Job("fft", (GPU_POINTS // n, n)) for n in (32, 400, 480, 1024, 4096, 1009, 4093, 16384)),
    *(Job("fft", (GPU_POINTS // n, n)) for n in (48000, 65536, 65537, 1 << 20)),
    *(Job("rfft", (2 * GPU_POINTS // n, n), dtype="float32") for n in (400, 1024, 4096)),
    *(Job("irfft", (2 * GPU_POINTS // n, n)) for n in (400, 1024, 4096)),
]


def draw_length(rng: np.random.Generator, largest: int) -> int:
    """A third of the lengths are powers of two, a third smooth, and a third anything."""
    n = log_uniform(rng, min(2, largest), largest)
    return pick(rng, [1 << (n.bit_length() - 1), min(planish.fft.next_fast_len(n), largest), n])


def draw_job(setting: Setting, rng: np.random.Generator) -> Job:
    function = pick(rng, ["fft", "fft", "ifft", "rfft", "rfft", "irfft"])
    reals, complexes = ["float32"] * 5 + ["float16"], ["complex64"] * 6
    if setting.device == "cpu":
        reals, complexes = (
            [*reals, "float64", "float64", "int16"],
            [*complexes, *["complex128"] * 3],
        )
    dtype = pick(rng, {"rfft": reals, "fft": complexes * 3 + reals}.get(function, complexes))

    points = log_uniform(rng, 1, setting.largest_bytes // max(np.dtype(dtype).itemsize, 8))
    form = pick(rng, ["line", "rows", "rows", "rows", "columns", "middle", "2-D", "3-D"])
    rank = {"line": 1, "middle": 3, "3-D": 3}.get(form, 2)
    shape: list[int] = []
    for _ in range(rank - 1):
        shape.append(draw_length(rng, max(points // math.prod(shape), 1)))
    rest = max(points // math.prod(shape), 1)
    shape.append(pick(rng, [1 << (rest.bit_length() - 1), planish.fft.next_fast_len(rest), rest]))
    rng.shuffle(shape)
    axes = {"columns": (0,), "middle": (1,), "2-D": (0, 1), "3-D": (0, 1, 2)}.get(form, (-1,))
    return Job(function, tuple(shape), axes, dtype, pick(rng, ARRANGEMENTS), rng.random() < 0.5)


def numpy_style(module: Any, job: Job) -> tuple[Any, tuple[Any, ...]]:
    """The module's function, and its arguments after the data.

    They are positional, since keywords cost as much as a small transform. Nobody scales, since
    FFTW cannot.
    """
    norm = "forward" if job.is_inverse else "backward"
    if len(job.axes) == 1:
        return getattr(module, job.function), (job.lengths[0], job.axes[0], norm)
    return getattr(module, f"{job.function}n"), (job.lengths, job.axes, norm)


def call_of(module: Any, job: Job, x: Any, *more: Any, **options: Any) -> Call:
    function, arguments = numpy_style(module, job)
    return partial(function, x, *arguments, *more, **options)


def fftw_call(job: Job, x: Operand, out: np.ndarray, setting: Setting) -> Call:
    """A measured plan, on aligned arrays of its own."""
    dtype = {"rfft": out.real.dtype, "irfft": x.storage.dtype}.get(job.function, out.dtype)
    # It takes only its own types, and an inverse over several axes destroys its input.
    needs_copy = dtype != x.storage.dtype or (job.function == "irfft" and len(job.axes) > 1)
    values = Operand(x.numpy.astype(dtype, order="C")) if needs_copy else x
    plan = peers.fftw_plan(setting, values, out, job.axes, job.is_inverse)
    source, target, data = plan.input_array, plan.output_array, x.numpy

    def copy_and_transform() -> Any:
        source[...] = data
        return plan()

    if job.arrangement == "aligned":  # the listed cases: no arguments, and so no checks
        return lambda: plan.execute() or target
    return copy_and_transform if needs_copy else partial(plan, source)


def ducc_call(job: Job, x: np.ndarray, out: np.ndarray | None, threads: int) -> Call:
    fft, axes = peers.installed("ducc0").fft, [axis % x.ndim for axis in job.axes]
    if job.function == "irfft":
        return partial(fft.c2r, x, axes, job.lengths[-1], False, 0, out, threads)
    function = fft.r2c if job.function == "rfft" else fft.c2c
    return partial(function, x, axes, not job.is_inverse, 0, out, threads)


def host_peers(
    job: Job, x: Operand, out: np.ndarray, setting: Setting
) -> dict[str, Call | Planned]:
    def own_out() -> np.ndarray | None:
        return aligned_copy(out) if job.has_out else None

    found: dict[str, Call | Planned] = {}
    if scipy_fft := peers.installed("scipy.fft"):
        found["scipy"] = call_of(scipy_fft, job, x.numpy, workers=setting.threads)
    if peers.installed("pyfftw") and math.prod(job.lengths) > 1:
        found["FFTW"] = Planned(partial(fftw_call, job, x, out, setting))
    if job.dtype != "float16":  # which these round to, or refuse
        found["numpy"] = call_of(np.fft, job, x.numpy, own_out())
    if job.dtype not in ("float16", "int16"):
        if peers.installed("ducc0"):
            found["ducc0"] = ducc_call(job, x.numpy, own_out(), setting.threads)
        if mkl_fft := peers.installed("mkl_fft"):
            found["MKL"] = call_of(mkl_fft, job, x.numpy, out=own_out())
    return found


def tensor_peers(job: Job, x: Operand, setting: Setting) -> dict[str, Call | Planned]:
    """torch's `out=` is a second pass over the result, so it does better without."""
    found: dict[str, Call | Planned] = {}
    if (torch := peers.torch_for(setting)) and job.dtype != "int16":
        widen = torch.Tensor.float if job.dtype == "float16" else lambda tensor: tensor
        function, arguments = numpy_style(torch.fft, job)
        found["torch"] = peers.torch_call(setting, lambda a: function(widen(a), *arguments), x)
    if (mx := peers.mlx_for(setting)) and not job.is_double:
        transform, options = numpy_style(mx.fft, job)
        found["MLX"] = peers.mlx_call(setting, lambda a: transform(a, *options), x)
    return found


def check_against_float64(job: Job, x: np.ndarray) -> Check:
    """Of a large batch it checks lines spread from first to last, to keep the reference quick."""
    transformed = [axis % x.ndim for axis in job.axes]
    index = tuple(
        slice(None) if axis in transformed else slice(None, None, -math.ceil(n / CHECKED_LINES))
        for axis, n in enumerate(x.shape)
    )
    exact = call_of(np.fft, job, x[index].astype(np.result_type(x, np.float64)))()
    check = check_relative_error(exact, 3e-15 if job.is_double else 6e-7)
    return lambda name, result: check(name, result[index])


def prepare(job: Job, setting: Setting, rng: np.random.Generator) -> Race:
    half = list(job.shape)
    half[job.axes[-1]] = job.lengths[-1] // 2 + 1
    if job.function == "irfft":  # libraries disagree on a spectrum that no real signal has
        signal = noise(rng, job.shape, job.result_dtype)
        values = np.fft.rfftn(signal, job.lengths, job.axes)
    elif job.dtype == "int16":
        values = (1000 * noise(rng, job.shape)).astype(job.dtype)
    else:
        values = noise(rng, job.shape, job.dtype)
    x = arrange(values, job.arrangement)
    blank = np.zeros(half if job.function == "rfft" else job.shape, job.result_dtype)
    out = arrange(blank, "aligned" if job.arrangement == "aligned" else "dense")

    our_out = out.for_planish(setting) if job.has_out else None
    ours = call_of(planish.fft, job, x.for_planish(setting), our_out)

    theirs = tensor_peers(job, x, setting)
    if setting.data_is_on_host:
        theirs |= host_peers(job, x, blank, setting)
    floor = peers.copy_floor(setting, values.nbytes + blank.nbytes)
    return Race(ours, theirs, check_against_float64(job, values), floor)


def case_of(job: Job, setting: Setting) -> Case:
    return Case(job.name, partial(prepare, job, setting))


def listed(setting: Setting) -> Iterator[Case]:
    return (case_of(job, setting) for job in (CPU_JOBS if setting.device == "cpu" else GPU_JOBS))


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    return case_of(draw_job(setting, rng), setting)
