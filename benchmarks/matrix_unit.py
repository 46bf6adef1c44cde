"""Times dense layers through cblas_sgemm, with scipy's OpenBLAS standing in for Accelerate.

With a product that does nothing, what is left is the cost that a faster matrix unit cannot lower.
"""

import ctypes
from functools import partial
from pathlib import Path

import numpy as np
import scipy
import torch

import planish
from planish import _core
from planish._tune import forced_plan, least_nanoseconds, planned_for

LAYERS = [(96, 4096, 5), (384, 3000, 3), (128, 8192, 11), (512, 1000, 7)]  # channels, frames, taps


def main() -> None:
    (path,) = Path(scipy.__file__).parents[1].glob("scipy.libs/libscipy_openblas-*")
    openblas = ctypes.CDLL(str(path))
    openblas.scipy_openblas_set_num_threads(1)
    planish.set_num_threads(1)
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)

    print("| layer | vectors, us | OpenBLAS | no product | torch's im2col |\n|---|---|---|---|---|")
    for channels, frames, taps in LAYERS:
        x = rng.standard_normal((1, channels, frames), np.float32)
        weight = rng.standard_normal((channels, channels, taps), np.float32)
        unfold = partial(torch.nn.functional.unfold, torch.from_numpy(x)[:, :, None], (1, taps))
        for layout, data in {"NCL": x, "NLC": x.swapaxes(1, 2).copy()}.items():
            call = partial(planish.Conv1d(weight, layout=layout), planish.asarray(data))
            with forced_plan("per_tap"):
                times = [least_nanoseconds(call)]
            for function in (openblas.scipy_cblas_sgemm, ctypes.CDLL(None).abs):
                _core.set_sgemm(ctypes.cast(function, ctypes.c_void_p).value or 0)
                with planned_for(_core.cpu_profile() | {"matrix_product": 0.1}):  # noqa: SIM117
                    with forced_plan("per_tap_matrix"):
                        times.append(least_nanoseconds(call))
            times.append(least_nanoseconds(unfold))
            cells = " | ".join(f"{time / 1000:.0f}" for time in times)
            print(f"| {channels} x {frames}, K {taps}, {layout} | {cells} |")


if __name__ == "__main__":
    main()
