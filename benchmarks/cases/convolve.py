"""signal.convolve and correlate, beside numpy, scipy and torch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

import planish
from benchmarks.layouts import ARRANGEMENTS, arrange, label
from planish._bench import peers
from planish._bench.cases import MOST_DIRECT_TAPS
from planish._bench.harness import Call, Case, Check, Planned, Race, Setting, check_relative_error
from planish._bench.operands import Operand, log_uniform, noise, pick

MODES: list[Literal["full", "same", "valid"]] = ["full", "same", "same", "valid"]
CHECKED_SAMPLES = 16
LONGEST_FILTER = 500_000


@dataclass(frozen=True)
class Job:
    shape: tuple[int, ...]
    taps: int  # no more than the samples
    axis: int = -1
    function: str = "convolve"
    mode: Literal["full", "same", "valid"] = "full"
    dtype: str = "float32"
    has_complex_taps: bool = False
    arrangement: str = "dense"
    has_out: bool = False

    @property
    def name(self) -> str:
        taps = f"by {self.taps}{' complex' * self.has_complex_taps} taps"
        notes = (self.axis != -1 and f"axis {self.axis}", self.mode, self.dtype, self.arrangement)
        return f"{self.function} {label(self.shape, taps, *notes, self.has_out and 'out')}"

    @property
    def kept(self) -> range:
        """Of the full result."""
        samples, overlap = self.shape[self.axis], self.taps - 1
        if self.mode == "same":
            return range(overlap // 2, overlap // 2 + samples)
        return range(samples + overlap) if self.mode == "full" else range(overlap, samples)


def host_peers(job: Job, x: np.ndarray, taps: np.ndarray) -> dict[str, Call | Planned]:
    found: dict[str, Call | Planned] = {}
    may_sum = job.taps <= MOST_DIRECT_TAPS
    if x.ndim == 1 and may_sum:
        found["numpy"] = partial(np.convolve, x, taps, job.mode)
    if signal := peers.installed("scipy.signal"):
        spread = np.moveaxis(taps[(None,) * (x.ndim - 1)], -1, job.axis)
        for name in ("oaconvolve", "fftconvolve"):
            found[name] = partial(getattr(signal, name), x, spread, job.mode, job.axis)
        if job.mode == "same" and may_sum:
            convolve = peers.installed("scipy.ndimage").convolve1d
            origin = job.taps % 2 - 1
            found["ndimage"] = partial(convolve, x, taps, job.axis, None, "constant", 0, origin)
    return found


def torch_peers(job: Job, x: Operand, taps: Operand, setting: Setting) -> dict[str, Call | Planned]:
    torch, kept = peers.torch_for(setting), job.kept
    is_real = not job.dtype.startswith("complex")
    forward, back = (getattr(torch.fft, way + "r" * is_real + "fft") for way in ("", "i"))
    length = planish.fft.next_fast_len(job.shape[job.axis] + job.taps - 1, real=True)

    def by_fft(data: Any, weights: Any) -> Any:
        product = forward(data.movedim(job.axis, -1), length) * forward(weights, length)
        return back(product, length)[..., kept.start : kept.stop].movedim(-1, job.axis)

    def by_sums(data: Any, weights: Any) -> Any:
        rows = data.movedim(job.axis, -1)
        lines = rows.reshape(-1, 1, rows.shape[-1])
        sums = torch.conv1d(lines, weights, padding=job.taps - 1 - kept.start)[..., : len(kept)]
        return sums.reshape(*rows.shape[:-1], -1).movedim(-1, job.axis)

    found: dict[str, Call | Planned] = {"torch.fft": peers.torch_call(setting, by_fft, x, taps)}
    if job.taps <= MOST_DIRECT_TAPS and setting.device != "cpu":
        weights = Operand(taps.numpy[None, None, ::-1].astype(job.dtype))
        found["torch.conv1d"] = peers.torch_call(setting, by_sums, x, weights)
    return found


def check_last_line(job: Job, x: np.ndarray, taps: np.ndarray) -> Check:
    def last_line(array: np.ndarray) -> Any:
        return np.moveaxis(array, job.axis, -1)[(-1,) * (array.ndim - 1)]

    padded = np.pad(last_line(x).astype(np.result_type(x, float)), job.taps - 1)
    places = np.linspace(0, len(job.kept) - 1, CHECKED_SAMPLES).astype(int)
    windows = (padded[job.kept[place] :][: job.taps] for place in places)
    exact = np.array([np.sum(window * taps[::-1]) for window in windows])  # which adds in pairs
    check = check_relative_error(exact, 1e-14 if x.real.dtype == np.float64 else 5e-6)
    return lambda name, result: check(name, last_line(result)[places])


def prepare(job: Job, setting: Setting, rng: np.random.Generator) -> Race:
    # With a mean, so that a lone result is not a sum that cancels.
    x = arrange(noise(rng, job.shape, job.dtype) + 1, job.arrangement)
    taps_dtype = job.dtype if job.has_complex_taps else x.numpy.real.dtype.name
    taps = noise(rng, (job.taps,), taps_dtype) + 1
    shape = list(job.shape)
    shape[job.axis] = len(job.kept)
    blank = np.zeros(shape, job.dtype)

    # The peers always convolve.
    given = taps if job.function == "convolve" else taps[::-1].conj()
    operands = (each.for_planish(setting) for each in (x, arrange(given)))
    out = Operand(blank).for_planish(setting) if job.has_out else None
    ours = partial(getattr(planish.signal, job.function), *operands, job.mode, job.axis, out=out)

    theirs = host_peers(job, x.numpy, taps) if setting.data_is_on_host else {}
    if peers.torch_for(setting):
        theirs |= torch_peers(job, x, Operand(taps), setting)
    floor = peers.copy_floor(setting, x.numpy.nbytes + blank.nbytes)
    return Race(ours, theirs, check_last_line(job, x.numpy, taps), floor)


def case_of(job: Job, setting: Setting) -> Case:
    return Case(job.name, partial(prepare, job, setting))


def listed(setting: Setting) -> Iterator[Case]:
    shape = (480_000,) if setting.device == "cpu" else (16, 480_000)
    return (case_of(Job(shape, taps), setting) for taps in (3, 64, 1025, 192_000))


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    doubles = ["float64"] * 3 + ["complex128"] if setting.device == "cpu" else []
    dtype = pick(rng, ["float32"] * 5 + ["complex64", *doubles])
    values = log_uniform(rng, 1, setting.largest_bytes // np.dtype(dtype).itemsize)
    shape: list[int] = []
    for _ in range(pick(rng, [0, 0, 1, 1, 1, 2])):
        shape.append(log_uniform(rng, 1, math.sqrt(values / math.prod(shape))))
    shape.append(max(values // math.prod(shape), 1))
    rng.shuffle(shape)
    axis = pick(rng, [-1, -1, *range(len(shape) - 1)])
    job = Job(
        tuple(shape),
        log_uniform(rng, 1, min(shape[axis], LONGEST_FILTER)),
        axis,
        function=pick(rng, ["convolve", "convolve", "correlate"]),
        mode=pick(rng, MODES),
        dtype=dtype,
        has_complex_taps=dtype.startswith("complex") and rng.random() < 0.5,
        arrangement=pick(rng, ARRANGEMENTS),
        has_out=rng.random() < 0.25,
    )
    return case_of(job, setting)
