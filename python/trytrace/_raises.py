"""`trytrace.raises`, which needs no pytest."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Mapping
from types import TracebackType
from typing import Any, ClassVar, Generic, TypeVar

from ._binary import Binary, Json
from ._binary import Error as Error
from ._records import Records, own_places

# unittest leaves the frames of a module that has this name out of its reports.
__unittest = True
E = TypeVar("E", bound=BaseException)
REGEX_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}


def raises(expected: type[E] | tuple[type[E], ...], /, **expect: Any) -> Raises[E]:
    """Asserts that a block raises `expected`, and that the error is as `expect` describes it.

        with trytrace.raises(ValueError, frames=["test_scan", "step: raise ValueError"]):
            lax.scan(step, 0, None, length=3)

    The keys are those of a case's `[expect]` table, with `_` for `-`. A compiled regex stands for
    `{"regex": ...}`, and a class for its name. The stack starts at the function that holds the
    `with`. An error of another type passes through.
    """
    __tracebackhide__ = True
    kinds = expected if isinstance(expected, tuple) else (expected,)
    if not kinds or not all(isinstance(k, type) and issubclass(k, BaseException) for k in kinds):
        raise TypeError(f"expected an exception's class or a tuple of them, not {expected!r}")
    return Raises(kinds, plain(expect))


class Raises(Generic[E]):
    """The block of a `trytrace.raises`. After it, `value` is the error and `type` its class."""

    __module__ = "trytrace"
    value: E

    def __init__(self, kinds: tuple[type[E], ...], expect: Json) -> None:
        self._kinds, self._expect = kinds, expect

    def __enter__(self) -> Raises[E]:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, entry: TracebackType | None
    ) -> bool:
        __tracebackhide__ = True
        if error is None:
            names = " or ".join(kind.__qualname__ for kind in self._kinds)
            raise AssertionError(f"{names} was not raised")
        if not isinstance(error, self._kinds):
            return False
        self.value = error
        # With no `type`, the binary would take a `SystemExit` for an accident.
        expect = {"type": plain(type(error)), **self._expect}
        holder = [entry.tb_frame.f_code.co_filename] if entry else []
        try:
            report = Judge.report(error, expect, holder)
        except Error as failure:
            raise failure.with_traceback(None) from None
        if report is not None:
            raise AssertionError(
                f"the {type(error).__name__} is not as expected\n{report}"
            ) from None
        return True

    @property
    def type(self) -> type[E]:
        return self.value.__class__


class Judge:
    """The binary that all blocks share. One that has failed is replaced at the next block."""

    # The `settings` request. Under `--trytrace`, it has the preset and the mode.
    options: ClassVar[Json] = {}
    current: ClassVar[Judge | None] = None
    lock = threading.Lock()

    def __init__(self) -> None:
        options = {"project": os.getcwd(), **self.options}
        self.binary = Binary()
        self.records = Records(self.binary.ask("settings", options))

    @classmethod
    def use(cls, options: Json) -> None:
        if cls.current is not None:
            cls.current.binary.close()
        cls.options, cls.current = options, None

    @classmethod
    def report(cls, error: BaseException, expect: Json, holder: list[str]) -> str | None:
        """What is wrong with `error`, if anything is."""
        with cls.lock:
            if cls.current is None or not cls.current.binary.is_usable:
                cls.use(cls.options)
                cls.current = Judge()
            binary, records = cls.current.binary, cls.current.records
            own = [place for file in holder for place in own_places(file)]
            record = records.of(records.observe(witness=False), error, own)
            report: str | None = binary.ask("expect", dict(expect=expect, record=record))["report"]
        return report


def plain(value: Any) -> Any:
    """`value` as a case file would have it."""
    __tracebackhide__ = True
    if isinstance(value, Mapping):
        return {str(key).replace("_", "-"): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, re.Pattern):
        flags = "".join(letter for letter, flag in REGEX_FLAGS.items() if value.flags & flag)
        return {"regex": (f"(?{flags})" if flags else "") + value.pattern}
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    if not isinstance(value, (str, int)):
        hint = ": write False for no cause or context" if value is None else ""
        raise TypeError(f"{value!r} is no pattern{hint}")
    return value
