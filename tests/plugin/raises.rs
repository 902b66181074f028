//! `trytrace.raises`.

use super::*;

#[test]
fn a_block_is_held_to_its_patterns() {
    let project = suite(
        r#"
import re, sys

def chained():
    try:
        {}["key"]
    except KeyError as error:
        raise ValueError("No Key") from error

def test_passes():
    frames = ["test_passes: jobs.leaky", "leaky", {"function": "chained", "line": 12}]
    keys = dict(message=re.compile("no key", re.I), cause={"type": KeyError}, notes=[])
    with trytrace.raises((OSError, ValueError), frames=frames, instance_of="Exception", **keys) as raised:
        jobs.leaky(chained)
    assert raised.type is ValueError and raised.value.args == ("No Key",)

def test_exit():
    with trytrace.raises(SystemExit, frames=["test_exit"]):
        sys.exit(3)

def test_frames():
    with trytrace.raises(ValueError, frames=["test_frames", "fail"]):
        jobs.leaky(fail)

def test_other_type():
    with trytrace.raises(KeyError, frames=["..."]):
        fail()

def test_nothing():
    with trytrace.raises(KeyError):
        pass

def test_typo():
    with trytrace.raises(ValueError, frame=["test_typo"]):
        fail()
"#,
    );
    let ran = pytest(&project, "-q");
    ran.exits(1).says("4 failed, 2 passed").says("error[pattern]");
    ran.says("leaky: return task()  (jobs.py:").does_not_say("_raises.py");
    ran.says("test_other_type - ValueError: bad job").says("KeyError was not raised");
    ran.says("unknown key `frame`: did you mean `frames`?");
}

#[test]
fn under_a_preset_a_block_sees_what_the_mode_shows() {
    let project = suite(
        "
def test_hidden():
    with trytrace.raises(ValueError, frames=['test_hidden', 'fail']):
        jobs.run(fail)
",
    );
    pytest(&project, "").exits(1);
    let mode = "[mode.cut]\nfilter = 'remove_frames'\n";
    project.write("cut.toml", format!("internal = ['jobs']\n{mode}"));
    pytest(&project, "--trytrace=cut.toml").exits(0);
}

const UNITTEST: &str = "
import sys, unittest, trytrace

class Test(unittest.TestCase):
    def test_it(self):
        with trytrace.raises(KeyError, frames=[FRAME]):
            {}[1]
        self.assertNotIn('pytest', sys.modules)
";

fn unittest(frame: &str, binary: Option<&Path>) -> Ran {
    let project = Project::new();
    project.write("test_it.py", UNITTEST.replace("FRAME", frame));
    let mut command = python_with(&project, &PYTHON, "-W error -m unittest");
    Ran::of(command.envs(binary.map(|binary| ("TRYTRACE_BINARY", binary))))
}

#[test]
fn a_block_needs_no_pytest() {
    unittest("'test_it'", None).exits(0).does_not_say("Warning");
    unittest("'other'", None).exits(1).says("FAILED (failures=1)").says("error[pattern]");
}

#[test]
fn a_block_fails_without_a_working_binary() {
    let missing = unittest("'test_it'", Some(Path::new("/no/trytrace")));
    missing.exits(1).says("cannot start the trytrace binary /no/trytrace");
    // This one ends at once, with 0 and with no reply.
    unittest("'test_it'", Some(Path::new("true"))).exits(1).says("binary true exited with 0");
}

#[test]
fn an_unused_plugin_imports_nothing_more() {
    let project = Project::new();
    project.write("ruff.toml", "line-length = 100").write(
        "test_it.py",
        "import sys\ndef test_it():\n    \
         assert [m for m in sorted(sys.modules) if 'trytrace' in m] == ['trytrace', 'trytrace.plugin']",
    );
    pytest(&project, "").exits(0);
}
