"""Prints what a bug report needs, or runs a command."""

import argparse
import platform
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

import planish


def describe() -> None:
    print(f"planish {planish.__version__}")
    print(f"Python {platform.python_version()} on {platform.platform()}")
    print(f"numpy {np.__version__}, ml_dtypes {ml_dtypes.__version__}")
    print(f"instruction set: {planish.instruction_set()}; threads: {planish.get_num_threads()}")
    print(f"devices: {', '.join(planish.devices())}")


def check(parser: argparse.ArgumentParser, words: list[str]) -> int:
    from planish._check import check

    parser.add_argument("devices", nargs="*", help="test only these; a missing one is a failure")
    devices = parser.parse_args(words).devices
    describe()
    print()
    return 0 if check(devices or planish.devices()) else 1


def bench(parser: argparse.ArgumentParser, words: list[str]) -> int:
    from planish._bench import command

    command.add_arguments(parser)
    arguments = parser.parse_args(words)
    describe()
    command.bench(arguments)
    return 0


def convert(parser: argparse.ArgumentParser, words: list[str]) -> int:
    try:
        from planish._convert import command
    except ModuleNotFoundError as error:
        parser.exit(1, f"{parser.prog} needs {error.name}: install planish's 'convert' extra\n")

    command.add_arguments(parser)
    return command.convert(parser.parse_args(words))


def tune(parser: argparse.ArgumentParser, words: list[str]) -> int:
    from planish import _tune, _tune_gpu

    parser.add_argument("--seconds", type=float, default=60, help="how long to measure, in all")
    parser.add_argument("--device", help="only this one; by default, cpu and any real GPU")
    parser.add_argument("--dry-run", action="store_true", help="print the profiles, and store none")
    arguments = parser.parse_args(words)
    if not 0 < arguments.seconds < float("inf"):
        raise ValueError(f"--seconds must be positive, got {arguments.seconds}")
    devices = (
        [arguments.device] if arguments.device else [d for d in planish.devices() if d != "sim"]
    )
    arguments.seconds /= len(devices)
    for device in devices:
        if device == "cpu":
            _tune.tune(arguments)
        else:
            _tune_gpu.tune(device, arguments.seconds, not arguments.dry_run)
    return 0


# Each command imports its own code, so that none waits for another's.
COMMANDS = {
    "check": (check, "test each device against float64 references"),
    "bench": (bench, "time this machine beside other libraries"),
    "convert": (convert, "convert a model's weights to another number format"),
    "tune": (tune, "time this machine, and store the profiles that planners then use"),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="planish", description=__doc__)
    parser.add_argument("--cmake-dir", action="store_true", help="print the C++ package's folder")
    commands = parser.add_subparsers(dest="command")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    arguments, words = parser.parse_known_args()
    if arguments.command is None:
        parser.parse_args()  # refuses what is left over
        if arguments.cmake_dir:
            print(Path(planish._core.__file__).parent / "lib" / "cmake" / "planish")
        else:
            describe()
        return 0
    run, summary = COMMANDS[arguments.command]
    parser = argparse.ArgumentParser(prog=f"planish {arguments.command}", description=summary)
    try:
        return run(parser, words)
    except (ValueError, planish.DeviceError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
