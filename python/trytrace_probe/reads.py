"""Which files a run has read and written, so that `trytrace watch` knows what to rerun."""

from __future__ import annotations

import os
import sys
import types
from importlib.util import source_from_cache
from os.path import abspath

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

# Audit events after which files may be read with no event of their own.
UNSEEN_READERS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "sqlite3.connect"}
READERS = {"open", "os.listdir", "os.scandir"}
WRITERS = {"os.mkdir", "os.remove", "os.rename", "os.rmdir"}
# A file that is opened with `r+` has none of these flags, and counts as read.
WRITE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_TRUNC


class Reads:
    """The files and folders that a result depends on, and those that are only its output."""

    def __init__(self) -> None:
        self.written: set[str] = set()
        self.forget()

    def forget(self) -> None:
        """Starts a run. What the preload has written stays on the list, as it is no input."""
        self.opened: set[str] = set()
        self.is_complete = True

    def notice(self, event: str, args: tuple[Any, ...]) -> None:
        if event in WRITERS or (event == "open" and args[2] & WRITE_FLAGS):
            self.written.update(full_paths(args[:2] if event == "os.rename" else args[:1]))
        elif event in READERS:
            self.opened.update(full_paths(args[:1]))
        elif event in UNSEEN_READERS:
            self.is_complete = False

    def files(self, modules: set[str]) -> list[str]:
        loaded = [sys.modules[name] for name in modules]
        # Not `getattr`, which would wake a lazy module.
        spaces = [
            object.__getattribute__(m, "__dict__")
            for m in loaded
            if issubclass(type(m), types.ModuleType)
        ]
        # A package that is installed into a folder on the path may change what is imported.
        paths = full_paths((*sys.path, *(space.get("__file__") for space in spaces)))
        used = (self.opened | mapped_files()) - self.written
        return list({*paths, *map(source_of, used)})


def full_paths(names: tuple[Any, ...]) -> list[str]:
    """Leaves out what is no path, such as a file descriptor."""
    try:
        return [abspath(os.fsdecode(n)) for n in names if isinstance(n, (str, bytes, os.PathLike))]
    except Exception:  # An error in an audit hook would become the program's.
        return []


def source_of(path: str) -> str:
    """A module that failed to import has left `sys.modules`, and only its bytecode was opened."""
    try:
        return source_from_cache(path) if path.endswith(".pyc") else path
    except ValueError:
        return path


def mapped_files() -> set[str]:
    """The shared libraries that native code has loaded, which Linux lists."""
    try:
        with open("/proc/self/maps", errors="replace") as maps:
            return {line[line.index("/") : -1] for line in maps if "/" in line}
    except Exception:
        return set()


reads = Reads()
