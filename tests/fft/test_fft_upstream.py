"""planish.fft as a stand-in for numpy.fft, and as a backend for scipy.fft."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
from fft_support import ONE_AXIS, SEVERAL_AXES, reference, signal_for

import planish
from support import relative_error

SUITES = {
    "numpy": ["numpy.fft.tests"],
    "scipy": [
        *(
            f"scipy.fft.tests.test_{name}"
            for name in ("basic", "multithreading", "fftlog", "real_transforms")
        ),
        "scipy.fft._pocketfft.tests.test_real_transforms",
    ],
}

# docs/fft.md gives the reason for each.
DIFFERENCES = {
    "numpy": {
        "test_identity_long_short",
        "test_identity_long_short_reversed",
        "test_fft_bad_out",
        "test_ifft",
        "test_fftn_out_and_s_interaction",
        "test_s_axes_none",
        "test_s_axes_none_2D",
        "test_s_contains_none",
    },
    "scipy": {"test_multiprocess"},
}


@pytest.mark.slow
@pytest.mark.parametrize("library", SUITES)
def test_their_own_tests_fail_only_where_we_say(library, tmp_path):
    path = [str(Path(__file__).parent), *map(os.path.abspath, sys.path)]
    env = os.environ | {"UPSTREAM": library, "PYTHONPATH": os.pathsep.join(path), "COLUMNS": "200"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "redirect_upstream", "--pyargs"]
    report = subprocess.run(
        command + SUITES[library], capture_output=True, text=True, env=env, cwd=tmp_path
    ).stdout
    assert int(re.search(r"(\d+) passed", report)[1]) > 100
    assert set(re.findall(r"^FAILED \S*::(\w+)", report, re.MULTILINE)) <= DIFFERENCES[library]


@pytest.mark.parametrize("name", ONE_AXIS + SEVERAL_AXES)
def test_scipy_hands_its_transforms_to_planish(rng, name):
    x = signal_for(name, rng, (6, 10))
    with scipy.fft.set_backend(planish.fft, only=True), planish.trace() as calls:
        result = getattr(scipy.fft, name)(x, norm="ortho", workers=2, overwrite_x=True)
    assert [call.operation for call in calls] == [name]
    assert relative_error(result, reference(name, x, norm="ortho")) <= 6e-7


@pytest.mark.parametrize("name", ["dct", "idct", "dst", "idst", "dctn", "idctn", "dstn", "idstn"])
def test_scipy_hands_its_cosine_transforms_to_planish(rng, name):
    x = rng.standard_normal((6, 10))
    arguments = (x, 3, 8, 0, "ortho", False, 2)
    with scipy.fft.set_backend(planish.fft, only=True), planish.trace() as calls:
        result = getattr(scipy.fft, name)(*arguments, orthogonalize=False)
    assert [call.operation for call in calls] == [name]
    assert relative_error(result, getattr(scipy.fft, name)(*arguments, orthogonalize=False)) < 3e-15


def test_the_backend_declines_what_it_does_not_implement():
    x = np.ones((2, 4))
    with scipy.fft.set_backend(planish.fft), planish.trace() as calls:
        assert scipy.fft.dct(x.astype(np.longdouble))[0, 0] == 8
        with pytest.raises(ValueError, match="all axes must be unique"):
            scipy.fft.fftn(x, axes=(0, -2))
        with pytest.raises(NotImplementedError, match="plan"):
            scipy.fft.fft(x, plan=object())
    assert not calls


def test_scipy_does_what_its_global_backend_declines():
    x = np.arange(1.0, 9).reshape(2, 4)
    declined = [
        lambda: scipy.fft.fht(x, 0.1, 0.5),
        lambda: scipy.fft.fft(x.astype(object)),
        lambda: scipy.fft.rfft(x.astype(np.longdouble)),
    ]
    expected = [call() for call in declined]
    scipy.fft.set_global_backend(planish.fft)
    try:
        for call, values in zip(declined, expected, strict=True):
            np.testing.assert_allclose(call(), values, atol=1e-12, strict=True)
        with pytest.raises(ValueError, match="all axes must be unique"):
            scipy.fft.fftn(x, axes=(0, -2))
        with planish.trace() as calls:
            scipy.fft.fft(x)
        assert len(calls) == 1
    finally:
        scipy.fft.set_global_backend("scipy", try_last=True)


def test_a_caller_who_wants_only_planish_hears_what_it_declines():
    with scipy.fft.set_backend(planish.fft, only=True), pytest.raises(NotImplementedError):
        scipy.fft.fht(np.ones(4), 0.1, 0.5)
