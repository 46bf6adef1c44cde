"""What every stream shares."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING, Any, Self

from planish._dynamo import untraced

if TYPE_CHECKING:
    from collections.abc import Callable

    from planish._types import Data, Out, Result


class Stream:
    """Takes a signal in chunks. If a call raises, the stream is as it was before it."""

    def __init__(self, start: Any) -> None:
        self._start = self._state = start
        self._is_busy = False
        # One for each process, since a forked child may inherit a lock that nobody will release.
        self._locks: dict[int, threading.RLock] = {}

    def __call__(self, chunk: Data, out: Out | None = None) -> Result:
        """Take a chunk of any length, and return every result that later chunks cannot change."""
        return self._advance(lambda state: state.call(chunk, out))

    def flush(self) -> Result:
        """End the signal, and return the remaining results. The next chunk starts another."""
        return self._advance(lambda state: state.flush())

    def reset(self) -> None:
        """Forget the signal so far. The next chunk starts another."""
        self._advance(lambda _: (None, self._start))

    def copy(self) -> Self:
        """Return a stream that goes on from the same point by itself, and shares the weights."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _is_busy=False, _locks={})
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def _advance(self, step: Callable[[Any], tuple[Result, Any]]) -> Result:
        earlier: list[Any] = []
        try:
            return self._step_alone(step, earlier)
        except BaseException:
            # Ctrl-C may be raised as late as the release of the lock, or in torch's wrapper.
            if earlier:
                self._state = earlier[0]
            raise

    @untraced
    def _step_alone(self, step: Callable[[Any], tuple[Result, Any]], earlier: list[Any]) -> Result:
        """Appends the state that it starts from to `earlier`."""
        pid = os.getpid()
        with self._locks.get(pid) or self._locks.setdefault(pid, threading.RLock()):
            if self._is_busy:
                raise RuntimeError(
                    f"{type(self).__name__}: the stream is in the middle of another call, "
                    "which a signal handler or a fork has interrupted"
                )
            earlier.append(self._state)
            self._is_busy = True
            try:
                result, self._state = step(self._state)
            finally:
                self._is_busy = False
        return result
