"""Reads `__tracebackhide__` by pytest's rules."""

from __future__ import annotations

import re
import types

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

FLAG = "__tracebackhide__"


class Entry:
    """One item of `ExceptionInfo.traceback`."""

    def __init__(self, entry: types.TracebackType) -> None:
        self.name = entry.tb_frame.f_code.co_name
        self.path = entry.tb_frame.f_code.co_filename
        # pytest counts lines from 0.
        self.lineno = entry.tb_lineno - 1
        self.locals = entry.tb_frame.f_locals


class ExceptionInfo:
    """What a callable `__tracebackhide__` expects of pytest's class of this name."""

    def __init__(self, error: BaseException) -> None:
        self.value = error
        self.type = type(error)
        self.typename = self.type.__name__
        self.tb = error.__traceback__

    @property
    def traceback(self) -> list[Entry]:
        entries, entry = [], self.tb
        while entry is not None:
            entries.append(Entry(entry))
            entry = entry.tb_next
        return entries

    def errisinstance(self, kinds: Any) -> bool:
        return isinstance(self.value, kinds)

    def exconly(self, tryshort: bool = False) -> str:
        import traceback

        return "".join(traceback.format_exception_only(self.type, self.value)).rstrip()

    def match(self, regexp: str | re.Pattern[str]) -> bool:
        text = "\n".join([str(self.value), *getattr(self.value, "__notes__", [])])
        return re.search(regexp, text) is not None


def is_hidden(frame: types.FrameType, error: BaseException) -> bool:
    for scope in (frame.f_locals, frame.f_globals):
        try:
            flag = scope[FLAG]
        except Exception:
            continue
        try:
            return bool(flag(ExceptionInfo(error)) if callable(flag) else flag)
        except Exception:
            return False
    return False
