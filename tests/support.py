"""Measures and inputs that several test files use."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np


def widen(array):
    array = np.asarray(array)
    return array if array.dtype.itemsize > 16 else array.astype(np.complex128)


def relative_error(actual, exact):
    """||actual - exact|| / ||exact||, which is NaN, and so under no bound, if either has a NaN."""
    actual, exact = widen(actual), widen(exact)
    assert actual.shape == exact.shape
    return float(np.linalg.norm((actual - exact).ravel()) / (np.linalg.norm(exact.ravel()) or 1))


def normal(rng, shape, dtype=np.float32):
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values).astype(dtype)


def untidy_forms(x):
    """The values of `x` as users may hold them, by name."""
    spaced = np.zeros([2 * length for length in x.shape], x.dtype)
    every_other = (slice(None, None, 2),) * x.ndim
    spaced[every_other] = x
    unaligned = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    unaligned[...] = x
    read_only = x.copy()
    read_only.flags.writeable = False
    forms = {
        "strided": spaced[every_other],
        "reversed": np.flip(np.flip(x).copy()),
        "fortran": np.asfortranarray(x),
        "unaligned": unaligned,
        "read-only": read_only,
    }
    if x.dtype.kind in "iufc" and x.dtype.isbuiltin == 1:
        forms["byte-swapped"] = x.astype(x.dtype.newbyteorder())
    return forms


def run_python(source, env=None):
    """Runs `source` in a new interpreter, which must succeed, and returns what it printed."""
    find_helpers = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    command = [sys.executable, "-c", find_helpers + textwrap.dedent(source)]
    # OpenBLAS's threads spin, which is very slow on a busy machine.
    env = (env or os.environ) | {"OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=env, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@contextlib.contextmanager
def interrupted(after=0.05):
    """Expects its body to be stopped by a signal that acts as Ctrl-C. For the main thread."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, after)
    try:
        yield
    except KeyboardInterrupt:
        return
    raise AssertionError("the call was not interrupted")


def process_bytes(field):
    """A line of Linux's /proc/self/status, such as VmRSS."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
