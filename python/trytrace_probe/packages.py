"""Where packages are imported from, and which version they have."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
import time
import types

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

STANDARD_LIBRARY = os.path.dirname(os.__file__)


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


def possibly_meant(unknown: list[str]) -> dict[str, list[str]]:
    """For each name that is no package, the loaded top-level modules that it may be a typo for."""
    tops = []
    for name, module in list(sys.modules.items()) if unknown else ():
        if not issubclass(type(module), types.ModuleType):
            continue
        space = object.__getattribute__(module, "__dict__")
        file = space.get("__file__")
        if isinstance(file, str):
            is_foreign = not file.startswith(STANDARD_LIBRARY + os.sep) or "-packages" in file
        else:
            is_foreign = "__path__" in space
        if is_foreign and not name.startswith("trytrace_"):
            # A function that the filter has removed is in no frame, and is no typo.
            unknown = [n for n in unknown if not issubclass(type(space.get(n)), types.FunctionType)]
            if "." not in name:
                tops.append(name)
    return dict.fromkeys(unknown, tops)


def roots_of(names: list[str]) -> Json:
    """The record's `roots`, as far as the interpreter knows them. `names` may be packages."""
    packages = {name: places_of(name) for name in names}
    return {
        "packages": packages,
        "possibly_meant": possibly_meant([name for name in names if not packages[name]]),
        "standard_library": STANDARD_LIBRARY,
        "interpreter": sys.executable,
        "prefixes": [sys.prefix, sys.base_prefix],
        "probe": os.path.dirname(__file__),
    }


def skip_bytecode_of_fresh_files() -> None:
    """Bytecode is checked by whole seconds, so it would hide a second edit in the same one."""
    write = importlib.machinery.SourceFileLoader.set_data

    def set_data(self: Any, path: str, data: bytes, **options: Any) -> None:
        if abs(time.time() - int.from_bytes(data[8:12], "little")) > 2:
            write(self, path, data, **options)

    importlib.machinery.SourceFileLoader.set_data = set_data  # type: ignore[assignment]


def version_text(version: object) -> str | None:
    if isinstance(version, tuple):
        version = ".".join(map(str, version))
    text = str(version).strip().lstrip("v")
    return text if text[:1].isdigit() else None


def versions_of(names: list[str]) -> Json:
    """The part of the record's `roots` that says what was tested. This imports nothing."""
    tested = {}
    for name in names:
        for place in places_of(name)[:1]:
            own = getattr(sys.modules.get(name), "__dict__", {}).get("__version__")
            tested[name] = (place, version_text(own) or version_beside(place, name))
    return {"interpreter_version": sys.version.split()[0], "tested": tested}


def version_beside(place: str, name: str) -> str | None:
    """The version in the name of the package's `.dist-info` folder, if it lies beside one."""
    try:
        entries = os.listdir(os.path.dirname(place))
    except OSError:
        return None
    start, end = f"{name.lower()}-", ".dist-info"
    found = (entry for entry in entries if entry.endswith(end) and entry.lower().startswith(start))
    return next((entry[len(start) : -len(end)] for entry in found), None)


def look_up(name: str, config: Json) -> Json:
    import importlib.metadata

    try:
        installed = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        installed = None
    places = places_of(name)
    version = installed
    # The metadata of an installed copy or of an editable install may be older than the checkout.
    is_checkout = not any("-packages" in place for place in places)
    if config["wants_version"] and places and (installed is None or is_checkout):
        skip_bytecode_of_fresh_files()
        version = getattr(importlib.import_module(name), "__version__", installed)
    is_present = bool(installed or places)
    return {"is_present": is_present, "version": version_text(version), "installed": installed}
