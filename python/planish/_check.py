"""`python -m planish check`: each operation on each device, against numpy in float64."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import planish

# What planish gave on the device, and the exact values.
Outcome = tuple[Any, Any]


class Case(NamedTuple):
    name: str
    tolerance: float
    run: Callable[[str], Outcome]


def _noise(*shape: int, dtype: Any = np.float32) -> Any:
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def _fft(rows: int, n: int, device: str) -> Outcome:
    x = _noise(rows, 2 * n).view(np.complex64)
    return planish.fft.fft(x, device=device), np.fft.fft(x.astype(np.complex128))


def _rfft(rows: int, n: int, device: str) -> Outcome:
    x = _noise(rows, n)
    return planish.fft.rfft(x, device=device), np.fft.rfft(x.astype(np.float64))


def _conv1d(channels: int, groups: int, taps: int, dtype: Any, device: str) -> Outcome:
    x = _noise(channels, 300, dtype=dtype)
    weight = _noise(channels, channels // groups, taps, dtype=dtype)
    windows = sliding_window_view(x.astype(np.float64).reshape(groups, -1, 300), taps, axis=-1)
    filters = weight.astype(np.float64).reshape(groups, -1, channels // groups, taps)
    exact = np.einsum("goik,gitk->got", filters, windows).reshape(channels, -1)
    return planish.conv1d(x, weight, groups=groups, device=device), exact


def _cast(dtype: Any, device: str) -> Outcome:
    x = _noise(9001)
    return planish.cast(x, dtype, device=device), x.astype(dtype)


def _format(name: str, device: str) -> Outcome:
    x = np.resize(np.array([-8, 2, 0, 1, -3, 6, 4], np.float32), (300, 64))  # exact in each format
    parts = planish.formats.encode(x, name, device=device)
    return planish.formats.decode(parts, name, device=device), x


def _math(name: str, device: str) -> Outcome:
    x = np.abs(_noise(9001))
    return getattr(planish.math, name)(x, device=device), getattr(np, name)(x.astype(np.float64))


def _queued_copy(device: str) -> Outcome:
    x = _noise(130, 70)
    return planish.copy(planish.asarray(x, device).transpose()), x.T


CASES = [
    Case("fft 1024", 6e-7, partial(_fft, 8, 1024)),
    Case("fft 1009", 6e-7, partial(_fft, 8, 1009)),
    Case("fft 65536", 6e-7, partial(_fft, 1, 65536)),
    Case("rfft 400", 6e-7, partial(_rfft, 30, 400)),
    Case("conv1d dense", 5e-6, partial(_conv1d, 48, 1, 5, np.float32)),
    Case("conv1d float16", 1e-3, partial(_conv1d, 48, 1, 5, np.float16)),
    Case("conv1d depthwise", 5e-6, partial(_conv1d, 32, 32, 4, np.float32)),
    Case("cast float16", 0, partial(_cast, np.float16)),
    Case("cast float8_e4m3fn", 0, partial(_cast, ml_dtypes.float8_e4m3fn)),
    Case("gguf_q4_0", 0, partial(_format, "gguf_q4_0")),
    Case("mlx_mxfp4", 0, partial(_format, "mlx_mxfp4")),
    Case("exp", 1e-6, partial(_math, "exp")),
    Case("sin", 1e-6, partial(_math, "sin")),
    Case("queued copy", 0, _queued_copy),
]


def _relative_error(outcome: Outcome) -> float:
    actual, exact = (np.asarray(values).astype(np.complex128) for values in outcome)
    return float(np.linalg.norm(actual - exact) / np.linalg.norm(exact))


def check(devices: Sequence[str]) -> bool:
    """Print a table of relative errors, then each failure's message. Return whether all passed."""
    print(f"| {'case':18} | limit |" + "".join(f" {device:12} |" for device in devices))
    print("|---" * (2 + len(devices)) + "|")
    failures: dict[str, None] = {}
    for case in CASES:
        row = f"| {case.name:18} | {case.tolerance:<5.0e} |"
        for device in devices:
            try:
                error = _relative_error(case.run(device))
            except (planish.DeviceError, planish.KernelError, MemoryError) as failure:
                failures[f"{device}: {failure}"] = None
                row += f" {'FAILED':12} |"
                continue
            passed = error <= case.tolerance
            if not passed:
                failures[f"{device}: {case.name} is wrong"] = None
            row += f" {error:<7.1e} {'ok' if passed else 'BAD':4} |"
        print(row, flush=True)
    print("", *(failures or ["All passed."]), sep="\n")
    return not failures
