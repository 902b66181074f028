"""Puts the process into the mode that is audited."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any

import pytest

from ._binary import Error, Json


class Mode:
    def __init__(self, settings: Json, patch: pytest.MonkeyPatch) -> None:
        self.preludes: dict[str, Any] = dict(settings["preludes"])
        self.space: dict[str, Any] = {"__name__": "__trytrace_switch__"}
        unset = {k: v for k, v in settings["env"].items() if os.environ.get(k) != v}
        loaded = [name for name in settings["packages"] if name in sys.modules]
        if unset and loaded and not self.has_switch:
            variables = " ".join(f"{name}={value}" for name, value in unset.items())
            raise Error(
                f"another plugin has imported {loaded[0]} before the mode's `env` could be set: "
                f"start pytest with {variables}"
            )
        for name, value in unset.items():
            patch.setenv(name, value)

    @property
    def has_switch(self) -> bool:
        return "switch" in self.preludes

    def switch(self) -> None:
        """Runs `switch`, and the first time also `setup`."""
        for key, code in list(self.preludes.items()):
            try:
                if isinstance(code, str):
                    code = self.preludes[key] = compile(code, f"<{key}>", "exec", dont_inherit=True)
                exec(code, self.space)
            except Exception as error:
                cause = "".join(traceback.format_exception_only(type(error), error)).strip()
                raise Error(f"`{key}` failed: {cause}") from None
        self.preludes.pop("setup", None)
