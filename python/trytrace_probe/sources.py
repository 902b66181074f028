"""What the interpreter knows of source files: their lines, comments and code objects."""

from __future__ import annotations

import linecache
import os
import re
import tokenize
import types
import warnings

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]

# The flags of a coroutine and of an asynchronous generator.
ASYNC = 0x80 | 0x200
# As in `File "train.py", line 3` and in `/code/train.py:3:4`.
NAMED_FILE = re.compile(r'File "([^"\n]+)", line |^\s*(/[^\n:]+\.py):\d', re.MULTILINE)


def files_named_in(message: str) -> list[str]:
    """The files that a stack inside this message may name."""
    return [quoted or bare for quoted, bare in NAMED_FILE.findall(message)]


def describe_files(files: dict[str, Any], roots: Json, scopes: bool) -> Json:
    """The record's `files`, for these names with the globals of their modules or None.

    The files of the standard library and of the framework are left for Rust to read, which it does
    once for all runs.
    """
    packages = tuple(place + os.sep for places in roots["packages"].values() for place in places)
    described = {}
    for file, space in files.items():
        is_standard = file.startswith(roots["standard_library"]) and "-packages" not in file
        is_shared = is_standard or (file + os.sep).startswith(packages)
        if is_shared and os.path.isfile(file):
            continue
        try:
            linecache.checkcache(file)
            text = "".join(linecache.getlines(file, space))
        except Exception:
            continue
        if text:
            described[file] = describe(file, text, space, scopes)
    return described


def describe(file: str, text: str, space: Any, scopes: bool) -> Json:
    facts: Json = {"text": text.encode("utf-8", "replace").decode()}
    if not file.endswith(".py"):
        return facts
    try:
        # Only a string that spans lines keeps one line from telling where its comment starts.
        if "#" in text and ('"""' in text or "'''" in text) and "-packages" not in file:
            tokens = tokenize.generate_tokens(iter(text.splitlines(True)).__next__)
            comments = [token for token in tokens if token.type == tokenize.COMMENT]
            facts["comments"] = {token.start[0]: token.string[1:].strip() for token in comments}
        if scopes:
            facts["scopes"] = scopes_of(code_of(file, text, space))
    except Exception:
        # A file that does not compile, such as the one that a SyntaxError names, has only its text.
        pass
    return facts


def code_of(file: str, text: str, space: Any) -> types.CodeType:
    spec = space.get("__spec__") if space else None
    # An installed module has bytecode, and compiling it again could take longer than the run.
    if "-packages" in file and spec is not None and spec.origin == file:
        if hasattr(spec.loader, "get_code"):
            return spec.loader.get_code(spec.name)  # type: ignore[no-any-return]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return compile(text.lstrip("\ufeff"), file, "exec", dont_inherit=True)


def scopes_of(module: types.CodeType) -> list[Json]:
    """Each code object with the lines of its instructions, outer ones before those inside them."""
    codes = [module]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
    return [
        {"name": code.co_name, "lines": lines_of(code), "is_async": bool(code.co_flags & ASYNC)}
        for code in codes
    ]


def lines_of(code: types.CodeType) -> list[int]:
    if hasattr(code, "co_lines"):
        return sorted({line for _, _, line in code.co_lines() if line})
    import dis

    return sorted({line for _, line in dis.findlinestarts(code) if line})
