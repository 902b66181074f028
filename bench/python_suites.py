"""Whole Python suites, against pytest with and without isolation, and a process per test."""

import os
import shutil
import tomllib
from pathlib import Path

import rust_suites
from workshop import CORES, REPOSITORY, Command, Workshop, measure, run, show_against_first, write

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
        "pytest-forked": pytest(python, "--forked"),
        f"pytest-forked -n{CORES}": pytest(python, "--forked", f"-n{CORES}"),
    }


def fronts(workshop: Workshop, harness: dict[str, Command]) -> dict[str, Command]:
    return {"trytrace run": [workshop.trytrace, "run"], "cargo test": harness["cargo test"]}


def jax_project(workshop: Workshop) -> Path:
    """The top folder of the shipped JAX cases, and the same programs as pytest tests."""
    folder = workshop.folder({})
    for kind in ("cases", "snapshots"):
        subfolders = shutil.ignore_patterns("errors", "leaks", "*@auto.snap")
        shutil.copytree(REPOSITORY / kind / "jax", folder / kind / "jax", ignore=subfolders)
    for case in (folder / "cases" / "jax").glob("*.toml"):
        if source := tomllib.loads(case.read_text()).get("source"):
            write(folder, {f"programs/{case.stem}.py": source})
    test_file = PYTEST_FILE.format(imports="import jax", modes=MODES, switch=JAX_SWITCH)
    shared = f"preset = 'jax'\nmodes = {MODES}"
    write(folder, {"test_programs.py": test_file, "cases/jax/trytrace.toml": shared})
    return folder


def jax(workshop: Workshop) -> None:
    python, folder = workshop.peers_python(), jax_project(workshop)
    programs = sorted((folder / "programs").iterdir())
    print(f"  {len(programs)} programs in {len(MODES)} modes")
    os.environ["TRYTRACE_PYTHON"] = str(python)
    harness = rust_suites.add_harness(folder)
    commands = fronts(workshop, harness)
    floor: dict[str, Command] = {"import jax, and no more": [python, "-c", "import jax"]}
    measures = workshop.compare(folder, {**commands, **pytest_peers(python), **floor})

    # These two take minutes, and are run once.
    jobs = [f"JAX_TRACEBACK_FILTERING={m} {python} {p} 2>&1" for p in programs for m in MODES]
    write(folder, {"jobs": "".join(f"{job} | grep -q Traceback\n" for job in jobs)})
    each_alone = ["xargs", "-a", "jobs", "-d", "\n", "-n1", f"-P{CORES}", "sh", "-c"]
    if not os.environ.get("BENCH_QUICK"):
        measures[f"a process per test, {CORES} at a time"] = measure(each_alone, folder)
        measures["cargo nextest run"] = measure(harness["cargo nextest run"], folder)
    show_against_first(measures)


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
    harness = rust_suites.add_harness(folder)
    commands = fronts(workshop, harness)
    measures = workshop.compare(folder, {**commands, **pytest_peers(workshop.peers_python())})
    if not os.environ.get("BENCH_QUICK"):
        measures["cargo nextest run"] = measure(harness["cargo nextest run"], folder)
    show_against_first(measures)
