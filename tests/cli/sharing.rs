//! The one engine that a test runner's processes share.

use std::process::{Child, Command, Stdio};

use crate::case;
use crate::support::{PYTHON, Project, Ran, eventually, has_ended};

/// Notes each import and each run in `log`. The mode named in the file `hang` then hangs.
const LOGGED: &str = r#"
preload = ["logged"]
internal = ["logged"]
baseline = "off"
modes = ["one", "two"]
mode.off = { switch = "mode = 'off'" }
mode.one = { switch = "mode = 'one'", filter = "tracebackhide" }
mode.two = { switch = "mode = 'two'", filter = "tracebackhide" }
expect.message = "plain"
"#;
const MODULE: &str = r#"
import os, pathlib, time
here = pathlib.Path(__file__).parent
def note(word):
    with open(here / "log", "a") as log:
        log.write(f"{word}\n")
def run(mode):
    __tracebackhide__ = True
    note(mode)
    if (here / "hang").exists() and (here / "hang").read_text() == mode:
        (here / "hang").write_text(f"{os.getpid()} {os.getppid()} {host}")
        (here / "hang").rename(here / "pids")
        time.sleep(600)
    raise ValueError(os.environ.get("FLAVOUR", "plain"))
host = os.getppid()
note("import")
"#;

/// Stands for the runner's process.
struct Owner(Child);

impl Owner {
    fn start() -> Owner {
        Owner(Command::new("sleep").arg("600").spawn().unwrap())
    }

    fn command(&self, project: &Project, words: &str) -> Command {
        let mut command = project.command(&format!("run --exact --filter {words}"));
        command.env("TRYTRACE_SHARE", format!("{}:run", self.0.id()));
        command.env("PYTEST_CURRENT_TEST", words).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, project: &Project, words: &str) -> Ran {
        Ran::of(&mut self.command(project, words))
    }

    /// Gives the guest, and the ids of the program, the warm interpreter and the host.
    fn hang_in(&self, project: &Project, mode: &str) -> (Child, Vec<String>) {
        project.write("hang", mode);
        let guest = self.command(project, "case::one").spawn().unwrap();
        eventually("the program hangs", || project.has("pids"));
        (guest, project.read("pids").split(' ').map(str::to_owned).collect())
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn logged() -> Project {
    let project = Project::with_case(&case("import logged\nlogged.run(mode)", LOGGED));
    project.write("logged.py", MODULE);
    project
}

/// Empties the log. It is sorted, since a mode and its baseline may run at the same time.
fn log_of(project: &Project) -> String {
    let log = project.read("log");
    let mut words: Vec<&str> = log.lines().collect();
    words.sort_unstable();
    project.write("log", "");
    words.join(" ")
}

#[test]
fn tests_share_the_import_and_the_baseline_for_one_run_only() {
    let (project, owner) = (logged(), Owner::start());
    owner.run(&project, "case::one").exits(0).says("1 passed").says("tested with Python 3");
    owner.run(&project, "case::two").exits(0);
    assert_eq!(log_of(&project), "import off one two");

    // A retry, another run of the same owner, and another owner.
    owner.run(&project, "case::one").exits(0);
    let again = format!("{}:again", owner.0.id());
    Ran::of(owner.command(&project, "case::one").env("TRYTRACE_SHARE", again)).exits(0);
    Owner::start().run(&project, "case::one").exits(0);
    assert_eq!(log_of(&project), "import import import off off off one one one");
}

#[test]
fn a_changed_environment_gets_an_interpreter_of_its_own() {
    let (project, owner) = (logged(), Owner::start());
    owner.run(&project, "case::one").exits(0);
    // More of them than there may be hosts.
    for flavour in ["a", "b", "c", "d", "e"].map(|name| format!("flavour {name}")) {
        Ran::of(owner.command(&project, "case::two").env("FLAVOUR", &flavour))
            .exits(1)
            .says(&flavour);
    }
    log_of(&project);
    owner.run(&project, "case::two").exits(0);
    assert_eq!(log_of(&project), "two");
}

#[test]
fn a_shared_test_reads_as_one_that_runs_alone() {
    let (project, owner) = (logged(), Owner::start());
    project
        .write("cases/wrong.toml", case("print('said')\n1 / 0", "expect.type = 'KeyError'"))
        .write("cases/new.toml", "source = 'raise KeyError'")
        .write("cases/skipped.toml", "source = 'raise KeyError'\nrequires = ['python<3']")
        .write("cases/broken.toml", "oops");
    let seen = |ran: Ran| {
        let untimed = ran.stdout.rsplit_once(" in ");
        let is_timed = ran.stdout.ends_with("s\n");
        let text = untimed.filter(|_| is_timed).map_or(&*ran.stdout, |(text, _)| text);
        (ran.code, text.to_owned(), ran.stderr)
    };
    for name in ["case::one", "case::none", "wrong", "new", "skipped", "broken"] {
        for format in ["human", "json"] {
            let words = format!("{name} --format {format}");
            let alone = Ran::of(owner.command(&project, &words).env_remove("TRYTRACE_SHARE"));
            assert_eq!(seen(owner.run(&project, &words)), seen(alone));
        }
    }
    owner.run(&project, "new --update").exits(0);
    assert!(project.has("snapshots/new.snap"));
}

#[test]
fn a_killed_test_takes_its_program_and_spoils_no_baseline() {
    let (project, owner) = (logged(), Owner::start());
    let (mut guest, pids) = owner.hang_in(&project, "off");
    let waiting = owner.command(&project, "case::two").spawn().unwrap();
    eventually("the other test needs the baseline", || project.read("log").contains("two"));
    guest.kill().unwrap();
    guest.wait().unwrap();
    eventually("the program has ended", || has_ended(&pids[0]));
    Ran::from(waiting.wait_with_output().unwrap()).exits(0);
    assert_eq!(log_of(&project), "import off off two");
}

#[test]
fn a_killed_test_takes_all_of_its_injected_runs() {
    const HANGING: &str = r#"
import os, time
def call(task):
    try:
        task()
    except ValueError:
        open(f"{os.path.dirname(__file__)}/hung/{os.getpid()}", "w").close()
        time.sleep(600)
"#;
    let source = "import hanging\nhanging.call(lambda: 1)\nhanging.call(lambda: 2)";
    let rest = "inject = true\ninternal = ['hanging']\nbaseline = true\ntimeout = '10m'";
    let (project, owner) = (Project::with_case(&case(source, rest)), Owner::start());
    project.write("hanging.py", HANGING);
    std::fs::create_dir(project.path("hung")).unwrap();
    let hung = || project.path("hung").read_dir().unwrap().map(|file| file.unwrap().file_name());
    let mut guest = owner.command(&project, "case --jobs 2").spawn().unwrap();
    eventually("both routes hang", || hung().count() == 2);
    guest.kill().unwrap();
    guest.wait().unwrap();
    eventually("both have ended", || hung().all(|pid| has_ended(&pid.to_string_lossy())));
}

#[test]
fn nothing_outlives_the_owner() {
    let (project, owner) = (logged(), Owner::start());
    let (guest, pids) = owner.hang_in(&project, "one");
    drop(owner);
    Ran::from(guest.wait_with_output().unwrap()).exits(2).says("the test runner has ended");
    eventually("all have ended", || pids.iter().all(|pid| has_ended(pid)));
    eventually("no folder is left", || project.temp().read_dir().unwrap().count() == 0);
}

#[test]
fn a_test_whose_host_is_killed_runs_by_itself() {
    let (project, owner) = (logged(), Owner::start());
    let (guest, pids) = owner.hang_in(&project, "one");
    Ran::of(Command::new("sh").args(["-c", "kill -9 $0", &pids[2]])).exits(0);
    Ran::from(guest.wait_with_output().unwrap()).exits(0);
    eventually("all have ended", || pids.iter().all(|pid| has_ended(pid)));
    eventually("no folder is left", || project.temp().read_dir().unwrap().count() == 0);
}

/// Only root can become another user, so anyone else tests just the first half.
#[test]
fn the_host_answers_its_own_user_alone() {
    const ASK: &str = r#"
import os, socket, sys
name = next(w for w in open("/proc/net/unix").read().split() if w.startswith(f"@trytrace-{sys.argv[1]}-"))
def is_answered():
    with socket.socket(socket.AF_UNIX) as host:
        host.connect("\0" + name[1:])
        try:
            host.sendall(b'{"setup": 0, "test": "case::two", "colour": false}\n')
            return host.recv(100) != b""
        except ConnectionError:
            return False
assert is_answered()
if os.geteuid() == 0:
    os.setuid(65534)
    assert not is_answered()
"#;
    let (project, owner) = (logged(), Owner::start());
    owner.run(&project, "case::one").exits(0);
    Ran::of(project.tool(&*PYTHON).args(["-c", ASK, &owner.0.id().to_string()])).exits(0);
}
