"""One stretch of a program under observation, from its start to its record."""

from __future__ import annotations

from .errors import VERSION, Recorder, traceback_limit
from .monitor import Monitor, monitoring
from .packages import roots_of
from .sources import describe_files
from .tracing import Tracer
from .witness import notice, testimony

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Json = dict[str, Any]


class Observation:
    """Starts to watch when it is made. Call `stop` in the same thread, and then `record`.

    The request has these keys:

    packages    the names whose folders the record should give
    max_frames  past which `record` raises `TooLarge`
    audit       whether the record needs what only the audit looks at
    witness     whether to record each error as it is raised
    injection   None, or `own` and `target` as `injection.Callbacks` takes them
    """

    def __init__(self, request: Json) -> None:
        self.request = request
        self.recorder = Recorder(request["max_frames"])
        self.callbacks = None
        self.stop_watching = None
        self.has_seen_all = True
        injection = request["injection"]
        if injection is not None:
            from .injection import Callbacks

            self.callbacks = Callbacks(roots_of(request["packages"]), **injection)
        if request["witness"] or injection is not None:
            watcher = Monitor if monitoring else Tracer
            on_raise = notice if request["witness"] else None
            self.stop_watching = watcher(on_raise, self.callbacks).stop

    def stop(self) -> None:
        if self.stop_watching is not None:
            self.has_seen_all, self.stop_watching = self.stop_watching(), None

    def record(
        self,
        error: BaseException | None,
        files: list[str],
        is_described: Callable[[str], bool] = lambda file: False,
    ) -> Json:
        """The record of `error`, or of a stretch that had none.

        It describes `files` and those of the frames, unless an earlier record already has.
        """
        request, spaces = self.request, dict.fromkeys(files)
        record: Json = {"version": VERSION, "roots": roots_of(request["packages"])}
        if error is not None:
            live: Json = {"traceback_limit": traceback_limit()}
            if request["witness"]:
                live["witness"] = testimony(error, spaces) if self.has_seen_all else []
            live["errors"] = self.recorder.errors(error, spaces)
            record.update(live=live, has_failed=True)
        if self.callbacks is not None:
            record["injection"] = self.callbacks.report()
        spaces = {file: space for file, space in spaces.items() if not is_described(file)}
        record["files"] = describe_files(spaces, record["roots"], scopes=request["audit"])
        return record
