"""What the two ways of watching a program have in common, and how either raises an error in it."""

from __future__ import annotations

import sys
import types

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    ErrorAt = Callable[[types.FrameType], "BaseException | None"]
    OnRaise = Callable[[types.FrameType, BaseException, types.TracebackType], None]

getframe = sys._getframe


class Calls:
    """Hears of each function that starts, and may have it raise an error."""

    def is_wanted(self, file: str) -> bool:
        """Whether to hear of the functions in this file at all. The answer must not change."""
        raise NotImplementedError

    def started(self, frame: types.FrameType) -> bool:
        """Whether to be asked for an error at each line of this frame."""
        raise NotImplementedError

    def error_at(self, frame: types.FrameType) -> BaseException | None:
        """The error to raise in place of the frame's current line."""
        raise NotImplementedError


class Raiser(map):  # type: ignore[type-arg]
    """Raises its error when it is called with any arguments, and adds no frame to the traceback.

    A Python function that raised would be the traceback's last frame, and the framework's filter
    would see it. Here only built-in functions run: looking up `__call__` takes the next item, and
    that throws the error into a generator which has already ended.
    """

    __call__ = property(next)

    def __new__(cls, error: BaseException) -> Raiser:
        ended = (nothing for nothing in range(0))
        list(ended)
        # The list gives up the error, or it would outlive a reference cycle that `cycle` looks for.
        return super().__new__(cls, ended.throw, map(list.pop, [[error]]))


class Trap:
    """A trace function for one frame, which raises the error that `error_at` gives at a line."""

    def __init__(self, error_at: ErrorAt, frame: types.FrameType) -> None:
        self.error_at, self.frame = error_at, id(frame)

    @property
    def __call__(self) -> Any:
        frame = getframe(1)
        error = self.error_at(frame) if id(frame) == self.frame else None
        return (lambda *event: None) if error is None else Raiser(error)
