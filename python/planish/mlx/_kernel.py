"""What stands in for the callable that `mx.fast.metal_kernel` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import mlx.core as mx

from planish import _core
from planish._errors import KernelError
from planish._metal_kernel import metal_kernel

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence


class Fault(NamedTuple):
    """The fields of planish::KernelFault."""

    kind: str
    buffer: str
    place: str
    report: str
    is_allowed: bool


@dataclass
class Launch:
    kernel: str
    faults: list[Fault] = field(default_factory=list)
    error: str | None = None  # of the KernelError that it raised


# Each is told of every launch once it has ended.
watchers: list[Callable[[Launch], None]] = []


class Kernel:
    def __init__(self, name: str, *definition: Any, device: str | None, **options: Any) -> None:
        self._name = name
        self._device = device
        self._kernel = metal_kernel(name, *definition, **options)

    def __call__(
        self,
        *,
        inputs: Iterable[Any],
        output_shapes: Iterable[Iterable[int]],
        output_dtypes: Iterable[Any],
        grid: Sequence[int],
        threadgroup: Sequence[int],
        template: Iterable[tuple[str, Any]] | None = None,
        init_value: float | None = None,
        verbose: bool = False,
        stream: object = None,
    ) -> list[Any]:
        settings = (
            [tuple(shape) for shape in output_shapes],
            list(output_dtypes),
            grid,
            threadgroup,
            list(template or ()),
            init_value,
            verbose,
        )
        # Without rules that raise, MLX would take the outputs for constants, with no gradient.
        run = mx.custom_function(lambda *arrays: self._launch(arrays, settings))
        run.vjp(self._refuse_derivative)
        run.jvp(self._refuse_derivative)
        outputs: Any = run(*(x if isinstance(x, mx.array) else mx.array(x) for x in inputs))
        return list(outputs)

    def _launch(self, arrays: Sequence[Any], settings: Any) -> list[Any]:
        mx.eval(arrays)
        launch = Launch(self._name)
        faults: list[Any] = []
        try:
            arguments = (self._kernel._kernel, arrays, *settings, self._device, faults)
            outputs = _core.call_kernel(*arguments)
        except KernelError as error:
            launch.error = str(error)
            raise
        finally:
            launch.faults = [Fault(*fault) for fault in faults]
            for watcher in watchers:
                watcher(launch)
        return [mx.array(output) for output in outputs]

    def _refuse_derivative(self, *_: object) -> NoReturn:
        raise ValueError(
            f"{self._name}: a custom kernel has no derivative; give it one with mx.custom_function"
        )
