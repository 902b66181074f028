"""`parse`, growth with the size of the job, and the smaller commands."""

import argparse
import ast
import json
import random
from pathlib import Path
from typing import Any

from python_suites import plain_program, plain_project
from workshop import REPOSITORY, Command, Workshop, write


def corpus(name: str) -> list[Any]:
    with (REPOSITORY / "tests" / "corpus" / f"{name}.jsonl").open() as lines:
        return [json.loads(line) for line in lines]


def real_traces() -> list[str]:
    records = corpus("printed")
    return [r["text"] + "\n" for r in records if r["traces"] and "reformatted" not in r["tags"]]


def write_log(path: Path, megabytes: int, noise_lines: int) -> None:
    """Real traces in a random order, with this many lines of a server's log between two."""
    chance, traces = random.Random(1), real_traces()
    words = "request served cache miss user at from retry error in 200 GET /api/v1/items".split()
    noise = [
        f"2027-01-02T09:{n % 60:02}:00.{n:06}Z INFO {' '.join(chance.choices(words, k=9))}\n"
        for n in range(10_000)
    ]
    with path.open("w") as log:
        while log.tell() < megabytes * 1_000_000:
            log.write("".join(chance.choices(noise, k=noise_lines)) + chance.choice(traces))


def parse(workshop: Workshop) -> None:
    folder = workshop.folder({})
    for name, megabytes, noise_lines in [
        ("dense with traces", 200, 0),
        ("mostly noise", 600, 5000),
    ]:
        write_log(folder / "log", megabytes, noise_lines)
        command: Command = [workshop.trytrace, "parse", "--format", "json", "log"]
        taken = workshop.compare(folder, {name: command})[name]
        print(f"  {name:44} {megabytes / taken.seconds:8.0f} MB/s {taken.megabytes:5.0f} MB")


def formats(workshop: Workshop) -> None:
    """Logs that hold nothing but the corpus's reports in one format, detected as any other."""
    texts: dict[str, str] = {}
    for record in corpus("printed") + corpus("runners") + corpus("rust"):
        if record.get("traces") or record.get("errors"):
            texts[record["format"]] = f"{texts.get(record['format'], '')}{record['text']}\n"
    folder = workshop.folder({})
    command: Command = [workshop.trytrace, "parse", "--format", "json", "log"]
    for name, text in sorted(texts.items()):
        taken = []
        for megabytes in (2, 20):
            (folder / "log").write_text(text * round(megabytes * 1e6 / len(text.encode())))
            taken.append(workshop.compare(folder, {name: command})[name])
        small, large = taken
        speed = (folder / "log").stat().st_size / 1e6 / large.seconds
        print(
            f"  {name:16} {speed:5.0f} MB/s, and ten times the text takes "
            f"{large.seconds / small.seconds:4.1f}x in {large.megabytes:.0f} MB"
        )


def scaling(workshop: Workshop) -> None:
    def cases(scale: int) -> tuple[Path, Command]:
        return plain_project(workshop, 1000 * scale), [workshop.trytrace, "run"]

    def frames(scale: int) -> tuple[Path, Command]:
        source = (
            "import sys\nsys.setrecursionlimit(10**6)\n"
            "def hidden(n):\n    __tracebackhide__ = True\n    descend(n - 1)\n"
            f"def descend(n):\n    hidden(n) if n else 1 / 0\ndescend({5000 * scale})\n"
        )
        expect = "expect.frames = ['<module>', '...', { function = 'descend', times = '2..' }]"
        case = f"preset = 'python'\nsource = '''\n{source}'''\n{expect}"
        folder = workshop.folder({"cases/deep.toml": case})
        return folder, [workshop.trytrace, "run", "--update"]

    def log(scale: int) -> tuple[Path, Command]:
        folder = workshop.folder({})
        write_log(folder / "log", 30 * scale, 20)
        return folder, [workshop.trytrace, "parse", "--format", "json", "log"]

    for name, make in [("1,000 cases", cases), ("10,000 frames", frames), ("30 MB of log", log)]:
        small, large = (
            workshop.compare(folder, {name: command})[name]
            for folder, command in (make(1), make(10))
        )
        print(
            f"  ten times {name:16} {small.seconds:6.2f} s to {large.seconds:6.2f} s "
            f"{large.seconds / small.seconds:6.1f}x {large.megabytes:5.0f} MB"
        )


def others(workshop: Workshop) -> None:
    folder = plain_project(workshop, 1000)
    module = Path(argparse.__file__).read_text()
    helper = "def call(f):\n    __tracebackhide__ = True\n    f(0)\n"
    program = helper + plain_program(3).replace("f0(0)", "call(f0)")
    write(folder, {"module.py": module, "unparsed.py": ast.unparse(ast.parse(module))})
    write(folder, {"app.py": program})
    trytrace, lines = workshop.trytrace, f"{len(module.splitlines())} lines"
    new = f"rm -f cases/app.toml && exec {trytrace} new app.py --preset python"
    commands: dict[str, Command] = {
        "run --list, 1,000 cases": [trytrace, "run", "--list"],
        "run, one case": [trytrace, "run", "cases/0/case0.toml"],
        "audit, one program in three modes": [trytrace, "audit", "app.py", "--preset", "python"],
        "new, the same program": ["sh", "-c", new],
        f"origin, {lines}": [trytrace, "origin", "module.py"],
        f"map, {lines}": [trytrace, "map", "module.py", "unparsed.py"],
    }
    for name, taken in workshop.compare(folder, commands).items():
        print(f"  {name:44} {taken.seconds * 1000:8.0f} ms")
