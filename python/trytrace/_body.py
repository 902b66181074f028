"""Puts a context around a test's own function, inside its fixtures and its `setUp`."""

from __future__ import annotations

import functools
import inspect
import types
import unittest
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import pytest


@contextmanager
def surrounded(item: pytest.Function, context: AbstractContextManager[Any, Any]) -> Iterator[None]:
    plain, instance = item.obj, item.instance
    function = plain.__func__ if inspect.ismethod(plain) else plain

    def body(*args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        with context:
            return function(*args, **options)

    async def async_body(*args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        with context:
            return await function(*args, **options)

    wrapper = functools.wraps(function)(async_body if inspect.iscoroutinefunction(plain) else body)
    item.obj = types.MethodType(wrapper, plain.__self__) if function is not plain else wrapper
    # pytest leaves it to `IsolatedAsyncioTestCase` to look its method up.
    is_test_case = isinstance(instance, unittest.TestCase)
    if is_test_case:
        vars(instance)[item.name] = item.obj
    try:
        yield
    finally:
        item.obj = plain
        if is_test_case:
            vars(instance).pop(item.name, None)
