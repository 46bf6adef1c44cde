"""Element-wise operations on real-looking data, in every layout.

A SIMD kernel may take a slower path when any one lane needs it. The other lanes must not notice.
"""

import numpy as np
import pytest
from test_math import ARITHMETIC, FUNCTIONS, UNARY, assert_accurate

import planish
import realistic
from exact import DOUBLE, DTYPES, assert_same, exact_cast

ROWS, LENGTH, VICTIM = 6, 203, 2


def clean_and_spoiled(rng, dtype):
    rows = realistic.lines(rng, ROWS, LENGTH, dtype)
    changed = rows.copy()
    changed[VICTIM], places = realistic.spoiled(rng, rows[VICTIM])
    untouched = np.ones(rows.shape, bool)
    untouched[VICTIM, places] = False
    return rows, changed, untouched


@pytest.mark.parametrize("name", FUNCTIONS + ARITHMETIC)
def test_an_element_depends_on_neither_its_neighbours_nor_the_layout(rng, device, name):
    function = getattr(planish.math, name)
    for dtype in ["float32", "float64"] if device == "cpu" else ["float32"]:
        rows, changed, untouched = clean_and_spoiled(rng, dtype)
        others = [] if name in UNARY else [realistic.lines(rng, ROWS, LENGTH, dtype)]
        if dtype == "float32":
            assert_accurate(name, device, *(x.ravel() for x in (changed, *others)))
        clean = function(rows, *others, device=device)
        for laid_out in zip(*map(realistic.arrangements, [changed, *others]), strict=True):
            restore = laid_out[0][2]
            result = restore(function(*(x for x, _, _ in laid_out), device=device))
            assert_same(result[untouched], clean[untouched])


@pytest.mark.parametrize("target", DTYPES)
def test_casts_are_exact(rng, device, target):
    if device != "cpu" and target in DOUBLE:
        pytest.skip("float64 runs only on cpu")
    for source in ["float32", "float64"] if device == "cpu" else ["float32"]:
        _, rows, _ = clean_and_spoiled(rng, source)
        for x, _, restore in realistic.arrangements(rows):
            assert_same(restore(planish.cast(x, target, device=device)), exact_cast(rows, target))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
def test_copies_keep_every_bit(rng, device, dtype):
    _, rows, _ = clean_and_spoiled(rng, dtype)
    for x, _, restore in realistic.arrangements(rows):
        assert realistic.same_bits(restore(planish.copy(x, device=device)), rows)
        out = np.zeros(x.shape[::-1], dtype).T[::-1]
        assert realistic.same_bits(restore(planish.copy(x, out=out, device=device)), rows)
