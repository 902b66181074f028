//! What the audit says of a run as a whole.

use crate::support::Project;
use crate::table::{CALLS, TINY, TINY_MODES, Table, bare_case, case};

/// Its filter drops the user's frames between the first and the last.
const LOSSY: &str = "
import threading
local = threading.local()
def submit(task):
    try:
        return _call(task)
    except Exception as error:
        if getattr(local, 'shorten', True):
            last = error.__traceback__
            while last.tb_next:
                last = last.tb_next
            error.__traceback__.tb_next = last
            del last
        raise
def _call(task):
    return task()";

#[test]
fn a_baseline_that_is_still_filtered_does_not_hide_a_loss() {
    let calls = "import tiny\ndef parse(): raise ValueError\ndef load(): parse()\n";
    let on_thread = "from concurrent.futures import ThreadPoolExecutor\n\
                     ThreadPoolExecutor().submit(tiny.submit, load).result()";
    let mut table = Table::new();
    for (name, attribute, call, rules) in [
        ("switched", "shorten", "tiny.submit(load)", "lost-frame"),
        ("misspelt", "shortn", "tiny.submit(load)", "lost-frame unexercised"),
        ("another thread", "shorten", on_thread, "lost-frame unexercised"),
    ] {
        let settings = format!(
            "internal = ['tiny']\nallow = ['submit']\nbaseline = 'off'\nmode.on = {{}}\n\
             mode.off.switch = 'import tiny; tiny.local.{attribute} = False'"
        );
        table.add(name, &case(&settings, LOSSY, &format!("{calls}{call}")), rules);
    }
    table.check();
}

#[test]
fn every_trace_of_a_run_is_audited_unless_one_is_picked() {
    let program = "import unittest
class Orders(unittest.TestCase):
    def check(self): self.assertTrue(False)
    def test_a(self): self.assertRaises(KeyError, self.check)
    def test_b(self): self.assertEqual(1, 2)";
    let mut table = Table::new();
    for (name, pick, rules) in [
        ("all", "", "lost-frame"),
        ("first", "pick = 'first'", "lost-frame"),
        ("last", "pick = 'last'", ""),
    ] {
        table.add(name, &bare_case(&format!("preset = 'unittest'\n{pick}"), program), rules);
    }
    table.check();
}

#[test]
fn a_mode_that_logs_the_error_and_goes_on_fails() {
    let framework = |ending: &str| {
        format!(
            "import os, sys, traceback
def run(task):
    try:
        task()
    except Exception as error:
        if not os.environ.get('FILTER'): raise
        traceback.print_exception(error.with_traceback(error.__traceback__.tb_next))
        {ending}"
        )
    };
    let settings = "capture = 'stderr'\ninternal = ['tiny']\nbaseline = 'off'\nmode.off = {}\n\
                    mode.on.env.FILTER = '1'\nrewrites = [{ drop = '<module>' }]";
    let mut table = Table::new();
    for (name, ending, rules) in [("exits", "sys.exit(1)", ""), ("goes on", "pass", "identity")] {
        let program = "import tiny\ntiny.run(lambda: 1 / 0)";
        table.add(name, &case(settings, &framework(ending), program), rules);
    }
    table.check();
}

#[test]
fn a_forgotten_breakpoint_is_no_error_to_audit() {
    let program =
        "import tiny\ndef task():\n    breakpoint()\n    raise ValueError\ntiny.run(task)";
    let mut table = Table::new();
    for capture in ["exception", "stderr"] {
        let settings = format!("preset = 'python'\ninternal = ['tiny']\ncapture = '{capture}'");
        table.add(capture, &case(&settings, "def run(task): task()", program), "no-trace");
    }
    table.check();
}

#[test]
fn an_error_that_is_both_member_and_context_does_not_double_the_trace() {
    let project = Project::with_case(
        "baseline = true\ninternal = []\nsource = '''
def level(depth):
    if depth == 0:
        raise ValueError('leaf')
    try:
        level(depth - 1)
    except Exception as error:
        raise ExceptionGroup(f'level {depth}', [error])
level(18)'''",
    );
    project.run("run --update").exits(0);
    let lines = project.read("snapshots/case.snap").lines().count();
    assert!((100..5000).contains(&lines), "{lines}");
}

/// The program prints what Rust would, so that no crate has to be built.
#[test]
fn the_place_that_a_panic_blames_has_to_stay_the_users() {
    let program = r#"import os, sys
sys.exit(f"""thread 'main' panicked at {os.environ['BLAMED']}:
too deep
stack backtrace:
{os.environ['INNER']}   1: shop::main
             at ./shop/main.rs:4:5""")"#;
    let inner = r"   0: bank::withdraw\n             at ./bank/lib.rs:9:5\n";
    let mut table = Table::new();
    for (name, off, on, rules) in [
        ("kept", "shop/main.rs:4:5", "shop/main.rs:4:5", ""),
        ("moved", "shop/main.rs:4:5", "shop/main.rs:5:5", "location"),
        ("internal in both", "bank/lib.rs:9:5", "bank/lib.rs:9:5", "location"),
    ] {
        let settings = format!(
            "capture = 'stderr'\ninternal = ['**/bank/*.rs']\nbaseline = 'off'\n\
             mode.off.env = {{ BLAMED = '{off}', INNER = \"{inner}\" }}\n\
             mode.on.env = {{ BLAMED = '{on}', INNER = '' }}"
        );
        table.add(name, &bare_case(&settings, program), rules);
    }
    table.check();
}

/// `contextlib` throws the error into the generator, and then puts its traceback back.
#[test]
fn a_context_manager_around_the_whole_program_loses_no_frame() {
    let guard = "import contextlib\n@contextlib.contextmanager\ndef guard():\n    yield\n";
    let framework = format!("{TINY}{guard}");
    let mut table = Table::new();
    for (name, managers) in [("own", "guard(), guard()"), ("frameworks", "tiny.guard()")] {
        let program = format!("{CALLS}{guard}with {managers}:\n    tiny.run(outer)");
        table.add(name, &case(TINY_MODES, &framework, &program), "");
    }
    table.check();
}

#[test]
fn what_a_framework_does_after_its_own_with_block_is_its_own() {
    let program = "import tiny\ndef fail(): raise OSError(1) from KeyError(2)\ntiny.run(fail)";
    let mut table = Table::new();
    for (name, handling, rules) in [
        ("passes it on", "raise", ""),
        ("cuts it", "error.__traceback__ = None; raise", "lost-frame"),
        ("erases its cause", "error.__cause__ = None; raise", "chain"),
        ("replaces it", "raise OSError(1) from error.__cause__", "lost-frame"),
    ] {
        let framework = format!(
            "import contextlib
@contextlib.contextmanager
def scope(): yield
def run(task):
    try:
        with scope(): task()
    except OSError as error:
        {handling}"
        );
        let settings = "baseline = true\ninternal = ['tiny']\nallow = ['run']";
        table.add(name, &case(settings, &framework, program), rules);
    }
    table.check();
}
