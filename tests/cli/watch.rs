//! `trytrace watch` reruns what an edit affects, and never gives a stale result.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::support::{Project, Ran};
use crate::{PASSING, case};

struct Watch {
    process: Child,
    lines: Receiver<String>,
}

impl Watch {
    fn start(project: &Project) -> Watch {
        Watch::of(&mut project.command("watch --jobs 1"))
    }

    fn of(command: &mut Command) -> Watch {
        let (reader, writer) = std::io::pipe().unwrap();
        let process = command
            .stdin(Stdio::null())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        // The command holds the pipe open until it is given other streams.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            BufReader::new(reader)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Watch { process, lines }
    }

    /// The status lines of the next round.
    fn round(&self) -> Vec<String> {
        let lines = std::iter::repeat_with(|| {
            self.lines.recv_timeout(Duration::from_secs(60)).expect("a round")
        });
        let lines = lines.take_while(|line| !line.starts_with("Waiting"));
        lines
            .filter(|line| {
                ["pass ", "FAIL ", "ERROR "].iter().any(|status| line.starts_with(status))
            })
            .collect()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        // The end of its output is the end of its cleanup.
        self.lines.iter().for_each(drop);
    }
}

/// Replaces a file at once, as editors do, so that one edit is one round.
fn save(project: &Project, name: &str, text: &str) {
    project.write(".saving", text);
    std::fs::create_dir_all(project.path(name).parent().unwrap()).unwrap();
    std::fs::rename(project.path(".saving"), project.path(name)).unwrap();
}

#[test]
fn an_edit_of_source_code_reruns_its_cases_alone() {
    let project = Project::new();
    let counted = "open(__file__ + '.imports', 'a').write('x')\n";
    project
        .write("cases/plain.toml", PASSING)
        .write("framework.py", format!("{counted}x = 1"))
        .write("late.py", "x = 1")
        .write("data/value.txt", "1");
    let source = "import framework, late, sys\nraise ValueError(f'{framework.x}{late.x}{open(sys.argv[1]).read()}')";
    let uses = case(
        source,
        "preload = ['framework']\nargs = ['{project}/data/value.txt']\nexpect.message = '111'",
    );
    project.write("cases/sub/uses.toml", &uses);
    let watch = Watch::start(&project);
    assert_eq!(watch.round(), ["pass  plain", "pass  sub/uses"]);

    for (name, wrong, right) in
        [("cases/sub/uses.toml", &*uses.replace("111", "0"), &*uses), ("late.py", "x = 2", "x = 1")]
    {
        save(&project, name, wrong);
        assert_eq!(watch.round(), ["FAIL  sub/uses"], "{name}");
        save(&project, name, right);
        assert_eq!(watch.round(), ["pass  sub/uses"], "{name}");
    }
    assert_eq!(project.read("framework.py.imports"), "x", "the interpreter stays warm");

    for (text, status) in
        [("x = 2", "FAIL  sub/uses"), ("x = (", "ERROR sub/uses"), ("x = 1", "pass  sub/uses")]
    {
        save(&project, "framework.py", text);
        assert_eq!(watch.round(), [status]);
    }
    save(&project, "cases/sub/trytrace.toml", "expect.type = 'KeyError'");
    assert_eq!(watch.round(), ["FAIL  sub/uses"]);
    save(&project, "cases/new/added.toml", PASSING);
    assert_eq!(watch.round(), ["pass  new/added"]);
    // Any case may have looked at a data file's size, or read it in native code.
    save(&project, "data/value.txt", "2");
    assert_eq!(watch.round().len(), 3);
}

#[test]
fn a_module_that_appears_reruns_the_case_that_lacked_it() {
    let project = Project::with_case(&case("import later", "expect.type = 'KeyError'"));
    let watch = Watch::start(&project);
    assert_eq!(watch.round(), ["FAIL  case"]);
    save(&project, "later.py", "raise KeyError");
    assert_eq!(watch.round(), ["pass  case"]);
}

#[test]
fn a_command_reruns_on_any_edit_in_the_project() {
    let project = Project::with_case(
        "snapshot = false\ncommand = ['{python}', '{project}/tools/app.py']\nexpect.type = 'KeyError'",
    );
    project.write("tools/app.py", "raise KeyError");
    let watch = Watch::start(&project);
    assert_eq!(watch.round(), ["pass  case"]);
    save(&project, "tools/app.py", "raise ValueError");
    assert_eq!(watch.round(), ["FAIL  case"]);
}

#[test]
fn a_file_that_no_case_opened_reruns_every_case() {
    let source =
        "import os, sys\nraise ValueError([os.path.getsize(e) for e in os.scandir(sys.argv[1])])";
    let rest = "args = ['{project}/data/deep']\nexpect.message = '[1]'";
    let project = Project::with_case(&case(source, rest));
    project.write("data/deep/a", "1");
    let watch = Watch::start(&project);
    assert_eq!(watch.round(), ["pass  case"]);
    save(&project, "data/deep/b", "1");
    assert_eq!(watch.round(), ["FAIL  case"]);
    std::fs::remove_file(project.path("data/deep/a")).unwrap();
    assert_eq!(watch.round(), ["pass  case"]);
    save(&project, "data/deep/b", "22");
    assert_eq!(watch.round(), ["FAIL  case"]);
}

#[test]
fn no_way_of_using_a_file_hides_its_change() {
    // How the program looks at the path, the path, and the file whose change it then sees.
    for (look, path, file) in [
        ("os.path.exists(p)", ".env", ".env"),
        ("os.path.exists(p)", ".config/deep/new", ".config/deep/new"),
        ("open(p, 'r+').read()", "../outside/old", "../outside/old"),
        ("os.listdir(p) != ['old']", "../outside", "../outside/new"),
        ("open(p).read()", "../absent/deep/new", "../absent/deep/new"),
        ("open(p).read()", "target/old", "target/old"),
        ("subprocess.check_output(['cat', p])", "target/old", "target/old"),
    ] {
        let source = format!(
            "import os, subprocess, sys\np = sys.argv[1]\ntry: seen = {look}\nexcept OSError: seen = None\nraise ValueError(bool(seen))"
        );
        let rest = format!("args = ['{{project}}/{path}']\nexpect.message = 'False'");
        let project = Project::with_case(&case(&source, &rest));
        for name in ["../outside/old", "target/old", "target/CACHEDIR.TAG", ".config/deep/old"] {
            project.write(name, "");
        }
        let watch = Watch::start(&project);
        assert_eq!(watch.round(), ["pass  case"], "{look} of {path}");
        project.write(file, "new");
        // A write in place may take two rounds, of which the first sees an empty file.
        assert!((0..3).any(|_| watch.round() == ["FAIL  case"]), "{look} of {path}");
    }
}

#[test]
fn a_module_that_failed_is_followed_under_a_bytecode_prefix() {
    let project = Project::with_case(&case("import broken", "expect.type = 'KeyError'"));
    project.write("broken.py", "raise KeyError");
    let old = std::time::SystemTime::now() - Duration::from_secs(3600);
    std::fs::File::open(project.path("broken.py")).unwrap().set_modified(old).unwrap();
    let prefix = ("PYTHONPYCACHEPREFIX", project.path("../bytecode"));
    Ran::of(project.command("run").envs([prefix.clone()])).exits(0);
    let watch = Watch::of(project.command("watch").envs([prefix]));
    assert_eq!(watch.round(), ["pass  case"]);
    save(&project, "broken.py", "raise ValueError");
    assert_eq!(watch.round(), ["FAIL  case"]);
}

#[test]
fn a_file_that_is_saved_during_a_round_starts_another() {
    let source = r#"
import os, sys, time
size = os.path.getsize(sys.argv[1] + "/data.json")
open(sys.argv[1] + "/started", "w").close()
while os.path.getsize(sys.argv[1] + "/data.json") == 1: time.sleep(0.01)
raise ValueError(size)"#;
    let project = Project::with_case(&case(source, "args = ['{project}']\nexpect.message = '1'"));
    project.write("data.json", "1");
    let watch = Watch::start(&project);
    for _ in (0..6000).take_while(|_| !project.has("started")) {
        std::thread::sleep(Duration::from_millis(10));
    }
    save(&project, "data.json", "22");
    assert_eq!([watch.round(), watch.round()], [["pass  case"], ["FAIL  case"]]);
}

#[test]
fn what_a_command_writes_does_not_keep_the_watch_running() {
    for (output, mode, rounds) in [("log", "a", 3), ("generated.js", "w", 2)] {
        let code = format!("import sys; open(sys.argv[1], \"{mode}\").write(\"x\"); 1 / 0");
        let command = format!("['{{python}}', '-c', '{code}', '{{project}}/{output}']");
        let text = format!("snapshot = false\ncommand = {command}\nexpect.message = 'zero'");
        let project = Project::with_case(&text);
        let watch = Watch::start(&project);
        (0..rounds).for_each(|_| assert_eq!(watch.round(), ["pass  case"]));
        save(&project, "cases/case.toml", &text.replace("zero", "one"));
        assert_eq!(watch.round(), ["FAIL  case"], "{output}");
    }
}

#[test]
fn an_editors_temporary_file_reruns_nothing_more() {
    let project = Project::with_case(PASSING);
    project.write("cases/other.toml", PASSING);
    let watch = Watch::start(&project);
    assert_eq!(watch.round().len(), 2);
    project.write("cases/case.tmp", PASSING);
    std::fs::rename(project.path("cases/case.tmp"), project.path("cases/case.toml")).unwrap();
    assert_eq!(watch.round(), ["pass  case"]);
}

#[cfg(unix)]
#[test]
fn a_linked_package_is_followed_even_under_a_folder_named_snapshots() {
    let rest = "language = 'node'\nexpect.message = 'one'";
    let project = Project::with_case(&case("require('linked')", rest));
    project
        .write("node_modules/.keep", "")
        .write("../snapshots/linked/index.js", "throw Error('one')");
    let link = project.path("node_modules/linked");
    std::os::unix::fs::symlink(project.path("../snapshots/linked"), link).unwrap();
    let watch = Watch::start(&project);
    assert_eq!(watch.round(), ["pass  case"]);
    save(&project, "../snapshots/linked/index.js", "throw Error('two')");
    assert_eq!(watch.round(), ["FAIL  case"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_round_ends_its_stray_processes_and_spares_the_interpreter() {
    let source = r#"
import os, subprocess, sys
quiet = dict(start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
strays = [subprocess.Popen(["/bin/sleep", "600"], **quiet, **how) for how in ({"cwd": "/"}, {"env": {}})]
print(os.getppid(), *[stray.pid for stray in strays], file=open(sys.argv[1], "w"), flush=True)
raise ValueError
"#;
    let project =
        Project::with_case(&case(source, "args = ['{project}/pids']\nexpect.type = 'ValueError'"));
    let watch = Watch::start(&project);
    assert_eq!(watch.round(), ["pass  case"]);
    let lives = |pid: &str| std::fs::read_link(format!("/proc/{pid}/cwd")).is_ok();
    let living = || project.read("pids").split_whitespace().map(lives).collect::<Vec<_>>();
    for _ in (0..500).take_while(|_| living() != [true, false, false]) {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(living(), [true, false, false]);
}
