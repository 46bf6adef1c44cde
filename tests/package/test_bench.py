"""Both benchmark commands run, with whichever peers are here, and check what they time."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from planish._bench import harness

BRIEF = ["--seconds", "0.0001", "--planning", "0.01", "--threads", "1"]
FAMILIES = {"fft", "conv", "convolve", "signal", "cast", "copy", "math", "quantize"}


def bench(*arguments, module="planish bench"):
    command = [sys.executable, "-m", *module.split(), *map(str, arguments), *BRIEF]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize("module", ["planish bench", "benchmarks"])
def test_each_family_draws_and_times_cases(module, tmp_path):
    times = tmp_path / "times.json"
    done = bench("--device=cpu", "--random=8", "--largest=0.02", "--json", times, module=module)
    assert done.returncode == 0, done.stderr
    tables = json.loads(times.read_text())
    assert {title.partition(":")[0] for title in tables} >= FAMILIES
    assert all(row["planish"] > 0 for table in tables.values() for row in table.values())
    assert "geometric mean" in done.stdout


def test_the_crossover_gives_a_verdict_for_each_operation(gpu):
    done = bench("crossover", "--device", gpu, "--largest", 0.004)
    assert done.returncode == 0, done.stderr
    assert f"Where {gpu} overtakes cpu" in done.stdout
    assert done.stdout.count("\n- ") == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ffts"], "no family is called 'ffts'"),
        (["fft", "--device", "tpu"], "got 'tpu'"),
        (["crossover", "--device", "cpu"], "has none to use"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    done = bench(*arguments)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_wrong_result_is_never_timed():
    exact = np.ones(4)
    race = harness.Race(lambda: exact * 1.001, {}, harness.check_relative_error(exact, 1e-6))
    with pytest.raises(AssertionError, match="planish is off by"):
        harness.run(race, harness.Setting(), 0.001)


def test_a_wrong_peer_is_named_and_left_out(capsys):
    exact = np.ones(4)
    peers = {"right": exact.copy, "wrong": lambda: -exact}
    race = harness.Race(exact.copy, peers, harness.check_relative_error(exact, 1e-6))
    assert set(harness.run(race, harness.Setting(), 0.001).typical) == {"planish", "right"}
    assert "wrong is left out" in capsys.readouterr().err


def test_the_package_imports_only_the_command_that_runs():
    command = [sys.executable, "-X", "importtime", "-m", "planish", "--cmake-dir"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "planish._core" in imported
    assert "planish._bench" not in imported
    assert "planish._check" not in imported
