"""Decides whether a fault does harm, from two texts that plain Python printed.

The rule knows nothing of the audit. `docs/detection.md` states it in words.
"""

import ast
import re
from collections import Counter
from dataclasses import dataclass

# A frame and the source line under it. AutoGraph's marks after the function's name are left out.
FRAME = re.compile(r'File "([^"\n]+)", line (\d+), in (\S+).*(?:\n[ |]{4,}(?!File ")(\S.*))?')
# The unindented line after a stack's frames, which starts with the error's type.
ERROR = re.compile(r"Traceback \(most recent call last\):\n(?:  .*\n)+([\w.]+)")
# The programs run in a folder that is written as `/work`, which is also their temporary folder.
OWN_FILE = re.compile(r"/work/[a-z]\w*\.py")
FRAMEWORK = re.compile("site-packages|__autograph_generated_file")
COLOUR = re.compile(r"\x1b\[(\d+)m")


@dataclass
class Reading:
    """What a reader finds in one traceback."""

    user_frames: list[tuple[str, ...]]
    framework_frames: Counter[tuple[str, str]]
    final_type: str
    # The names of the program's errors and classes, and its strings, outside any source line.
    words: set[str]
    classes: set[str]
    is_unreadable: bool


def read(text: str, program: str) -> Reading:
    """Reads the `text` that was printed for the source code `program`."""
    nodes = list(ast.walk(ast.parse(program)))
    errors = {it.id for it in nodes if isinstance(it, ast.Name) and it.id.endswith("Error")}
    strings = {
        it.value for it in nodes if isinstance(it, ast.Constant) and isinstance(it.value, str)
    }
    classes = {it.name for it in nodes if isinstance(it, ast.ClassDef)} - errors
    frames, prose = FRAME.findall(text), FRAME.sub("", text)
    return Reading(
        user_frames=[frame for frame in frames if OWN_FILE.fullmatch(frame[0])],
        framework_frames=Counter(
            (file, function) for file, _, function, _ in frames if FRAMEWORK.search(file)
        ),
        final_type=["", *ERROR.findall(text)][-1].rpartition(".")[2],
        words={word for word in errors | strings if word in prose},
        classes={name for name in classes if name in prose},
        is_unreadable="\\n" in prose or ["0", *COLOUR.findall(text)][-1] != "0",
    )


def harm(before: Reading, now: Reading, is_off: bool) -> str | None:
    """How `now` is worse than `before`, if it is. `is_off` tells that the filter is off."""
    remaining = iter(now.user_frames)
    harms = {
        "loses the error": not now.final_type,
        "loses a type, message or note": bool(before.words - now.words),
        "loses or moves a frame": not all(frame in remaining for frame in before.user_frames),
        "changes the type": now.final_type not in {before.final_type, *before.words},
        "leaks a frame": not is_off and bool(now.framework_frames - before.framework_frames),
        "filters when off": is_off and bool(before.framework_frames.keys() - now.framework_frames),
        "adds a frame": now.user_frames != before.user_frames,
        "blames another class": bool(now.classes - before.classes),
        "makes the message unreadable": now.is_unreadable and not before.is_unreadable,
    }
    return next((name for name, is_done in harms.items() if is_done), None)
