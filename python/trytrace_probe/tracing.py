"""Tells of each raise and each call in every thread, beside coverage.py or a debugger.

Python 3.12 has `sys.monitoring` for this. Before that there is only `sys.settrace`, which has room
for one function in each thread, so ours passes every event on to the one that it displaces.
"""

from __future__ import annotations

import _thread
import sys
import types

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    ErrorAt = Callable[[types.FrameType], "BaseException | None"]
    OnRaise = Callable[[types.FrameType, BaseException, types.TracebackType], None]

gettrace, getframe = sys.gettrace, sys._getframe
monitoring = getattr(sys, "monitoring", None)


def settrace(function: Any, set_it: Any = sys.settrace) -> None:
    """`sys.settrace`, which Python 3.11 refuses while another thread is in the middle of it."""
    try:
        set_it(function)
    except RuntimeError:
        set_it(function)


class Calls:
    """Hears of each function that starts, and may have it raise an error."""

    def is_wanted(self, file: str) -> bool:
        """Whether to hear of the functions in this file at all. The answer must not change."""
        raise NotImplementedError

    def started(self, frame: types.FrameType) -> bool:
        """Whether to be asked for an error at each line of this frame."""
        raise NotImplementedError

    def error_at(self, frame: types.FrameType) -> BaseException | None:
        """The error to raise in place of the frame's current line."""
        raise NotImplementedError


def watch(on_raise: OnRaise | None, calls: Calls | None) -> Callable[[], bool]:
    """Starts to watch. The result stops it, and tells if this thread was watched to the end."""
    return (Monitor if monitoring else Tracer)(on_raise, calls).stop


class Raiser(map):  # type: ignore[type-arg]
    """Raises its error when it is called with any arguments, and adds no frame to the traceback.

    A Python function that raised would be the traceback's last frame, and the framework's filter
    would see it. Here only built-in functions run: looking up `__call__` takes the next item, and
    that throws the error into a generator which has already ended.
    """

    __call__ = property(next)

    def __new__(cls, error: BaseException) -> Raiser:
        ended = (nothing for nothing in range(0))
        list(ended)
        # The list gives up the error, or it would outlive a reference cycle that `cycle` looks for.
        return super().__new__(cls, ended.throw, map(list.pop, [[error]]))


class Trap:
    """A trace function for one frame, which raises the error that `error_at` gives at a line."""

    def __init__(self, error_at: ErrorAt, frame: types.FrameType) -> None:
        self.error_at, self.frame = error_at, id(frame)

    @property
    def __call__(self) -> Any:
        frame = getframe(1)
        error = self.error_at(frame) if id(frame) == self.frame else None
        return (lambda *event: None) if error is None else Raiser(error)


class Monitor:
    """Watches through `sys.monitoring`."""

    def __init__(self, on_raise: OnRaise | None, calls: Calls | None) -> None:
        assert monitoring is not None
        self.monitoring = monitoring
        self.tool = next(tool for tool in (4, 3, 5, 2, 1, 0) if monitoring.get_tool(tool) is None)
        self.trapped: list[types.CodeType] = []
        monitoring.use_tool_id(self.tool, "trytrace")
        events = monitoring.events

        def raised(code: types.CodeType, offset: int, error: BaseException) -> None:
            if on_raise is not None and error.__traceback__ is not None:
                on_raise(getframe(1), error, error.__traceback__)

        def started(code: types.CodeType, offset: int) -> Any:
            if calls is None or not calls.is_wanted(code.co_filename):
                return monitoring.DISABLE
            if calls.started(getframe(1)):
                trap = Trap(calls.error_at, getframe(1))
                monitoring.register_callback(self.tool, events.LINE, trap)
                monitoring.set_local_events(self.tool, code, events.LINE)
                self.trapped.append(code)
            return None

        monitoring.register_callback(self.tool, events.RAISE, raised)
        monitoring.register_callback(self.tool, events.PY_START, started)
        wanted = (events.RAISE if on_raise else 0) | (events.PY_START if calls else 0)
        monitoring.set_events(self.tool, wanted)

    def stop(self) -> bool:
        self.monitoring.set_events(self.tool, 0)
        for code in self.trapped:
            self.monitoring.set_local_events(self.tool, code, 0)
        self.monitoring.free_tool_id(self.tool)
        return True


class Tracer:
    """Watches through `sys.settrace`."""

    active: Tracer | None = None
    has_audit_hook = False

    def __init__(self, on_raise: OnRaise | None, calls: Calls | None) -> None:
        self.on_raise, self.calls = on_raise, calls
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

    def function(self, theirs: Any) -> Any:
        on_raise, calls, thread = self.on_raise, self.calls, self.thread
        passed_over = set() if self.passed_over is None else self.passed_over

        def in_frame(frame: types.FrameType, event: str, arg: Any) -> Any:
            if event == "exception" and on_raise is not None and arg[2] is not None:
                on_raise(frame, arg[1], arg[2])
            return in_frame

        def alone(frame: types.FrameType, event: str, arg: Any) -> Any:
            frame.f_trace_lines = False
            return in_frame

        def error_at(frame: types.FrameType) -> BaseException | None:
            error = calls.error_at(frame) if calls else None
            if error is not None and on_raise is not None:
                self.look_at_everything()
                for running in sys._current_frames().values():
                    for each in frames_from(running):
                        if each.f_trace is None:
                            each.f_trace, each.f_trace_lines = in_frame, False
            return error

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
                    return Trap(error_at, frame)
            if local is None:
                return alone(frame, event, arg) if on_raise else None

            def in_both(frame: types.FrameType, event: str, arg: Any) -> Any:
                nonlocal local
                in_frame(frame, event, arg)
                local = local(frame, event, arg) or local
                return in_both

            return in_both

        # `stop` cannot reach other threads, so their function has to notice it and step aside.
        is_plain = theirs is None and calls is None and _thread.get_ident() == self.starter
        return alone if is_plain else waiting if theirs is None and calls else shared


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
        tracer.arm()


def arm_again(frame: types.FrameType, event: str, arg: Any) -> None:
    sys.setprofile(None)
    tracer = Tracer.active
    if tracer is not None and gettrace() is not getattr(tracer.thread, "ours", tracer):
        # A debugger steps through the frames that are already running.
        for running in frames_from(frame) if gettrace() else ():
            running.f_trace_lines = True
        tracer.arm()
