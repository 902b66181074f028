"""Which files a run has read, so that `trytrace watch` knows what to rerun."""

from __future__ import annotations

import os
import sys
import types

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

# Audit events after which files may be read with no event of their own.
UNSEEN_READERS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "sqlite3.connect"}


class Reads:
    """The files that a result depends on, for `trytrace watch`."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.opened: list[str] = []
        self.written: set[str] = set()
        self.is_complete = True

    def notice(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(args[0], (str, os.PathLike)):
            path = os.fsdecode(args[0])
            self.opened.append(path)
            if args[2] & (os.O_WRONLY | os.O_RDWR):
                self.written.add(path)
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
        paths = [space["__file__"] for space in spaces if isinstance(space.get("__file__"), str)]
        paths += [
            path for path in self.opened if path not in self.written and not path.endswith(".pyc")
        ]
        # A module that failed to import has left `sys.modules`, and only its bytecode was opened.
        cached = [path for path in self.opened if path.endswith(".pyc") and "__pycache__" in path]
        paths += [
            os.path.join(path.split("__pycache__")[0], os.path.basename(path).split(".")[0] + ".py")
            for path in cached
        ]
        return [os.path.abspath(path) for path in set(paths)]


reads = Reads()
