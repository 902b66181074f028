"""Lists the calls that other code makes to the user's functions, and makes one of them fail.

`src/check/routes.rs` decides which of the calls are routes through the framework.
"""

from __future__ import annotations

import binascii
import builtins
import linecache
import os
import sys
import types

from .errors import PROBE_FOLDER, foreign_module, place_of
from .hiding import FLAG
from .raising import Calls

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

# How many frames above a callback tell one call from another.
MAX_DEPTH = 200
MAX_CALLS = 20_000


class TwoArgumentError(Exception):
    """A filter that rebuilds an error as `type(error)(message)` fails on this one."""

    __module__ = "__main__"

    def __init__(self, key: str, reason: str) -> None:
        super().__init__(f"injected error for {key}: {reason}")


def make_error(kind: str) -> BaseException:
    """A new error of one of the kinds that `src/check/routes.rs` lists."""
    error: BaseException
    if kind == "KeyError":
        error = KeyError("injected key")
    elif kind == "OSError":
        error = OSError(5, "injected failure", "injected.txt")
    elif kind == "TwoArgumentError":
        error = TwoArgumentError("a key", "a reason")
    elif kind == "ExceptionGroup":
        members = [ValueError("first injected member"), TypeError("second injected member")]
        error = vars(builtins)[kind]("injected group", members)
    else:
        error = ValueError("injected error")
        error.__cause__ = LookupError("injected cause")
        if sys.version_info >= (3, 11):
            error.add_note("injected note")
    error.__context__ = sys.exc_info()[1]
    return error


def is_autograph_preamble(frame: types.FrameType) -> bool:
    """Whether a converted function is at a line that stands for none of the user's statements."""
    file, line = frame.f_code.co_filename, frame.f_lineno
    if "__autograph_generated_file" not in file or frame.f_code.co_name == "<lambda>":
        return False
    caller = frame.f_back
    while caller is not None:
        if caller.f_code.co_name == "converted_call":
            origins = getattr(caller.f_locals.get("converted_f"), "ag_source_map", {})
            lines = {place.lineno for place in origins if place.filename == file}
            if lines:
                return line not in lines or "ag__.FunctionScope(" in linecache.getline(file, line)
        caller = caller.f_back
    return False


def folder_of(path: str) -> str:
    """`path` as the start of those under it. A case's `cases/../lib.py` is not under `cases`."""
    return os.path.normpath(path) + os.sep


class Callbacks(Calls):
    """Lists each distinct call. With a `target`, it makes the first such call fail instead.

    `own` are the program and whatever else is the user's, even in the framework's folder.
    A target has the `signature` of a listed call, and the name of an `error`.
    """

    def __init__(self, roots: Json, own: list[str], target: Json | None = None) -> None:
        packages = [place for places in roots["packages"].values() for place in places]
        others = [*packages, roots["standard_library"], PROBE_FOLDER]
        self.others = tuple(folder_of(place) for place in others)
        self.own = tuple(folder_of(place) for place in own)
        self.temp = os.path.join(os.environ.get("TMPDIR", "/tmp"), "")
        self.target = target
        self.is_users: dict[str, bool] = {}
        self.file_names: dict[str, str] = {}
        self.signatures: dict[tuple[types.CodeType, ...], str] = {}
        self.calls: list[Json] = []
        self.has_fired = False

    def is_wanted(self, file: str) -> bool:
        if file not in self.is_users:
            is_installed = "-packages" in file or folder_of(file).startswith(self.others)
            is_own = folder_of(file).startswith(self.own)
            self.is_users[file] = os.path.isabs(file) and (is_own or not is_installed)
        return self.is_users[file]

    def started(self, frame: types.FrameType) -> bool:
        file, caller = frame.f_code.co_filename, frame.f_back
        if self.has_fired or caller is None or caller.f_code.co_filename == file:
            return False
        stack = [frame]
        while caller is not None and len(stack) < MAX_DEPTH:
            stack.append(caller)
            above = caller.f_code.co_filename
            if above == file or (self.is_wanted(above) and folder_of(above).startswith(self.own)):
                break
            caller = caller.f_back
        codes = tuple(each.f_code for each in stack)
        if codes not in self.signatures and len(self.calls) <= MAX_CALLS:
            self.signatures[codes] = " ".join(map(self.name_of, codes))
            frames = [self.frame_json(each) for each in reversed(stack)]
            frames[-1]["line"] = frame.f_code.co_firstlineno
            names = {"signature": self.signatures[codes], "callback": self.name_of(codes[0])}
            self.calls.append({**names, "frames": frames})
        return self.target is not None and self.signatures.get(codes) == self.target["signature"]

    def error_at(self, frame: types.FrameType) -> BaseException | None:
        if self.has_fired or self.target is None:
            return None
        if is_autograph_preamble(frame):
            return None
        self.has_fired = True
        return make_error(self.target["error"])

    def name_of(self, code: types.CodeType) -> str:
        """Names a function in the same way in every run, whose folders differ."""
        path = code.co_filename
        if path not in self.file_names:
            self.file_names[path] = os.path.basename(path)
            if path.startswith(self.temp) and self.is_wanted(path):
                # A generated file has a random name, and the same text each time.
                text = "".join(linecache.getlines(path))
                self.file_names[path] = str(binascii.crc32(text.encode("utf-8", "replace")))
        return f"{self.file_names[path]}:{code.co_firstlineno}:{code.co_name}"

    @staticmethod
    def frame_json(frame: types.FrameType) -> Json:
        is_hidden = FLAG in frame.f_code.co_varnames
        return {
            **place_of(frame.f_code, frame.f_lineno, foreign_module(frame)),
            "hidden": is_hidden,
        }

    def report(self) -> Json:
        """The record's `injection`."""
        return {
            "calls": [] if self.target else self.calls[:MAX_CALLS],
            "is_complete": len(self.calls) <= MAX_CALLS,
            "has_groups": sys.version_info >= (3, 11),
            "has_fired": self.has_fired,
        }
