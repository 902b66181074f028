"""A framework with a correct traceback filter in three modes, for the tests to break."""

import os
import sys
import types

MODE = os.environ["TINY_MODE"]
NOTE = "tiny cut its frames; set TINY_MODE=off to see them"


class Unfiltered(Exception):
    pass


def run(task, *args):
    try:
        return _call(task, *args)
    except Exception as error:
        if MODE != "off" and not _is_nested():
            _filter(error)
            sabotage(error)
        raise


def gather(*tasks):
    errors = []
    for task in tasks:
        try:
            _call(task)
        except Exception as error:
            errors.append(error)
    raise ExceptionGroup("some tasks failed", errors)


def _call(task, *args):
    return task(*args)


def _is_nested():
    frame = sys._getframe(2)
    while frame and frame.f_code is not run.__code__:
        frame = frame.f_back
    return frame is not None


def _filter(error):
    whole = error.__traceback__
    for linked in _linked(error):
        if MODE == "flag":
            for frame, _, _ in entries(linked):
                if frame.f_globals is globals():
                    frame.f_locals["__tracebackhide__"] = True
        else:
            edit(linked, lambda stack: [at for at in stack if at[0].f_globals is not globals()])
    if MODE == "quiet":
        error.add_note(NOTE)
    if MODE == "wrap":
        wrapper = Unfiltered("the whole stack").with_traceback(whole)
        wrapper.__cause__, wrapper.__context__ = error.__cause__, error.__context__
        wrapper.__suppress_context__ = error.__suppress_context__
        error.__cause__, error.__context__ = wrapper, None


def _linked(error):
    found = [error]
    for each in found:
        for other in (each.__cause__, each.__context__, *getattr(each, "exceptions", ())):
            if other is not None and other not in found:
                found.append(other)
    return found


def entries(error):
    found, entry = [], error.__traceback__
    while entry:
        found.append((entry.tb_frame, entry.tb_lasti, entry.tb_lineno))
        entry = entry.tb_next
    return found


def edit(error, change):
    """Replaces the traceback with what `change` makes of its (frame, instruction, line) entries."""
    rebuilt = None
    for entry in reversed(change(entries(error))):
        rebuilt = types.TracebackType(rebuilt, *entry)
    error.__traceback__ = rebuilt


def entry_of(source, file):
    """An entry whose frame ran `source` and has no link to the running ones."""
    space = {}
    exec(compile(source, file, "exec"), space)
    return space["made_up"]().gi_frame, 0, 1


def sabotage(error):
    pass
