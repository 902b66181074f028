"""Writes down a live exception, whatever state its program has left it in."""

from __future__ import annotations

import gc
import itertools
import sys
import types

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

# The probe runs as the main module, until a program takes that name.
PROBE_GLOBALS = vars(sys.modules["__main__"])


class ExceptionInfo:
    """What a callable `__tracebackhide__` expects of pytest's class of this name."""

    def __init__(self, error: BaseException) -> None:
        self.value = error
        self.type = type(error)
        self.typename = self.type.__name__
        self.tb = error.__traceback__

    def errisinstance(self, kinds: Any) -> bool:
        return isinstance(self.value, kinds)


def text_of(value: object) -> str:
    try:
        return str(value).encode("utf-8", "backslashreplace").decode()
    except BaseException:
        return "<exception str() failed>"


def is_hidden(frame: types.FrameType, error: BaseException) -> bool:
    for scope in (frame.f_locals, frame.f_globals):
        try:
            flag = scope["__tracebackhide__"]
        except Exception:
            continue
        try:
            return bool(flag(ExceptionInfo(error)) if callable(flag) else flag)
        except Exception:
            return False
    return False


def column_of(entry: types.TracebackType) -> int | None:
    frame = entry.tb_frame
    positions = getattr(frame.f_code, "co_positions", None)
    if positions is None or entry.tb_lasti < 0:
        return None
    after = itertools.islice(positions(), entry.tb_lasti // 2, None)
    line, _, column, _ = next(after, (None, None, None, None))
    # Filters rebuild an entry from the frame's last instruction, which a `finally` moves on.
    is_stale = line != entry.tb_lineno and entry.tb_lasti == frame.f_lasti
    return None if is_stale else column


def source_in_memory(file: str, line: int | None) -> str | None:
    """The line of a file that only `linecache` has. Rust reads those on disk."""
    cached = getattr(sys.modules.get("linecache"), "cache", {}).get(file, ())
    if len(cached) < 4 or cached[1] is not None or not line or line > len(cached[2]):
        return None
    return text_of(cached[2][line - 1])


def entries_of(error: BaseException) -> list[types.TracebackType]:
    entries = []
    entry = error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_globals is not PROBE_GLOBALS:
            entries.append(entry)
        entry = entry.tb_next
    return entries


def printed_part(entries: list[types.TracebackType]) -> list[types.TracebackType]:
    """The innermost entries, as many as `sys.tracebacklimit` lets the interpreter print."""
    limit = getattr(sys, "tracebacklimit", None)
    if not isinstance(limit, int):
        return entries
    return entries[-limit:] if limit > 0 else []


def notes_of(error: BaseException) -> list[str]:
    try:
        notes = getattr(error, "__notes__", None) or []
    except Exception:
        return []
    return [text_of(note) for note in (notes if isinstance(notes, (list, tuple)) else [notes])]


def links_of(error: BaseException) -> list[tuple[str, BaseException]]:
    """The errors that a traceback would print with this one."""
    links = []
    if error.__cause__ is not None:
        links.append(("cause", error.__cause__))
    elif error.__context__ is not None and not error.__suppress_context__:
        links.append(("context", error.__context__))
    # By name, to take in the backport that Python 3.9 and 3.10 use.
    if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        links += [("member", member) for member in getattr(error, "exceptions", ())]
    return links


def record(top: BaseException, limits: Json, held: dict[int, str]) -> Json:
    """Lists the errors flat, each after the one it hangs under. Notes their objects in `held`."""
    errors: list[Json] = []
    size = 0
    pending: list[tuple[BaseException, Any, tuple[int, ...]]] = [(top, None, ())]
    for error, link, above in pending:
        entries = printed_part(entries_of(error))
        size += 1 + len(entries)
        if len(above) >= limits["nesting"]:
            return {"over": f"errors nested more than {limits['nesting']} deep"}
        if size > limits["frames"]:
            return {"over": f"more than {limits['frames']} frames"}
        held[id(error)] = "the error"
        frames = []
        for entry in entries:
            frame, line = entry.tb_frame, entry.tb_lineno
            file, function = frame.f_code.co_filename, frame.f_code.co_name
            held[id(frame)] = f"the frame of `{function}`"
            line_or_none = line if line is not None and line >= 0 else None
            source = source_in_memory(file, line_or_none)
            hidden = is_hidden(frame, error)
            frames.append((file, line_or_none, function, column_of(entry), source, hidden))
        kind = type(error)
        names = [text_of(name) for name in (kind.__module__, kind.__qualname__, kind.__name__)]
        message, notes = text_of(error), notes_of(error)
        errors.append(dict(link=link, names=names, message=message, notes=notes, frames=frames))
        above += (id(error),)
        for relation, other in links_of(error):
            if id(other) not in above:
                pending.append((other, (len(errors) - 1, relation), above))
    return {"errors": errors}


def left_in_cycles(held: dict[int, str]) -> list[str]:
    """Which of the error's objects outlived its last reference."""
    gc.set_debug(gc.DEBUG_SAVEALL)
    gc.collect()
    kinds = (BaseException, types.FrameType)
    return [held[id(item)] for item in gc.garbage if id(item) in held and isinstance(item, kinds)]
