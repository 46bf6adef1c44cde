"""The disk cache of compiled kernels, and the compiler that fills it."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import run_python

PROGRAM = """
import planish
from kernel_support import run
try:
    print(run("out[0] = 42;", "cpu")[0])
except planish.DeviceError as error:
    print(error)
"""


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "a folder; $(with) 'odd' characters"


@pytest.fixture
def compiles(tmp_path, cache):
    """Runs the kernel in a new process, and returns how many times it has been compiled in all."""
    log, compiler = tmp_path / "log", tmp_path / "logging c++"
    log.touch()
    compiler.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo "$VERSION" && exit\n'
        f'[ "$1" = -c ] && echo >>"{log}"\nexec "{os.environ.get("PLANISH_CXX", "c++")}" "$@"\n'
    )
    compiler.chmod(0o755)

    def count(version="1"):
        assert run_with(PLANISH_CACHE_DIR=cache, PLANISH_CXX=compiler, VERSION=version) == "42.0"
        return len(log.read_text())

    return count


def run_with(**variables):
    path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    variables = {name: str(value) for name, value in variables.items()}
    return run_python(PROGRAM, os.environ | variables | {"PYTHONPATH": path})


def test_a_kernel_is_compiled_once_for_each_compiler_and_again_if_damaged(compiles, cache):
    assert [compiles(), compiles()] == [1, 1]
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    (file,) = cache.iterdir()
    image = bytearray(file.read_bytes())
    image[len(image) // 2] ^= 1
    file.write_bytes(image)
    assert [compiles(), compiles(), compiles(version="2")] == [2, 2, 3]


def test_a_folder_that_others_can_write_is_neither_read_nor_written(compiles, cache):
    compiles()
    cache.chmod(0o777)
    assert [compiles(), compiles(version="2")] == [2, 3]
    assert len(list(cache.iterdir())) == 1


def test_processes_may_fill_it_at_once(compiles, cache):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(compiles, ["1"] * 3))
    assert len(list(cache.iterdir())) == 1
    assert compiles() == compiles()


def test_it_is_capped_by_removing_only_its_own_oldest_files(compiles, cache):
    cache.mkdir(0o700)
    old, recent, foreign = (
        cache / name
        for name in ("0" * 32 + ".planish-kernel", "1" * 32 + ".planish-kernel", "notes")
    )
    for age, file in enumerate((foreign, old, recent)):
        file.touch()
        os.truncate(file, 200 << 20)
        os.utime(file, (age, age))
    compiles()
    assert (old.exists(), recent.exists(), foreign.exists()) == (False, True, True)


def test_a_missing_compiler_is_explained():
    assert "apt install g++" in run_with(PLANISH_CXX="no-such-compiler")
