"""Writes down a live exception, whatever state its program has left it in."""

from __future__ import annotations

import gc
import itertools
import os
import sys
import types

from .hiding import is_hidden
from .sources import files_named_in

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

# The version of the record's layout. `src/record` refuses any other.
VERSION = 1
PROBE_FOLDER = os.path.dirname(__file__) + os.sep


class TooLarge(Exception):
    """The error has more frames than the limit."""


def text_of(value: object) -> str:
    try:
        return str(value).encode("utf-8", "backslashreplace").decode()
    except BaseException:
        return "<exception str() failed>"


def names_of(kind: type) -> Json:
    full = [f"{base.__module__}.{base.__qualname__}" for base in kind.__mro__[1:-1]]
    return {
        "module": text_of(kind.__module__),
        "qualified": text_of(kind.__qualname__),
        "name": text_of(kind.__name__),
        "bases": [text_of(name) for name in full],
    }


def foreign_module(frame: types.FrameType, code: types.CodeType | None = None) -> str | None:
    """The name of the frame's module, if its code is not from that module's file.

    Cython names `numpy/random/mtrand.pyx`, `exec` names `<string>`, and Hypothesis gives its
    wrapper the file of the user's test. None of these says whose the frame is.
    """
    space, code = frame.f_globals, code or frame.f_code
    return None if space.get("__file__") == code.co_filename else space.get("__name__")


def place_of(code: types.CodeType, line: int | None, module: str | None) -> Json:
    """What a record has of any frame."""
    place: Json = {"file": code.co_filename, "function": code.co_name}
    if line is not None and line >= 0:
        place["line"] = line
    if code.co_freevars:
        place["closure"] = {"uses_traceback": "__traceback__" in code.co_names}
    if module is not None:
        place["module"] = text_of(module)
    return place


def position_of(entry: types.TracebackType) -> tuple[int | None, int | None]:
    """The line and column of the entry's instruction, which the `traceback` module prints."""
    positions = getattr(entry.tb_frame.f_code, "co_positions", None)
    if positions is None or entry.tb_lasti < 0:
        return None, None
    after = itertools.islice(positions(), entry.tb_lasti // 2, None)
    line, _, column, _ = next(after, (None, None, None, None))
    return line, column


def entries_of(error: BaseException) -> list[types.TracebackType]:
    entries = []
    entry = error.__traceback__
    while entry is not None:
        if not entry.tb_frame.f_code.co_filename.startswith(PROBE_FOLDER):
            entries.append(entry)
        entry = entry.tb_next
    return entries


def printed_part(entries: list[types.TracebackType]) -> list[types.TracebackType]:
    """The innermost entries, as many as `sys.tracebacklimit` lets the interpreter print."""
    limit = traceback_limit()
    return entries if limit is None else entries[max(len(entries) - limit, 0) :]


def traceback_limit() -> int | None:
    limit = getattr(sys, "tracebacklimit", None)
    return min(max(limit, 0), sys.maxsize) if isinstance(limit, int) else None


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
    if hasattr(type(error), "exceptions") and any(
        kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__
    ):
        links += [("member", member) for member in getattr(error, "exceptions", ())]
    return links


class Recorder:
    """Records one error with all that a traceback prints under it."""

    def __init__(self, max_frames: int = sys.maxsize) -> None:
        self.frames_left = max_frames
        # By `id`, since a reference would keep them alive.
        self.held: dict[int, Json] = {}

    def errors(self, top: BaseException, files: dict[str, Any]) -> list[Json]:
        """The record's `errors`. Adds the files that they name to `files`, with their globals."""
        found, numbers = [top], {id(top): 0}
        errors = []
        for error in found:
            links = []
            for relation, other in links_of(error):
                if numbers.setdefault(id(other), len(found)) == len(found):
                    found.append(other)
                links.append({"relation": relation, "error": numbers[id(other)]})
            message, notes = text_of(error), notes_of(error)
            frames = self.frames_of(error, files)
            kind = names_of(type(error))
            errors.append(dict(type=kind, message=message, notes=notes, frames=frames, links=links))
            for file in files_named_in(message):
                files.setdefault(file, None)
        return errors

    def frames_of(self, error: BaseException, files: dict[str, Any]) -> list[Json]:
        entries = printed_part(entries_of(error))
        self.frames_left -= 1 + len(entries)
        if self.frames_left < 0:
            raise TooLarge
        self.held[id(error)] = {"object": "error"}
        frames = []
        for entry in entries:
            frame = entry.tb_frame
            code = frame.f_code
            self.held[id(frame)] = {"object": "frame", "function": code.co_name}
            files[code.co_filename] = frame.f_globals
            recorded = place_of(code, entry.tb_lineno, foreign_module(frame, code))
            line, column = position_of(entry)
            if line is not None and line != entry.tb_lineno:
                recorded["instruction_line"] = line
            elif column is not None:
                recorded["column"] = column
            if is_hidden(frame, error):
                recorded["hidden"] = True
            frames.append(recorded)
        return frames

    def left_in_cycles(self) -> list[Json]:
        """Which of the recorded objects outlived their last reference. Turns the collector on."""
        flags, before = gc.get_debug(), len(gc.garbage)
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        gc.set_debug(flags)
        kinds = (BaseException, types.FrameType)
        garbage = gc.garbage[before:]
        del gc.garbage[before:]
        gc.enable()
        kept = [item for item in garbage if id(item) in self.held and isinstance(item, kinds)]
        return [self.held[id(item)] for item in kept]
