"""Convolutions whose weights are prepared once, and streams over them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from planish import _core
from planish._conv import Activation
from planish._dynamo import untraced
from planish._stream import Stream

if TYPE_CHECKING:
    from collections.abc import Callable

    from planish._conv import Fused, Padding, Setting
    from planish._types import Data, Out, Result

PICKLE_VERSION = 1

# The arguments of a layer that a pickle holds under "options", with their defaults.
OPTIONS = {
    "stride": 1,
    "padding": 0,
    "output_padding": 0,
    "dilation": 1,
    "groups": 1,
    "padding_mode": "zeros",
    "layout": "NCL",
    "pre": None,
    "post": None,
    "algorithm": "auto",
}


class ConvStream(Stream):
    """Runs a layer over a signal that arrives in chunks. Made by the layer's `stream()`."""


def _plain_parameter(value: Any) -> Any:
    if value is None or isinstance(value, float):
        return value
    array = np.array(value)
    array.flags.writeable = False
    return array


def _plain_copy(option: Any) -> Any:
    """`option` as built-in and numpy values that the caller cannot change."""
    if isinstance(option, tuple) and isinstance(option[0], str):
        name, alpha, beta = Activation(*option)
        parameters = (alpha,) if beta is None else (alpha, beta)
        return name, *map(_plain_parameter, parameters)
    return tuple(option) if isinstance(option, list) else option


def _setting(name: str) -> Any:
    """A read-only attribute for an option."""

    def read(layer: _Layer) -> Any:
        option = layer._options[name]
        if not isinstance(option, tuple):
            return option
        if isinstance(option[0], str):
            return Activation(*option)
        return option[0] if len(option) == 1 else option

    return property(read, doc=f"The constructor's `{name}`.")


def _brief(setting: Any) -> str:
    if isinstance(setting, Activation):
        return f"Activation({', '.join(map(_brief, _plain_copy(setting)))})"
    if isinstance(setting, np.ndarray | np.generic):
        return f"<{setting.size} values>" if setting.size > 1 else repr(setting.item())
    return repr(setting)


class _Layer:
    _prepare: Callable[[dict[str, Any]], _core.ConvLayer]
    transposed: bool

    stride: int = _setting("stride")
    padding: Padding = _setting("padding")
    output_padding: int = _setting("output_padding")
    dilation: int = _setting("dilation")
    groups: int = _setting("groups")
    padding_mode: str = _setting("padding_mode")
    layout: str = _setting("layout")
    pre: Fused = _setting("pre")
    post: Fused = _setting("post")
    algorithm: str = _setting("algorithm")

    def _set_up(self, given: dict[str, Any]) -> None:
        self._layer = self._prepare(given)
        self._options = {name: _plain_copy(given[name]) for name in OPTIONS}
        self._lists = [name for name in ("weight", "bias") if isinstance(given[name], list | tuple)]
        self._device: str | None = given["device"]

    @property
    @untraced
    def weight(self) -> np.ndarray:
        """The layer's own copy, read-only."""
        return np.asarray(self._layer.weight())

    @property
    @untraced
    def bias(self) -> np.ndarray | None:
        """The layer's own copy, read-only."""
        bias = self._layer.bias()
        return None if bias is None else np.asarray(bias)

    @property
    def in_channels(self) -> int:
        """The channels of `x`."""
        shape = self.weight.shape
        return int(shape[0] if self.transposed else shape[1] * self.groups)

    @property
    def out_channels(self) -> int:
        """The channels of the result."""
        shape = self.weight.shape
        return int(shape[1] * self.groups if self.transposed else shape[0])

    @property
    def kernel_size(self) -> int:
        """The number of taps."""
        return int(self.weight.shape[2])

    @property
    def device(self) -> str | None:
        """The constructor's `device`."""
        return self._device

    def __repr__(self) -> str:
        shown = {"kernel_size": self.kernel_size} | {
            name: getattr(self, name)
            for name, default in (OPTIONS | {"device": None}).items()
            if getattr(self, name) != default
        }
        if self.bias is None:
            shown["bias"] = False
        settings = ", ".join(f"{name}={_brief(value)}" for name, value in shown.items())
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}, {settings})"

    def __call__(
        self,
        x: Data,
        residual: Data | None = None,
        out: Out | None = None,
        *,
        device: str | None = None,
    ) -> Result:
        """Return `post(conv(pre(x)) + bias) + residual`. Several threads may call at once."""
        device = self._device if device is None else device
        # Not as a bound method, whose `self` torch.compile would lose.
        return _core.ConvLayer.call(self._layer, x, residual, out, device)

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
    transposed = False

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
    transposed = True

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
