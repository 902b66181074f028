"""The plugin's entry point. Every run of pytest loads it, so it imports the rest only when needed.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest

OPTIONS: list[tuple[str, Any, dict[str, Any], str]] = [
    (
        "trytrace",
        "string",
        {"nargs": "?", "const": True, "metavar": "PRESET"},
        "Audit the traceback of each error that a test expects, under a preset such as jax, "
        "or a .toml file",
    ),
    (
        "trytrace_internal",
        "args",
        {"action": "append", "metavar": "PACKAGE"},
        "The framework's package or a path glob, with no preset or in place of the preset's",
    ),
    (
        "trytrace_mode",
        "string",
        {"metavar": "NAME"},
        "The mode to switch to (default: the preset's last)",
    ),
    (
        "trytrace_inject",
        "bool",
        {"action": "store_true", "default": None},
        "Run passing tests again, and make each function that the framework calls fail",
    ),
    ("trytrace_json", "string", {"metavar": "FILE"}, "Write the verdicts to FILE as JSON lines"),
]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trytrace", "traceback filtering")
    for name, kind, details, text in OPTIONS:
        group.addoption("--" + name.replace("_", "-"), help=text, **details)
        parser.addini(name, text, type=kind)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A mode's `env` has to be set before a `conftest.py` imports the framework.
    start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    start(config, config.option)


def start(config: pytest.Config, given: Any) -> None:
    if any(getattr(given, name, None) or config.getini(name) for name, *_ in OPTIONS):
        from ._options import register

        register(config, given)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".toml" or file_path.name in ("pyproject.toml", "Cargo.toml"):
        return None
    # Only what might be a case is worth starting the binary, which decides.
    if not has_case_keys(file_path):
        if not any((folder / "trytrace.toml").exists() for folder in file_path.parents):
            return None
    from ._cases import collect

    return collect(file_path, parent)


def has_case_keys(path: Path) -> bool:
    keys = (b"source", b"program", b"command", b"preset", b"expect")
    try:
        with path.open("rb") as file:
            return any(line.lstrip(b"\xef\xbb\xbf \t[\"'").startswith(keys) for line in file)
    except OSError:
        return False
