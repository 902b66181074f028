"""Records what plain Python prints for each program, with no fault and then with each one.

This runs under the framework's interpreter, and trytrace takes no part. It reads its request from
standard input, and writes a line of JSON for each fault.
"""

import contextlib
import importlib
import io
import json
import os
import random
import re
import signal
import sys
import tempfile
from pathlib import Path

# A fault that makes the filter loop is stopped after this much CPU time.
SECONDS = 20
# What differs between two runs of one program, and the frames of this file.
NOISE = re.compile(
    rf'0x[0-9a-f]+|(?<=__autograph_generated_file)\w+|  File "{re.escape(__file__)}".*\n(    .*\n)*'
)


def printed(program: str) -> str:
    try:
        exec(compile(Path(program).read_text(), program, "exec"), {"__name__": "__main__"})
    except Exception as error:
        with contextlib.redirect_stderr(io.StringIO()) as stream:
            sys.__excepthook__(type(error), error, error.__traceback__)
        return NOISE.sub("", stream.getvalue())
    return ""


def outputs(fault: str, switches: dict[str, str], programs: list[str]) -> dict[str, str]:
    """What is printed under `fault`, by `PROGRAM::MODE`. One fork runs all the programs."""
    with tempfile.TemporaryFile("w+") as channel:
        if (child := os.fork()) == 0:
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
                os.dup2(2, 1)
                if fault:
                    importlib.import_module("faults").apply(fault)
                for mode, switch in switches.items():
                    exec(switch, {})
                    for program in programs:
                        line = json.dumps([f"{Path(program).stem}::{mode}", printed(program)])
                        print(line, file=channel, flush=True)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        channel.seek(0)
        return dict(map(json.loads, channel))


def main() -> None:
    request = json.load(sys.stdin)
    importlib.import_module(request["framework"])
    names = importlib.import_module("faults").BY_NAME
    faults = [name for name in names if name.startswith(request["framework"])]
    if request["sample"]:
        faults = random.Random(request["seed"]).sample(faults, request["sample"])
    programs = [os.path.abspath(f"{name}.py") for name in request["programs"]]
    for program, source in zip(programs, request["programs"].values(), strict=True):
        Path(program).write_text(source)
    for fault in ["", *faults]:
        print(json.dumps([fault, outputs(fault, request["switches"], programs)]))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
