"""Measures how many harmful faults in real traceback filters the audit catches.

`docs/detection.md` describes the method. This needs Python 3.11 and a Unix.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harm import harm, read

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
# JAX's `tracebackhide` mode changes nothing that plain Python prints, and `auto` is the same as
# `quiet_remove_frames`. `off` comes last, since a fault may break the way back from it.
MODES = {
    "jax": ["auto", "remove_frames", "off"],
    "tensorflow": ["on", "off"],
    "keras": ["on", "off"],
}


@dataclass
class Verdict:
    """What became of one fault that changes what is printed."""

    fault: str
    # The harm that it does, by the name of each program that shows any.
    harms: dict[str, str] = field(default_factory=dict)
    # The rules of the findings that the unbroken framework does not have.
    rules: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        result = ",".join(sorted(self.rules)) or ("MISSED" if self.harms else "harmless")
        harms = [f"({program}: {kind})" for program, kind in self.harms.items()]
        return " ".join([f"{result:24}", self.fault, *harms[:1]])


class Framework:
    def __init__(self, name: str, trytrace: str) -> None:
        self.name, self.trytrace = name, trytrace
        self.programs = tomllib.loads((HERE / "programs.toml").read_text())[name]
        preset = tomllib.loads((REPOSITORY / f"src/case/presets/{name}.toml").read_text())
        self.switches = {mode: preset["mode"][mode]["switch"] for mode in MODES[name]}
        tests = self.audit([("", program) for program in self.programs])
        self.python = tests["", next(iter(self.programs))][0]["environment"]["interpreter"]
        self.unbroken = {program: findings(tests["", program]) for program in self.programs}

    def audit(self, runs: list[tuple[str, str]]) -> dict[tuple[str, str], list[Any]]:
        """The tests of each pair of a fault and a program, with no pattern and no snapshot."""
        shared = [
            (REPOSITORY / f"cases/{self.name}/trytrace.toml").read_text(),
            "snapshot = false",
            f"modes = {json.dumps(MODES[self.name][:-1])}",
            "preload = ['...', 'faults']",
            f"env.PYTHONPATH = {json.dumps(str(HERE))}",
        ]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "trytrace.toml").write_text("\n".join(shared))
            for number, (fault, program) in enumerate(runs):
                lines = [f"source = {json.dumps(self.programs[program])}"]
                # The fault goes in before the preset's switch, and into the baseline as well.
                for mode, switch in self.switches.items() if fault else ():
                    code = f"import faults; faults.apply({fault!r})\n{switch}"
                    lines.append(f"mode.{mode}.switch = {json.dumps(code, ensure_ascii=False)}")
                Path(folder, f"{number}.toml").write_text("\n".join(lines))
            command = [self.trytrace, "run", folder, "--format", "json"]
            ran = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        tests: dict[tuple[str, str], list[Any]] = {}
        for test in map(json.loads, ran.stdout.splitlines()):
            tests.setdefault(runs[int(test["test"].partition("::")[0])], []).append(test)
        if len(tests) != len(runs):
            sys.exit(f"could not audit {self.name}:\n{ran.stdout}")
        return tests

    def printed(self, sample: int, seed: int) -> str:
        """The lines of `plain.py`."""
        request = dict(framework=self.name, switches=self.switches, programs=self.programs)
        with tempfile.TemporaryDirectory() as folder:
            ran = subprocess.run(
                [self.python, "-B", HERE / "plain.py"],
                input=json.dumps(request | {"sample": sample, "seed": seed}),
                env=os.environ | {"TMPDIR": folder, "KERAS_BACKEND": "tensorflow"},
                cwd=folder,
                capture_output=True,
                text=True,
                check=False,
            )
        if ran.returncode:
            sys.exit(f"could not run {self.name}:\n{ran.stderr}")
        return ran.stdout.replace(os.path.realpath(folder), "/work").replace(folder, "/work")

    def sort(self, outputs: dict[str, dict[str, str]]) -> list[Verdict]:
        """Keeps the faults that change what is printed, and finds the harm in each."""
        unbroken, verdicts = outputs[""], []
        for fault, broken in outputs.items():
            verdict = Verdict(fault)
            for run, text in unbroken.items():
                program, _, mode = run.partition("::")
                before, now = (
                    read(it, self.programs[program]) for it in (text, broken.get(run, ""))
                )
                if kind := harm(before, now, mode == "off"):
                    verdict.harms.setdefault(program, kind)
            if broken != unbroken:
                verdicts.append(verdict)
        return verdicts

    def catch(self, verdicts: list[Verdict]) -> None:
        """Audits the first program that shows a fault's harm, and the others if that finds none."""
        for part in (slice(1), slice(1, None)):
            left = {verdict.fault: verdict for verdict in verdicts if not verdict.rules}
            runs = [(name, program) for name in left for program in list(left[name].harms)[part]]
            for (name, program), tests in self.audit(runs).items() if runs else ():
                new = findings(tests) - self.unbroken[program]
                left[name].rules |= {rule for _, rule, _ in new}


def findings(tests: list[Any]) -> set[tuple[str, str, str]]:
    """The mode, rule and headline of each finding. A test that could not be checked has none."""
    return {
        (test["test"].partition("::")[2], it["rule"], it["message"].splitlines()[0])
        for test in tests
        if test["status"] == "failed"
        for it in test["findings"]
    }


def measure(name: str, options: argparse.Namespace) -> list[Verdict]:
    """Prints and gives the verdicts on one framework's faults."""
    framework = Framework(name, options.trytrace)
    kept = options.keep and options.keep / f"{name}-{options.sample}-{options.seed}.jsonl"
    is_kept = kept and kept.exists()
    lines = kept.read_text() if is_kept else framework.printed(options.sample, options.seed)
    if kept:
        kept.write_text(lines)
    outputs = dict(map(json.loads, lines.splitlines()))
    verdicts = framework.sort(outputs)
    framework.catch(verdicts)
    print(*verdicts, sep="\n")
    print(f"{name}: {len(outputs) - 1} faults, {len(verdicts)} change what is printed")
    print(f"{name}: {summary(verdicts)}", flush=True)
    return verdicts


def summary(verdicts: list[Verdict]) -> str:
    harmful = [verdict for verdict in verdicts if verdict.harms]
    return f"caught {sum(bool(it.rules) for it in harmful)} of {len(harmful)} harmful faults"


def agrees_with_list(verdicts: list[Verdict]) -> bool:
    """Counts the misses of each kind in `misses.toml`, and tells if it lists just the misses."""
    listed = tomllib.loads((HERE / "misses.toml").read_text())
    kinds = {fault: kind for kind, faults in listed.items() for fault in faults}
    counts: Counter[str] = Counter()
    agrees = any(verdict.rules for verdict in verdicts)
    for verdict in verdicts:
        kind = kinds.get(verdict.fault.partition(" `")[0])
        if bool(kind) != bool(verdict.harms and not verdict.rules):
            print(f"misses.toml is wrong about this: {verdict}")
            agrees = False
        elif kind:
            counts[kind] += 1
    for kind, count in counts.items():
        print(f"missed {count}: {kind}")
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trytrace", help="the binary")
    parser.add_argument("--framework", choices=MODES, action="append", help="by default, all")
    parser.add_argument("--sample", type=int, default=0, help="how many faults of each to make")
    parser.add_argument("--seed", type=int, default=0, help="chooses the sample")
    parser.add_argument("--keep", type=Path, help="a folder that keeps plain Python's output")
    options = parser.parse_args()
    verdicts = [it for name in options.framework or MODES for it in measure(name, options)]
    print(summary(verdicts))
    return int(not agrees_with_list(verdicts))


if __name__ == "__main__":
    sys.exit(main())
