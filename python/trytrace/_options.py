"""Reads the options from the command line and the configuration, and starts what they ask for."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

from ._audit import Audit
from ._binary import Error, Json
from ._lines import Lines

STARTED = pytest.StashKey[bool]()


def register(config: pytest.Config, given: Any) -> None:
    if STARTED in config.stash or given.help or given.version:
        return
    config.stash[STARTED] = True

    def option(name: str) -> tuple[Any, Path]:
        """Its value, and the folder that a relative path in it starts from."""
        value = getattr(given, name, None)
        if value is not None and (value is not True or name == "trytrace_inject"):
            return value, config.invocation_params.dir
        return config.getini(name), config.inipath.parent if config.inipath else config.rootpath

    file, folder = option("trytrace_json")
    lines = Lines(folder / file) if file else None
    if lines is not None:
        config.pluginmanager.register(lines)

    preset, folder = option("trytrace")
    internal, mode, inject = (option(f"trytrace_{n}")[0] for n in ("internal", "mode", "inject"))
    if given.trytrace == "" or not (given.trytrace or preset or internal or mode or inject):
        return
    if not preset and not internal:
        preset, folder = "trytrace.toml", config.rootpath
        if not (folder / preset).exists():
            raise pytest.UsageError(
                "trytrace: name the framework, as in --trytrace=jax, --trytrace=FILE.toml or "
                "--trytrace-internal=PACKAGE"
            )
    options: Json = {"project": str(config.rootpath), "internal": internal, "mode": mode or None}
    if preset:
        options["preset"] = str(folder / preset) if preset.endswith(".toml") else preset
    try:
        config.pluginmanager.register(Audit(config, options, inject, lines))
    except Error as error:
        # In `pytest --trytrace tests`, the option has taken the folder for its value.
        is_path = preset and not preset.endswith(".toml") and (folder / preset).exists()
        hint = f"\nIf {preset} holds the tests, put it before --trytrace." if is_path else ""
        raise pytest.UsageError(f"trytrace: {error}{hint}") from None
