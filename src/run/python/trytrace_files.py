"""Where packages are imported from, and which files a run has read."""

from __future__ import annotations

import importlib.util
import os
import sys
import types

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

# Audit events after which files may be read with no event of their own.
UNSEEN_READERS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "sqlite3.connect"}


def places_of(package: str) -> list[str]:
    """The folder or file that a package is imported from."""
    module = sys.modules.get(package)
    if module is not None:
        file, folders = getattr(module, "__file__", None), getattr(module, "__path__", None)
    else:
        top, _, rest = package.partition(".")
        if rest:
            inner = [os.path.join(place, *rest.split(".")) for place in places_of(top)]
            return [
                place + end for place in inner for end in ("", ".py") if os.path.exists(place + end)
            ]
        try:
            spec = importlib.util.find_spec(top)
        except Exception:
            spec = None
        if spec is None:
            return []
        file, folders = spec.origin, spec.submodule_search_locations
    # Some packages graft other packages' folders onto their `__path__`.
    if file:
        return [os.path.dirname(file) if folders is not None else file]
    return list(folders or [])


def replaceable_modules() -> list[str]:
    """The loaded top-level modules that a fresh interpreter would still have to look for."""
    names = list(sys.modules)
    # A module moves to the end when its import is done, and `site` is the last of the start.
    later = names[names.index("site") + 1 :] if "site" in names else names
    fixed = {"__main__", *sys.builtin_module_names}
    return [name for name in later if "." not in name and name not in fixed]


def found_beside(program: str, names: list[str]) -> list[str]:
    """Those of these loaded modules that have a namesake in the program's folder."""
    folder = os.path.dirname(program) + os.sep
    found = []
    for name in names:
        # A folder with no `__init__.py` loses to a module anywhere on the path.
        for place, inner in ((folder + name, os.sep + "__init__.py"), (f"{folder}{name}.py", "")):
            if place != program and os.access(place + inner, os.F_OK):
                if os.path.realpath(place) not in map(os.path.realpath, places_of(name)):
                    found.append(name)
                break
    return found


def possibly_meant(unknown: list[str], stdlib: str) -> dict[str, list[str]]:
    """For each name that is no package, the loaded top-level modules that it may be a slip for."""
    tops = []
    for name, module in list(sys.modules.items()) if unknown else ():
        if not issubclass(type(module), types.ModuleType):
            continue
        space = object.__getattribute__(module, "__dict__")
        file = space.get("__file__")
        if isinstance(file, str):
            is_foreign = not file.startswith(stdlib + os.sep) or "-packages" in file
        else:
            is_foreign = "__path__" in space
        if is_foreign and not name.startswith("trytrace_"):
            # A function that the filter has removed is in no frame, and is no slip.
            unknown = [n for n in unknown if not issubclass(type(space.get(n)), types.FunctionType)]
            if "." not in name:
                tops.append(name)
    return dict.fromkeys(unknown, tops)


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
