"""What the witness costs a program, and `audit --inject` against a process for each route."""

import json

from python_suites import MODES, process_for_each
from workshop import Command, Measure, Workshop, measure, run, show_against_first

FRAMEWORK = """
def call(task):
    __tracebackhide__ = True
    task()
"""
CASE = """
program = "../program.py"
snapshot = false
expect.type = "ZeroDivisionError"
internal = ["framework"]
filter = "tracebackhide"
timeout = "2m"
"""
# What each program does, so many times, before it fails under the framework.
BEFORE_FAILING = {
    "calls": "abs(step(n))",
    "caught errors": "try: {}[n]\n    except KeyError: pass",
}


def witness(workshop: Workshop) -> None:
    python = workshop.peers_python()
    for title, body in BEFORE_FAILING.items():
        for count in (100_000, 1_000_000):
            program = (
                "import framework\ndef step(n):\n    return n + 1\n"
                f"for n in range({count}):\n    {body}\nframework.call(lambda: 1 / 0)\n"
            )
            files = {"framework.py": FRAMEWORK, "program.py": program, "cases/unwatched.toml": CASE}
            folder = workshop.folder({**files, "cases/watched.toml": f"{CASE}baseline = true"})
            commands: dict[str, Command] = {
                name: [workshop.trytrace, "run", f"cases/{name}.toml", "--python", python]
                for name in ("unwatched", "watched")
            }
            print(f"  {count:,} {title}")
            show_against_first(workshop.compare(folder, commands))


# Ways into JAX, each of which calls `F` once.
ENTRIES = [
    "jax.eval_shape(F, number)",
    "jax.make_jaxpr(F)(number)",
    "jax.jit(F).trace(number)",
    "jax.eval_shape(jax.grad(F), number)",
    "jax.eval_shape(jax.vmap(F), row)",
    "jax.eval_shape(jax.checkpoint(F), number)",
]
TOUR_START = """
import os, jax
FAILING = os.environ.get("FAILING")
number, row = jax.ShapeDtypeStruct((), "float32"), jax.ShapeDtypeStruct((3,), "float32")
"""
# The peer is timed on this many routes, evenly spread, and its time is scaled to all of them.
SAMPLE = 6


def tour(routes: int) -> str:
    """A program that passes, unless `FAILING` names one of its callbacks."""
    steps = (
        f"def f{n}(x):\n    if FAILING == 'f{n}': raise ValueError\n    return x * x\n"
        f"{ENTRIES[n % len(ENTRIES)].replace('F', f'f{n}')}\n"
        for n in range(routes)
    )
    return TOUR_START + "".join(steps)


def injection(workshop: Workshop) -> None:
    python, modes = workshop.peers_python(), ["off", *MODES]
    preset = f"preset = 'jax'\nmodes = {MODES}"
    for routes in (SAMPLE, 10 * SAMPLE):
        folder = workshop.folder({"tour.py": tour(routes), "preset.toml": preset})
        audit: Command = [workshop.trytrace, "audit", "--inject", "tour.py", "--python", python]
        audit = [*audit, "--preset", "preset.toml"]
        lines = [json.loads(it) for it in run([*audit, "--format", "json"], folder).splitlines()]
        assert len({line["route"]["callback"] for line in lines}) == routes
        print(f"  {routes} routes in {len(MODES)} modes and the baseline, {len(lines)} verdicts")
        stride = routes // SAMPLE
        jobs = [
            f"FAILING=f{n} JAX_TRACEBACK_FILTERING={mode} {python} tour.py"
            for n in range(stride // 2, routes, stride)
            for mode in modes
        ]
        sample = process_for_each(jobs, folder)
        show_against_first(
            {
                "trytrace audit --inject": measure(audit, folder),
                "a process for each route and mode": Measure(sample.seconds * stride, 0),
            }
        )
