//! The witness tells the error that the user meant from all others, on every Python.

use crate::support::{Project, Ran, pythons};

/// A library with no switch. It shows no frame of its own but `run`, and `handle` is its policy.
const LIBRARY: &str = r#"
import concurrent.futures, contextlib

class Failed(Exception):
    pass

def run(task):
    return handle(task)

def quietly(task):
    try:
        task()
    except Exception as error:
        return error

@contextlib.contextmanager
def guard():
    yield
"#;

const PROGRAM: &str = "import lib\ndef leaf():\n    raise OSError(5, 'no disk') from KeyError('k')\n\
                       def task():\n    leaf()\n";

/// A name, the body of `handle`, what the program does, and the rules that this breaks.
const DESIGNS: &[(&str, &str, &str, &str)] = &[
    ("passes it on", "task()", "", ""),
    ("wraps it", "try: task()\nexcept OSError as e: raise Failed('in a task') from e", "", ""),
    ("wraps it as context", "try: task()\nexcept OSError: raise Failed()", "", ""),
    (
        "hides it",
        "try: task()\nexcept OSError: raise Failed() from None",
        "",
        "chain identity lost-frame",
    ),
    ("erases the cause", "try: task()\nexcept OSError as e: raise e from None", "", "chain"),
    ("rewords it", "try: task()\nexcept OSError as e: e.strerror = 'oops'; raise", "", "identity"),
    ("cuts the stack", "error = quietly(task)\nraise error.with_traceback(None)", "", "lost-frame"),
    ("raises it later", "error = quietly(task)\nraise error", "", ""),
    ("retries", "quietly(task); quietly(task); task()", "", ""),
    ("falls back", "quietly(task); hasattr(task, 'x'); next(iter(()), 0); raise Failed()", "", ""),
    ("fails by itself", "try: {}[0]\nexcept KeyError: raise Failed() from None", "", ""),
    (
        "on a thread",
        "with concurrent.futures.ThreadPoolExecutor() as pool: pool.submit(task).result()",
        "",
        "",
    ),
    (
        "cuts on a thread",
        "with concurrent.futures.ThreadPoolExecutor() as pool: e = pool.submit(quietly, task).result()\n\
         raise e.with_traceback(None)",
        "",
        "lost-frame",
    ),
    (
        "the user rewords it",
        "task()",
        "def task():\n    try: leaf()\n    except OSError as e:\n        e.strerror = 'mine'\n        raise",
        "",
    ),
    (
        "the user replaces it",
        "task()",
        "def task():\n    try: lib.run(leaf)\n    except OSError:\n        raise TypeError() from None",
        "",
    ),
    (
        "the user cuts it",
        "task()",
        "def task():\n    try: leaf()\n    except OSError as e:\n        raise e.with_traceback(None)",
        "",
    ),
    (
        "the user clears the cause",
        "task()",
        "def task():\n    try: leaf()\n    except OSError as e:\n        raise TypeError() from e.with_traceback(None)",
        "",
    ),
    (
        "clears the cause",
        "try: task()\nexcept OSError as e: raise Failed from e.with_traceback(None)",
        "",
        "lost-frame",
    ),
    (
        "the user sets a limit",
        "try: task()\nexcept OSError: raise",
        "import sys\nsys.tracebacklimit = 3",
        "",
    ),
    ("sets a limit", "import sys; sys.tracebacklimit = 1; task()", "", "lost-frame"),
    (
        "context managers",
        "with guard(): task()",
        "import contextlib\n@contextlib.contextmanager\ndef mine():\n    yield\ndef task():\n    with mine(): leaf()",
        "",
    ),
    (
        "the user pickles it",
        "task()",
        "import copy, pickle\ndef task():\n    e = lib.quietly(leaf)\n    assert vars(e) == {} == vars(copy.copy(e))\n    \
         assert b'trytrace' not in pickle.dumps(e)\n    leaf()",
        "",
    ),
    (
        "a debugger",
        "try: task()\nexcept OSError as e: raise e from None",
        "import io, pdb\ndef task():\n    said = io.StringIO()\n    \
         pdb.Pdb(stdin=io.StringIO('p 6 * 7\\nnext\\ncontinue'), stdout=said, nosigint=True).set_trace()\n    \
         a = 1\n    b = 2\n    assert '42' in said.getvalue()\n    leaf()",
        "chain",
    ),
    (
        "a tracer of the user's",
        "try: task()\nexcept OSError as e: raise e from None",
        "import sys\nlines = []\ndef mine(frame, event, arg):\n    lines.append(frame.f_lineno)\n    return mine\n\
         def other():\n    pass\nsys.settrace(mine)\nother()\nassert lines and sys.gettrace() is mine",
        "chain",
    ),
];

fn case(handle: &str, program: &str) -> String {
    let handle = handle.replace('\n', "\n    ");
    format!(
        "baseline = true\nsnapshot = false\ninternal = ['lib']\nallow = ['*/lib.py', '*/lib.py']\n\
         source = '''{PROGRAM}{program}\nlib.run(task)'''\n\
         files.'lib.py' = '''{LIBRARY}\ndef handle(task):\n    {handle}\n'''"
    )
}

#[test]
fn a_library_may_add_but_not_lose() {
    let project = Project::new();
    for (name, handle, program, _) in DESIGNS {
        project.write(&format!("cases/{name}.toml"), case(handle, program));
    }
    for python in pythons() {
        let ran = Ran::of(project.command("run --format json").env("TRYTRACE_PYTHON", &python));
        assert_eq!(ran.tests().len(), DESIGNS.len());
        for test in ran.tests() {
            let findings = test["findings"].as_array().unwrap().iter();
            let mut rules: Vec<_> = findings.map(|it| it["rule"].as_str().unwrap()).collect();
            rules.sort_unstable();
            rules.dedup();
            let (.., expected) = DESIGNS.iter().find(|(name, ..)| test["test"] == *name).unwrap();
            assert_eq!(rules.join(" "), *expected, "{python:?}: {test:#}");
        }
    }
}

#[test]
fn a_package_is_all_that_the_command_needs() {
    let project = Project::new();
    let handle = "def handle(task):\n    try: task()\n    except OSError as e: raise e from None";
    project.write("lib.py", format!("{LIBRARY}{handle}"));
    project
        .write("job.py", format!("{PROGRAM}lib.run(task)"))
        .write("alone.py", "import lib\n1 / 0");
    project.run("audit job.py --internal lib").exits(1).says("error[leak]").says("KeyError: 'k'");
    project.run("audit alone.py --internal lib").exits(1).says("error[unexercised]");
    project.run("audit job.py").exits(2).says("--internal");
}

#[test]
fn an_overflow_or_a_printed_trace_cannot_be_witnessed() {
    let project = Project::with_case(&case("task()", "def task():\n    task()"));
    project.run("run").exits(2).says("the witness did not see");
    project.edit("cases/case.toml", "snapshot", "capture = 'stderr'\nsnapshot");
    project.run("run").exits(2).says("needs a live Python exception");
}

#[test]
fn nothing_is_kept_of_the_errors_that_were_dealt_with() {
    let program = "import tracemalloc, weakref\n\
        class Mine(Exception): pass\n\
        def fail(): raise Mine()\n\
        def again(): raise same.with_traceback(None)\n\
        same = Mine()\n\
        try: fail()\nexcept Mine as error: alive = weakref.ref(error)\n\
        assert alive() is None\n\
        tracemalloc.start()\n\
        for _ in range(10_000):\n    for raiser in fail, again:\n        try: raiser()\n        except Mine: pass\n\
        assert tracemalloc.get_traced_memory()[1] < 2_000_000\n\
        tracemalloc.stop()";
    let project =
        Project::with_case(&format!("expect.type = 'OSError'\n{}", case("task()", program)));
    project.run("run").exits(0);
}

#[test]
fn coverage_measures_a_program_that_the_witness_watches() {
    let program = "import coverage\nmeter = coverage.Coverage(data_file=None)\nmeter.start()\n\
        def measured():\n    return 1\nmeasured()\nerror = lib.quietly(leaf)\nmeter.stop()\n\
        assert {3, 10} <= set(meter.get_data().lines(__file__)), meter.get_data().lines(__file__)\n\
        meter.start()";
    let erases = "try: task()\nexcept OSError as e: raise e from None";
    let settings = "packages = ['coverage==7.10.7']\nexpect.type = 'OSError'";
    let project = Project::with_case(&format!("{settings}\n{}", case(erases, program)));
    let ran = Ran::of(&mut project.command_with_packages("run --format json"));
    assert_eq!(ran.exits(1).rules(), ["chain"], "{}", ran.stdout);
}
