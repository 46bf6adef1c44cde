"""Convolutions whose weights are prepared once, and streams over them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from planish import _core
from planish._stream import Stream

if TYPE_CHECKING:
    from collections.abc import Callable

    from planish._conv import Fused, Padding, Setting
    from planish._types import Data, Out, Result

PICKLE_VERSION = 1

# The arguments of a layer that a pickle holds under "options".
OPTIONS = (
    "stride",
    "padding",
    "output_padding",
    "dilation",
    "groups",
    "padding_mode",
    "layout",
    "pre",
    "post",
    "algorithm",
)


class ConvStream(Stream):
    """Runs a layer over a signal that arrives in chunks. Made by the layer's `stream()`."""


def _plain_copy(option: Any) -> Any:
    """`option` as built-in and numpy values that the caller cannot change."""
    if isinstance(option, tuple) and isinstance(option[0], str):
        name, alpha = option
        return name, alpha if alpha is None or isinstance(alpha, float) else np.array(alpha)
    return tuple(option) if isinstance(option, list) else option


class _Layer:
    _prepare: Callable[[dict[str, Any]], _core.ConvLayer]

    def _set_up(self, given: dict[str, Any]) -> None:
        self._layer = self._prepare(given)
        self._options = {name: _plain_copy(given[name]) for name in OPTIONS}
        self._lists = [name for name in ("weight", "bias") if isinstance(given[name], list | tuple)]
        self._device = given["device"]

    @property
    def weight(self) -> np.ndarray:
        """The layer's own copy, read-only."""
        return np.asarray(self._layer.weight())

    @property
    def bias(self) -> np.ndarray | None:
        """The layer's own copy, read-only."""
        bias = self._layer.bias()
        return None if bias is None else np.asarray(bias)

    def __call__(
        self,
        x: Data,
        residual: Data | None = None,
        out: Out | None = None,
        *,
        device: str | None = None,
    ) -> Result:
        """Return `post(conv(pre(x)) + bias) + residual`. Several threads may call at once."""
        return self._layer.call(x, residual, out, self._device if device is None else device)

    def stream(self, *, device: str | None = None) -> ConvStream:
        """Return a stream, whose results joined are those of one call on the whole signal."""
        return ConvStream(_core.ConvStream(self._layer, self._device if device is None else device))

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = {
            "version": PICKLE_VERSION,
            "weight": self.weight,
            "bias": self.bias,
            "options": self._options,
            "device": self._device,
        }
        # As arrays, these would no longer take the dtype of the data.
        return state | {name: state[name].tolist() for name in self._lists}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > PICKLE_VERSION:
            raise ValueError(
                f"{type(self).__name__}: this pickle has version {state['version']}, "
                f"but this release reads up to {PICKLE_VERSION}"
            )
        self._set_up(state | state["options"])


class Conv1d(_Layer):
    """`conv1d` with its own copy of the weights, which are packed on first use and then kept."""

    _prepare = staticmethod(_core.prepare_conv1d)

    def __init__(
        self,
        weight: Data,
        bias: Data | None = None,
        stride: Setting = 1,
        padding: Padding = 0,
        dilation: Setting = 1,
        groups: int = 1,
        *,
        padding_mode: str = "zeros",
        layout: str = "NCL",
        pre: Fused = None,
        post: Fused = None,
        algorithm: str = "auto",
        device: str | None = None,
    ) -> None:
        self._set_up(locals() | {"output_padding": 0})


class ConvTranspose1d(_Layer):
    """`conv_transpose1d` with its own copy of the weights, as in `Conv1d`."""

    _prepare = staticmethod(_core.prepare_conv_transpose1d)

    def __init__(
        self,
        weight: Data,
        bias: Data | None = None,
        stride: Setting = 1,
        padding: Padding = 0,
        output_padding: Setting = 0,
        groups: int = 1,
        dilation: Setting = 1,
        *,
        padding_mode: str = "zeros",
        layout: str = "NCL",
        pre: Fused = None,
        post: Fused = None,
        algorithm: str = "auto",
        device: str | None = None,
    ) -> None:
        self._set_up(locals())
