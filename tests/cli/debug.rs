//! `trytrace debug`.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Project, Ran};

const CASE: &str = r#"
baseline = "off"
preload = ["fw"]
args = ["it's"]
env.GREETING = "a b"
source = '''
import os, sys
fw.submit(lambda: f"{sys.argv[1]} {os.environ['GREETING']}")
'''
mode.off.switch = "import fw; fw.MODE = 'off'"
mode.on.switch = "import fw; fw.MODE = 'on'"
"#;
const FRAMEWORK: &str =
    "def submit(task):\n    breakpoint()\n    raise ValueError(f'{MODE} {task()}')";

#[test]
fn a_breakpoint_stops_and_the_printed_command_repeats_the_run() {
    let project = Project::with_case(CASE);
    project.write("fw.py", FRAMEWORK);
    let mut command = project.command("debug case::on");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"p MODE * 3\nc\n").unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    ran.exits(1).says("(Pdb) 'ononon'").says("ValueError: on it's a b");

    let line = ran.stderr.lines().find(|line| line.starts_with("  (cd ")).unwrap();
    let again = Ran::of(project.tool("sh").args(["-c", line]).env("PYTHONBREAKPOINT", "0"));
    again
        .exits(1)
        .says("ValueError: on it's a b")
        .says("main.py\", line 2")
        .does_not_say("start.py");
}

#[test]
fn a_test_is_named_by_its_name_its_file_or_its_program() {
    let project = Project::with_case(CASE);
    project.write("fw.py", FRAMEWORK.replace("breakpoint()", "pass"));
    project.run("debug cases/case.toml --mode off").exits(1).says("ValueError: off");
    project.run("debug case").exits(1).says("ValueError: on");
    project.write("job.py", "raise SystemExit(7)").run("debug job.py --preset python").exits(7);
    project.write("cases/sh.toml", "command = ['sh', '-c', 'exit 9']").run("debug sh").exits(9);
    project.run("debug cse").exits(2).says("did you mean `case`?");
    project.run("debug case::of").exits(2).says("did you mean `off`?");
}
