"""A framework with a traceback filter, which only some of its functions get right."""

import functools
import os
import threading
import types

state = types.SimpleNamespace(is_on=os.environ.get("JOBS_FILTER") == "on")


def filtered(function):
    @functools.wraps(function)
    def boundary(*args):
        __tracebackhide__ = True
        try:
            return function(*args)
        except Exception as error:
            if state.is_on:
                raise error.with_traceback(_without_own(error.__traceback__))  # noqa: B904
            raise

    return boundary


def _without_own(entry):
    if entry is None:
        return None
    rest = _without_own(entry.tb_next)
    if entry.tb_frame.f_globals is globals():
        return rest
    return types.TracebackType(rest, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)


@filtered
def run(task):
    return task()


def leaky(task):
    return task()


@filtered
def forgetful(task):
    try:
        return task()
    except OSError as error:
        error.strerror = "job failed"
        raise


def lenient(task):
    try:
        return task()
    except Exception:
        return None


def waiting(task):
    done = threading.Event()

    def work():
        task()
        done.set()

    threading.Thread(target=work).start()
    done.wait()


def decorator(test):
    @functools.wraps(test)
    def decorated(*args, **options):
        return test(*args, **options)

    return decorated
