"""Fits a GPU's profile: the rates that rank its convolutions, and where it overtakes the CPU."""

import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import planish
from planish import _core, _tune
from planish._tune import HELD_OUT, MOST_VALUES, Profile, least_nanoseconds

# A shader is forced by figures that make the others hopeless, and leave its own estimate alone.
HOPELESS = {
    "conv/thin": {"thin_stage_wait": 1e12},
    "conv/per_tap": {"tile_wait": 1e12},
    "conv/toom_cook": {"toom_cook_step_wait": 1e12},
    "conv/overlap_save": {"transform_wait": 1e12},
    "conv/large_blocks": {"dispatch_wait": 1e12},
}

# Layers for which the choice is close. They are few, since each takes time to compile.
LAYERS: list[dict[str, Any]] = [
    {"groups": 64, "taps": 31},
    {"groups": 16, "taps": 255},
    {"taps": 1025},
    {"taps": 20_000},
    {"inputs": 32, "taps": 7, "channels_last": True},
    {"inputs": 8, "outputs": 4, "taps": 96},
    {"inputs": 32, "outputs": 32, "taps": 64},
    {"inputs": 96, "outputs": 96, "taps": 7, "channels_last": True},
    {"inputs": 32, "outputs": 32, "taps": 256, "half": True},
]

# A shader is not timed at a size beyond that at which it takes this long.
LONGEST_NANOSECONDS = 5e6

# Figures that the times of layers say nothing of.
UNFITTED = ("longest_dispatch", "round_trip", "mapped_bytes", "times_all_cores")


class Case(NamedTuple):
    """One layer at one size, and the nanoseconds that each shader took."""

    sizes: dict[str, Any]
    nanoseconds: dict[str, float]


def forcing(shader: str) -> Profile:
    others = (figures for name, figures in HOPELESS.items() if name != shader)
    return {name: value for figures in others for name, value in figures.items()}


def plan(device: str, sizes: dict[str, Any], profile: Profile) -> tuple[str, float]:
    """The shader that the planner takes, and its estimate."""
    fields = _tune.conv_sizes({name: value for name, value in sizes.items() if name != "half"})
    return _core.gpu_conv_plan(device, profile, fields, sizes["half"])


def sizes_in_order(layers: Sequence[dict[str, Any]]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each layer's number and sizes, from the smallest inputs on."""
    ones = dict.fromkeys(("inputs", "outputs", "groups", "stride", "dilation"), 1)
    plain = ones | {"transposed": False, "channels_last": False, "prepared": True, "half": False}
    for step, (number, layer) in itertools.product(range(20), enumerate(layers)):
        batch = 8 if step % 3 == 2 else 1
        frames = (64 << step) // batch
        sizes = plain | layer | {"batch": batch, "output_frames": frames}
        sizes["input_frames"] = frames + layer["taps"] - 1
        if batch * sizes["groups"] * sizes["inputs"] * sizes["input_frames"] <= MOST_VALUES:
            yield number, sizes


def measure(
    device: str,
    profile: Profile,
    timer: Callable[[dict[str, Any], Profile], float],
    layers: Sequence[dict[str, Any]] = LAYERS,
) -> Iterator[Case]:
    """`timer` gives the nanoseconds of a layer of some sizes, as planned for some profile."""
    too_slow = set()
    for number, sizes in sizes_in_order(layers):
        nanoseconds = {}
        for shader in HOPELESS:
            forced = profile | forcing(shader)
            if (number, shader) in too_slow or plan(device, sizes, forced)[0] != shader:
                continue
            nanoseconds[shader] = timer(sizes, forced)
            if nanoseconds[shader] > LONGEST_NANOSECONDS:
                too_slow.add((number, shader))
        if nanoseconds:
            yield Case(sizes, nanoseconds)


def queued_nanoseconds(call: Callable[[], object]) -> float:
    """Of one among several calls that are queued together, so that the wait for them is shared."""

    def repeat(count: int) -> None:
        for _ in range(count):
            call()
        planish.synchronize()

    alone = least_nanoseconds(partial(repeat, 1))
    count = min(int(LONGEST_NANOSECONDS / alone), 16)
    return least_nanoseconds(partial(repeat, count)) / count if count > 1 else alone


def call_of(device: str, noise: np.ndarray, sizes: dict[str, Any]) -> Callable[[], object]:
    call = _tune.call_of(sizes, noise, device, "float16" if sizes["half"] else "float32")
    assert call is not None
    return call


def time_layer(device: str, noise: np.ndarray, sizes: dict[str, Any], profile: Profile) -> float:
    _core.set_gpu_profile(device, profile)
    return queued_nanoseconds(call_of(device, noise, sizes))


def build_pipelines(device: str, noise: np.ndarray, profile: Profile) -> None:
    """Side by side, and before the clock starts, since they can take longer than the timings."""
    smallest = [sizes for _, sizes in itertools.islice(sizes_in_order(LAYERS), len(LAYERS))]
    for shader in HOPELESS:
        forced = profile | forcing(shader)
        _core.set_gpu_profile(device, forced)
        taken = [sizes for sizes in smallest if plan(device, sizes, forced)[0] == shader]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda sizes: call_of(device, noise, sizes)(), taken))


def estimates(device: str, case: Case, profile: Profile) -> list[float]:
    return [plan(device, case.sizes, profile | forcing(shader))[1] for shader in case.nanoseconds]


def fit(device: str, cases: list[Case], start: Profile) -> Profile:
    """The estimates are not sums of steps, so their slopes are found by differences."""
    names = [name for name in start if name not in UNFITTED]
    nudge = 0.2

    def profile_of(logs: np.ndarray) -> Profile:
        figures = np.exp(logs).clip(1e-9, 1e9)
        return start | {name: float(f"{x:.3g}") for name, x in zip(names, figures, strict=False)}

    def log_times(logs: np.ndarray) -> np.ndarray:
        profile = profile_of(logs)
        times = [each for case in cases for each in estimates(device, case, profile)]
        return np.asarray(np.log(np.array(times) + np.exp(logs[-1])))

    def predict(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        here = log_times(logs)
        nudged = [log_times(logs + step) for step in nudge * np.eye(len(logs))]
        return here, (np.array(nudged) - here).T / nudge

    first = np.log([*(start[name] for name in names), 3000])  # the last is the cost of any call
    return profile_of(_tune.solve(predict, first, [case.nanoseconds for case in cases], 20))


def regret(device: str, cases: list[Case], profile: Profile) -> float:
    return _tune.excess_over_best(
        [(estimates(device, case, profile), case.nanoseconds) for case in cases]
    )


def crossover(device: str, noise: np.ndarray) -> Profile:
    """The terms of the automatic choice of a device, in microseconds."""
    round_trip = least_nanoseconds(partial(planish.copy, noise[:4], device=device))
    layer = planish.Conv1d(noise[: 64 * 64 * 3].reshape(64, 64, 3))
    for frames in 256 << np.arange(10):
        x = noise[: 64 * frames].reshape(1, 64, frames)
        on_gpu = queued_nanoseconds(partial(layer, planish.asarray(x, device)))
        if on_gpu > LONGEST_NANOSECONDS:
            break
    from_host = least_nanoseconds(lambda: np.asarray(layer(x, device=device)))
    with _tune.on_one_thread():
        on_cpu = least_nanoseconds(partial(layer, x, device="cpu")) / (os.cpu_count() or 1)
    figures = {
        "round_trip": round_trip / 1000,
        "mapped_bytes": 2000 * x.nbytes / max(from_host - on_gpu - round_trip, round_trip / 10),
        "times_all_cores": on_cpu / on_gpu,
    }
    return {name: float(f"{value:.3g}") for name, value in figures.items()}


def tune(device: str, seconds: float, stores: bool) -> None:
    before, untuned = _core.gpu_profile(device), _core.untuned_gpu_profile(device)
    noise = np.random.default_rng(0).standard_normal(MOST_VALUES, np.float32)
    _tune.show_progress(0)
    try:
        build_pipelines(device, noise, untuned)
        cases, start = [], time.monotonic()
        for case in measure(device, untuned, partial(time_layer, device, noise)):
            cases.append(case)
            share = min((time.monotonic() - start) / seconds, len(cases) / len(LAYERS))
            if share >= 1:
                break
            _tune.show_progress(share)
    finally:
        _core.set_gpu_profile(device, before)
    _tune.show_progress(1)

    # One more than HELD_OUT, so as not to hold out the same layers at every size.
    held_out = cases[:: HELD_OUT + 1]
    fitted = fit(device, [case for case in cases if case not in held_out], untuned)
    regrets = [regret(device, held_out, profile) for profile in (before, fitted)]
    after = (fitted if regrets[1] <= regrets[0] else before) | crossover(device, noise)
    _tune.report(f"{device}, by microseconds", before, after, len(held_out), regrets)
    if stores:
        _core.set_gpu_profile(device, after)
        print(f"Stored in {_core.store_gpu_profile(device)}. Delete that file to undo this.")
