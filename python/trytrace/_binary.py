"""Talks to `trytrace serve`, which makes every judgement. `src/cli/serve` has the requests."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from typing import Any

Json = dict[str, Any]

# Bound now, because a test may patch whatever it likes.
encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
decode, getpid = json.loads, os.getpid
# Requests with no reply go out together, since waking the binary costs as much as a small test.
# This is half of a pipe's room, so that writing seldom waits.
BATCH_BYTES = 32_000


class Error(Exception):
    """trytrace could not check: its binary is missing or has crashed, or it refuses a setting."""

    __module__ = "trytrace"


def find() -> str:
    """The binary that `TRYTRACE_BINARY` names, or else the one that came with this package."""
    if chosen := os.environ.get("TRYTRACE_BINARY"):
        return chosen
    name = "trytrace.exe" if sys.platform == "win32" else "trytrace"
    packages = os.path.dirname(os.path.dirname(__file__))
    # Where pip puts a wheel's commands: on Unix, on Windows, there with `--user`, with `--target`.
    for scripts in ("../../../bin", "../../Scripts", "../Scripts", "bin"):
        path = os.path.normpath(os.path.join(packages, scripts, name))
        if os.path.isfile(path):
            return path
    return name


def line_of(kind: str, request: Json) -> bytes:
    return encode({kind: request}).encode("utf-8", "replace") + b"\n"


class Binary:
    """One process, for any number of threads. Once a request has failed, all the others do."""

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self.path, self.owner, self.lock = find(), getpid(), threading.Lock()
        self.failure: str | None = None
        self.unsent = bytearray()
        self.stderr = tempfile.TemporaryFile()
        pipe = subprocess.PIPE
        try:
            self.process = subprocess.Popen(
                [self.path, "serve"], stdin=pipe, stdout=pipe, stderr=self.stderr, env=env
            )
        except OSError as error:
            self.stderr.close()
            raise Error(
                f"cannot start the trytrace binary {self.path}: {error.strerror}. Install the "
                "trytrace wheel again, or name the binary in TRYTRACE_BINARY."
            ) from None
        assert self.process.stdin and self.process.stdout
        self.requests, self.replies = self.process.stdin, self.process.stdout
        atexit.register(self.close)

    @property
    def is_usable(self) -> bool:
        """False in a forked child too, whose requests would mix with those of its parent."""
        return self.failure is None and self.owner == getpid()

    def tell(self, lines: bytes) -> None:
        """Sends requests that have no reply. The binary works on them while the tests go on."""
        with self.exchange():
            self.unsent += lines
            if len(self.unsent) > BATCH_BYTES:
                self.send(b"")

    def send(self, line: bytes) -> None:
        self.requests.write(self.unsent + line)
        self.requests.flush()
        self.unsent.clear()

    def ask(self, kind: str, request: Json) -> Json:
        line = line_of(kind, request)
        with self.exchange():
            self.send(line)
            reply: Json = decode(self.replies.readline())
        if "error" in reply:
            raise Error(reply["error"])
        return reply

    @contextlib.contextmanager
    def exchange(self) -> Iterator[None]:
        with self.lock:
            if self.failure is not None:
                raise Error(self.failure)
            try:
                yield
            except (OSError, ValueError):
                self.failure = self.describe_end()
                raise Error(self.failure) from None
            except BaseException:
                # After Ctrl-C or a test's timeout, the late reply would answer the next request.
                self.failure = "a request to the trytrace binary was interrupted"
                self.process.terminate()
                raise

    def describe_end(self) -> str:
        try:
            code = self.process.wait(2)
            end = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        except subprocess.TimeoutExpired:
            self.process.kill()
            end = "printed something that is no reply"
        self.stderr.seek(0)
        printed = self.stderr.read().decode("utf-8", "replace").strip()[-2000:]
        return f"the trytrace binary {self.path} {end}\n{printed}".strip()

    def close(self) -> None:
        atexit.unregister(self.close)
        if self.owner != getpid():
            return
        # A child that a test has forked may hold the pipe open, so its end would not be noticed.
        with contextlib.suppress(Error), self.exchange():
            self.send(b'"quit"\n')
        for file in (self.requests, self.replies, self.stderr):
            with contextlib.suppress(OSError):
                file.close()
        self.process.wait()
