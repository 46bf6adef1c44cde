"""The stored form of a compiled function: its traced calls, which are made again when it is loaded.

Version 1 of a recipe is a dict. Its values are numbered, and None is an input that was left out.

    inputs     the numbers of the array arguments
    constants  an Array for each of some numbers
    steps      (name, keywords, numbers of its inputs, numbers of its results, place in the source)
    guards     (number of a length, the value that it must have)
    outputs    the numbers of the results
    device     the one that a call named, or None

A step with keywords is a call of the public function of that name, in which slice(i, None) stands
for its input i. One with none is a view or a length, as `_core.record` takes them.
"""

from __future__ import annotations

from typing import Any

import planish
from planish import _core, _placeholders

VERSION = 1

_LAYERS = {"Conv1d": "conv1d", "ConvTranspose1d": "conv_transpose1d"}


def _function_named(name: str) -> Any:
    name = _LAYERS.get(name, name)
    modules = (planish, planish.fft, planish.math, planish.signal, planish.formats)
    return next(found for module in modules if callable(found := getattr(module, name, None)))


def _with_inputs(value: Any, inputs: list[Any]) -> Any:
    if isinstance(value, tuple):
        return tuple(_with_inputs(item, inputs) for item in value)
    return inputs[value.start] if isinstance(value, slice) else value


def replay(recipe: dict[str, Any], placeholders: list[_core.Array]) -> list[Any]:
    """Make the recipe's calls on new placeholders, and return its outputs."""
    values: dict[Any, Any] = {None: None, **recipe["constants"]}
    values.update(zip(recipe["inputs"], placeholders, strict=True))
    try:
        for name, keywords, numbers, outputs, place in recipe["steps"]:
            _placeholders.replaying.place = place
            inputs = [values[number] for number in numbers]
            if keywords:
                given = {key: _with_inputs(value, inputs) for key, value in keywords.items()}
                results = _function_named(name)(**given, device=recipe["device"])
            else:
                results = _core.record(name, inputs)
            results = results if isinstance(results, tuple) else (results,)
            values.update(zip(outputs, results, strict=True))
    except Exception as error:
        _placeholders.name_the_line(error, _placeholders.replaying.place)
        raise
    finally:
        _placeholders.replaying.place = ""
    for number, length in recipe["guards"]:
        if (found := _core.fix_length(values[number])) != length:
            raise ValueError(
                f"compile: this function was stored for a length of {length}, not {found}"
            )
    return [values[number] for number in recipe["outputs"]]
