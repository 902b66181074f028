"""The audit of a suite: pytest's hooks around each test, and the reruns after the last."""

from __future__ import annotations

import unittest
from collections.abc import Callable, Generator
from typing import Any

import pytest

from ._binary import Error, Json, line_of
from ._blocks import give_calls_a_context, listen_to_contexts
from ._body import surrounded
from ._injection import Listing, Rerun, unreported
from ._lines import Lines
from ._mode import Mode
from ._raises import Judge
from ._records import Records
from ._verdicts import Verdicts
from ._watch import Watch


class Audit:
    def __init__(
        self, config: pytest.Config, options: Json, inject: bool, lines: Lines | None
    ) -> None:
        self.config, self.patch = config, pytest.MonkeyPatch()
        config.add_cleanup(self.patch.undo)
        self.verdicts = Verdicts(config, options, lines)
        config.pluginmanager.register(self.verdicts)
        self.settings = self.verdicts.settings
        self.inject = inject or self.settings["inject"]
        if self.inject:
            config.pluginmanager.register(Reports(self))
        self.mode, self.records = Mode(self.settings, self.patch), Records(self.settings)
        self.is_switched = True
        Judge.use(options)
        config.add_cleanup(lambda: Judge.use({}))
        give_calls_a_context(self.patch)
        # Of the test that is running now.
        self.watch: Watch | None = None
        self.listing: Listing | None = None
        self.rerun: Rerun | None = None
        # The tests that have passed, and the seconds that each took.
        self.passed: list[tuple[pytest.Item, float]] = []

    def switch(self) -> None:
        try:
            if self.is_switched and self.mode.preludes:
                self.mode.switch()
        except Error as error:
            self.is_switched = False
            self.verdicts.could_not_check(error)

    def start_block(self) -> Callable[[BaseException | None], None]:
        watcher = self.rerun or self.watch
        if watcher is None or not self.is_switched or not self.verdicts.binary.is_usable:
            return lambda error: None
        return watcher.start_block()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        # `JaxTestCase` fails a test during which a global setting changes, so it changes first.
        if is_python(item):
            self.switch()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        if not is_python(item):
            return (yield)
        test = {"test": item.nodeid}
        watch = Watch(item, self.records, lambda seen: self.verdicts.add("audit", test | seen))
        # Hypothesis would answer an error that comes only once with a `Flaky` of its own.
        if self.inject and not hasattr(getattr(item, "obj", None), "is_hypothesis_test"):
            self.listing = None if self.rerun else Listing(watch)
        body = Body(self, watch, self.rerun or self.listing)
        # A `setUp` runs inside this hook, and fixtures before it.
        if isinstance(item, pytest.Function) and (
            body.inside or (self.mode.has_switch and isinstance(item.instance, unittest.TestCase))
        ):
            with surrounded(item, body):
                return (yield)
        with Body(self, watch, None):
            return (yield)

    def notice_report(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        # A report while the test's function runs is that of a subtest.
        if self.rerun is not None and self.watch is not None and call.excinfo is not None:
            self.rerun.caught(call.excinfo.value, left_function=True)
        report = yield
        listing = self.listing
        if call.when == "call" and listing is not None and self.watch is None:
            self.listing = None
            if report.passed and listing.observation is not None:
                self.add_calls(item, listing, report.duration)
        return report

    def add_calls(self, item: pytest.Item, listing: Listing, seconds: float) -> None:
        assert listing.observation is not None
        request = {
            "test": item.nodeid,
            "number": len(self.passed),
            "function": getattr(listing.watch.function, "__name__", None),
            "record": self.records.of(listing.observation, None, listing.watch.own),
        }
        self.passed.append((item, seconds))
        self.verdicts.tell(line_of("calls", request))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if not (self.config.option.collectonly or self.config.getoption("setuponly", False)):
            self.verdicts.has_tests = any(map(is_python, session.items))
        listen_to_contexts(self.start_block, self.patch)
        result = yield
        # An injected error may leave the framework in any state, so no test's own run comes later.
        try:
            while self.passed and self.is_switched and (runs := self.plan()):
                self.run_again(runs)
        except Error as error:
            self.verdicts.could_not_check(error)
        return result

    def plan(self) -> list[Json]:
        plan = self.verdicts.binary.ask("plan", {})
        for problem in plan["problems"]:
            self.verdicts.could_not_check(problem)
        runs: list[Json] = plan["runs"]
        return runs

    def run_again(self, runs: list[Json]) -> None:
        terminal: Any = self.config.pluginmanager.get_plugin("terminalreporter")
        write = terminal.write if terminal else lambda text, flush: None
        write(f"\ntrytrace injects {len(runs)} error{'s' * (len(runs) > 1)} ", flush=True)
        items = [self.passed[run["number"]][0] for run in runs]
        for run, item, following in zip(runs, items, [*items[1:], None]):
            seen: Json = {}
            seconds = max(self.settings["timeout"], 10 * self.passed[run["number"]][1])
            rerun = self.rerun = Rerun(Watch(item, self.records, seen.update), run, seconds)
            # pytest keeps the fixtures that the next test needs, which would be all of them.
            kept = item.parent if following is item else following
            try:
                with unreported(self.config):
                    item.ihook.pytest_runtest_protocol(item=item, nextitem=kept)
            finally:
                self.rerun = None
            ending = {"has_fired": rerun.has_fired, "has_hung": rerun.has_hung}
            self.verdicts.add("injected", {"run": run, "seen": seen or None, **ending})
            write(".", flush=True)


class Body:
    """The context in which a test's errors are audited, around that of any injection."""

    def __init__(self, audit: Audit, watch: Watch, inside: Listing | Rerun | None) -> None:
        self.audit, self.watch, self.inside = audit, watch, inside

    def __enter__(self) -> None:
        self.audit.switch()
        self.audit.watch = self.watch
        if self.inside is not None:
            self.inside.__enter__()

    def __exit__(self, *raised: Any) -> bool:
        self.audit.watch = None
        try:
            return bool(self.inside and self.inside.__exit__(*raised))
        finally:
            self.watch.close()


class Reports:
    """Only injection needs this hook, which pytest calls three times for each test."""

    def __init__(self, audit: Audit) -> None:
        self.audit = audit

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        return (yield from self.audit.notice_report(item, call))


def is_python(item: pytest.Item) -> bool:
    """A case runs in a process of its own, and audits itself."""
    return not str(item.path).endswith(".toml")
