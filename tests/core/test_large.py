"""Over 2^31 and 2^32 elements: rows on each side of those marks equal the same row done alone."""

import os

import numpy as np
import pytest

import operations
import planish
from support import relative_error

FRAMES = 4096
ROW = operations.CHANNELS * FRAMES

# The most host memory that each takes, in bytes an element.
FOOTPRINTS = {"fft": 4, "layer": 4, "cast": 2, "quantize": 6, "copy": 4, "math": 4, "stft": 13}


@pytest.mark.slow
@pytest.mark.parametrize("name", FOOTPRINTS)
def test_more_than_2_to_the_32_elements(device, name):
    if device == "sim":
        pytest.skip("too large for sim")
    # Every row has its own factor, so that a row read from the wrong place shows.
    rows = 2**32 // ROW + 3
    needed = rows * ROW * (4 + FOOTPRINTS[name])
    if device != "cuda" and needed > 0.7 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        pytest.skip(f"needs {needed >> 30} GiB")
    row = operations.signal(1, FRAMES)
    factors = np.linspace(-1, 2, rows, dtype=np.float32).reshape(-1, 1, 1)
    call, reference, tolerance = operations.OPERATIONS[name]
    result = call(planish.math.multiply(planish.asarray(row, device), factors))
    for index in (0, 2**31 // ROW - 1, 2**31 // ROW + 1, rows - 4, rows - 1):
        exact = reference(row * factors[index])
        assert relative_error(result[index : index + 1], exact) <= tolerance
