"""Hears of each block that expects an error, in pytest, unittest, absltest and trytrace."""

from __future__ import annotations

import functools
import sys
import unittest
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import pytest

from ._raises import Raises

# unittest leaves the frames of a module that has this name out of its reports.
__unittest = True

# Called as a block starts. It gives what to call with the block's error, or None if there is none.
Listener = Callable[[], Callable[["BaseException | None"], None]]


def context_classes() -> list[type]:
    classes = [Raises, vars(unittest.case)["_AssertRaisesContext"]]
    if hasattr(pytest, "RaisesExc"):
        classes += [pytest.RaisesExc, pytest.RaisesGroup]
    else:
        classes.append(type(pytest.raises(Exception)))  # noqa: B017
    absltest = sys.modules.get("absl.testing.absltest")
    if absltest is not None:
        classes.append(absltest.TestCase._AssertRaisesContext)
    return classes


def listen_to_contexts(listener: Listener, patch: pytest.MonkeyPatch) -> None:
    """Call it once the tests are imported, since they may import absltest."""
    for context in context_classes():
        listen_to(context, listener, patch)


def listen_to(
    context: type[AbstractContextManager[Any]], listener: Listener, patch: pytest.MonkeyPatch
) -> None:
    enter, leave = context.__enter__, context.__exit__

    def __enter__(self: Any) -> Any:
        __tracebackhide__ = True
        result = enter(self)
        self._trytrace_end = listener()
        return result

    def __exit__(self: Any, *raised: Any) -> Any:
        __tracebackhide__ = True
        # This comes first, since unittest strips the error of its traceback.
        if end := vars(self).pop("_trytrace_end", None):
            end(raised[1])
        return leave(self, *raised)

    patch.setattr(context, "__enter__", __enter__)
    patch.setattr(context, "__exit__", __exit__)


def give_calls_a_context(patch: pytest.MonkeyPatch) -> None:
    """Before pytest 8.4, `pytest.raises(TypeError, function)` makes no context.

    Call it before the tests are imported, since they may say `from pytest import raises`.
    """
    if hasattr(pytest, "RaisesExc"):
        return
    plain: Any = pytest.raises

    @functools.wraps(plain)
    def raises(expected_exception: Any, *args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        if not args or not callable(args[0]):
            return plain(expected_exception, *args, **options)
        with plain(expected_exception) as caught:
            args[0](*args[1:], **options)
        return caught

    patch.setattr(pytest, "raises", raises)
