"""The C++ package that comes with the Python one, and what the extension exports."""

import shutil
import sys
from pathlib import Path

import pytest

import planish
from embedding import (
    build_and_run_example,
    build_and_run_programs_of_docs,
    exported_symbols,
    output_of,
)


def test_programs_build_outside_the_tree_against_the_installed_package(tmp_path):
    folder = output_of(sys.executable, "-m", "planish", "--cmake-dir").strip()
    if not any(Path(planish.__file__).parent.parent.glob("planish-*.dist-info")):
        pytest.skip("planish was not installed from a wheel")
    if not shutil.which("cmake"):
        pytest.skip("no cmake")
    build_and_run_example(tmp_path, planish_DIR=folder)
    build_and_run_programs_of_docs(tmp_path / "docs", planish_DIR=folder)


@pytest.mark.skipif(sys.platform != "linux", reason="uses GNU nm")
def test_the_extension_exports_only_its_entry_points():
    if not list(Path(planish.__file__).parent.glob("_core.*.so")):
        pytest.skip("the extension was not linked by CMake")
    assert exported_symbols(planish._core.__file__) == ["PyInit__core", "planish_get_num_threads"]
