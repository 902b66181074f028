"""Makes the records that one binary is sent."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from os import stat

from trytrace_probe.errors import Recorder, TooLarge
from trytrace_probe.observation import Observation

from ._binary import Error, Json


class Records:
    """`settings` is the binary's reply to the request of that name."""

    def __init__(self, settings: Json) -> None:
        self.settings = settings
        # The time and size of each file when the binary was last sent its description.
        self.described: dict[str, tuple[int, int]] = {}

    def observe(self, witness: bool, injection: Json | None = None) -> Observation:
        wanted = {key: self.settings[key] for key in ("packages", "max_frames")}
        return Observation({**wanted, "audit": witness, "witness": witness, "injection": injection})

    def of(self, observation: Observation, error: BaseException | None, own: Sequence[str]) -> Json:
        """The record of `error`, which has to be sent: later ones leave out the files it has."""
        limit, states = self.settings["max_frames"], {}

        def is_described(file: str) -> bool:
            try:
                found = stat(file)
            except (OSError, ValueError):
                return False
            states[file] = (found.st_mtime_ns, found.st_size)
            return self.described.get(file) == states[file]

        # One observation may see many errors, and the limit is for each.
        observation.recorder = Recorder(limit)
        try:
            record = observation.record(error, [], is_described)
        except TooLarge:
            raise Error(f"the error is over the limit: it has more than {limit} frames") from None
        self.described.update(states)
        record["roots"].update(project=self.settings["project"], own=own)
        return record


@functools.cache
def own_places(test_file: str) -> list[str]:
    """What is the user's even inside the framework's folder, as `numpy/linalg/tests` is."""
    folder, name = os.path.split(test_file)
    while name and name not in ("tests", "test"):
        folder, name = os.path.split(folder)
    return [test_file, os.path.join(folder, name)] if name else [test_file]
