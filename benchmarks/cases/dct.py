"""Cosine and sine transforms, beside scipy, ducc0 and FFTW."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import planish
from benchmarks.layouts import label
from planish._bench import peers
from planish._bench.harness import Call, Case, Planned, Race, Setting, check_relative_error
from planish._bench.operands import Operand, aligned_copy, log_uniform, noise, pick


def fftw_call(name: str, kind: int, x: np.ndarray, setting: Setting) -> Call:
    """A measured plan, on aligned arrays of its own."""
    family = "REDFT" if name == "dct" else "RODFT"
    plan = peers.installed("pyfftw").FFTW(
        aligned_copy(x),
        aligned_copy(x),
        direction=[f"FFTW_{family}{['00', '10', '01', '11'][kind - 1]}"],
        threads=setting.threads,
        planning_timelimit=setting.planning_seconds,
    )
    plan.input_array[...] = x  # which planning overwrote
    return lambda: plan.execute() or plan.output_array


def case_of(name: str, kind: int, shape: tuple[int, int], setting: Setting) -> Case:
    def prepare(rng: np.random.Generator) -> Race:
        x, scipy = noise(rng, shape, "float32"), getattr(peers.installed("scipy.fft"), name)
        check = check_relative_error(scipy(x[-1].astype(np.float64), kind), 1e-6)
        theirs: dict[str, Call | Planned] = {}
        if setting.data_is_on_host:
            theirs["scipy"] = partial(scipy, x, kind, workers=setting.threads)
        if setting.data_is_on_host and (ducc := peers.installed("ducc0")):
            theirs["ducc0"] = partial(
                getattr(ducc.fft, name), x, kind, (1,), nthreads=setting.threads
            )
        if setting.data_is_on_host and peers.installed("pyfftw"):
            theirs["FFTW"] = Planned(partial(fftw_call, name, kind, x, setting))
        ours = partial(getattr(planish.fft, name), Operand(x).for_planish(setting), kind)
        return Race(ours, theirs, lambda name, result: check(name, result[-1]))

    return Case(f"{name} {label(shape, f'type {kind}')}", prepare)


def listed(setting: Setting) -> Iterator[Case]:
    return (case_of("dct", kind, (1000, 1024), setting) for kind in (1, 2, 3, 4))


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    total = log_uniform(rng, 64, max(setting.largest_bytes // 4, 65))
    length = log_uniform(rng, 4, total)
    return case_of(
        pick(rng, ["dct", "dst"]), pick(rng, [1, 2, 2, 3, 4]), (total // length, length), setting
    )
