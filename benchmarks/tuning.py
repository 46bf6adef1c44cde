"""Starts from a wrong profile, tunes, and races the planner's choices against every forced plan."""

import argparse
import itertools
import os
import statistics
import tempfile
from functools import partial

import numpy as np

import planish
from planish import _core, _tune, _tune_gpu
from planish._bench.operands import log_uniform, pick

SLOWEST_RATIO = 30  # by the built-in profile, of the plans that race
SIZES_OF_A_LAYER = 12  # about, on a GPU


def excess(profiles: dict[str, _tune.Profile], count: int) -> dict[str, float]:
    """For each profile, its unforced time over the best forced plan's, on cases of another seed."""
    rng = np.random.default_rng(1)
    noise = rng.standard_normal(_tune.MOST_VALUES, np.float32)
    ratios: dict[str, list[float]] = {name: [] for name in profiles}
    with _tune.planned_for(profiles["built in"]):
        cases = _tune.measure(rng, noise, profiles["built in"], SLOWEST_RATIO)
        for case in itertools.islice(cases, count):
            call = _tune.call_of(case.sizes, noise)
            assert call is not None
            for name, profile in profiles.items():
                with _tune.planned_for(profile):
                    ratios[name].append(
                        _tune.least_nanoseconds(call) / min(case.nanoseconds.values())
                    )
    return {name: statistics.geometric_mean(values) for name, values in ratios.items()}


def on_cpu(seconds: float, count: int) -> dict[str, float]:
    built_in = _core.known_cpu_profile("this")
    rng = np.random.default_rng(0)
    steps = _tune.steps_of({})["sliding"]
    wrong = built_in | {name: built_in[name] * rng.choice([0.2, 5]) for name in steps}
    _core.set_cpu_profile(wrong)
    _tune.tune(argparse.Namespace(seconds=seconds, dry_run=False))
    planish.set_num_threads(1)
    return excess({"wrong": wrong, "built in": built_in, "tuned": _core.cpu_profile()}, count)


def draw_layer(rng: np.random.Generator) -> dict:
    """One for which several shaders are a fair choice."""
    channels = pick(rng, [32, 48, 64, 128])
    kinds = [
        {"groups": log_uniform(rng, 1, 64), "taps": log_uniform(rng, 16, 8000)},
        {"inputs": log_uniform(rng, 2, 32), "outputs": pick(rng, [1, 2, 4]), "taps": 48},
        {"inputs": channels, "outputs": channels, "taps": log_uniform(rng, 3, 40)},
    ]
    return pick(rng, kinds)


def on_gpu(device: str, seconds: float, count: int) -> dict[str, float]:
    built_in = _core.untuned_gpu_profile(device)
    rng = np.random.default_rng(0)
    fitted = [name for name in built_in if name not in _tune_gpu.UNFITTED]
    wrong = built_in | {name: built_in[name] * rng.choice([0.2, 5]) for name in fitted}
    _core.set_gpu_profile(device, wrong)
    _tune_gpu.tune(device, seconds, stores=True)
    profiles = {"wrong": wrong, "built in": built_in, "tuned": _core.gpu_profile(device)}

    timer = partial(
        _tune_gpu.time_layer, device, rng.standard_normal(_tune.MOST_VALUES, np.float32)
    )
    layers = [draw_layer(rng) for _ in range(count // SIZES_OF_A_LAYER)]
    cases = list(_tune_gpu.measure(device, built_in, timer, layers))
    return {name: 1 + _tune_gpu.regret(device, cases, each) for name, each in profiles.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=60, help="to tune for")
    parser.add_argument("--cases", type=int, default=200)
    arguments = parser.parse_args()
    race = on_cpu if arguments.device == "cpu" else partial(on_gpu, arguments.device)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PLANISH_CONFIG_DIR"] = folder
        for name, ratio in race(arguments.seconds, arguments.cases).items():
            print(f"{name}: {ratio:.3f} times the best forced plan")


if __name__ == "__main__":
    main()
