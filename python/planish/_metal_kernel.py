"""Users' own Metal kernels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from planish._types import Data, DTypeLike, Result

PICKLE_VERSION = 1


class MetalKernel:
    """A kernel from `metal_kernel`. Several threads may call it at once, and it can be pickled."""

    def __init__(self, *definition: Any) -> None:
        self._kernel = _core.define_kernel(*definition)
        self._definition = tuple(tuple(x) if isinstance(x, list) else x for x in definition)

    def __call__(
        self,
        *,
        inputs: Sequence[Data],
        output_shapes: Sequence[Sequence[int]],
        output_dtypes: Sequence[DTypeLike],
        grid: tuple[int, int, int],
        threadgroup: tuple[int, int, int],
        template: Sequence[tuple[str, bool | int | DTypeLike]] | None = None,
        init_value: float | None = None,
        verbose: bool = False,
        stream: object = None,
        device: str | None = None,
    ) -> list[Result]:
        """Run `grid` threads and return the outputs: numpy arrays, unless an input is an `Array`.

        With no device named, it runs where an input lives, or else on a GPU if there is one, or
        else on "sim", which raises `KernelError` for an access out of bounds or a race.
        `init_value` fills the outputs first. `verbose` prints the generated source.
        `stream` is MLX's, and is ignored: a device runs its work in order.
        """
        return _core.call_kernel(
            self._kernel,
            inputs,
            output_shapes,
            output_dtypes,
            grid,
            threadgroup,
            template,
            init_value,
            verbose,
            device,
            [],
        )

    def __repr__(self) -> str:
        return f"<planish.MetalKernel {self._definition[0]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (PICKLE_VERSION, self._definition)


def _unpickle(version: int, definition: tuple[Any, ...]) -> MetalKernel:
    if version > PICKLE_VERSION:
        raise ValueError(
            f"MetalKernel: this pickle has version {version}, "
            f"but this release reads up to {PICKLE_VERSION}"
        )
    return MetalKernel(*definition)


def metal_kernel(
    name: str,
    input_names: Sequence[str],
    output_names: Sequence[str],
    source: str,
    header: str = "",
    ensure_row_contiguous: bool = True,
    atomic_outputs: bool = False,
    compile_options: Mapping[str, str] | None = None,
) -> MetalKernel:
    """Return a kernel whose body is `source`, as `mlx.core.fast.metal_kernel` does.

    The signature is generated: a pointer for each input and output, and each attribute and each
    `x_shape`, `x_strides` and `x_ndim` that the body names. `header` goes before the kernel.
    `compile_options` may have a "math_mode" for Apple's compiler: "safe", "relaxed" or "fast".
    """
    options = dict(compile_options or {})
    math_mode = options.pop("math_mode", "safe")
    if options:
        raise ValueError(f"metal_kernel: compile_options has unknown keys: {list(options)}")
    return MetalKernel(
        name,
        input_names,
        output_names,
        source,
        header,
        ensure_row_contiguous,
        atomic_outputs,
        math_mode,
    )
