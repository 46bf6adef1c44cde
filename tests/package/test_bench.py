"""`python -m planish bench` runs, with whichever peers are here, and checks what it times."""

import json
import subprocess
import sys

import numpy as np
import pytest

from planish._bench import harness
from planish._bench.command import FAMILIES

BRIEF = ["--seconds", "0.0001", "--planning", "0.01", "--threads", "1"]


def bench(*arguments):
    command = [sys.executable, "-m", "planish", "bench", *map(str, arguments), *BRIEF]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_each_family_draws_and_times_cases(tmp_path):
    times = tmp_path / "times.json"
    done = bench("--device", "cpu", "--random", 8, "--largest", 0.02, "--json", times)
    assert done.returncode == 0, done.stderr
    tables = json.loads(times.read_text())
    assert [title.partition(":")[0] for title in tables] == FAMILIES[:-1]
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
