"""planish.onnx.InferenceSession."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import warnings
from typing import TYPE_CHECKING, Any

import onnxruntime

import planish
from planish.onnx._graph import Unsuited, load
from planish.onnx._host import run_session
from planish.onnx._pipeline import Pipeline, RegionError

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

# The second only sends its own operators to a server.
_CPU_PROVIDERS = ("CPUExecutionProvider", "AzureExecutionProvider")


class _ThreadLimit:
    """planish has one limit for the process. It is put back when the last run ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs = 0
        self._outside = 0

    @contextlib.contextmanager
    def of(self, threads: int) -> Iterator[None]:
        with self._lock:
            if self._runs == 0:
                self._outside = planish.get_num_threads()
            planish.set_num_threads(threads)
            self._runs += 1
        try:
            yield
        finally:
            with self._lock:
                self._runs -= 1
                if self._runs == 0:
                    planish.set_num_threads(self._outside)


_thread_limit = _ThreadLimit()


class InferenceSession:
    """Stands in for `onnxruntime.InferenceSession`, and runs 1-D convolutions in planish.

    It takes the regions where it expects to gain, and leaves the rest to ONNX Runtime. With a
    `device`, it runs every region that it can there.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        *,
        device: str | None = None,
    ) -> None:
        source = os.fspath(path_or_bytes)
        self._source = source if isinstance(source, bytes) else os.path.abspath(source)
        self._model_path = None if isinstance(source, bytes) else source  # kokoro-onnx reads it
        self._options = sess_options or onnxruntime.SessionOptions()
        self._threads: int = self._options.intra_op_num_threads
        self._device = device
        if device is not None:
            planish.asarray([0], device)  # which names a device that is absent
        self.set_providers(providers, provider_options)

    def set_providers(
        self,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
    ) -> None:
        """Load the model anew, with these providers for the parts that ONNX Runtime runs."""
        self._providers = providers
        if providers and provider_options:
            self._providers = list(zip(providers, provider_options, strict=True))
        vars(self).pop("_whole", None)
        self._pipeline: Pipeline | None = None
        try:
            self._pipeline = self._cut(self._device)
        except (MemoryError, planish.DeviceError):
            raise
        except Exception as error:
            # ONNX Runtime has the last word on whether a model is valid, and raises below if not.
            is_expected = isinstance(error, Unsuited)
            self._reason = str(error) if is_expected else f"it could not be cut: {error!r}"
        self._inputs_from = self._pipeline.entrance if self._pipeline else self._whole
        self._outputs_from = self._pipeline.exit if self._pipeline else self._whole
        self._output_names = [each.name for each in self._outputs_from.get_outputs()]

    def _provider_names(self) -> list[str]:
        given = [each if isinstance(each, str) else each[0] for each in self._providers or ()]
        present = [name for name in given if name in onnxruntime.get_available_providers()]
        return list(dict.fromkeys([*present, "CPUExecutionProvider"]))

    def _cut(self, device: str | None) -> Pipeline:
        if self._options.enable_profiling or self._options.optimized_model_filepath:
            raise Unsuited("the options ask for a file about the whole model")
        others = [name for name in self._provider_names() if name not in _CPU_PROVIDERS]
        if others and device is None:
            raise Unsuited(f"the providers include {others[0]}")
        return Pipeline(load(self._source), self._options, self._providers, device)

    @functools.cached_property
    def _whole(self) -> Any:
        return onnxruntime.InferenceSession(self._source, self._options, self._providers)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Return the named outputs, or all of them. Several threads may call at once."""
        names = output_names or self._output_names
        if self._pipeline is None or not self._pipeline.takes(output_names, input_feed):
            return run_session(self._whole, names, input_feed, run_options)
        try:
            with _thread_limit.of(self._threads) if self._threads > 0 else contextlib.nullcontext():
                values = self._pipeline.run(input_feed, run_options)
        except RegionError as error:
            results = list(self._whole.run(output_names, input_feed, run_options))
            message = f"InferenceSession: ONNX Runtime ran the whole model for this call: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            return results
        return [values[name] for name in names]

    def explain(self, input_feed: Mapping[str, Any] | None = None) -> str:
        """Say who runs each part. Given inputs, run them and also list each region's steps."""
        if self._pipeline is None:
            return f"ONNX Runtime runs the whole model: {self._reason}"
        if input_feed is None:
            return "\n".join(self._pipeline.describe())
        if not self._pipeline.takes(None, input_feed):
            return "ONNX Runtime runs the whole model: these inputs are short, or replace a weight"
        lines: list[str] = []
        self._pipeline.run(input_feed, None, lines)
        return "\n".join(lines)

    def get_inputs(self) -> list[Any]:
        """Return the name, type and shape of each input."""
        return list(self._inputs_from.get_inputs())

    def get_outputs(self) -> list[Any]:
        """Return the name, type and shape of each output."""
        return list(self._outputs_from.get_outputs())

    def get_modelmeta(self) -> Any:
        """Return the model's metadata."""
        return self._inputs_from.get_modelmeta()

    def get_providers(self) -> list[str]:
        """Return the providers of the parts that ONNX Runtime runs."""
        return self._provider_names() if self._pipeline else list(self._whole.get_providers())

    def get_provider_options(self) -> dict[str, Any]:
        """Return the options of each provider."""
        return dict(self._inputs_from.get_provider_options())

    def get_session_options(self) -> Any:
        """Return `sess_options`."""
        return self._options

    def __getattr__(self, name: str) -> Any:
        """ONNX Runtime's other methods, such as `io_binding`, are those of the whole model."""
        if name.startswith("_") or not hasattr(onnxruntime.InferenceSession, name):
            raise AttributeError(f"InferenceSession has no attribute {name!r}")
        return getattr(self._whole, name)
