"""Whether forks of this interpreter would behave as fresh ones, once it holds the preload."""

from __future__ import annotations

import atexit
import os
import stat
import sys
import time

from .ending import exit_now, run_exit_handlers, signal

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

# Audit events by which an exit handler takes away something that the next run would need.
REMOVALS = {
    "os.kill",
    "os.killpg",
    "os.remove",
    "os.rename",
    "os.rmdir",
    "os.system",
    "shutil.rmtree",
    "subprocess.Popen",
}


def thread_count() -> int:
    return len(os.listdir("/proc/self/task"))


def open_descriptors() -> set[int]:
    listed = map(int, os.listdir("/proc/self/fd"))
    # The one that read the folder is closed again.
    return {number for number in listed if os.path.lexists(f"/proc/self/fd/{number}")}


class Inheritance:
    """What the preload adds to the process. Make this before the import, and ask it afterwards."""

    def __init__(self) -> None:
        self.can_look = os.path.isdir("/proc/self/task")
        self.descriptors_before = open_descriptors() if self.can_look else set()
        # The files that the preload left open for reading, each with its offset.
        self.offsets: dict[int, int] = {}
        self.is_trial = False
        atexit.register(self.end_trial)
        self.handlers_before = atexit._ncallbacks()

    def can_fork(self, has_preload: bool) -> bool:
        if not self.can_look:
            return not has_preload
        return self.has_one_thread() and self.can_reopen_files() and self.can_exit_repeatedly()

    def has_one_thread(self) -> bool:
        """A thread that is missing from the child may hold a lock that the child needs."""
        if thread_count() > 1:
            # Some threads, such as those of OpenBLAS, stop at a fork. Only trying tells.
            pid = os.fork()
            if pid == 0:
                exit_now(0)
            os.waitpid(pid, 0)
            deadline = time.monotonic() + 0.05
            while thread_count() > 1 and time.monotonic() < deadline:
                time.sleep(0.001)
        return thread_count() == 1

    def can_reopen_files(self) -> bool:
        """Forks would share a pipe, a socket, or what they write to a file other than a log."""
        import fcntl

        for number in open_descriptors() - self.descriptors_before:
            kind, flags = os.fstat(number).st_mode, fcntl.fcntl(number, fcntl.F_GETFL)
            if stat.S_ISFIFO(kind) or stat.S_ISSOCK(kind):
                return False
            if stat.S_ISREG(kind) and flags & os.O_ACCMODE == os.O_RDONLY:
                self.offsets[number] = os.lseek(number, 0, os.SEEK_CUR)
            elif stat.S_ISREG(kind) and not flags & os.O_APPEND:
                return False
        return True

    def reopen_files(self) -> None:
        """In a fork, which would otherwise move the offsets of all the others as it reads."""
        for number, offset in self.offsets.items():
            own = os.open(f"/proc/self/fd/{number}", os.O_RDONLY)
            os.lseek(own, offset, os.SEEK_SET)
            os.dup2(own, number, inheritable=os.get_inheritable(number))
            os.close(own)

    def can_exit_repeatedly(self) -> bool:
        """Every fork runs the preload's exit handlers, and the first might delete its `mkdtemp()`.

        So one fork tries them out, and is stopped before it removes or writes anything.
        """
        if atexit._ncallbacks() == self.handlers_before:
            return True
        pid = os.fork()
        if pid == 0:
            try:
                self.is_trial = True
                signal.alarm(5)
                sys.addaudithook(change_nothing)
                run_exit_handlers()
            finally:
                exit_now(0)
        return os.waitpid(pid, 0)[1] == 0

    def end_trial(self) -> None:
        """Handlers run newest first, so this spares the older ones, such as that of coverage.py."""
        if self.is_trial:
            exit_now(0)


def change_nothing(event: str, args: tuple[Any, ...]) -> None:
    if event in REMOVALS or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
        exit_now(1)
