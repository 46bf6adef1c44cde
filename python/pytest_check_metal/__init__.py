"""`pytest --check-metal`: runs a suite's MLX kernels on planish's checking simulator.

pytest loads this for every run in the environment, so it is no part of the planish package, and
imports nothing until it sees its flag.
"""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("planish").addoption(
        "--check-metal",
        action="store_true",
        help="run mx.fast.metal_kernel on planish's simulator, and fail a test whose kernel faults",
    )


def _start(config: pytest.Config) -> None:
    if config.pluginmanager.has_plugin("planish-checks"):
        return
    from planish.mlx._pytest import Checks

    config.pluginmanager.register(Checks(), "planish-checks")


# A conftest.py may import the kernels, so this comes before any is loaded.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.check_metal:
        _start(early_config)


# The workers of pytest-xdist are given their options only later.
def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("check_metal"):
        _start(config)
