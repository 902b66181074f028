"""Whole Python suites, against pytest with and without isolation, and a process per test."""

import os
import shutil
import tomllib
from pathlib import Path

import rust_suites
from workshop import (
    CORES,
    REPOSITORY,
    Command,
    Measure,
    Workshop,
    measure,
    run,
    show_against_first,
    write,
)

MODES = ["tracebackhide", "remove_frames", "quiet_remove_frames"]

# The peers only check that the program raises, which is less than any real suite does.
PYTEST_FILE = """
import pathlib
import pytest
{imports}

PROGRAMS = {{
    path.stem: compile(path.read_text(), str(path), "exec")
    for path in sorted(pathlib.Path("programs").resolve().glob("*.py"))
}}

@pytest.mark.parametrize("mode", {modes})
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, mode):
    {switch}
    with pytest.raises(Exception):
        exec(PROGRAMS[name], {{"__name__": "__main__"}})
"""
JAX_SWITCH = (
    'jax.config.update("jax_traceback_filtering", mode); '
    'jax.config.update("jax_debug_nans", False); jax.config.update("jax_debug_key_reuse", False)'
)


def pytest(python: Path, *flags: str) -> Command:
    return [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_programs.py", *flags]


def pytest_peers(python: Path) -> dict[str, Command]:
    return {
        "pytest, not isolated": pytest(python),
        f"pytest-forked -n{CORES}": pytest(python, "--forked", f"-n{CORES}"),
    }


def process_for_each(jobs: list[str], folder: Path) -> Measure:
    """Times these shell commands once, a core's worth at a time. Each has to print a traceback."""
    write(folder, {"jobs": "".join(f"{job} 2>&1 | grep -q Traceback\n" for job in jobs)})
    return measure(["xargs", "-a", "jobs", "-d", "\n", "-n1", f"-P{CORES}", "sh", "-c"], folder)


def jax_project(workshop: Workshop, copies: int = 1) -> Path:
    """The top folder of the shipped JAX cases, and the same programs as pytest tests."""
    test_file = PYTEST_FILE.format(imports="import jax", modes=MODES, switch=JAX_SWITCH)
    files = {
        "test_programs.py": test_file,
        "cases/trytrace.toml": f"preset = 'jax'\nmodes = {MODES}",
    }
    for case in (REPOSITORY / "cases" / "jax").glob("*.toml"):
        if source := tomllib.loads(case.read_text()).get("source"):
            for copy in range(copies):
                files[f"programs/{case.stem}{copy}.py"] = source
                files[f"cases/{copy}/{case.name}"] = case.read_text()
    folder = workshop.folder(files)
    for copy in range(copies):
        others = shutil.ignore_patterns("errors", "leaks", "tour*", "*@auto.snap")
        shutil.copytree(REPOSITORY / "snapshots/jax", folder / f"snapshots/{copy}", ignore=others)
    print(f"  {len(list((folder / 'programs').iterdir()))} programs in {len(MODES)} modes")
    os.environ["TRYTRACE_PYTHON"] = str(workshop.peers_python())
    return folder


def jax(workshop: Workshop) -> None:
    python, folder = workshop.peers_python(), jax_project(workshop)
    commands: dict[str, Command] = {
        "trytrace run": [workshop.trytrace, "run"],
        **rust_suites.add_harness(folder),
        **pytest_peers(python),
        "import jax, and no more": [python, "-c", "import jax"],
    }
    measures = workshop.compare(folder, commands)
    programs = sorted((folder / "programs").iterdir())
    jobs = [f"JAX_TRACEBACK_FILTERING={m} {python} {p}" for p in programs for m in MODES]
    measures[f"a process per test, {CORES} at a time"] = process_for_each(jobs, folder)
    show_against_first(measures)


def jax_tenfold(workshop: Workshop) -> None:
    """Each is run once, after the small suite has warmed them up."""
    python, folder = workshop.peers_python(), jax_project(workshop, copies=10)
    forked = pytest(python, "--forked", f"-n{CORES}")
    show_against_first(
        {
            "trytrace run": measure([workshop.trytrace, "run"], folder),
            f"pytest-forked -n{CORES}": measure(forked, folder),
        }
    )


def plain_program(index: int) -> str:
    depth = 2 + index % 5
    callers = "".join(f"def f{n}(x):\n    return f{n + 1}(x + {index})\n" for n in range(depth))
    return f"{callers}def f{depth}(x):\n    raise ValueError(f'case {{x}}')\nf0(0)\n"


def plain_project(workshop: Workshop, count: int) -> Path:
    """`count` different cases with a pattern and a snapshot each, and the same for pytest."""
    test_file = PYTEST_FILE.format(imports="", modes=[None], switch="pass")
    files = {"test_programs.py": test_file}
    for index in range(count):
        program = plain_program(index)
        expect = "[expect]\ntype = 'ValueError'\nframes = ['<module>', 'f0', '...']"
        files[f"cases/{index // 100}/case{index}.toml"] = f'source = """\n{program}"""\n{expect}'
        files[f"programs/case{index}.py"] = program
    folder = workshop.folder(files)
    os.environ["TRYTRACE_PYTHON"] = str(workshop.peers_python())
    run([workshop.trytrace, "run", "--update"], folder)
    return folder


def plain(workshop: Workshop) -> None:
    folder = plain_project(workshop, 1000)
    commands: dict[str, Command] = {
        "trytrace run": [workshop.trytrace, "run"],
        **rust_suites.add_harness(folder),
        **pytest_peers(workshop.peers_python()),
    }
    show_against_first(workshop.compare(folder, commands))
