"""Runs one program and records its live exception. Every judgement is made in Rust.

    probe.py serve CONFIG         import the preload, then fork for each run asked for on stdin
    probe.py once CONFIG RUN      import the preload, then do one run in this process
    probe.py version CONFIG NAME  print the version of a package, `present` or `absent`

A run is a folder. It holds `request.json`, and gets `answer.json`, a channel that no output of
the program can reach and that no closed descriptor can break.
"""

from __future__ import annotations

import _socket
import gc
import importlib.machinery
import importlib.util
import json
import os
import select
import signal
import sys
import time
import types

from trytrace_files import Reads, found_beside, places_of, possibly_meant, replaceable_modules
from trytrace_record import entries_of, left_in_cycles, record, text_of

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any, NoReturn

    Json = dict[str, Any]

# Bound now, because the program may patch whatever it likes.
encode = json.JSONEncoder(ensure_ascii=False).encode
open_file, exit_now, getpid = open, os._exit, os.getpid
reads = Reads()
replaceable: list[str] = []
INSTALLATION = {
    "stdlib": os.path.dirname(os.__file__),
    "interpreter": sys.executable,
    "prefixes": [sys.prefix, sys.base_prefix],
}


# Running ------------------------------------------------------------------------------------


def describe_failure(error: BaseException) -> str:
    import traceback

    entries = entries_of(error)
    lines = traceback.format_exception(type(error), error, entries[0] if entries else None)
    return text_of(f"{type(error).__name__}: {text_of(error)}\n{''.join(lines) if entries else ''}")


def load(entry: str) -> None:
    """Imports one entry of `preload`. One that ends in `?` is only there to save time."""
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
    sys.path[:0] = request["path_first"] + [os.path.abspath(folder) for folder in relative]
    sys.path.append(request["path_last"])
    beside = found_beside(request["program"], replaceable) if request["on_disk"] else []
    for name in [name for name in request["shadowed"] + beside if name in sys.modules]:
        for loaded in [m for m in sys.modules if m.partition(".")[0] == name]:
            del sys.modules[loaded]
    sys.argv = [request["program"], *request["args"]]
    main = types.ModuleType("__main__")
    main.__file__ = request["program"]
    main.__dict__["__builtins__"] = sys.modules["builtins"]
    request["probe"], sys.modules["__main__"] = sys.modules["__main__"], main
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


def run(folder: str, late_preload: list[str]) -> NoReturn:
    pid = getpid()
    with open_file(os.path.join(folder, "request.json"), "rb") as file:
        request = json.loads(file.read())
    imported_before = set(sys.modules) if request["watch"] else None
    reads.forget()
    main = enter(request)
    answer: Json = {"failed": prepare(request, late_preload, main)}
    held: dict[int, str] = {}
    uncaught = None
    if request["cycles"]:
        gc.disable()
    if answer["failed"] is None:
        try:
            with open_file(request["program"], "rb") as file:
                code = compile(file.read(), request["program"], "exec", dont_inherit=True)
            exec(code, main.__dict__)
        except BaseException as error:
            sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000))
            if request["live"] and getpid() == pid:
                answer.update(record(error, request["limits"], held))
            else:
                uncaught = error
    # A process that the program forked comes through here too, and has nothing to say.
    if getpid() == pid:
        answer["cyclic"] = left_in_cycles(held) if held and request["cycles"] else []
        answer["packages"] = {name: places_of(name) for name in request["packages"]}
        answer.update(INSTALLATION)
        unknown = [name for name, places in answer["packages"].items() if not places]
        answer["possibly_meant"] = possibly_meant(unknown, answer["stdlib"])
        if imported_before is not None and reads.is_complete:
            answer["read"] = reads.files(set(sys.modules) - imported_before)
        with open_file(os.path.join(folder, "answer.json"), "wb") as out:
            out.write(encode(answer).encode("utf-8", "replace"))
    leave(uncaught, quickly=request["live"] and getpid() == pid)


def leave(uncaught: BaseException | None, quickly: bool) -> NoReturn:
    if quickly:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except Exception:
                pass
        exit_now(0)
    # Threads and exit handlers may still print the trace under test.
    if isinstance(uncaught, SystemExit):
        raise uncaught
    if uncaught is not None:
        entries = entries_of(uncaught)
        uncaught.__traceback__ = entries[0] if entries else None
        sys.excepthook(type(uncaught), uncaught, uncaught.__traceback__)
    sys.exit(0 if uncaught is None else 1)


# Serving ------------------------------------------------------------------------------------


def skip_bytecode_of_fresh_files() -> None:
    """Bytecode is checked by whole seconds, so it would hide a second edit in the same one."""
    write = importlib.machinery.SourceFileLoader.set_data

    def set_data(self: Any, path: str, data: bytes, **options: Any) -> None:
        if abs(time.time() - int.from_bytes(data[8:12], "little")) > 2:
            write(self, path, data, **options)

    importlib.machinery.SourceFileLoader.set_data = set_data  # type: ignore[assignment]


def rehearse() -> None:
    """Does once what Python would otherwise set up anew in every child, such as its AST types."""
    try:
        exec(compile(b"def f(): raise ValueError\nf()", "<rehearsal>", "exec"), {})
    except ValueError as error:
        json.loads(encode(record(error, {"nesting": 1, "frames": 9}, {})).encode())


def preload(config: Json) -> tuple[list[str], Json | None]:
    """Imports what every run shares. Gives what only a run can find, and any failure."""
    skip_bytecode_of_fresh_files()
    if config["watch"]:
        sys.addaudithook(reads.notice)
    gc.disable()
    late = []
    try:
        for name in config["preload"]:
            if importlib.util.find_spec(name.rstrip("?").partition(".")[0]) is None:
                late.append(name)
            else:
                load(name)
    except BaseException as error:
        return late, {"stage": "preload", "text": describe_failure(error)}
    finally:
        rehearse()
        replaceable.extend(replaceable_modules())
        # The children's collector then never touches, and so never copies, these pages.
        gc.freeze()
        gc.enable()
    return late, None


def can_fork(has_preload: bool) -> bool:
    """A thread that is missing from the child may hold a lock that the child needs."""
    if not os.path.isdir("/proc/self/task"):
        return not has_preload
    if len(os.listdir("/proc/self/task")) > 1:
        # Some threads, such as those of OpenBLAS, stop at a fork. Only trying tells.
        pid = os.fork()
        if pid == 0:
            exit_now(0)
        os.waitpid(pid, 0)
        deadline = time.monotonic() + 0.05
        while len(os.listdir("/proc/self/task")) > 1 and time.monotonic() < deadline:
            time.sleep(0.001)
    return len(os.listdir("/proc/self/task")) == 1


def serve(config: Json) -> tuple[str, list[str]]:
    """Forks for each request, and returns only in the child."""
    harness = _socket.socket(fileno=os.dup(0))
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)

    def tell(**message: Any) -> None:
        harness.sendall(encode(message).encode("utf-8", "replace") + b"\n")

    late, failed = preload(config)
    read = reads.files(set(sys.modules)) if config["watch"] else []
    tell(failed=failed, forks=not failed and can_fork(bool(config["preload"])), read=read)
    sys.stdout.flush()
    sys.stderr.flush()

    child_ended, wake = os.pipe()
    os.set_blocking(wake, False)
    handler = signal.signal(signal.SIGCHLD, lambda *_: None)
    wakeup = signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    runs: dict[int, int] = {}
    while True:
        ready = select.select([harness.fileno(), child_ended], [], [])[0]
        if child_ended in ready:
            os.read(child_ended, 4096)
            for pid in list(runs):
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    tell(run=runs.pop(pid), status=status)
        if harness.fileno() not in ready:
            continue
        data, ancillary, _, _ = harness.recvmsg(8, _socket.CMSG_SPACE(8))
        if not data:
            exit_now(0)
        number, outputs = int.from_bytes(data, "little"), memoryview(ancillary[0][2]).cast("i")
        pid = os.fork()
        if pid == 0:
            os.setsid()
            signal.set_wakeup_fd(wakeup)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL if handler is None else handler)
            os.dup2(outputs[0], 1)
            os.dup2(outputs[1], 2)
            for descriptor in (*outputs, child_ended, wake, harness.detach()):
                os.close(descriptor)
            return os.path.join(config["runs"], str(number)), late
        for descriptor in outputs:
            os.close(descriptor)
        runs[pid] = number
        tell(run=number, pid=pid)


def version_of(name: str, config: Json) -> str:
    import importlib.metadata

    try:
        version = importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        version = None
    places = places_of(name)
    if version is None and not places:
        return "absent"
    if not config["wants_version"]:
        return "present"
    # The metadata may be that of an installed copy, which a checkout comes before.
    first = config["path"] + os.environ.get("PYTHONPATH", "").split(os.pathsep)
    is_checkout = any(os.path.dirname(place) in map(os.path.normpath, first) for place in places)
    if version is None or is_checkout:
        skip_bytecode_of_fresh_files()
        version = getattr(importlib.import_module(name), "__version__", version)
    if isinstance(version, tuple):
        version = ".".join(map(str, version))
    text = str(version).strip().lstrip("v")
    return text if text[:1].isdigit() else "present"


if __name__ == "__main__":
    action, configuration = sys.argv[1], json.loads(sys.argv[2])
    sys.path[:1] = configuration["path"]
    if action == "serve":
        run(*serve(configuration))
    elif action == "once":
        # A failure is met again in the run, which reports it.
        preload(configuration)
        run(sys.argv[3], configuration["preload"])
    else:
        print(f"\n{version_of(sys.argv[3], configuration)}", flush=True)
        # An import may have left threads or exit handlers.
        exit_now(0)
