"""Runs one program as the interpreter would, and has its live exception recorded.

A run is a folder. It holds `request.json`, and gets `answer.json`, a channel that no output of
the program can reach and that no closed descriptor can break.
"""

from __future__ import annotations

import gc
import importlib.machinery
import json
import os
import sys
import types

from .ending import leave, leave_quickly
from .errors import TooLarge, entries_of, text_of
from .frameworks import prepare_import
from .observation import Observation
from .packages import found_beside, versions_of
from .reads import reads

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any, NoReturn

    Json = dict[str, Any]

# Bound now, because the program may patch whatever it likes.
encode = json.JSONEncoder(ensure_ascii=False).encode
open_file, getpid = open, os.getpid
# The modules that the preload imported, and that a module beside the program would have replaced.
replaceable: list[str] = []


def describe_failure(error: BaseException) -> str:
    import traceback

    entries = entries_of(error)
    lines = traceback.format_exception(type(error), error, entries[0] if entries else None)
    return text_of(f"{type(error).__name__}: {text_of(error)}\n{''.join(lines) if entries else ''}")


def load(entry: str) -> None:
    """Imports one entry of `preload`. One that ends in `?` is only there to save time."""
    prepare_import(entry.rstrip("?"))
    try:
        importlib.import_module(entry.rstrip("?"))
    except ImportError:
        if not entry.endswith("?"):
            raise


def enter(request: Json) -> types.ModuleType:
    """Makes this process look as if the interpreter had been started on the program."""
    os.chdir(request["work"])
    os.environ.update(request["env"])
    if "tempfile" in sys.modules:
        sys.modules["tempfile"].tempdir = None  # type: ignore[attr-defined]
    relative = [
        p for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if p and not os.path.isabs(p)
    ]
    first = [] if getattr(sys.flags, "safe_path", False) else request["path_first"]
    sys.path[:0] = first + [os.path.abspath(folder) for folder in relative]
    sys.path.append(request["path_last"])
    beside = found_beside(request["program"], replaceable) if request["on_disk"] else []
    for name in [name for name in request["shadowed"] + beside if name in sys.modules]:
        for loaded in [m for m in sys.modules if m.partition(".")[0] == name]:
            del sys.modules[loaded]
    sys.argv = [request["program"], *request["args"]]
    main = sys.modules["__main__"]
    vars(main).update(
        __builtins__=sys.modules["builtins"],
        __file__=request["program"],
        __cached__=None,
        __loader__=importlib.machinery.SourceFileLoader("__main__", request["program"]),
    )
    return main


def prepare(request: Json, late_preload: list[str], main: types.ModuleType) -> Json | None:
    """Runs what comes before the program, and says which part failed."""
    stage = "preload"
    try:
        for name in request["late_preload"] + late_preload:
            load(name)
        for stage, code in request["preludes"]:
            exec(compile(code, f"<{stage}>", "exec", dont_inherit=True), main.__dict__)
    except BaseException as error:
        return {"stage": stage, "text": describe_failure(error)}
    return None


def compile_program(source: bytes, file: str, observation: Observation) -> types.CodeType:
    if observation.callbacks is None or sys.version_info >= (3, 12):
        return compile(source, file, "exec", dont_inherit=True)
    from .announcing import announce_imports, compile_announcing

    announce_imports(observation.callbacks.is_wanted)
    return compile_announcing(source, file)


def record(error: BaseException, observation: Observation) -> Json:
    """The part of the answer that tells of the error which ended the program."""
    if observation.request["audit"]:
        # A collection between the end of the error and the look for cycles would hide them.
        gc.disable()
    try:
        return {"record": observation.record(error, [])}
    except TooLarge:
        return {"is_too_large": True, "record": {"roots": {}}}


def run(folder: str, late_preload: list[str]) -> NoReturn:
    pid = getpid()
    with open_file(os.path.join(folder, "request.json"), "rb", 0) as file:
        request = json.loads(file.read())
    imported_before = set(sys.modules) if request["watch"] else None
    reads.forget()
    main = enter(request)
    answer: Json = {"failed": prepare(request, late_preload, main)}
    observation = Observation(request)
    uncaught = None
    if answer["failed"] is None:
        try:
            with open_file(request["program"], "rb", 0) as file:
                code = compile_program(file.read(), request["program"], observation)
            exec(code, main.__dict__)
        except BaseException as error:
            observation.stop()
            sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000))
            if request["live"] and getpid() == pid:
                answer.update(record(error, observation))
            else:
                uncaught = error
    # A process that the program forked comes through here too, and has nothing to say.
    if getpid() == pid:
        observation.stop()
        if "record" not in answer:
            answer["record"] = observation.record(None, [request["program"]])
        elif request["audit"] and "live" in answer["record"]:
            answer["record"]["live"]["cycles"] = observation.recorder.left_in_cycles()
        answer["record"]["roots"].update(versions_of(request["framework"]))
        if imported_before is not None and reads.is_complete:
            answer["read"] = reads.files(set(sys.modules) - imported_before)
        answer["written"] = list(reads.written)
        with open_file(os.path.join(folder, "answer.json"), "wb") as out:
            out.write(encode(answer).encode("utf-8", "replace"))
        if request["live"]:
            leave_quickly(main)
    leave(uncaught)
