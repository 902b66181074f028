"""Runs one program and records its live exception. Every judgement is made in Rust.

    probe.py serve CONFIG         import the preload, then fork for each run asked for on stdin
    probe.py once CONFIG RUN      import the preload, then do one run in this process
    probe.py version CONFIG NAME  print the version of a distribution

A run is a folder. It holds `request.json`, and gets `answer.json`, a channel that no output of
the program can reach and that no closed descriptor can break.
"""

from __future__ import annotations

import _socket
import gc
import importlib.machinery
import importlib.util
import itertools
import json
import os
import select
import signal
import sys
import time
import types

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any, NoReturn

    Json = dict[str, Any]

# Bound now, because the program may patch whatever it likes.
encode = json.JSONEncoder(ensure_ascii=False).encode
open_file, exit_now, getpid = open, os._exit, os.getpid


# Recording ----------------------------------------------------------------------------------


class ExceptionInfo:
    """What a callable `__tracebackhide__` expects of pytest's class of this name."""

    def __init__(self, error: BaseException) -> None:
        self.value = error
        self.type = type(error)
        self.typename = self.type.__name__
        self.tb = error.__traceback__

    def errisinstance(self, kinds: Any) -> bool:
        return isinstance(self.value, kinds)


def text_of(value: object) -> str:
    try:
        return str(value).encode("utf-8", "backslashreplace").decode()
    except BaseException:
        return "<exception str() failed>"


def is_hidden(frame: types.FrameType, error: BaseException) -> bool:
    for scope in (frame.f_locals, frame.f_globals):
        try:
            flag = scope["__tracebackhide__"]
        except Exception:
            continue
        try:
            return bool(flag(ExceptionInfo(error)) if callable(flag) else flag)
        except Exception:
            return False
    return False


def column_of(entry: types.TracebackType) -> int | None:
    frame = entry.tb_frame
    positions = getattr(frame.f_code, "co_positions", None)
    if positions is None or entry.tb_lasti < 0:
        return None
    after = itertools.islice(positions(), entry.tb_lasti // 2, None)
    line, _, column, _ = next(after, (None, None, None, None))
    # Filters rebuild an entry from the frame's last instruction, which a `finally` moves on.
    is_stale = line != entry.tb_lineno and entry.tb_lasti == frame.f_lasti
    return None if is_stale else column


def source_in_memory(file: str, line: int | None) -> str | None:
    """The line of a file that only `linecache` has. Rust reads those on disk."""
    cached = getattr(sys.modules.get("linecache"), "cache", {}).get(file, ())
    if len(cached) < 4 or cached[1] is not None or not line or line > len(cached[2]):
        return None
    return text_of(cached[2][line - 1])


def entries_of(error: BaseException) -> list[types.TracebackType]:
    entries = []
    entry = error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_globals is not globals():
            entries.append(entry)
        entry = entry.tb_next
    return entries


def notes_of(error: BaseException) -> list[str]:
    try:
        notes = getattr(error, "__notes__", None) or []
    except Exception:
        return []
    return [text_of(note) for note in (notes if isinstance(notes, (list, tuple)) else [notes])]


def links_of(error: BaseException) -> list[tuple[str, BaseException]]:
    """The errors that a traceback would print with this one."""
    links = []
    if error.__cause__ is not None:
        links.append(("cause", error.__cause__))
    elif error.__context__ is not None and not error.__suppress_context__:
        links.append(("context", error.__context__))
    # By name, to take in the backport that Python 3.9 and 3.10 use.
    if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        links += [("member", member) for member in getattr(error, "exceptions", ())]
    return links


def record(top: BaseException, limits: Json, held: dict[int, str]) -> Json:
    """Lists the errors flat, each after the one it hangs under. Notes their objects in `held`."""
    errors: list[Json] = []
    size = 0
    pending: list[tuple[BaseException, Any, tuple[int, ...]]] = [(top, None, ())]
    for error, link, above in pending:
        entries = entries_of(error)
        size += 1 + len(entries)
        if len(above) >= limits["nesting"]:
            return {"over": f"errors nested more than {limits['nesting']} deep"}
        if size > limits["frames"]:
            return {"over": f"more than {limits['frames']} frames"}
        held[id(error)] = "the error"
        frames = []
        for entry in entries:
            frame, line = entry.tb_frame, entry.tb_lineno
            file, function = frame.f_code.co_filename, frame.f_code.co_name
            held[id(frame)] = f"the frame of `{function}`"
            line_or_none = line if line is not None and line >= 0 else None
            source = source_in_memory(file, line_or_none)
            hidden = is_hidden(frame, error)
            frames.append((file, line_or_none, function, column_of(entry), source, hidden))
        kind = type(error)
        names = [text_of(name) for name in (kind.__module__, kind.__qualname__, kind.__name__)]
        message, notes = text_of(error), notes_of(error)
        errors.append(dict(link=link, names=names, message=message, notes=notes, frames=frames))
        above += (id(error),)
        for relation, other in links_of(error):
            if id(other) not in above:
                pending.append((other, (len(errors) - 1, relation), above))
    return {"errors": errors}


def left_in_cycles(held: dict[int, str]) -> list[str]:
    """Which of the error's objects outlived its last reference."""
    gc.set_debug(gc.DEBUG_SAVEALL)
    gc.collect()
    kinds = (BaseException, types.FrameType)
    return [held[id(item)] for item in gc.garbage if id(item) in held and isinstance(item, kinds)]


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
        elif event in ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork"):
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
    for name in [name for name in request["shadowed"] if name in sys.modules]:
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
        answer["stdlib"] = os.path.dirname(os.__file__)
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
        ready = select.select([harness, child_ended], [], [])[0]
        if child_ended in ready:
            os.read(child_ended, 4096)
            for pid in list(runs):
                ended, status = os.waitpid(pid, os.WNOHANG)
                if ended:
                    tell(run=runs.pop(pid), status=status)
        if harness not in ready:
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


def print_version(name: str) -> None:
    import importlib.metadata

    try:
        print(importlib.metadata.version(name))
    except importlib.metadata.PackageNotFoundError:
        # A module with no distribution is there, at no particular version.
        print("0" if places_of(name) else "")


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
        print_version(sys.argv[3])
