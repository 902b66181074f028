"""The pytest plugin against plain pytest: unused, auditing, and with `trytrace.raises`."""

from pathlib import Path

from workshop import REPOSITORY, Command, Workshop, run, show_against_first

TESTS_IN_A_FILE = 50

FRAMEWORK = """
def run(task, depth=10):
    try:
        return call(task, depth)
    except Exception as error:
        entry = error.__traceback__
        while entry and entry.tb_frame.f_globals is globals():
            entry = entry.tb_next
        error.__traceback__ = entry
        raise

def call(task, depth):
    return call(task, depth - 1) if depth else task()
"""

PASSING = """
def test_{number}():
    assert jobs.run(lambda: {number}) == {number}
"""

FAILING = """
def test_{number}():
    with pytest.raises(ZeroDivisionError):
        jobs.run(lambda: {number} / 0)
"""

CHECKED = FAILING.replace(
    "pytest.raises(ZeroDivisionError",
    'trytrace.raises(ZeroDivisionError, frames=["test_{number}", "<lambda>"]',
)

JAX_PASSING = """
def test_{number}():
    assert jax.jit(jax.grad(lambda x: x * {number}))(1.0) == {number}
"""

JAX_FAILING = """
def test_{number}():
    with pytest.raises(ZeroDivisionError):
        jax.jit(jax.grad(lambda x: x * ({number} / 0)))(1.0)
"""


def installed(workshop: Workshop) -> Path:
    """An interpreter with pytest, JAX and this checkout's wheel, and no other plugin."""
    pins = (REPOSITORY / "bench/requirements.txt").read_text().split()
    wanted = [pin for pin in pins if pin.startswith(("pytest>", "jax"))]
    python = workshop.python("plugin", *wanted)
    run([python, "-m", "pip", "install", "--force-reinstall", "."], REPOSITORY)
    return python


def suite(workshop: Workshop, imports: str, tests: list[str]) -> Path:
    files = {"jobs.py": FRAMEWORK, "pytest.ini": ""}
    for start in range(0, len(tests), TESTS_IN_A_FILE):
        some = enumerate(tests[start : start + TESTS_IN_A_FILE], start)
        text = "".join(test.format(number=number) for number, test in some)
        files[f"test_{start}.py"] = f"import pytest, {imports}\n{text}"
    return workshop.folder(files)


def pytest(python: Path, *flags: str) -> Command:
    return [python, "-m", "pytest", "-q", *flags]


def measure_suites(workshop: Workshop, python: Path) -> None:
    def compare(title: str, imports: str, tests: list[str], commands: dict[str, Command]) -> None:
        print(f" {len(tests)} {title}")
        plain = {"pytest": pytest(python, "-p", "no:trytrace")}
        show_against_first(workshop.compare(suite(workshop, imports, tests), plain | commands))

    unused = {"with the plugin unused": pytest(python)}
    audit = {"--trytrace-internal=jobs": pytest(python, "--trytrace-internal=jobs")}
    for size in (1, 10):
        tests = [FAILING, *[PASSING] * 4] * 60 * size
        compare("instant tests, a fifth of which expect an error", "jobs", tests, unused | audit)
        tests = [FAILING] * 300 * size
        compare("instant tests that all expect an error", "jobs", tests, audit)
        print(f" {len(tests)} instant tests with trytrace.raises")
        folder = suite(workshop, "jobs, trytrace", [CHECKED] * len(tests))
        show_against_first(workshop.compare(folder, {"pytest": pytest(python)}))
        tests = [JAX_FAILING, *[JAX_PASSING] * 4] * 6 * size
        jax = {"--trytrace=jax": pytest(python, "--trytrace=jax")}
        compare("JAX tests, a fifth of which expect an error", "jax", tests, jax)


def against_plain_pytest(workshop: Workshop) -> None:
    measure_suites(workshop, installed(workshop))
