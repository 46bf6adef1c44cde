"""Starts from a wrong profile, tunes, and races the planner's choices against every forced plan."""

import argparse
import itertools
import os
import statistics
import tempfile

import numpy as np

import planish
from planish import _core, _tune

SLOWEST_RATIO = 30  # by the built-in profile, of the plans that race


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="to tune for")
    parser.add_argument("--cases", type=int, default=200)
    arguments = parser.parse_args()

    built_in = _core.known_cpu_profile("this")
    rng = np.random.default_rng(0)
    steps = _tune.steps_of({})["sliding"]
    wrong = built_in | {name: built_in[name] * rng.choice([0.2, 5]) for name in steps}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PLANISH_CONFIG_DIR"] = folder
        _core.set_cpu_profile(wrong)
        _tune.tune(argparse.Namespace(seconds=arguments.seconds, dry_run=False))

    planish.set_num_threads(1)
    profiles = {"wrong": wrong, "built in": built_in, "tuned": _core.cpu_profile()}
    for name, ratio in excess(profiles, arguments.cases).items():
        print(f"{name}: {ratio:.3f} times the best forced plan")


if __name__ == "__main__":
    main()
