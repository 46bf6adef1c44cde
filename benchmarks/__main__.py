"""Every listed and drawn case, beside every peer. The arguments are those of `planish bench`."""

import argparse
import importlib
import pkgutil

import planish
from benchmarks import cases
from planish.__main__ import describe
from planish._bench import command

FAMILIES = {
    module.name: importlib.import_module(f"{cases.__name__}.{module.name}")
    for module in pkgutil.iter_modules(cases.__path__)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    command.add_arguments(parser, FAMILIES)
    arguments = parser.parse_args()
    describe()
    try:
        command.bench(arguments, FAMILIES)
    except (ValueError, planish.DeviceError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
