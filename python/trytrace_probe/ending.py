"""Ends a run's process as the interpreter would."""

from __future__ import annotations

import atexit
import os
import sys

from .errors import entries_of

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    import signal
    import types
    from typing import Any, NoReturn
else:
    # The wrappers in `signal` look up enums, which has each fork copy dozens of pages.
    import _signal as signal

__all__ = ["exit_now", "leave", "leave_quickly", "run_exit_handlers", "signal"]

# Bound now, because the program may patch whatever it likes.
exit_now, run_exit_handlers = os._exit, atexit._run_exitfuncs
THREAD_SECONDS, HANDLER_SECONDS = 1, 10


def wait_for_threads(threading: Any) -> None:
    """The first step of `threading._shutdown`, with a limit, since a thread may never end."""
    others = [t for t in threading.enumerate() if t is not threading.current_thread()]

    def wait() -> None:
        # `concurrent.futures` stops its workers from here.
        for handler in reversed(getattr(threading, "_threading_atexits", [])):
            handler()
        for thread in others:
            if not thread.daemon:
                thread.join()

    if others:
        waiter = threading.Thread(target=wait, daemon=True)
        waiter.start()
        waiter.join(THREAD_SECONDS)


def leave_quickly(main: types.ModuleType) -> NoReturn:
    """Runs the exit handlers, and skips only the teardown of the imported modules.

    That teardown takes JAX longer than a whole run. The error is on record by now, so nothing that
    goes wrong here matters.
    """
    try:
        if hasattr(signal, "alarm"):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(HANDLER_SECONDS)
        try:
            if "threading" in sys.modules:
                wait_for_threads(sys.modules["threading"])
            if "multiprocessing" in sys.modules:
                # Its exit handler then ends a child that is still running, and does not wait.
                for child in sys.modules["multiprocessing"].active_children():
                    child._config["daemon"] = True
            # This handler only empties JAX's caches, which would add a tenth to the time of a run.
            if clean_up := getattr(sys.modules.get("jax._src.api"), "clean_up", None):
                atexit.unregister(clean_up)
        finally:
            run_exit_handlers()
        # This closes the files that the program left open. Imports go last, for `__del__` to use.
        for name in reversed(list(vars(main))):
            vars(main).pop(name, None)
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        exit_now(0)


def leave(uncaught: BaseException | None) -> NoReturn:
    """Ends in the ordinary way, in which threads and exit handlers may still print a trace."""
    if isinstance(uncaught, SystemExit):
        raise uncaught
    if uncaught is not None:
        entries = entries_of(uncaught)
        uncaught.__traceback__ = entries[0] if entries else None
        sys.excepthook(type(uncaught), uncaught, uncaught.__traceback__)
    sys.exit(0 if uncaught is None else 1)
