"""Keeps torch.compile out of our classes, without importing torch.

Its tracer, Dynamo, follows a model into any Python that it calls, and there loses the `self` of
the extension's methods.
"""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any, TypeVar, cast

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
