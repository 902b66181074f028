"""The warm interpreter: imports the preload once, and then forks for each run."""

from __future__ import annotations

import _socket
import gc
import importlib.util
import json
import os
import select
import sys

from . import announcing, injection  # noqa: F401 (so that no run has to import them)
from .ending import exit_now, run_exit_handlers, signal
from .forking import Inheritance
from .observation import Observation
from .packages import replaceable_modules, skip_bytecode_of_fresh_files
from .reads import reads
from .running import describe_failure, encode, load, replaceable

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]


# Python 3.11 rewrites a function's bytecode at its eighth call, and a fork would copy that page.
REHEARSALS = 9


def rehearse() -> None:
    """Does what Python would otherwise set up anew in every child, such as its AST types."""
    try:
        exec(compile(b"def f(): raise ValueError\nf()", "<rehearsal>", "exec"), {})
    except ValueError as error:
        request = dict(packages=[], max_frames=9, audit=True, witness=False, injection=None)
        json.loads(encode(Observation(request).record(error, [])).encode())


def empty_typing_caches() -> None:
    """nanobind, and so JAX, does this in an exit handler, which would cost each run 2 ms."""
    for empty in getattr(sys.modules.get("typing"), "_cleanups", ()):
        empty()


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
        for _ in range(REHEARSALS):
            rehearse()
        empty_typing_caches()
        replaceable.extend(replaceable_modules())
        # The children's collector then never touches, and so never copies, these pages.
        gc.freeze()
        gc.enable()
    return late, None


def serve(config: Json) -> tuple[str, list[str]]:
    """Forks for each request, and returns only in the child."""
    harness = _socket.socket(fileno=os.dup(0))
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)

    inheritance = Inheritance()
    late, failed = preload(config)
    read = reads.files(set(sys.modules)) if config["watch"] else []
    forks = not failed and inheritance.can_fork(bool(config["preload"]))
    if not forks:
        # Each run will import for itself, and must not find a lock that this import still holds.
        run_exit_handlers()
    greeting = encode({"failed": failed, "forks": forks, "read": read})
    harness.sendall(greeting.encode("utf-8", "replace") + b"\n")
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
                    harness.sendall(b'{"run": %d, "status": %d}\n' % (runs.pop(pid), status))
        if harness.fileno() not in ready:
            continue
        data, ancillary, _, _ = harness.recvmsg(8, _socket.CMSG_SPACE(8))
        if not data:
            exit_now(0)
        number, outputs = int.from_bytes(data, "little"), memoryview(ancillary[0][2]).cast("i")
        pid = os.fork()
        if pid == 0:
            os.setsid()
            inheritance.reopen_files()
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
        # Not with `encode`: this process copies every page that it writes to while a fork lives.
        harness.sendall(b'{"run": %d, "pid": %d}\n' % (number, pid))
