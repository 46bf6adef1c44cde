"""Each way to install, from the last commit and outside the checkout. Each compiles the library."""

import os
import re
import resource
import sys
import zipfile

import pytest

from embedding import build_and_run_example, exported_symbols, output_of
from pages import ROOT

CLANG = os.environ.get("CLANG", "clang++")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run_and_say_cost(what, *command, **variables):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output_of(*command, env=ENVIRONMENT | variables)
    print(f"\n{what}: {sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.0f} CPU-s")


@pytest.fixture
def python(tmp_path):
    """Of a new virtual environment."""
    output_of(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv/bin/python"


def check_installed(python, folder):
    output_of(python, "-m", "planish", "check", "cpu", cwd=folder, env=ENVIRONMENT)
    package = output_of(python, "-m", "planish", "--cmake-dir", cwd=folder, env=ENVIRONMENT).strip()
    assert package.startswith(str(folder))
    build_and_run_example(folder, planish_DIR=package)


def test_a_wheel_from_the_sdist_with_gcc(python, tmp_path):
    output_of("git", "clone", ROOT, tmp_path / "clone")
    command = [sys.executable, "-m", "build", "--outdir", tmp_path, tmp_path / "clone"]
    run_and_say_cost("sdist and wheel with GCC", *command, CXX="g++")
    (wheel,) = tmp_path.glob("*.whl")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB")
    assert wheel.stat().st_size <= 10e6
    with zipfile.ZipFile(wheel) as archive:
        notices = [archive.read(name) for name in archive.namelist() if "/licenses/" in name]
        assert {"planish/_core.pyi", "planish/py.typed"} <= set(archive.namelist())
    for holder in (b"Wenzel Jakob", b"Goetghebuer-Planchon", b"NumPy Developers"):
        assert any(holder in notice for notice in notices)
    output_of(python, "-m", "pip", "install", wheel, env=ENVIRONMENT)
    check_installed(python, tmp_path)


def test_pip_from_git_with_clang(python, tmp_path):
    commit = output_of("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    command = [python, "-m", "pip", "install", "--no-cache-dir", f"git+{ROOT.as_uri()}@{commit}"]
    run_and_say_cost("pip install with Clang", *command, CXX=CLANG)
    check_installed(python, tmp_path)


def test_add_subdirectory_then_install_a_shared_library_with_no_python(tmp_path):
    build_and_run_example(
        tmp_path / "parent",
        PLANISH_SOURCE=ROOT,
        PLANISH_INSTALL="ON",
        PLANISH_ONLY_ISA="baseline",
        BUILD_SHARED_LIBS="ON",
        CMAKE_BUILD_TYPE="None",
        CMAKE_CXX_FLAGS="-ffast-math",
        CMAKE_DISABLE_FIND_PACKAGE_Python="ON",
    )
    output_of("cmake", "--install", tmp_path / "parent/build", "--prefix", tmp_path / "prefix")
    build_and_run_example(tmp_path / "user", CMAKE_PREFIX_PATH=tmp_path / "prefix")

    headers = "".join(path.read_text() for path in (tmp_path / "prefix").rglob("*.h"))
    (library,) = (tmp_path / "prefix").rglob("libplanish.so")
    symbols = exported_symbols(library)
    assert symbols
    for symbol in symbols:
        name = re.match(r"(?:[a-z ]+ for )?planish::([\w:]+)", symbol)
        assert name, symbol
        assert all(re.search(rf"\b{part}\b", headers) for part in re.findall(r"\w+", name[1])), (
            symbol
        )
