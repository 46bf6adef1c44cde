"""Runs each test that takes `device` or `gpu` on every device, and says which were missing."""

import os
import zlib
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import planish

# So that no test plans from what `planish tune` has stored for this user.
os.environ["PLANISH_CONFIG_DIR"] = os.devnull

ALL_DEVICES = ["cpu", "sim", "cuda", "metal"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")
    parser.addoption("--devices", help="test only these, e.g. cpu,cuda; a missing one is a failure")


def pytest_generate_tests(metafunc):
    named = metafunc.config.getoption("--devices")
    devices = named.split(",") if named else ALL_DEVICES
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", devices, indirect=True)
    if "gpu" in metafunc.fixturenames:
        metafunc.parametrize("gpu", [name for name in devices if name != "cpu"], indirect=True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("slow: pass --slow")


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, where pytest's own summary has one for each test."""
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    if reasons:
        terminalreporter.section("skipped")
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:5} {reason}")


def present(request):
    try:
        planish.asarray(np.zeros(1, np.float32), request.param)
    except planish.DeviceError as error:
        if request.config.getoption("--devices"):
            raise
        pytest.skip(f"no {request.param} device ({error})")
    return request.param


@pytest.fixture
def device(request):
    return present(request)


@pytest.fixture
def gpu(request):
    return present(request)


@pytest.fixture
def rng(request):
    """Seeded by the test's name."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def set_threads():
    """planish.set_num_threads, undone after the test. It must not move work to `metal`."""
    before = planish.get_num_threads()
    planish.set_default_device("cpu")
    yield planish.set_num_threads
    planish.set_num_threads(before)
    planish.set_default_device(None)
