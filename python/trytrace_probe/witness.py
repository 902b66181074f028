"""The witness: a record of each error as it was raised, and of each frame that it then reached.

Python tells of an error once in every frame that it reaches, before that frame can handle it. So
whatever has changed between two events was done by the frame of the first. `src/annotate/meant.rs`
works out from that which changes were the user's own.
"""

from __future__ import annotations

import opcode
import sys
import types

from .errors import PROBE_FOLDER, foreign_module, links_of, names_of, notes_of, place_of, text_of
from .hiding import FLAG, is_hidden

TYPE_CHECKING = False  # Importing `typing` would add to the start of every interpreter.
if TYPE_CHECKING:
    from typing import Any

    Json = dict[str, Any]
    # The message, the notes, and each link as its relation and its error.
    State = tuple[str, list[str], list[tuple[str, "Sighting"]]]
    # The code, the line, the module's name, the class of `self`, and whether it is hidden.
    Place = tuple[types.CodeType, "int | None", "str | None", "str | None", bool]
    # The frame, its caller, the event that the traceback goes on from, its new places, the state.
    Event = tuple[int, int, "int | None", list[Place], "State | None"]

ATTRIBUTES = vars(BaseException)["__dict__"]
RAISE = opcode.opmap["RAISE_VARARGS"]
# Every loop and every `await` ends in one of these, with no `raise` behind it.
SIGNALS = (StopIteration, StopAsyncIteration, GeneratorExit)
# An error that is raised again and again starts afresh after this many events.
MAX_EVENTS = 1000
# How many errors are followed, each of which was raised while the last one was handled.
MAX_HANDLED = 100
exc_info = sys.exc_info
# Before Python 3.12 there is an audit hook, which each `id()`, `tb_frame` and `f_code` calls. That
# was half the cost of an error. This tells objects apart as `id` does, and calls no hook.
identity = object.__hash__


class Sighting:
    """What the witness has seen of one error. It refers to no frame and to no error."""

    __slots__ = ("error", "kind", "events", "entries", "state", "handled", "depth")

    def __init__(self, error: BaseException) -> None:
        self.error, self.kind = identity(error), type(error)
        self.events: list[Event] = []
        # For each event, what tells its traceback entry from a rebuilt one.
        self.entries: dict[tuple[int, int, int], int] = {}
        self.state: State | None = None
        # The error that was being handled when this one was raised, and its events until then.
        self.handled: tuple[Sighting, int] | None = None
        self.depth = 0


class Attributes(dict):  # type: ignore[type-arg]
    """An error's `__dict__`, with its sighting beside the items.

    Built-in errors have no weak references, and their addresses are reused at once. This ties a
    sighting to its error, and frees it with the error, and the program finds nothing new.
    """

    __slots__ = ("sighting",)
    sighting: Sighting

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (dict(self),)


def sighting_of(error: BaseException) -> Sighting:
    attributes = ATTRIBUTES.__get__(error)
    if type(attributes) is Attributes and attributes.sighting.error == identity(error):
        return attributes.sighting
    sighting = Sighting(error)
    # Some classes are their own `__dict__`, and have to stay so.
    if type(attributes) in (dict, Attributes):
        attributes = Attributes(attributes)
        attributes.sighting = sighting
        ATTRIBUTES.__set__(error, attributes)
    return sighting


def notice(frame: types.FrameType, error: BaseException, entry: types.TracebackType) -> None:
    """Called when `error` is raised in `frame`, or reaches it."""
    try:
        if entry.tb_next is None and type(error) in SIGNALS:
            if frame.f_code.co_code[frame.f_lasti] != RAISE:
                return
        sighting = sighting_of(error)
        if len(sighting.events) > MAX_EVENTS and entry_before(entry, sighting) is None:
            sighting.__init__(error)  # type: ignore[misc]
        if not sighting.events:
            handled = exc_info()[1]
            if handled is not None and handled is not error:
                earlier = sighting_of(handled)
                if earlier.depth < MAX_HANDLED:
                    sighting.handled = (earlier, len(earlier.events))
                    sighting.depth = earlier.depth + 1
        add_event(sighting, error, entry, id(frame.f_back))
    except (RecursionError, MemoryError):
        # Raising here would replace the program's error. The next event takes in this frame.
        pass


def key_of(
    entry: types.TracebackType, frame: types.FrameType | None = None
) -> tuple[int, int, int]:
    return identity(entry), entry.tb_lasti, identity(frame or entry.tb_frame)


def entry_before(entry: types.TracebackType, sighting: Sighting) -> int | None:
    """The last event, if `entry` goes on from it."""
    last = len(sighting.events) - 1
    is_next = entry.tb_next is not None and sighting.entries.get(key_of(entry.tb_next)) == last
    return last if is_next else None


def add_event(
    sighting: Sighting, error: BaseException, first: types.TracebackType | None, caller: int
) -> None:
    places: list[Place] = []
    entry, goes_on_from, frame_id, number = first, None, 0, len(sighting.events)
    # Cython adds entries with no event, and a filter replaces them all.
    while entry is not None:
        goes_on_from = sighting.entries.get(key_of(entry)) if places or not caller else None
        if goes_on_from is not None:
            break
        frame = entry.tb_frame
        places.append(place_at(frame, entry.tb_lineno, error, entry is first or not number))
        if entry is first:
            sighting.entries[key_of(entry, frame)], frame_id = number, id(frame)
        entry = entry.tb_next
    # In a chain that loops, the look at the state comes back here, and has to find this event.
    sighting.events.append((frame_id, caller, goes_on_from, places, None))
    sighting.events[number] = (frame_id, caller, goes_on_from, places, change_of(sighting, error))


def place_at(frame: types.FrameType, line: int | None, error: BaseException, is_new: bool) -> Place:
    code = frame.f_code
    # Asking for a frame's variables copies them all, so it is done only where it is needed.
    is_method = is_new and code.co_argcount and code.co_varnames[0] == "self"
    owner = type(frame.f_locals.get("self")).__name__ if is_method else None
    hidden = (FLAG in code.co_varnames or FLAG in frame.f_globals) and is_hidden(frame, error)
    return code, line, foreign_module(frame, code), owner, hidden


def change_of(sighting: Sighting, error: BaseException, depth: int = 0) -> State | None:
    """The error's state, if that is not what it was at the last event."""
    links = []
    known = sighting.state[2] if sighting.state else ()
    for relation, other in links_of(error):
        link = (relation, sighting_of(other))
        links.append(link)
        # A cause may never have been raised, or may have been changed since it was caught.
        if link not in known and depth < MAX_HANDLED and other is not error:
            refresh(link[1], other, depth + 1)
    state = (text_of(error), notes_of(error), links)
    if state == sighting.state:
        return None
    sighting.state = state
    return state


def refresh(sighting: Sighting, error: BaseException, depth: int) -> None:
    """Notes what has become of an error since its last event, with no new frame."""
    if not sighting.events:
        sighting.events.append((0, 0, None, [], None))
        sighting.events[0] = (0, 0, None, places_in(error), change_of(sighting, error, depth))
        return
    # An error in a chain that loops would otherwise be refreshed from its own cause, for ever.
    links = [(relation, sighting_of(other)) for relation, other in links_of(error)]
    state = (text_of(error), notes_of(error), links)
    if sighting.state is not None and state != sighting.state:
        change = change_of(sighting, error, depth)
        sighting.events.append((0, 0, len(sighting.events) - 1, [], change))
    if error.__traceback__ is None and sighting.events[-1][2:4] != (None, []):
        sighting.events.append((0, 0, None, [], None))


def places_in(error: BaseException) -> list[Place]:
    places: list[Place] = []
    entry = error.__traceback__
    while entry is not None:
        places.append(place_at(entry.tb_frame, entry.tb_lineno, error, False))
        entry = entry.tb_next
    return places


def testimony(final: BaseException, files: dict[str, Any]) -> list[Json]:
    """The record's `witness`: `final` first, and then every error that it refers to.

    Adds the files of their frames to `files`.
    """
    top = sighting_of(final)
    add_event(top, final, final.__traceback__, 0)
    found, numbers = [top], {id(top): 0}

    def number_of(sighting: Sighting) -> int:
        if numbers.setdefault(id(sighting), len(found)) == len(found):
            found.append(sighting)
        return numbers[id(sighting)]

    def event_json(event: Event) -> Json:
        frame, caller, goes_on_from, places, state = event
        frames = [
            {**place_of(*place[:3]), "owner": place[3], "hidden": place[4]} for place in places
        ]
        frames = [frame for frame in frames if not frame["file"].startswith(PROBE_FOLDER)]
        for each in frames:
            files.setdefault(each["file"], None)
        written: Json = dict(frame=frame, caller=caller, goes_on_from=goes_on_from, frames=frames)
        if state is not None:
            links = [{"relation": name, "error": number_of(other)} for name, other in state[2]]
            written["state"] = {"message": state[0], "notes": state[1], "links": links}
        return written

    errors = []
    for sighting in found:
        events = [event_json(event) for event in sighting.events]
        errors.append({"type": names_of(sighting.kind), "events": events})
        if sighting.handled is not None:
            earlier, seen = sighting.handled
            errors[-1]["handled"] = {"error": number_of(earlier), "events": seen}
    return errors
