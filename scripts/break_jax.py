"""Breaks JAX's traceback filter in many ways, and checks that the audit alone catches each.

Usage: python scripts/break_jax.py [TRYTRACE]   (Python 3.11 or later)
"""

import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

SUITE = Path(__file__).resolve().parent.parent / "cases" / "jax"
VICTIMS = ["nested_jit", "scan", "grad_of_norm"]
OWN_VICTIM = """import jax
def step(x):
    try:
        {}["key"]
    except KeyError:
        error = ValueError("bad step")
        error.add_note("in layer 3")
        raise error
    finally:
        error = None
jax.jit(step)(1.0)
"""

# Edits the filter's source as JAX imports it.
HOOK = """import importlib.machinery as machinery
get_code = machinery.SourceFileLoader.get_code
def patched(self, name):
    if name != "jax._src.traceback_util":
        return get_code(self, name)
    source = self.get_source(name)
    assert {old!r} in source
    return compile(source.replace({old!r}, {new!r}, 1), self.path, "exec")
machinery.SourceFileLoader.get_code = patched
"""

KEEP = "if include_frame(f):"
WALK = "reversed(frames)"
ENTRY = "f.f_lasti, lineno)"
CUT = "e.with_traceback(filter_traceback(tb))"
NOTE = r'e.add_note("--------------------\n" + _simplified_tb_msg)'
FLAG = "if not include_frame(f) and"
WHOLE = "_add_call_stack_frames(tb))"
BREAKS = {
    "keeps every frame": (KEEP, "if True:"),
    "keeps one file": (KEEP, "if include_frame(f) or 'pjit' in f.f_code.co_filename:"),
    "keeps no frame": (KEEP, "if False:"),
    "drops the innermost frame": (WALK, "reversed(frames[:-1])"),
    "reverses the frames": (WALK, "frames"),
    "doubles a frame": (WALK, "reversed(frames + frames[-1:])"),
    "shifts lines": (ENTRY, "f.f_lasti, lineno + 1)"),
    "gives the line of the finally": (ENTRY, "f.f_lasti, f.f_lineno)"),
    "loses columns": (ENTRY, "0, lineno)"),
    "adds the callers": (
        CUT,
        "e.with_traceback(_add_call_stack_frames(filter_traceback(tb) or tb))",
    ),
    "changes the message": (CUT, CUT + "; e.args = (f'jax: {e}',)"),
    "changes the type": (NOTE, NOTE + "; raise RuntimeError(*e.args) from None"),
    "filters at every boundary": ("_is_under_reraiser(e) or ", ""),
    "omits the note": (NOTE, "pass"),
    "adds another note": (NOTE, NOTE + "; e.add_note('see the FAQ')"),
    "replaces the user's notes": (NOTE, "e.__notes__ = [_simplified_tb_msg]"),
    "suppresses the context": (NOTE, NOTE + "; e.__suppress_context__ = True"),
    "loses the cause": ("jax_error.__cause__ = e.__cause__", "pass"),
    "loses the context": ("jax_error.__context__ = e.__context__", "pass"),
    "omits the original": ("e.__cause__ = jax_error", "pass"),
    "filters the original": (WHOLE, "e.__traceback__)"),
    "omits the original's callers": (WHOLE, "tb)"),
    "flags no frame": (FLAG, "if False and"),
    "flags the user's frames": (FLAG, "if"),
    "keeps the traceback in a local": ("del mode, tb", "del mode"),
    "keeps the original in a local": ("del jax_error", "pass"),
}


def clean_programs() -> dict[str, str]:
    """The programs of the shipped cases that have no known finding."""
    cases = {path.stem: tomllib.loads(path.read_text()) for path in SUITE.rglob("*.toml")}
    clean = {
        name: case["source"]
        for name, case in cases.items()
        if "source" in case and "known" not in case
    }
    return clean | {"own": OWN_VICTIM}


def audit(trytrace: str, programs: dict[str, str], hook: str = "") -> set[str]:
    """The rules that `programs` break, with no pattern and no snapshot."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "hook.py").write_text(hook)
        settings = (
            f"snapshot = false\npreload = ['hook', 'jax']\nenv.PYTHONPATH = {json.dumps(folder)}\n"
        )
        Path(folder, "trytrace.toml").write_text((SUITE / "trytrace.toml").read_text() + settings)
        for name, source in programs.items():
            Path(folder, f"{name}.toml").write_text(f"source = {json.dumps(source)}")
        command = [trytrace, "run", folder, "--format", "json"]
        ran = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    tests = [json.loads(line) for line in ran.stdout.splitlines()]
    # A patch that does not apply, or a run with no trace, is not a catch.
    if not tests or not all(test.get("trace") for test in tests):
        sys.exit(f"could not audit:\n{ran.stdout}")
    return {finding["rule"] for test in tests for finding in test["findings"]}


def main() -> int:
    trytrace = sys.argv[1] if len(sys.argv) > 1 else "trytrace"
    programs = clean_programs()
    alarms = audit(trytrace, programs)
    print(f"{len(programs)} clean programs: {', '.join(sorted(alarms)) or 'no finding'}")
    victims = {name: programs[name] for name in [*VICTIMS, "own"]}
    caught = 0
    for name, (old, new) in BREAKS.items():
        rules = audit(trytrace, victims, HOOK.format(old=old, new=new))
        caught += bool(rules)
        print(f"{name:32} {', '.join(sorted(rules)) or 'MISSED'}", flush=True)
    print(f"caught {caught} of {len(BREAKS)}")
    return int(bool(alarms) or caught < len(BREAKS))


if __name__ == "__main__":
    sys.exit(main())
