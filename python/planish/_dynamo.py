"""Keeps torch.compile out of our classes, without importing torch.

Its tracer, Dynamo, follows a model into any Python that it calls, and there loses the `self` of
the extension's methods.
"""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any, TypeVar, cast

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Callable

Function = TypeVar("Function", bound="Callable[..., Any]")


def untraced(function: Function) -> Function:
    """Make torch.compile end its graph at `function`, and run that as plain Python."""
    disabled = None

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal disabled
        if disabled is None and hasattr(sys.modules.get("torch._dynamo"), "disable"):
            disabled = sys.modules["torch._dynamo"].disable(function)
        return (function if disabled is None else disabled)(*args, **kwargs)

    return cast("Function", call)


def _in_python(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        return method(self, *args, **kwargs)

    return call


def install() -> None:
    """Make the named methods of `Array` Python functions, which Dynamo binds rightly."""
    for name, method in list(vars(_core.Array).items()):
        if callable(method) and not name.startswith("_"):
            setattr(_core.Array, name, _in_python(method))
