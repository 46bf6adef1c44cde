"""What `pytest --check-metal` does: see the pytest_check_metal package for the flag itself."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import pytest

from planish._errors import DeviceError
from planish.mlx import install

if TYPE_CHECKING:
    from collections.abc import Generator

    from planish.mlx._kernel import Launch


class Checks:
    def __init__(self) -> None:
        try:
            install("sim")
        except (ImportError, DeviceError) as error:
            advice = " Try: pip install 'mlx[cpu]'" if isinstance(error, ImportError) else ""
            raise pytest.UsageError(f"--check-metal: {error}.{advice}") from error
        from planish.mlx._kernel import watchers

        watchers.append(self._record)
        self._launches: Counter[str] = Counter()
        self._faults: dict[str, list[str]] = {}  # by kernel, as the table shows them
        self._unclaimed: list[str] = []  # the reports that have yet to fail a test
        self._outside_tests: list[str] = []

    def _record(self, launch: Launch) -> None:
        faults = [
            f"{fault.kind}{fault.buffer and ':'}{fault.buffer} at {fault.place or '?'}"
            + (" (allowed)" if fault.is_allowed else "")
            for fault in launch.faults
        ]
        # A program may try a kernel to see whether it compiles, so that fails no test by itself.
        if launch.error and not faults:
            faults = [launch.error.removeprefix(f"{launch.kernel}: ").partition(":\n")[0]]
        elif launch.error:
            self._unclaimed.append(launch.error)
        self._add(launch.kernel, 1, faults)

    def _add(self, kernel: str, launches: int, faults: list[str]) -> None:
        self._launches[kernel] += launches
        self._faults[kernel] = list(dict.fromkeys(self._faults.get(kernel, []) + faults))

    def _claim(self) -> list[str]:
        reports, self._unclaimed = list(dict.fromkeys(self._unclaimed)), []
        return reports

    def pytest_runtest_logstart(self) -> None:
        self._outside_tests += self._claim()

    # A fault fails its test even if the program catches the error, to fall back on other code.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        reports = self._claim()
        if reports and not report.failed and not hasattr(report, "wasxfail"):
            report.outcome = "failed"
            report.longrepr = "\n\n".join(reports)
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Takes in what a worker of pytest-xdist found."""
        rows, outside_tests = getattr(node, "workeroutput", {}).get("planish", ([], []))
        for row in rows:
            self._add(*row)
        self._outside_tests += outside_tests

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._outside_tests += self._claim()
        if hasattr(session.config, "workeroutput"):
            rows = [(name, count, self._faults[name]) for name, count in self._launches.items()]
            session.config.workeroutput["planish"] = (rows, self._outside_tests)
        if self._outside_tests and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("Metal kernels")
        for report in dict.fromkeys(self._outside_tests):
            terminalreporter.line(f"Outside any test, {report}\n", red=True)
        if not self._launches:
            terminalreporter.line("No kernel was launched, so none was checked.", yellow=True)
            return
        width = max(len("kernel"), *map(len, self._launches))
        terminalreporter.line(f"{'kernel':{width}}  launches  faults")
        for kernel, launches in sorted(self._launches.items()):
            start = f"{kernel:{width}}  {launches:8}"
            for fault in self._faults[kernel] or ["none"]:
                terminalreporter.line(f"{start}  {fault}")
                start = " " * len(start)
