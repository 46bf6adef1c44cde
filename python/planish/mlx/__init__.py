"""Runs the custom Metal kernels of an MLX program where MLX has no Metal."""

from __future__ import annotations

import functools

__all__ = ["install"]


def install(device: str | None = None) -> None:
    """Make `mx.fast.metal_kernel` run its kernels on `device`, and MLX report a Metal GPU.

    Call it before the program makes its kernels, which is often on import. With no device named,
    kernels run on a GPU if there is one, or else on "sim"; where MLX has Metal, nothing changes.
    MLX's own operations stay where they were. `mx.compile` is turned off, since a kernel runs as
    soon as it is called, and needs the values of its inputs.
    """
    import mlx.core as mx

    import planish
    from planish.mlx import _gpu, _kernel

    if device is None and _gpu.HAS_METAL:
        return
    if device is not None:
        planish.asarray([False], device)  # raises now for a device that is unknown or absent
    mx.fast.metal_kernel = functools.partial(_kernel.Kernel, device=device)
    mx.disable_compile()
    mx.enable_compile = lambda: None
    _gpu.pretend()
