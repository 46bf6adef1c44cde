"""resample, sosfilt and ConvolveStream, beside soxr, torchaudio and scipy."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.layouts import label
from planish import signal
from planish._bench import peers
from planish._bench.harness import Call, Case, Planned, Race, Setting, check_relative_error
from planish._bench.operands import Operand, log_uniform, noise, pick

RATES = [8000, 11_025, 16_000, 22_050, 24_000, 44_100, 47_999, 48_000, 96_000]
LISTED_RATES = [
    (48_000, 16_000),
    (44_100, 16_000),
    (48_000, 44_100),
    (16_000, 48_000),
    (16_000, 8000),
    (47_999, 24_000),
]
BLOCK = 128
MOST_WEIGHTS = 10**7  # torchaudio has one for each input and output of a period


def burst(times: np.ndarray) -> np.ndarray:
    """Of a tone that every resampler passes, with smooth ends. `times` run from 0 to 1."""
    return np.asarray(np.sin(np.pi * times) ** 4 * np.sin(20 * np.pi * times))


def torchaudio_peer(
    torchaudio: Any, x: Operand, orig: int, target: int, setting: Setting
) -> dict[str, Call]:
    """With its default filter, and with the best that its manual gives, which is nearest ours."""
    if orig * target // math.gcd(orig, target) ** 2 > MOST_WEIGHTS:
        return {}
    best = ("sinc_interp_kaiser", 64, 0.9475937167399596, 14.769656459379492)
    device = peers.TORCH_DEVICES[setting.device]
    return {
        name: peers.torch_call(
            setting, torchaudio.transforms.Resample(orig, target, *options).to(device), x
        )
        for name, options in (("torchaudio", ()), ("torchaudio's best", best))
    }


def resampling(shape: tuple[int, int], orig: int, target: int, setting: Setting) -> Case:
    def prepare(rng: np.random.Generator) -> Race:
        lines, samples = shape
        x = np.tile(burst(np.arange(samples) / samples).astype(np.float32), (lines, 1))
        count = samples * target // orig
        exact = burst(np.arange(count) * orig / target / samples)

        def check(name: str, result: np.ndarray) -> None:
            bound = 1e-3 if name == "torchaudio" else 2e-6  # its default filter is a rough one
            check_relative_error(exact, bound)(name, result[-1, :count])

        theirs: dict[str, Call | Planned] = {}
        if setting.data_is_on_host and (soxr := peers.installed("soxr")):
            theirs["soxr"] = lambda: soxr.resample(x.T, orig, target, "HQ").T
        if peers.torch_for(setting) and (torchaudio := peers.installed("torchaudio")):
            theirs |= torchaudio_peer(torchaudio, Operand(x), orig, target, setting)
        ours = partial(signal.resample, Operand(x).for_planish(setting), orig, target)
        floor = peers.copy_floor(setting, x.nbytes + 4 * lines * count)
        return Race(ours, theirs, check, floor)

    return Case(f"resample {label(shape, f'{orig} to {target}')}", prepare)


def recursion(shape: tuple[int, int], order: int, setting: Setting) -> Case:
    def prepare(rng: np.random.Generator) -> Race:
        scipy = peers.installed("scipy.signal")
        sos, x = scipy.butter(order, 0.1, output="sos"), noise(rng, shape, "float32")
        check = check_relative_error(scipy.sosfilt(sos, x[-1]), 1e-6)
        theirs: dict[str, Call | Planned] = {}
        if setting.data_is_on_host:
            theirs["scipy"] = partial(scipy.sosfilt, sos, x)
        ours = partial(signal.sosfilt, sos, Operand(x).for_planish(setting))
        return Race(ours, theirs, lambda name, result: check(name, result[-1]))

    return Case(f"sosfilt {label(shape, f'order {order}')}", prepare)


def reverb(taps: int, blocks: int, setting: Setting) -> Case:
    def prepare(rng: np.random.Generator) -> Race:
        response, x = noise(rng, (taps,), "float32"), noise(rng, (blocks, BLOCK), "float32")
        exact = peers.installed("scipy.signal").fftconvolve(x.ravel().astype(float), response)
        chunks = [Operand(block).for_planish(setting) for block in x]
        started = signal.ConvolveStream(response)
        started(chunks[0])

        def ours() -> Any:
            stream = started.copy()
            return [stream(chunk) for chunk in chunks[1:]][-1]

        return Race(ours, {}, check_relative_error(exact[x.size - BLOCK : x.size], 5e-6))

    return Case(f"ConvolveStream {taps} taps, {blocks - 1} blocks of {BLOCK}", prepare)


def listed(setting: Setting) -> Iterator[Case]:
    shape = (1 if setting.device == "cpu" else 64, 480_000)
    for rates in LISTED_RATES:
        yield resampling(shape, *rates, setting)
    if peers.installed("scipy"):
        yield recursion(shape, 8, setting)
        yield recursion((32, 15_000), 8, setting)
        yield reverb(96_000, 1001, setting)


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    total = log_uniform(rng, 4000, max(setting.largest_bytes // 48, 4001))
    lines = pick(rng, [1, 2, log_uniform(rng, 1, total // 2000)])
    shape = (lines, total // lines)
    if rng.random() < 0.4 and peers.installed("scipy"):
        return recursion(shape, pick(rng, [2, 4, 8, 12]), setting)
    return resampling(shape, pick(rng, RATES), pick(rng, RATES), setting)
