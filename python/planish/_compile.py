"""planish.compile."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from planish import _core, _placeholders, _recipes
from planish._dynamo import untraced
from planish._stream import Stream

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from planish._types import Data, Out

    Spec = tuple[tuple[int, ...], str]  # a shape and a dtype

# Traces for one kind of call, which differ in lengths that the function fixes.
_KEPT_TRACES = 16


def _is_array(value: Any) -> bool:
    return not isinstance(value, np.generic) and (
        hasattr(value, "__dlpack__") or hasattr(value, "__array__")
    )


def _flatten(value: Any, arrays: list[Any]) -> Any:
    """Move the arrays in nested tuples, lists and dicts to `arrays`, and return what is left."""
    if _is_array(value):
        arrays.append(value)
        return ("array",)
    if type(value) is dict:
        return "dict", tuple((key, _flatten(item, arrays)) for key, item in value.items())
    if isinstance(value, tuple | list):
        return type(value), tuple(_flatten(item, arrays) for item in value)
    return "constant", type(value), value


def _rebuild(form: Any, arrays: Iterator[Any]) -> Any:
    kind = form[0]
    if kind == "array":
        return next(arrays)
    if kind == "constant":
        return form[2]
    if kind == "dict":
        return {key: _rebuild(item, arrays) for key, item in form[1]}
    return getattr(kind, "_make", kind)(_rebuild(item, arrays) for item in form[1])


class _Trace(NamedTuple):
    program: _core.Program
    specs: list[Spec]  # of the inputs that were traced
    results: Any  # the form of what the function returned


class Compiled:
    """A function of planish calls that runs as one program. Made by `compile`."""

    def __init__(self, function: Callable[..., Any] | None, device: str | None = None) -> None:
        self._function = function
        self._device = device
        self._traces: dict[Any, list[_Trace]] = {}  # by the form of the arguments
        self._stored: list[dict[str, Any]] = []  # in place of a function, after unpickling

    @untraced
    def __call__(
        self, *args: Any, out: Out | None = None, device: str | None = None, **kwargs: Any
    ) -> Any:
        """Return what the function does. `out` is for its first result."""
        arrays: list[Any] = []
        form = _flatten((args, kwargs), arrays)
        if any(isinstance(x, _core.Array) and x.device == "placeholder" for x in arrays):
            return self._call_function(form, arrays)
        if not arrays:
            raise TypeError("compile: the function needs an array among its arguments")
        device = device or self._device
        for trace in self._traces.get(form, ()):
            results: Any = trace.program.call(arrays, out, device)
            if results is not None:
                break
        else:
            trace = self._trace(form, list(map(_core.spec_of, arrays)))
            results = trace.program.call(arrays, out, device)
        return _rebuild(trace.results, iter(results))

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """Make a decorated method a compiled function of each instance."""
        if instance is None or not inspect.isfunction(self._function):
            return self
        bound = compile(self._function.__get__(instance, owner), device=self._device)
        return vars(instance).setdefault(self._function.__name__, bound)

    def explain(self, *args: Any, device: str | None = None, **kwargs: Any) -> str:
        """Run it, and describe each step: what was fused into it, and its method."""
        arrays: list[Any] = []
        form = _flatten((args, kwargs), arrays)
        specs = list(map(_core.spec_of, arrays))
        trace = self._find(form, specs) or self._trace(form, specs)
        return trace.program.explain(arrays, device or self._device)

    def stream(self, *, axis: int | None = None, device: str | None = None) -> CompiledStream:
        """Return a stream of a function of one array. Joined, its results are those of one call.

        `axis` is time. Left out, it is the last that the function takes at any length.
        """
        for trace in self._traces.get(_ONE_ARRAY, ())[:1]:
            self._start_stream(trace.specs[0], axis)  # which names what cannot stream
        return CompiledStream(_StreamState(self, axis, device or self._device))

    def _find(self, form: Any, specs: list[Spec]) -> _Trace | None:
        for trace in self._traces.get(form, ()):
            try:
                trace.program.check(specs)
            except ValueError:
                continue
            return trace
        return None

    def _call_function(self, form: Any, placeholders: list[Any]) -> Any:
        if self._function is not None:
            args, kwargs = _rebuild(form, iter(placeholders))
            return self._function(*args, **kwargs)
        ranks = [x.ndim for x in placeholders]
        recipes = [each for each in self._stored if (each["form"], each["ranks"]) == (form, ranks)]
        if not recipes:
            raise TypeError("compile: this function was stored for other kinds of argument")
        for recipe in recipes[:-1]:
            try:
                return _rebuild(recipe["results"], iter(_recipes.replay(recipe, placeholders)))
            except ValueError:
                continue
        return _rebuild(recipes[-1]["results"], iter(_recipes.replay(recipes[-1], placeholders)))

    def _trace(self, form: Any, specs: list[Spec]) -> _Trace:
        tracer = _core.Tracer()
        try:
            returned = self._call_function(form, list(map(tracer.add_input, specs)))
        except Exception as error:
            _placeholders.name_the_line(error)
            raise
        outputs: list[Any] = []
        results = _flatten(returned, outputs)
        trace = _Trace(tracer.finish(outputs), specs, results)
        self._traces[form] = [trace, *self._traces.get(form, ())][:_KEPT_TRACES]
        return trace

    def _start_stream(self, chunk: Spec, axis: int | None) -> tuple[_core.ProgramStream, Any]:
        shape, dtype = chunk
        rank = len(shape)
        axes = (
            range(rank)[::-1]
            if axis is None
            else [np.lib.array_utils.normalize_axis_index(axis, rank)]
        )
        long = {
            each: [((*shape[:each], _core.LONG_SIGNAL, *shape[each + 1 :]), dtype)] for each in axes
        }
        for each, specs in long.items():
            if trace := self._find(_ONE_ARRAY, specs):
                return trace.program.stream(each), trace.results
        errors = []
        for each, specs in long.items():
            try:
                trace = self._trace(_ONE_ARRAY, specs)
            except ValueError as error:
                errors.append(error)
            else:
                return trace.program.stream(each), trace.results
        raise ValueError(
            f"stream: the function takes no long signal like a chunk of shape {shape}: {errors[:1]}"
        )

    def __getstate__(self) -> dict[str, Any]:
        """Store the traces, or the function if there are none yet."""
        recipes = self._stored or [
            trace.program.recipe()
            | {
                "form": form,
                "ranks": [len(shape) for shape, _ in trace.specs],
                "results": trace.results,
            }
            for form, traces in self._traces.items()
            for trace in traces
        ]
        function: Any = None if recipes else self._function
        # The name of a decorated function now belongs to this object.
        if function is not None and _find_global(function) is self:
            function = (function.__module__, function.__qualname__)
        return {
            "version": _recipes.VERSION,
            "recipes": recipes,
            "function": function,
            "device": self._device,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > _recipes.VERSION:
            raise ValueError(
                f"compile: this pickle has version {state['version']}, "
                f"but this release reads up to {_recipes.VERSION}"
            )
        function = state["function"]
        if isinstance(function, tuple):
            function = getattr(importlib.import_module(function[0]), function[1])
        Compiled.__init__(self, function, state["device"])
        self._stored = state["recipes"]


_ONE_ARRAY = _flatten(((np.zeros(0),), {}), [])


def _find_global(function: Any) -> Any:
    module = sys.modules.get(getattr(function, "__module__", ""))
    return getattr(module, getattr(function, "__qualname__", ""), None)


class _StreamState(NamedTuple):
    """A stream at one point of its signal. The first chunk says what to trace."""

    compiled: Compiled
    axis: int | None
    device: str | None
    stream: _core.ProgramStream | None = None
    results: Any = None

    def call(self, chunk: Data, out: Out | None) -> tuple[Any, _StreamState]:
        stream, form = self.stream, self.results
        if stream is None:
            stream, form = self.compiled._start_stream(_core.spec_of(chunk), self.axis)
        results, stream = stream.call(chunk, out, self.device)
        return _rebuild(form, iter(results)), _StreamState(*self[:3], stream, form)

    def flush(self) -> tuple[Any, _StreamState]:
        if self.stream is None:
            raise ValueError("stream: the stream has had no chunk to flush")
        return _rebuild(self.results, iter(self.stream.flush())), _StreamState(*self[:3])


class CompiledStream(Stream):
    """Runs a compiled function over a signal that arrives in chunks. Made by its `stream()`."""


def compile(function: Callable[..., Any], *, device: str | None = None) -> Compiled:
    """Return `function`, which takes arrays and calls planish, as one fused program.

    It is traced with placeholders at the first call, and then takes any batch and any length.
    Other arrays that it uses are copied at that time. Arguments that are not arrays are constants:
    each new value is traced anew. Works as a decorator.
    """
    compiled = Compiled(function, device)
    functools.update_wrapper(compiled, function, updated=())
    return compiled
