"""Lists the calls that each test makes, and runs tests again to make one of the calls fail."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType

import pytest

from trytrace_probe.observation import Observation

from ._binary import Json
from ._watch import Watch

# Through these, the terminal, JUnit, `--lf`, `-x` and `--pdb` would take a rerun for a test.
REPORTING_HOOKS = (
    "pytest_runtest_logstart",
    "pytest_runtest_logreport",
    "pytest_runtest_logfinish",
    "pytest_exception_interact",
    "pytest_warning_recorded",
)


class Listing:
    """The context of a test's function in its first run."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.observation: Observation | None = None

    def __enter__(self) -> None:
        self.observation = self.watch.hold({"own": self.watch.own})

    def __exit__(self, *raised: object) -> None:
        self.watch.close()


class Hung(BaseException):
    """Ends a rerun whose framework waits for ever on a callback that has failed."""


class Rerun:
    """The context of a test's function in a run with an injected error.

    It records the first error that comes to the test after the injection, wherever it is caught.
    """

    def __init__(self, watch: Watch, target: Json, seconds: float) -> None:
        self.watch, self.target, self.seconds = watch, target, seconds
        self.observation: Observation | None = None
        self.is_recorded = self.has_hung = False
        self.has_alarm = hasattr(signal, "SIGALRM")
        self.has_alarm &= threading.current_thread() is threading.main_thread()

    @property
    def has_fired(self) -> bool:
        callbacks = self.observation and self.observation.callbacks
        return bool(callbacks and callbacks.has_fired)

    def __enter__(self) -> None:
        if self.has_alarm:
            self.handler = signal.signal(signal.SIGALRM, self.give_up)
            # It repeats, since the framework may catch it and wait again.
            signal.setitimer(signal.ITIMER_REAL, self.seconds, 1)
        self.observation = self.watch.hold({"own": self.watch.own, "target": self.target})

    def __exit__(
        self, kind: object, error: BaseException | None, entry: TracebackType | None
    ) -> bool:
        self.watch.close()
        if self.has_alarm:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, self.handler)
        if isinstance(error, (KeyboardInterrupt, pytest.exit.Exception)):
            return False
        self.caught(error, left_function=True)
        return True

    def give_up(self, *signalled: object) -> None:
        self.has_hung = True
        raise Hung

    def start_block(self) -> Callable[[BaseException | None], None]:
        came_later = self.has_fired
        return lambda error: None if came_later else self.caught(error, left_function=False)

    def caught(self, error: BaseException | None, left_function: bool) -> None:
        if error is not None and self.observation and self.has_fired and not self.is_recorded:
            self.is_recorded = True
            if not self.has_hung:
                name = getattr(self.watch.function, "__name__", None) if left_function else None
                self.watch.record(self.observation, error, function=name)


@contextmanager
def unreported(config: pytest.Config) -> Iterator[None]:
    plugins = config.pluginmanager
    with pytest.MonkeyPatch.context() as patch:
        for name in REPORTING_HOOKS:
            silent = plugins.subset_hook_caller(name, plugins.get_plugins())
            # In pytest 8 these are two objects, and each remembers the hooks.
            for hooks in (config.hook, plugins.hook):
                patch.setattr(hooks, name, silent)
        yield
