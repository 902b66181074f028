"""Writes tests/corpus/rust.jsonl: what each of Rust's reporting crates really prints.

python3 scripts/rust_corpus/record.py
"""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PANICS = ["plain", "lines", "assertion", "long", "two"]
ERRORS = ["plain", "lines", "cause", "causes", "two"]
FULL = {"RUST_BACKTRACE": "full"}
NONE = {"RUST_LIB_BACKTRACE": "0"}

# A name for the rows, the sample's tool, trytrace's format, the scenarios and the environment.
RUNS: list[tuple[str, str, str, list[str], dict[str, str]]] = [
    ("std", "std-panic", "rust", PANICS, {}),
    ("std-full", "std-panic", "rust", ["caller"], FULL),
    ("std-none", "std-panic", "rust", ["two"], NONE),
    ("hook", "hook-panic", "rust", PANICS, {}),
    ("hook-crate", "hook-crate-panic", "rust", ["lines", "caller"], {}),
    ("backtrace", "backtrace", "rust", ["plain", "lines", "two"], {}),
    ("backtrace-full", "backtrace-full", "rust", ["plain"], {}),
    ("backtrace-inline", "backtrace-inline", "rust", ["two"], {}),
    ("anyhow", "anyhow", "rust", ERRORS, {}),
    ("anyhow-bare", "anyhow-bare", "rust", ["plain", "causes"], {}),
    ("eyre", "eyre", "rust", ERRORS, {}),
    ("eyre-none", "eyre", "rust", ["two"], NONE),
    ("snafu", "snafu", "rust", ["cause", "causes"], {}),
    ("snafu-backtrace", "snafu-backtrace", "rust", ERRORS, {}),
    ("snafu-debug", "snafu-debug", "rust", ["two"], {}),
    ("snafu-pretty", "snafu-pretty", "rust", ["two"], {}),
    ("color-eyre", "color-eyre", "color-eyre", ERRORS, {}),
    ("color-eyre-panic", "color-eyre-panic", "color-eyre", PANICS, {}),
    ("color-backtrace", "color-backtrace-panic", "color-eyre", PANICS, {}),
    ("color-backtrace-full", "color-backtrace-panic", "color-eyre", ["caller"], FULL),
    ("color-backtrace-none", "color-backtrace-panic", "color-eyre", ["two"], NONE),
    ("better-panic", "better-panic-panic", "better-panic", PANICS, {}),
    ("better-panic-reversed", "better-panic-reversed-panic", "better-panic", ["caller"], {}),
    ("better-panic-suffix", "better-panic-suffix-panic", "better-panic", ["plain"], {}),
    ("better-panic-none", "better-panic-plain-panic", "better-panic", ["two"], NONE),
    ("miette", "miette", "miette", [*ERRORS, "long"], {}),
    ("miette-listing", "miette-listing", "miette", ["cause"], {}),
    ("miette-ascii", "miette-ascii", "miette", ["causes"], {}),
    ("miette-narrated", "miette-listing", "miette", ["causes", "two"], {"NO_GRAPHICS": "1"}),
    ("miette-panic", "miette-panic", "miette", PANICS, {}),
    ("miette-panic-none", "miette-panic", "miette", ["two"], NONE),
    ("miette-panic-narrated", "miette-panic", "miette", ["lines"], {"NO_GRAPHICS": "1"}),
    ("error-stack", "error-stack", "error-stack", ERRORS, {}),
    ("error-stack-none", "error-stack", "error-stack", ["lines", "two"], NONE),
]


def neutral(text: str) -> str:
    return re.sub(r"/[^\s\"\x1b]*/registry/src/[^/]+", "/cargo/registry", text)


def entry(frame: dict[str, Any]) -> str:
    """`FILE:LINE`, and for a frame of the sample's own, its function."""
    place = f"{Path(frame['file'] or '').name}:{frame['line'] or 0}"
    is_own = (frame["file"] or "").startswith(("/app/src", "src/"))
    return f"{place} {frame['function']}" if is_own else place


def main() -> None:
    target = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parents[1] / "target/rust_corpus"))
    flags = ["--", f"--remap-path-prefix={HERE}=/app"]
    subprocess.run(["cargo", "rustc", "--target-dir", target, *flags], cwd=HERE, check=True)
    with (HERE.parents[1] / "tests/corpus/rust.jsonl").open("w") as out:
        for name, tool, format_name, scenarios, settings in RUNS:
            for scenario in scenarios:
                command = [str(target / "debug/sample"), tool, scenario]
                environment = NONE if settings == NONE else {"RUST_BACKTRACE": "1", **settings}
                ran = subprocess.run(
                    command, cwd=HERE, env=environment, capture_output=True, text=True
                )
                errors = [json.loads(line) for line in ran.stdout.splitlines()]
                for error in errors:
                    stack = error.get("stack", []) if settings != NONE else []
                    error["stack"] = [entry(frame) for frame in stack]
                row = {"id": f"{name}-{scenario}", "format": format_name, "errors": errors}
                print(json.dumps({**row, "text": neutral(ran.stderr)}), file=out)


if __name__ == "__main__":
    main()
