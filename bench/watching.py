"""From saving one case to its verdict under `watch`, against running that test with pytest."""

import json
import statistics
import subprocess
import time
from pathlib import Path

from python_suites import JAX_SWITCH, MODES, PYTEST_FILE, pytest
from workshop import Measure, Workshop, run, show_against_first

JAX_PROGRAM = """import jax

def loss(x):
    raise ValueError("bad loss")

jax.jit(jax.vmap(loss)).trace(jax.ShapeDtypeStruct((3,), "float32"))
"""
JAX_ARRAY_PROGRAM = """import jax
import jax.numpy as jnp

def loss(x):
    raise ValueError("bad loss")

jax.jit(jax.vmap(loss))(jnp.ones(3))
"""
TENSORFLOW_PROGRAM = """import tensorflow as tf

@tf.function
def step(x):
    raise ValueError("bad step")

step(tf.constant(1))
"""


def jax(workshop: Workshop) -> None:
    test_file = PYTEST_FILE.format(imports="import jax", modes=MODES, switch=JAX_SWITCH)
    head = f"preset = 'jax'\nmodes = {MODES}"
    for title, program in [("tracing only", JAX_PROGRAM), ("with arrays", JAX_ARRAY_PROGRAM)]:
        print(f"  {title}")
        compare(workshop, workshop.peers_python(), head, program, test_file, len(MODES))


def tensorflow(workshop: Workshop) -> None:
    python = workshop.python("tensorflow", "tensorflow-cpu==2.22.1", "pytest")
    test_file = PYTEST_FILE.format(imports="import tensorflow", modes=[None], switch="pass")
    compare(workshop, python, "preset = 'tensorflow'", TENSORFLOW_PROGRAM, test_file, 1)


def compare(
    workshop: Workshop, python: Path, head: str, program: str, test_file: str, tests: int
) -> None:
    case = f"{head}\nsource = '''\n{program}'''\nexpect.type = 'ValueError'\n"
    files = {"cases/one.toml": case, "programs/one.py": program, "test_programs.py": test_file}
    folder = workshop.folder(files)
    run([workshop.trytrace, "run", "--update", "--python", python], folder)
    command = [str(workshop.trytrace), "watch", "--format", "json", "--python", str(python)]
    times = []
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as watch:
        assert watch.stdout is not None
        for edit in range(1 + 3 * workshop.repeat):
            began = time.perf_counter()
            if edit > 0:
                (folder / "cases" / "one.toml").write_text(f"{case}# edit {edit}\n")
            for _ in range(tests):
                assert json.loads(watch.stdout.readline())["status"] == "passed"
            times.append(time.perf_counter() - began)
            # Nobody saves again the moment that a verdict is in.
            time.sleep(1)
        watch.terminate()
    rerun = {"trytrace watch": Measure(statistics.median(times[1:]), 0)}
    show_against_first({**rerun, **workshop.compare(folder, {"pytest": pytest(python)})})
