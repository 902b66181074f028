"""Brings every record to one binary, also from xdist's workers, and reports its summary."""

from __future__ import annotations

import zlib
from typing import Any

import pytest

from trytrace_probe.packages import roots_of, versions_of

from ._binary import Binary, Error, Json, line_of
from ._lines import Lines


class Verdicts:
    def __init__(self, config: pytest.Config, options: Json, lines: Lines | None) -> None:
        self.config, self.lines = config, lines
        self.binary = Binary()
        config.add_cleanup(self.binary.close)
        self.settings = self.binary.ask("settings", {**options, "lines": lines is not None})
        # A worker keeps its requests for the controller. They repeat, and pack to a twentieth.
        self.packer = zlib.compressobj(1)
        self.packed: list[bytes] = []
        self.problems: dict[str, None] = {}
        self.has_tests = False
        self.text = ""

    @property
    def is_worker(self) -> bool:
        return hasattr(self.config, "workerinput")

    def add(self, kind: str, request: Json) -> None:
        """Sends a request that counts in the summary."""
        line = line_of(kind, request)
        if self.is_worker:
            self.packed.append(self.packer.compress(line))
        # A worker's own binary needs the results of injection, to plan the next ones.
        if not self.is_worker or kind == "injected":
            self.tell(line)

    def tell(self, lines: bytes) -> None:
        try:
            if self.binary.failure or self.binary.is_usable:
                self.binary.tell(lines)
        except Error as error:
            self.could_not_check(error)

    def could_not_check(self, why: object) -> None:
        self.problems[str(why)] = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {}).pop("trytrace", None)
        if output is None:
            # xdist may tell of one worker twice.
            if not hasattr(node, "workeroutput"):
                self.could_not_check("a worker of xdist has crashed, and its records are lost")
            return
        unpacker = zlib.decompressobj()
        for part in output["packed"]:
            self.tell(unpacker.decompress(part))
        self.problems.update(dict.fromkeys(output["problems"]))
        self.has_tests |= output["has_tests"]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.has_tests and not self.config.pluginmanager.has_plugin("dsession"):
            names = self.settings["packages"]
            self.add("tested", {**roots_of(names), **versions_of(names)})
        if self.is_worker:
            vars(self.config)["workeroutput"]["trytrace"] = {
                "packed": [*filter(None, self.packed), self.packer.flush()],
                "problems": list(self.problems),
                "has_tests": self.has_tests,
            }
        elif (self.has_tests or self.problems) and not self.summarise():
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def summarise(self) -> bool:
        """Tells whether the audit has passed."""
        has_passed = False
        terminal: Any = self.config.pluginmanager.get_plugin("terminalreporter")
        try:
            summary = self.binary.ask("summary", {"colour": bool(terminal and terminal.hasmarkup)})
            self.text, has_passed = summary["text"], summary["has_passed"]
            if self.lines is not None:
                self.lines.add(summary["lines"])
        except (Error, OSError) as error:
            self.could_not_check(error)
        self.text += "".join(f"error: could not check: {why}\n" for why in self.problems)
        return has_passed and not self.problems

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.text:
            terminalreporter.section("trytrace")
            terminalreporter.write(self.text)
