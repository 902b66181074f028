//! Correct filters of many designs, on programs of many shapes, raise no alarm.

use crate::support::Project;
use crate::table::{CALLS, TINY, TINY_MODES, Table, case};

/// What every design has. Its `run` follows.
const HELPERS: &str = r#"
import os, sys, sysconfig, traceback, types

ON = os.environ.get("TINY_FILTER") == "1"

class Whole(Exception):
    pass

def _call(task, *args):
    return task(*args)

def _is_outermost():
    return sum(frame.f_code is run.__code__ for frame, _ in traceback.walk_stack(sys._getframe())) == 1

def _is_ours(frame):
    return frame.f_code.co_filename == __file__

def _cut(entry, drop=_is_ours):
    kept, entries = None, []
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    for entry in reversed(entries):
        if not drop(entry.tb_frame):
            kept = types.TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return kept

def _chain(error):
    found = [error]
    for each in found:
        links = (each.__cause__, each.__context__, *getattr(each, "exceptions", ()))
        found += [link for link in links if link is not None and link not in found]
    return found

def _wrap(error, wrapper, whole):
    wrapper.__cause__, wrapper.__context__ = error.__cause__, error.__context__
    wrapper.__suppress_context__ = error.__suppress_context__
    error.__cause__ = wrapper.with_traceback(whole)

def _cut_chain(error, drop=_is_ours):
    for each in _chain(error):
        each.__traceback__ = _cut(each.__traceback__, drop)
"#;

const BY_ENV: &str = "mode.off = {}\nmode.on.env.TINY_FILTER = '1'\n";

/// A `run` that does `handling` with each error that reaches the outermost call.
fn boundary(handling: &str) -> String {
    let handling = handling.replace('\n', "\n        ");
    format!(
        "def run(task, *args):
    try:
        return _call(task, *args)
    except Exception as error:
        if not ON or not _is_outermost():
            raise
        {handling}"
    )
}

/// A name, the settings beside `internal` and `baseline`, and the framework's `run`.
fn designs() -> Vec<(&'static str, String, String)> {
    let by_env = |more: &str| format!("{BY_ENV}{more}");
    let wrapping = |whole: &str| {
        boundary(&format!(
            "whole = {whole}\n_cut_chain(error)\n_wrap(error, Whole(error.args), whole)\ndel whole\nraise"
        ))
    };
    vec![
        ("bare raise", by_env(""), boundary("_cut_chain(error)\nraise")),
        (
            "switched in setup",
            "mode.off.setup = 'import tiny; tiny.ON = False'\nmode.on.setup = 'import tiny; tiny.ON = True'".into(),
            boundary("_cut_chain(error)\nraise"),
        ),
        (
            "with_traceback",
            by_env("allow = ['run']"),
            boundary("_cut_chain(error)\nraise error.with_traceback(_cut(error.__traceback__))"),
        ),
        (
            "drops the standard library",
            by_env(""),
            boundary("library = (sysconfig.get_path('stdlib'), '<frozen', __file__)\n_cut_chain(error, lambda frame: frame.f_code.co_filename.startswith(library))\nraise"),
        ),
        (
            "counts in its note",
            by_env("mode.on.note = 'hidden'"),
            boundary("_cut_chain(error)\nerror.add_note(f'{len(_chain(error))} stacks have hidden frames; unset TINY_FILTER to see what is hidden')\nraise"),
        ),
        ("wrapper", by_env("mode.on.original = 'Whole'"), wrapping("error.__traceback__")),
        (
            "wrapper with callers",
            by_env("mode.on.original = { type = 'tiny.Whole', callers = true }"),
            wrapping("_with_callers(error.__traceback__)")
                + "
def _with_callers(entry):
    for frame, line in traceback.walk_stack(entry.tb_frame.f_back):
        entry = types.TracebackType(entry, frame, frame.f_lasti, line)
    return entry",
        ),
        (
            "wrapper of a common type",
            by_env("mode.on.original = 'ValueError'"),
            wrapping("error.__traceback__") + "\nWhole = ValueError",
        ),
        (
            "flags in the source",
            by_env("mode.on.filter = 'tracebackhide'"),
            "__tracebackhide__ = ON\ndef run(task, *args):\n    return _call(task, *args)".into(),
        ),
        (
            "another path when off",
            by_env(""),
            boundary("_cut_chain(error)\nraise") + "\nif not ON:\n    run = _call",
        ),
        (
            "context manager",
            by_env(""),
            "class _Boundary:
    def __enter__(self): pass
    def __exit__(self, kind, error, entry):
        if ON and error is not None: _cut_chain(error)
def run(task, *args):
    try:
        with _Boundary():
            return _call(task, *args)
    except Exception as error:
        if ON: error.__traceback__ = _cut(error.__traceback__)
        raise"
                .into(),
        ),
        (
            "printed with a note",
            by_env("capture = 'stderr'\nmode.on.note = 'frames were cut'"),
            boundary("_cut_chain(error)\nerror.add_note('Some frames were cut.')\nraise"),
        ),
        (
            "printed with a wrapper",
            by_env("capture = 'stderr'\nmode.on.original = 'Whole'"),
            wrapping("error.__traceback__"),
        ),
        (
            "excepthook",
            by_env("capture = 'stderr'"),
            "def run(task, *args):
    return _call(task, *args)
def _show(kind, error, entry):
    _cut_chain(error)
    sys.__excepthook__(kind, error, error.__traceback__)
if ON: sys.excepthook = _show"
                .into(),
        ),
    ]
}

/// Each defines a `task` that fails.
const PROGRAMS: &[(&str, &str)] = &[
    ("plain", "task = outer"),
    ("nested", "task = lambda: tiny.run(lambda: tiny.run(outer))"),
    ("no user frame below", "task = None"),
    (
        "cause",
        "def task():\n    try: tiny.run(outer)\n    except ValueError as error:\n        raise KeyError('k') from error",
    ),
    ("context", "def task():\n    try: outer()\n    except ValueError:\n        {}['k']"),
    (
        "suppressed context",
        "def task():\n    try: tiny.run(outer)\n    except ValueError:\n        raise KeyError('k') from None",
    ),
    (
        "cyclic chain",
        "def task():\n    a, b = OSError('a'), KeyError('b')\n    b.__cause__ = a\n    raise a from b",
    ),
    (
        "raised again",
        "def task():\n    try: outer()\n    except ValueError as error:\n        error.add_note('in row 3')\n        raise error",
    ),
    ("kept in a cycle", "def task():\n    error = OSError('kept')\n    raise error"),
    (
        "group",
        "def caught(text):\n    try: tiny.run(outer, text)\n    except ValueError as error: return error\ndef task():\n    raise ExceptionGroup('all', [caught('a'), ExceptionGroup('some', [caught('b'), caught('b')])])",
    ),
    ("finally", "def task():\n    try:\n        outer()\n    finally:\n        print('tidied')"),
    (
        "with",
        "import contextlib\n@contextlib.contextmanager\ndef guard():\n    yield\ndef task():\n    with guard(), guard(): outer()",
    ),
    (
        "with in the frame that catches",
        "import contextlib\n@contextlib.contextmanager\ndef guard():\n    yield\ndef task():\n    try:\n        with guard(), contextlib.ExitStack() as stack:\n            stack.enter_context(guard())\n            outer()\n    except ValueError as error:\n        raise KeyError('k') from error",
    ),
    (
        "generator",
        "def rows():\n    yield 1\n    yield outer()\ndef task():\n    return sum(\n        x\n        for x in [row for row in rows()]\n    )",
    ),
    (
        "coroutine",
        "import asyncio\nasync def fetch():\n    await asyncio.sleep(0)\n    tiny.run(outer)\ndef task():\n    asyncio.run(fetch())",
    ),
    (
        "thread",
        "from concurrent.futures import ThreadPoolExecutor\ndef task():\n    with ThreadPoolExecutor() as pool:\n        pool.submit(tiny._call, outer).result()",
    ),
    (
        "recursion",
        "def task(depth=40):\n    return tiny.run(task, depth - 1) if depth % 20 == 1 else task(depth - 1) if depth > 0 else outer()",
    ),
    ("overflow", "def task():\n    tiny._call(task)"),
    (
        "standard library",
        "import json\ndef task():\n    json.loads('{}', object_hook=lambda _: json.loads('{'))",
    ),
    (
        "class and decorator",
        "def task():\n    class Model:\n        @outer\n        def field(self): pass",
    ),
    (
        "dataclass",
        "import dataclasses\n@dataclasses.dataclass\nclass task:\n    def __post_init__(self): outer()",
    ),
    (
        "address and paths",
        "import os, tempfile\ndef task():\n    outer(f'{object()} {id(task):#x} {__file__} {os.getcwd()} {tempfile.mkdtemp()}')",
    ),
    ("syntax error", "def task():\n    compile('1 +', 'formula', 'eval')"),
];

#[test]
fn no_design_raises_an_alarm_on_any_program() {
    let mut table = Table::new();
    for (design, settings, run) in designs() {
        let settings = format!("internal = ['tiny']\nbaseline = 'off'\n{settings}");
        for (name, program) in PROGRAMS {
            let program = format!("{CALLS}{program}\ntiny.run(task)");
            table.add(
                &format!("{design}/{name}"),
                &case(&settings, &format!("{HELPERS}\n{run}"), &program),
                "",
            );
        }
    }
    table.check();
}

#[test]
fn the_reference_filters_raise_no_alarm_on_any_program() {
    let framework = "__tracebackhide__ = True\ndef run(task, *args): return _call(task, *args)\ndef _call(task, *args): return task(*args)";
    let mut table = Table::new();
    for (name, program) in PROGRAMS {
        table.add(
            name,
            &case("preset = 'python'", framework, &format!("{CALLS}{program}\ntiny.run(task)")),
            "",
        );
    }
    table.check();
}

#[test]
fn a_new_error_is_judged_by_what_a_reader_sees() {
    let with_cause = "def task():\n    raise KeyError('k') from OSError('disk')";
    let mut table = Table::new();
    for (name, program, ending, rules) in [
        ("from None", "task = outer", " from None", ""),
        ("from None over a cause", with_cause, " from None", "chain"),
        ("from the same cause", with_cause, " from error.__cause__", ""),
        ("old error as context", "task = outer", "", "chain-leak"),
        ("old error as context over a cause", with_cause, "", "chain-leak"),
        ("old error as cause", with_cause, " from error", "chain-leak"),
    ] {
        let run = boundary(&format!(
            "raise type(error)(*error.args).with_traceback(_cut(error.__traceback__)){ending}"
        ));
        let settings = format!("internal = ['tiny']\nbaseline = 'off'\nallow = ['run']\n{BY_ENV}");
        table.add(
            name,
            &case(
                &settings,
                &format!("{HELPERS}\n{run}"),
                &format!("{CALLS}{program}\ntiny.run(task)"),
            ),
            rules,
        );
    }
    table.check();
}

#[test]
fn what_only_resembles_the_framework_is_the_users() {
    let project = Project::new();
    let program = format!(
        "{CALLS}import tiny_utils, app.tiny.steps\ntiny.run(tiny_utils.assist, lambda: app.tiny.steps.run(outer))"
    );
    let helpers = "files.'tiny_utils/__init__.py' = 'def assist(task): task()'\nfiles.'app/tiny/steps.py' = 'def run(task): task()'";
    let expect =
        "expect.frames = ['<module>', 'assist', '<lambda>', 'run', 'outer', 'middle', 'leaf']";
    project.write(
        "cases/tiny/tiny.toml",
        case(&format!("{TINY_MODES}{helpers}\n{expect}"), TINY, &program),
    );
    project.run("run").exits(0).says("3 passed");
}
