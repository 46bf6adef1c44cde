"""Runs a kernel's body with little ceremony."""

import numpy as np

import planish


def run(source, device, inputs=None, *, out=(1,), dtype=np.float32, grid=1, group=None, **options):
    """The one output, `out`. `grid` and `group` may be lengths along x."""
    inputs = inputs or {}
    call_options = {
        k: options.pop(k) for k in ("template", "init_value", "verbose") if k in options
    }
    kernel = planish.metal_kernel("test", list(inputs), ["out"], source, **options)
    grid = (grid, 1, 1) if isinstance(grid, int) else grid
    group = (group, 1, 1) if isinstance(group, int) else group or (min(grid[0], 256), 1, 1)
    (result,) = kernel(
        inputs=list(inputs.values()),
        output_shapes=[out],
        output_dtypes=[dtype],
        grid=grid,
        threadgroup=group,
        device=device,
        **call_options,
    )
    return np.asarray(result)
