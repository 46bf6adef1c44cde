"""`python -m planish` prints what a bug report needs."""

import argparse
import platform
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

import planish
from planish._bench import command
from planish._check import check


def describe() -> None:
    print(f"planish {planish.__version__}")
    print(f"Python {platform.python_version()} on {platform.platform()}")
    print(f"numpy {np.__version__}, ml_dtypes {ml_dtypes.__version__}")
    print(f"instruction set: {planish.instruction_set()}; threads: {planish.get_num_threads()}")
    print(f"devices: {', '.join(planish.devices())}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m planish", description=__doc__)
    parser.add_argument("--cmake-dir", action="store_true", help="print the C++ package's folder")
    commands = parser.add_subparsers(dest="command")
    checker = commands.add_parser("check", help="test each device against float64 references")
    checker.add_argument("devices", nargs="*", help="test only these; a missing one is a failure")
    command.add_arguments(
        commands.add_parser("bench", help="time this machine beside other libraries")
    )
    arguments = parser.parse_args()
    if arguments.cmake_dir:
        print(Path(planish._core.__file__).parent / "lib" / "cmake" / "planish")
        return 0
    describe()
    try:
        if arguments.command == "bench":
            command.bench(arguments)
        if arguments.command == "check":
            print()
            return 0 if check(arguments.devices or planish.devices()) else 1
    except (ValueError, planish.DeviceError) as error:
        parser.error(str(error))
    return 0


if __name__ == "__main__":
    sys.exit(main())
