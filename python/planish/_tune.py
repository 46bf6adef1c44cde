"""Fits the CPU's profile: times each plan of random convolutions, then solves for each step."""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import planish
from planish import _core

Profile = dict[str, float]
Times = dict[str, float]  # nanoseconds, by plan

# A case is drawn again if the built-in profile expects even its best plan to take longer than this,
# and a plan is not timed if it expects it to take this many times as long as the best.
LONGEST_NANOSECONDS = 3e6
SLOWEST_RATIO = 4
MOST_VALUES = 12 << 20

# One case in this many is kept out of the fit, to judge it by.
HELD_OUT = 4


class Case(NamedTuple):
    """One convolution, and for each of its plans the steps counted and the nanoseconds measured."""

    sizes: dict[str, Any]
    steps: dict[str, Profile]
    nanoseconds: dict[str, float]


@contextmanager
def planned_for(profile: Profile | str) -> Iterator[None]:
    """Plan as for this profile or known machine, whatever the CPU that runs the plans."""
    before = _core.cpu_profile()
    _core.set_cpu_profile(_core.known_cpu_profile(profile) if isinstance(profile, str) else profile)
    try:
        yield
    finally:
        _core.set_cpu_profile(before)


@contextmanager
def forced_plan(name: str) -> Iterator[None]:
    """Run convolutions on "cpu" by this plan, wherever it applies."""
    _core.force_conv_plan(name)
    try:
        yield
    finally:
        _core.force_conv_plan("")


@contextmanager
def on_one_thread() -> Iterator[None]:
    threads = planish.get_num_threads()
    planish.set_num_threads(1)
    try:
        yield
    finally:
        planish.set_num_threads(threads)


def draw_sizes(rng: np.random.Generator) -> dict[str, Any]:
    """The fields of ConvSizes for one kind of layer that people run."""

    def spread(low: int, high: int) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    def pick(*choices: int) -> int:
        return int(rng.choice(choices))

    width, taps = pick(16, 32, 48, 64, 96, 128, 192, 256, 512, 1024), pick(1, 2, 3, 3, 5, 7, 7, 11)
    stride = pick(2, 3, 4, 5, 8)
    resampling = {"taps": 2 * stride, "stride": stride, "transposed": rng.random() < 0.6}
    kinds: list[dict[str, Any]] = [
        {"inputs": width, "outputs": width, "taps": taps, "dilation": pick(1, 1, 3, 5, 9)},
        {"inputs": width, "outputs": width, "taps": taps, "frames": spread(1, 64)},
        {"inputs": spread(1, 512), "outputs": spread(1, 512), "taps": spread(1, 64)},
        {"inputs": width, "outputs": width // 2, **resampling},
        {"inputs": width, "outputs": width // 2, **resampling, "frames": spread(1, 8), "batch": 1},
        {"groups": width, "taps": spread(2, 64), **(resampling if rng.random() < 0.3 else {})},
        {"inputs": pick(1, 1, 2), "taps": spread(8, 20_000), "frames": spread(1000, 500_000)},
        {"inputs": spread(1, 16), "outputs": spread(1, 16), "taps": taps, "frames": spread(1, 32)},
    ]
    kind = rng.integers(len(kinds))
    sizes: dict[str, Any] = dict.fromkeys(("inputs", "outputs", "groups", "stride", "dilation"), 1)
    sizes |= {
        "batch": spread(8, 1000) if kind == len(kinds) - 1 else pick(1, 1, 1, 2, 8),
        "frames": spread(2, 10_000),
        "transposed": False,
        "channels_last": rng.random() < 0.5,
        "prepared": rng.random() < 0.6,
        **kinds[kind],
    }
    short = sizes.pop("frames")
    long = (short - 1) * sizes["stride"] + (sizes["taps"] - 1) * sizes["dilation"] + 1
    sizes["input_frames"], sizes["output_frames"] = (
        (short, long) if sizes["transposed"] else (long, short)
    )
    return sizes


def conv_sizes(sizes: dict[str, Any]) -> _core.ConvSizes:
    fields = _core.ConvSizes()
    for name, value in sizes.items():
        setattr(fields, name, value)
    return fields


def steps_of(sizes: dict[str, Any]) -> dict[str, Profile]:
    """For each plan that applies, how many steps of each kind it takes."""
    return _core.conv_plan_steps(conv_sizes(sizes))


def estimate(steps: Profile, profile: Profile) -> float:
    return sum(count * profile[name] for name, count in steps.items())


def call_of(
    sizes: dict[str, Any], noise: np.ndarray, device: str = "cpu", dtype: str = "float32"
) -> Callable[[], object] | None:
    """The convolution as a call, unless an operand would be larger than `noise`."""
    groups, inputs, outputs = sizes["groups"], sizes["inputs"], sizes["outputs"]
    axes = (groups * inputs, sizes["input_frames"])
    channels = (groups * inputs, outputs) if sizes["transposed"] else (groups * outputs, inputs)
    shapes = [
        (sizes["batch"], *(axes[::-1] if sizes["channels_last"] else axes)),
        (*channels, sizes["taps"]),
    ]
    if max(map(math.prod, shapes)) > noise.size:
        return None
    x, weight = (
        planish.asarray(noise[: math.prod(shape)].reshape(shape).astype(dtype, copy=False), device)
        for shape in shapes
    )
    options = {name: sizes[name] for name in ("groups", "stride", "dilation")}
    options |= {"layout": "NLC" if sizes["channels_last"] else "NCL", "device": device}
    if sizes["prepared"]:
        layer = planish.ConvTranspose1d if sizes["transposed"] else planish.Conv1d
        return partial(layer(weight, **options), x)
    function = planish.conv_transpose1d if sizes["transposed"] else planish.conv1d
    return partial(function, x, weight, **options)


def least_nanoseconds(call: Callable[[], object]) -> float:
    """Of a few warm calls, since other programs can only add to a time."""
    call()
    times: list[int] = []
    while len(times) < 3 or (sum(times) < 300_000 and len(times) < 30):
        start = time.perf_counter_ns()
        call()
        times.append(time.perf_counter_ns() - start)
    return min(times)


def measure(
    rng: np.random.Generator, noise: np.ndarray, profile: Profile, slowest_ratio: float
) -> Iterator[Case]:
    """Endless random cases. `profile` is the one in use."""
    while True:
        sizes = draw_sizes(rng)
        steps = steps_of(sizes)
        expected = {name: estimate(counts, profile) for name, counts in steps.items()}
        best = min(expected.values())
        call = call_of(sizes, noise) if best < LONGEST_NANOSECONDS else None
        if call is None:
            continue
        nanoseconds = {}
        for name in [name for name in steps if expected[name] <= slowest_ratio * best]:
            with forced_plan(name):
                nanoseconds[name] = least_nanoseconds(call)
        yield Case(sizes, {name: steps[name] for name in nanoseconds}, nanoseconds)


def solve(
    predict: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    first: np.ndarray,
    cases: list[Times],
    rounds: int,
) -> np.ndarray:
    """The logarithms of the figures that best explain the cases, starting from `first`.

    `predict` gives the logarithm of each plan's time, and its slopes. This is Gauss-Newton on
    logarithms, which keeps figures positive and makes errors relative. An error that all plans of a
    case share changes no choice, so it counts for less, and so do slow plans and outliers.
    """
    measured = np.log([each for case in cases for each in case.values()])
    owners = np.array([index for index, case in enumerate(cases) for _ in case])
    closeness = np.array([min(case.values()) for case in cases])[owners] / np.exp(measured)

    def less_shared(values: np.ndarray) -> np.ndarray:
        totals = np.zeros((len(cases), values.shape[1]))
        np.add.at(totals, owners, closeness[:, None] * values)
        means: np.ndarray = totals / np.bincount(owners, closeness)[:, None]
        return np.asarray(values - 0.6 * means[owners])

    logs, pull = first.copy(), 0.1 * np.eye(len(first))
    for _ in range(rounds):
        predicted, slopes = predict(logs)
        errors = less_shared((measured - predicted)[:, None])
        weights = np.sqrt(closeness[:, None] / np.maximum(abs(errors) / 0.1, 1))
        slopes = np.vstack([weights * less_shared(slopes), pull])
        targets = np.concatenate([(weights * errors)[:, 0], pull @ (first - logs)])
        logs += np.clip(np.linalg.lstsq(slopes, targets)[0], -0.5, 0.5)
    return logs


def fit(cases: list[Case], start: Profile) -> Profile:
    """The times of steps. What the cases say nothing of stays as in `start`."""
    names = [name for name in next(iter(cases[0].steps.values())) if start[name] > 0]
    plans = [case.steps[plan] for case in cases for plan in case.nanoseconds]
    # The last column is the cost of any call.
    counts = np.array([[*(steps[name] for name in names), 1] for steps in plans])

    def predict(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = counts * np.exp(logs)
        return np.log(parts.sum(axis=1)), parts / parts.sum(axis=1, keepdims=True)

    first = np.log([*(start[name] for name in names), 1000])
    logs = solve(predict, first, [case.nanoseconds for case in cases], 60)
    times = {name: float(f"{math.exp(log):.3g}") for name, log in zip(names, logs, strict=False)}
    return start | times


def excess_over_best(cases: list[tuple[list[float], Times]]) -> float:
    """How much longer the plans with the least estimates took than the best, in geometric mean."""
    ratios = [
        list(times.values())[np.argmin(estimates)] / min(times.values())
        for estimates, times in cases
    ]
    return float(np.exp(np.log(ratios).mean())) - 1


def regret(cases: list[Case], profile: Profile) -> float:
    return excess_over_best(
        [
            ([estimate(case.steps[plan], profile) for plan in case.nanoseconds], case.nanoseconds)
            for case in cases
        ]
    )


def report(title: str, before: Profile, after: Profile, count: int, regrets: list[float]) -> None:
    print(f"{title:24}{'before':>12}{'after':>12}")
    for name, value in after.items():
        if value != before[name]:
            print(f"{name:24}{before[name]:12.10g}{value:12.10g}")
    print(
        f"\nOn {count} convolutions that the fit did not see, the chosen plans took "
        f"{regrets[0]:.1%} longer than the best before, and {regrets[1]:.1%} after."
    )
    if regrets[1] > regrets[0]:
        print("That is no better, so the planner's figures stay as they were.")


def show_progress(share: float) -> None:
    if sys.stderr.isatty():
        bar = "#" * round(40 * share)
        print(f"\r[{bar:40}] {share:4.0%}", end="\n" if share == 1 else "", file=sys.stderr)


def measure_for(seconds: float, profile: Profile) -> list[Case]:
    cases: list[Case] = []
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(MOST_VALUES, np.float32)
    start = time.monotonic()
    with on_one_thread(), planned_for(profile):
        for case in measure(rng, noise, profile, SLOWEST_RATIO):
            cases.append(case)
            share = min((time.monotonic() - start) / seconds, len(cases) / HELD_OUT, 1)
            show_progress(share)
            if share == 1:
                break
    return cases


def tune(arguments: argparse.Namespace) -> None:
    before, untuned = _core.cpu_profile(), _core.known_cpu_profile("this")
    cases = measure_for(arguments.seconds, untuned)
    held_out = cases[::HELD_OUT]
    after = fit([case for index, case in enumerate(cases) if index % HELD_OUT], untuned)
    regrets = [regret(held_out, profile) for profile in (before, after)]
    report("cpu, in nanoseconds", before, after, len(held_out), regrets)
    if regrets[1] <= regrets[0] and not arguments.dry_run:
        _core.set_cpu_profile(after)
        print(f"Stored in {_core.store_cpu_profile()}. Delete that file to undo this.")
