"""Reads what sample_plans.cpp prints."""

import os
import subprocess
from typing import NamedTuple

from places import BUILD


class Call(NamedTuple):
    name: str
    builds: list[tuple[str, tuple[int, ...]]]  # an entry point and its constants
    dispatches: list[tuple[str, int]]  # an entry point and its threads


def sample_calls(machine, batch):
    printed = subprocess.check_output(
        [BUILD / "planish_sample_plans", str(batch)],
        env=os.environ | {"PLANISH_GPU_PROFILE": machine},
        text=True,
    )
    calls = []
    for kind, *words in map(str.split, printed.splitlines()):
        if kind == "call":
            calls.append(Call(" ".join(words), [], []))
        elif kind == "build":
            calls[-1].builds.append((words[1], tuple(map(int, words[2:]))))
        else:
            calls[-1].dispatches.append((words[0], int(words[1])))
    return calls
