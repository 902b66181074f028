"""The file of `--trytrace-json`."""

from __future__ import annotations

from pathlib import Path

import pytest


class Lines:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_worker = False

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.is_worker = hasattr(session.config, "workerinput")
        try:
            # Emptied now, or a run that is killed would leave the results of an earlier one.
            if not self.is_worker:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.path.write_bytes(b"")
        except OSError as error:
            raise pytest.UsageError(f"trytrace: cannot write {self.path}: {error}") from None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.add(getattr(report, "trytrace_lines", ""))

    def add(self, lines: str) -> None:
        if lines and not self.is_worker:
            with self.path.open("ab") as file:
                file.write(lines.encode())
