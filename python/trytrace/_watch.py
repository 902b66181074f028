"""Watches one run of one test, and records the errors that matter."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable

import pytest

from trytrace_probe.observation import Observation
from trytrace_probe.tracing import Tracer

from ._binary import Json
from ._records import Records, own_places


class Watch:
    """Hands `report` the record of each error that leaves a block, or why there is none.

    The witness slows Python down, so it watches only while something holds it. Blocks that nest or
    overlap share one observation, since a thread has room for one trace function.
    """

    def __init__(self, item: pytest.Item, records: Records, report: Callable[[Json], None]) -> None:
        self.item, self.records, self.report = item, records, report
        self.observation: Observation | None = None
        self.holders, self.starter = 0, 0
        self.lock = threading.RLock()

    @property
    def own(self) -> list[str]:
        # A class may inherit its tests from one in another file.
        code = getattr(self.function, "__code__", None)
        files = [str(self.item.path), *([code.co_filename] if code else [])]
        return [place for file in dict.fromkeys(files) for place in own_places(file)]

    @property
    def function(self) -> object:
        function = getattr(self.item, "obj", None)
        return inspect.unwrap(function) if callable(function) else None

    def hold(self, injection: Json | None = None) -> Observation:
        with self.lock:
            if self.observation is None:
                self.starter = threading.get_ident()
                self.observation = self.records.observe(True, injection)
            elif Tracer.active is not None:
                # While it lists calls, the tracer passes over the framework's frames to save time.
                Tracer.active.look_at_everything()
                self.watch_this_thread()
            self.holders += 1
            return self.observation

    def release(self, observation: Observation) -> bool:
        """Tells whether the observation has lasted until now."""
        with self.lock:
            if observation is not self.observation:
                return False
            self.holders -= 1
            # Only the starter can take its own trace function off, so it gets every chance to.
            if self.holders == 0 and self.starter == threading.get_ident():
                self.close()
            return True

    def close(self) -> None:
        with self.lock:
            if self.observation is not None:
                self.watch_this_thread()
                self.observation.stop()
                self.observation, self.holders = None, 0

    def watch_this_thread(self) -> None:
        if Tracer.active is not None and self.starter != threading.get_ident():
            Tracer.active.arm()

    def start_block(self) -> Callable[[BaseException | None], None]:
        observation = self.hold()

        def end(error: BaseException | None) -> None:
            if not self.release(observation):
                observation.has_seen_all = False
            if error is not None:
                self.record(observation, error)

        return end

    def record(self, observation: Observation, error: BaseException | None, **more: object) -> None:
        with self.lock:
            try:
                seen = {"record": self.records.of(observation, error, self.own), **more}
            except Exception as failure:
                # A test may have patched what the recording needs. Its own outcome stays.
                seen = {"problem": f"cannot record the error: {failure!r}"}
            self.report(seen)
