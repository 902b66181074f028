"""Tells of each raise and each call through `sys.settrace`, which is all that Python 3.11 has.

That has room for one function in each thread. So ours passes every event on to the one that it
displaces, which may be coverage.py's or a debugger's.
"""

from __future__ import annotations

import _thread
import sys
import types

from .raising import Calls, Trap, getframe

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .raising import OnRaise

gettrace = sys.gettrace


def settrace(function: Any, set_it: Any = sys.settrace) -> None:
    """`sys.settrace`, which Python 3.11 refuses while another thread is in the middle of it."""
    try:
        set_it(function)
    except RuntimeError:
        set_it(function)


class Tracer:
    """Watches until `stop`, which tells whether its thread was watched to the end."""

    active: Tracer | None = None
    has_audit_hook = False

    def __init__(self, on_raise: OnRaise | None, calls: Calls | None) -> None:
        self.on_raise, self.calls = on_raise, calls
        self.in_frame = self.listener()
        # Has `ours`, and `theirs` for the trace function that ours stands in for.
        self.thread = _thread._local()
        self.starter = _thread.get_ident()
        # Until an error is injected there is nothing to witness, and the calls in these modules,
        # by their `__file__`, need no look at all. `None` once that time is over.
        self.passed_over: set[object] | None = set() if calls else None
        if not Tracer.has_audit_hook:
            Tracer.has_audit_hook = True
            sys.addaudithook(notice_event)
        Tracer.active = self
        # Each new thread calls this first. `threading.settrace` is left to coverage.py.
        self.set_ident = self.threads()._set_ident

        def start_thread(thread: Any) -> None:
            self.set_ident(thread)
            self.arm()

        self.threads()._set_ident = start_thread
        # Hypothesis and coverage.py behave differently if they find somebody else's function.
        sys.gettrace = lambda: getattr(self.thread, "theirs", None)
        self.arm()

    def stop(self) -> bool:
        is_whole = gettrace() is self.thread.ours
        Tracer.active = None
        self.look_at_everything()
        sys.gettrace = gettrace
        self.threads()._set_ident = self.set_ident
        if is_whole:
            settrace(self.thread.theirs)
        return is_whole

    @staticmethod
    def threads() -> Any:
        import threading

        return threading.Thread

    def arm(self) -> None:
        """Makes ours the trace function of this thread, in front of the one that it has now."""
        thread = self.thread
        if not hasattr(thread, "ours"):
            thread.ours, thread.theirs, thread.is_arming = None, None, False
        current = gettrace()
        if current is not thread.ours:
            thread.theirs = current
        thread.ours = self.function(thread.theirs)
        thread.is_arming = True
        settrace(thread.ours)
        thread.is_arming = False

    def look_at_everything(self) -> None:
        if self.passed_over is not None:
            self.passed_over.clear()
        self.passed_over = None

    def listener(self, theirs: Any = None) -> Any:
        """The trace function for one frame. It passes each event on to `theirs`."""
        on_raise = self.on_raise

        def in_frame(frame: types.FrameType, event: str, arg: Any) -> Any:
            nonlocal theirs
            if event == "exception" and on_raise is not None and arg[2] is not None:
                on_raise(frame, arg[1], arg[2])
            if theirs is not None:
                theirs = theirs(frame, event, arg) or theirs
            return in_frame

        return in_frame

    def listen_to_running(self, frame: types.FrameType | None, has_theirs: bool) -> None:
        """Takes in the frames that were running before, or whose function a debugger has set."""
        for running in frames_from(frame):
            theirs = running.f_trace if has_theirs else None
            is_ours = getattr(running.f_trace, "__module__", None) == __name__
            # One of ours that hears of lines passes them on, and has to stop if theirs has gone.
            if not is_ours or (running.f_trace_lines and not has_theirs):
                running.f_trace = self.listener(theirs)
                running.f_trace_lines = theirs is not None

    def error_at(self, frame: types.FrameType) -> BaseException | None:
        error = self.calls.error_at(frame) if self.calls else None
        if error is not None and self.on_raise is not None:
            self.look_at_everything()
            for innermost in sys._current_frames().values():
                for running in frames_from(innermost):
                    if running.f_trace is None:
                        running.f_trace, running.f_trace_lines = self.in_frame, False
        if error is not None and sys.version_info < (3, 11) and frame.f_back is not None:
            undo_doubling(frame.f_back)
        return error

    def adopt(self, frame: types.FrameType | None) -> None:
        """Takes in the frames of a thread that native code has started, which is now in `frame`."""
        self.listen_to_running(frame, has_theirs=True)
        if frame is not None and self.calls and self.calls.is_wanted(frame.f_code.co_filename):
            if self.calls.started(frame):
                frame.f_trace, frame.f_trace_opcodes = Trap(self.error_at, frame), True

    def function(self, theirs: Any) -> Any:
        """The trace function for a thread, which is the cheapest of three that will do.

        `alone` only listens for errors. `shared` also passes events on to `theirs` and looks for
        callbacks. `waiting` is `shared`, but skips library calls until an error is injected.
        """
        on_raise, calls, thread, in_frame = self.on_raise, self.calls, self.thread, self.in_frame
        passed_over = set() if self.passed_over is None else self.passed_over

        def alone(frame: types.FrameType, event: str, arg: Any) -> Any:
            frame.f_trace_lines = False
            return in_frame

        def waiting(frame: types.FrameType, event: str, arg: Any) -> Any:
            file = frame.f_globals.get("__file__")
            if file in passed_over:
                return None
            if self.passed_over is not None and calls and file and not calls.is_wanted(file):
                passed_over.add(file)
            return shared(frame, event, arg)

        def shared(frame: types.FrameType, event: str, arg: Any) -> Any:
            if Tracer.active is not self:
                settrace(theirs)
                return theirs and theirs(frame, event, arg)
            local: Any = None
            if theirs is not None:
                thread.is_arming = True
                local = theirs(frame, event, arg)
                # coverage.py's C tracer puts itself back in front whenever it is called.
                if gettrace() is theirs:
                    settrace(shared)
                thread.is_arming = False
                if gettrace() is not shared:
                    self.arm()
            if calls and calls.is_wanted(frame.f_code.co_filename) and is_start(frame):
                if calls.started(frame):
                    return Trap(self.error_at, frame)
            if local is None:
                return alone(frame, event, arg) if on_raise else None
            return self.listener(local)

        # `stop` cannot reach other threads, so their function has to notice it and step aside.
        is_plain = theirs is None and calls is None and _thread.get_ident() == self.starter
        return alone if is_plain else waiting if theirs is None and calls else shared


def undo_doubling(caller: types.FrameType) -> None:
    """Before 3.11, a frame whose trace function raises is put in the traceback twice. This takes
    one entry out when the error reaches the frame's caller, which has not yet had a look at it.
    """
    after = caller.f_trace

    def once(frame: types.FrameType, event: str, arg: Any) -> Any:
        entry = arg[2] if event == "exception" else None
        while entry is not None and entry.tb_next is not None:
            if entry.tb_next.tb_frame is entry.tb_frame:
                entry.tb_next = entry.tb_next.tb_next
            entry = entry.tb_next
        frame.f_trace = after
        return after and after(frame, event, arg)

    caller.f_trace, caller.f_trace_lines = once, after is not None and caller.f_trace_lines


def frames_from(frame: types.FrameType | None) -> Iterator[types.FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_start(frame: types.FrameType) -> bool:
    """Tells the first call of a generator or coroutine from its resumptions."""
    if sys.version_info < (3, 11):
        return frame.f_lasti < 0
    # The instruction is RESUME, whose argument says what it resumes from.
    return frame.f_code.co_code[frame.f_lasti + 1] == 0


def notice_event(event: str, args: tuple[Any, ...]) -> None:
    """The audit hook that keeps every thread watched.

    It runs in any thread, so it also finds those that native code has started, as XLA does for a
    callback. And it hears when a debugger, or coverage.py from C, replaces the trace function.
    """
    tracer = Tracer.active
    if tracer is None:
        return
    if event == "sys.settrace":
        # The event comes before the change, and a profile function is the next thing to be called.
        if not getattr(tracer.thread, "is_arming", False) and sys.getprofile() is None:
            sys.setprofile(arm_again)
    elif not hasattr(tracer.thread, "ours") and event != "sys.setprofile":
        # First, since looking at a frame is an audit event too.
        tracer.arm()
        tracer.adopt(getframe().f_back)


def arm_again(frame: types.FrameType, event: str, arg: Any) -> None:
    sys.setprofile(None)
    tracer = Tracer.active
    if tracer is not None and gettrace() is not getattr(tracer.thread, "ours", tracer):
        tracer.arm()
        tracer.listen_to_running(frame, has_theirs=tracer.thread.theirs is not None)
