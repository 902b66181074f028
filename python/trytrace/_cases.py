"""Case files as pytest's tests. One binary runs them all, and keeps its interpreters warm."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from ._binary import Binary, Error, Json


def collect(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    plugins = parent.config.pluginmanager
    cases = plugins.get_plugin("trytrace-cases")
    if cases is None:
        cases = Cases(parent.config)
        plugins.register(cases, "trytrace-cases")
    session = parent.session
    in_cases = [folder for folder in path.parents if "cases" in folder.parts]
    request = {"path": str(path), "is_named": any(map(session.isinitpath, [path, *in_cases]))}
    try:
        modes = cases.ask("list", request)["modes"]
    except Error as error:
        raise parent.CollectError(f"trytrace: {error}") from None
    return CaseFile.from_parent(parent, path=path, cases=cases, modes=modes) if modes else None


class Cases:
    def __init__(self, config: pytest.Config) -> None:
        self.binary: Binary | None = None
        # A case runs on this interpreter, as the command's do in an activated environment.
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        self.env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        if sys.prefix != sys.base_prefix:
            self.env["VIRTUAL_ENV"] = sys.prefix
        # xdist's workers share one engine, which ends with the process that started them.
        if worker := getattr(config, "workerinput", None):
            self.env["TRYTRACE_SHARE"] = f"{os.getppid()}:{worker['testrunuid']}"

    def ask(self, kind: str, request: Json) -> Json:
        if self.binary is None or not self.binary.is_usable:
            self.pytest_unconfigure()
            self.binary = Binary(self.env)
        return self.binary.ask(kind, request)

    def pytest_unconfigure(self) -> None:
        if self.binary is not None:
            self.binary.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseTest) and call.when == "call":
            # xdist hands a report's attributes on to the process that writes the results.
            if item.config.getoption("trytrace_json") or item.config.getini("trytrace_json"):
                vars(report)["trytrace_lines"] = item.lines
            if report.skipped and isinstance(report.longrepr, tuple):
                report.longrepr = (str(item.path), 1, report.longrepr[2])
        return report


class CaseFile(pytest.File):
    def __init__(self, *, cases: Cases, modes: list[str | None], **details: Any) -> None:
        super().__init__(**details)
        self.cases, self.modes = cases, modes

    def collect(self) -> Iterator[CaseTest]:
        for mode in self.modes:
            name = mode or self.path.stem
            yield CaseTest.from_parent(self, name=name, cases=self.cases, mode=mode)


class CaseTest(pytest.Item):
    def __init__(self, *, cases: Cases, mode: str | None, **details: Any) -> None:
        super().__init__(**details)
        self.cases, self.mode, self.lines = cases, mode, ""

    def runtest(self) -> None:
        request: Json = {"path": str(self.path), "mode": self.mode, "test": self.nodeid}
        here = self.config.invocation_params.dir
        denial = os.environ.get("TRYTRACE_DENY_SKIPS", "").lower()
        request["deny_skips"] = denial not in ("", "0", "n", "no", "f", "false", "off")
        request["argument"] = f"{os.path.relpath(self.path, here)}::{self.name}"
        try:
            reply = self.cases.ask("run", request)
        except Error as error:
            reply = {"lines": "", "skipped": None, "report": f"trytrace: {error}"}
        self.lines = reply["lines"]
        if reply["report"] is not None:
            pytest.fail(reply["report"], pytrace=False)
        if reply["skipped"] is not None:
            pytest.skip(reply["skipped"])

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.stem}::{self.mode}" if self.mode else self.name
