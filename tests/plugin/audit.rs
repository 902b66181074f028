//! `pytest --trytrace`.

use super::*;

const EVERY_WAY: &str = r#"
import asyncio
from absl.testing import absltest, parameterized
from pytest import raises

@pytest.fixture
def task():
    jobs.state.is_on = False
    return fail

@pytest.mark.parametrize("entry", ["run", "leaky"])
def test_block(entry, task):
    with pytest.raises(ValueError):
        getattr(jobs, entry)(task)

def test_call():
    raises(ValueError, jobs.leaky, fail)

def test_ours():
    with trytrace.raises(ValueError):
        jobs.leaky(fail)

def test_outside():
    with pytest.raises(ValueError):
        fail()

def test_lost_message():
    with pytest.raises(OSError):
        jobs.forgetful(lambda: open("/no/file"))

def test_nested():
    with pytest.raises(ValueError):
        with pytest.raises(KeyError):
            jobs.run(lambda: {}[1])
        jobs.leaky(fail)

class Off:
    def setUp(self):
        jobs.state.is_on = False

class TestUnit(Off, unittest.TestCase):
    def test_set_up(self):
        with self.assertRaisesRegex(ValueError, "bad"):
            jobs.run(fail)

    def test_unit_call(self):
        self.assertRaises(ValueError, jobs.leaky, fail)

class TestAsync(Off, unittest.IsolatedAsyncioTestCase):
    async def test_async(self):
        with self.assertRaises(ValueError):
            await asyncio.sleep(0)
            jobs.run(fail)

class TestAbsl(Off, parameterized.TestCase):
    @parameterized.named_parameters(("_run", jobs.run), ("_leaky", jobs.leaky))
    def test_absl(self, entry):
        with self.assertRaisesWithLiteralMatch(ValueError, "bad job"):
            entry(fail)
"#;

const VERDICTS: [&str; 13] = [
    "test_absl_leaky leak",
    "test_absl_run passed",
    "test_async passed",
    "test_block[leaky] leak",
    "test_block[run] passed",
    "test_call leak",
    "test_lost_message identity",
    "test_nested leak",
    "test_nested passed",
    "test_ours leak",
    "test_outside skipped",
    "test_set_up passed",
    "test_unit_call leak",
];

const AUDIT: &str = "--trytrace=jobs.toml --trytrace-json=out.json";

#[test]
fn every_expected_error_is_audited_whatever_else_runs() {
    for more in ["", "-n2", "--cov=jobs", "--pdb", "--trytrace-inject"] {
        let project = suite(EVERY_WAY);
        let ran = pytest(&project, &format!("{AUDIT} {more}"));
        ran.exits(1).says("12 passed").says("audited 12 expected errors");
        let mut verdicts = verdicts(&project);
        verdicts.retain(|verdict| verdict.split(' ').count() == 2);
        assert_eq!(verdicts, VERDICTS, "with {more}");
        assert_eq!(ran.stdout.matches("error[leak]: through `leaky`").count(), 1);
    }
}

#[test]
fn the_oldest_pytest_gives_the_same_verdicts() {
    let (project, python) =
        (suite(EVERY_WAY), environment("pytest-8", &["pytest==8.0.0", "absl-py"]));
    Ran::of(&mut python_with(&project, &python, &format!("-m pytest {AUDIT}"))).exits(1);
    assert_eq!(verdicts(&project), VERDICTS);
    let injecting = format!("-m pytest {AUDIT} --trytrace-inject");
    Ran::of(&mut python_with(&project, &python, &injecting)).says(" routes").says("12 passed in");
}

#[test]
fn threads_syntax_errors_and_overflows_get_the_right_verdict() {
    let project = suite(
        "
import threading

def test_threads():
    inside, first_is_done = threading.Barrier(2), threading.Event()
    def work(is_first):
        with pytest.raises(OSError):
            inside.wait()
            is_first or first_is_done.wait()
            jobs.forgetful(lambda: open('/no/file'))
        first_is_done.set()
    threads = [threading.Thread(target=work, args=[it]) for it in (True, False)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]

def test_syntax():
    import functools
    pytest.raises(SyntaxError, jobs.run, functools.partial(compile, '1 +', 'text', 'eval'))

def test_overflow():
    def recurse():
        recurse()
    pytest.raises(RecursionError, jobs.leaky, recurse)
",
    );
    pytest(&project, AUDIT).exits(1).says("3 passed");
    let threads = "test_threads identity";
    assert_eq!(
        verdicts(&project),
        ["test_overflow skipped", "test_syntax passed", threads, threads]
    );
}

const RUN: &str = "
def test_run():
    with pytest.raises(ValueError):
        jobs.run(fail)
";

#[test]
fn the_options_choose_the_framework_and_the_mode() {
    let project = suite(RUN);
    pytest(&project, "--trytrace=jobs.toml").exits(0).says("in mode `on`: 0 faults");
    pytest(&project, "--trytrace=jobs.toml --trytrace-mode=off").exits(1).says("error[leak]");
    pytest(&project, "--trytrace-internal=jobs").exits(1).says("error[leak]: through `run`");
    pytest(&project, "--trytrace=jobs.toml --trytrace-mode=of").exits(4).says("did you mean `off`");
    pytest(&project, "--trytrace=jacks").exits(4).says("unknown preset `jacks`");
    pytest(&project, "--trytrace=rust").exits(4).says("reads printed text");
    pytest(&project, "--trytrace-inject").exits(4).says("name the framework");
}

#[test]
fn the_configuration_has_the_same_options() {
    let project = suite(RUN);
    let options = "trytrace = jobs.toml\ntrytrace_internal = jobs\ntrytrace_mode = off\n\
                   trytrace_inject = true\ntrytrace_json = out.json";
    project.write("pytest.ini", format!("[pytest]\n{options}")).write("elsewhere/empty", "");
    Ran::of(pytest_command(&project, "..").current_dir(project.path("elsewhere"))).exits(1);
    assert!(verdicts(&project).contains(&"test_run run fail KeyError leak".to_owned()));
    pytest(&project, "--trytrace-mode=on").exits(0);
    pytest(&project, "--trytrace=").exits(0).does_not_say("audited");
}

#[test]
fn a_modes_variables_are_set_before_the_framework_is_imported() {
    let project = suite(RUN);
    let preset = "internal = ['jobs']\nallow = ['boundary']\nmode.on.env.JOBS_FILTER = 'on'";
    project.write("trytrace.toml", preset).write("conftest.py", "import jobs");
    pytest(&project, "--trytrace").exits(0);
    pytest(&project, "-p jobs --trytrace").exits(4).says("start pytest with JOBS_FILTER=on");
}

#[test]
fn known_findings_are_excused_and_never_stale() {
    let project = suite(&format!("{RUN}{}", RUN.replace("run", "leaky")));
    let known = |entry: &str| {
        let entry = format!("rule = 'leak', frames = ['leaky'], entry = '{entry}', why = 'to do'");
        project.write("jobs.toml", format!("known = [{{ {entry} }}]{PRESET}"));
        pytest(&project, AUDIT)
    };
    known("run").exits(1).does_not_say("stale");
    known("leaky").exits(0);
}

#[test]
fn tests_inside_the_framework_are_the_users() {
    let project = suite(RUN);
    project.write("jobs/__init__.py", project.read("jobs.py"));
    project.write("jobs/tests/__init__.py", "");
    project.write("jobs/tests/helper.py", "def fail():\n    raise ValueError");
    project
        .write("jobs/tests/test_it.py", format!("import jobs, pytest\nfrom .helper import *{RUN}"));
    pytest(&project, &format!("jobs {AUDIT}")).exits(0).says("audited 1 expected error");
}

#[test]
fn a_run_that_checked_nothing_is_not_green() {
    let project = suite(RUN);
    pytest(&project, "--trytrace-internal=elsewhere").exits(1).says("nothing was audited");
    pytest(&project, "--trytrace-internal=elsewhere --collect-only").exits(0);
    project.write("broken.toml", "internal = ['jobs']\nswitch = 'import nowhere'");
    pytest(&project, "--trytrace=broken.toml").exits(1).says("1 passed").says("`switch` failed");
    Ran::of(pytest_command(&project, AUDIT).env("TRYTRACE_BINARY", "/no/trytrace"))
        .exits(4)
        .says("cannot start the trytrace binary");
}

#[test]
fn a_binary_that_dies_fails_the_run_and_no_test() {
    let project = suite(&format!(
        "{RUN}
def test_kill(pytestconfig):
    (plugin,) = [it for it in pytestconfig.pluginmanager.get_plugins() if hasattr(it, 'binary')]
    plugin.binary.process.kill()
    plugin.binary.process.wait()
{}",
        RUN.replace("test_run", "test_after")
    ));
    pytest(&project, AUDIT).exits(1).says("3 passed").says("was killed by signal 9");
}
