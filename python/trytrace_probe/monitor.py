"""Tells of each raise and each call through `sys.monitoring`, which Python has from 3.12."""

from __future__ import annotations

import sys
import types

from .raising import Calls, Trap, getframe

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

    from .raising import OnRaise

monitoring = getattr(sys, "monitoring", None)


class Monitor:
    """Watches every thread until `stop`, beside any other tool."""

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
