"""What every workload needs: the binary, interpreters, folders, and a stopwatch."""

import os
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
KEPT = REPOSITORY / "target" / "bench"
CORES = os.cpu_count() or 1

Command = Sequence[str | Path]


@dataclass
class Measure:
    seconds: float
    megabytes: float


class Workshop:
    def __init__(self, repeat: int) -> None:
        self.repeat = repeat
        self.scratch = tempfile.TemporaryDirectory(prefix="bench-")
        # The peers get their bytecode cached, and nobody is told that this is CI.
        for name in ("PYTHONDONTWRITEBYTECODE", "CI", "TRYTRACE_PYTHON"):
            os.environ.pop(name, None)
        run(["cargo", "build", "--release", "--locked"], REPOSITORY)
        self.trytrace = REPOSITORY / "target" / "release" / "trytrace"

    def folder(self, files: Mapping[str, str]) -> Path:
        """A new folder that holds `files`."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch.name))
        write(folder, files)
        return folder

    def python(self, name: str, *packages: str) -> Path:
        """The interpreter of an environment with `packages`, which is kept for later runs."""
        folder = KEPT / f"python-{name}"
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            run([sys.executable, "-m", "venv", folder], REPOSITORY)
            run([folder / "bin" / "pip", "install", *packages], REPOSITORY)
            (folder / "complete").touch()
        return folder / "bin" / "python"

    def peers_python(self) -> Path:
        return self.python("jax", "--requirement", "bench/requirements.txt")

    def compare(self, folder: Path, commands: Mapping[str, Command]) -> dict[str, Measure]:
        """Warms each command up, then takes turns, so that a busy moment hits them all."""
        rounds = [
            {name: measure(command, folder) for name, command in commands.items()}
            for _ in range(1 + self.repeat)
        ][1:]
        return {
            name: Measure(
                statistics.median(each[name].seconds for each in rounds),
                max(each[name].megabytes for each in rounds),
            )
            for name in commands
        }


def write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run(command: Command, folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


def measure(command: Command, folder: Path) -> Measure:
    """Wall time, and the peak memory of the command's own process. It has to succeed."""
    with tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        peak = 0.0
        # Linux's `ru_maxrss` starts from the size of this process, so the peak is sampled.
        ended = os.pidfd_open(process.pid)
        while not select.select([ended], [], [], 0.02)[0]:
            peak = max(peak, peak_megabytes(process.pid))
        os.close(ended)
        process.wait()
        seconds = time.perf_counter() - began
        if process.returncode != 0:
            errors.seek(0)
            sys.exit(f"{command} failed in {folder}:\n{errors.read().decode()[-3000:]}")
    return Measure(seconds, peak)


def peak_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1000 for line in lines if line.startswith("VmHWM")), 0.0)


def show_against_first(measures: Mapping[str, Measure]) -> None:
    first = next(iter(measures.values())).seconds
    for name, each in measures.items():
        print(f"  {name:44} {each.seconds:8.3f} s {each.seconds / first:7.2f}x", flush=True)
