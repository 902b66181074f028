//! Programs and circumstances that could hang the harness, fool it, or leave something behind.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Project, Ran, eventually, has_ended};
use crate::{PASSING, case};

/// Starts a child, two in sessions of their own, and a forked daemon, and notes all their ids.
const SPAWN: &str = r#"
import os, subprocess, sys, time
sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
pids = [os.getpid(), os.getppid(), subprocess.Popen(sleep).pid, subprocess.Popen(sleep, start_new_session=True).pid]
quiet = dict(start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
pids.append(subprocess.Popen(["/bin/sleep", "600"], env={}, **quiet).pid)
pids.append(os.fork())
if pids[-1] == 0:
    os.setsid()
    os.closerange(0, 3)
    time.sleep(600)
with open(sys.argv[1] + ".part", "w") as file:
    print(*pids, file=file)
os.rename(file.name, sys.argv[1])
"#;

fn spawning(then: &str, rest: &str) -> Project {
    Project::with_case(&case(
        &format!("{SPAWN}{then}"),
        &format!("args = ['{{project}}/pids']\nexpect.type = 'ValueError'\n{rest}"),
    ))
}

#[track_caller]
fn assert_no_folder_left(project: &Project) {
    assert_eq!(std::fs::read_dir(project.temp()).unwrap().count(), 0, "a scratch folder is left");
}

/// For a project made by `spawning`.
#[track_caller]
fn assert_nothing_left(project: &Project) {
    assert_no_folder_left(project);
    let pids = project.read("pids");
    assert_eq!(pids.split_whitespace().count(), 6, "the program did not start its children");
    for pid in pids.split_whitespace() {
        eventually(&format!("process {pid} has ended"), || has_ended(pid));
    }
}

#[test]
fn children_end_with_their_program() {
    let project = spawning("raise ValueError", "");
    project.run("run").exits(0);
    assert_nothing_left(&project);
}

#[test]
fn a_hang_times_out_with_its_whole_tree() {
    let project = spawning("print('stuck here')\ntime.sleep(600)", "timeout = '3s'");
    project.run("run").exits(1).says("error[timeout]").says("stuck here");
    assert_nothing_left(&project);
}

#[test]
fn a_signal_to_the_harness_leaves_nothing() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let project = spawning("time.sleep(600)", "");
        let harness =
            project.command("run").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the program has started", || project.has("pids"));
        kill_process(Pid::from_child(&harness), signal).unwrap();
        assert_eq!(Ran::from(harness.wait_with_output().unwrap()).code, None);
        assert_nothing_left(&project);
    }
}

#[test]
fn each_misbehaviour_gets_its_verdict_and_harms_no_other_test() {
    let table = [
        ("flood", "import os\nwhile True: os.write(1, b'x' * 65536)", "over the limit of 64 MiB"),
        ("exit", "import os\nos._exit(0)", "ended without raising an exception"),
        ("exit_code", "import os\nos._exit(7)", "exit status: 7"),
        ("segfault", "import ctypes\nctypes.string_at(0)", "SIGSEGV"),
        (
            "parricide",
            "import os, time\nos.kill(os.getppid(), 9)\ntime.sleep(600)",
            "killed the interpreter",
        ),
        ("group", "import os\nos.killpg(0, 9)", "SIGKILL"),
        (
            "nesting",
            "e = None\nfor _ in range(2000):\n    f = ValueError(); f.__cause__ = e; e = f\nraise e",
            "more than 1000 deep",
        ),
        ("input", "import sys\nraise ValueError(sys.stdin.read())", ""),
        ("closed", "import os\nos.closerange(0, 1024)\nraise ValueError", ""),
        (
            "patched",
            "import builtins, json, os\nbuiltins.open = json.dumps = os._exit = None\nos.chdir('/')\nraise ValueError",
            "",
        ),
        ("forks", "import os\nif os.fork() == 0: raise KeyError\nos.wait()\nraise ValueError", ""),
        (
            "thread",
            "import threading, time\nthreading.Thread(target=time.sleep, args=[600]).start()\nraise ValueError",
            "",
        ),
        ("locked", "import os\nos.makedirs('a/b')\nos.chmod('a', 0)\nraise ValueError", ""),
        ("cyclic", "a, b = ValueError(), KeyError()\na.__cause__, b.__cause__ = b, a\nraise a", ""),
        ("str", "class Bad:\n    def __str__(self): raise SystemExit\nraise ValueError(Bad())", ""),
        ("notes", "e = ValueError('\\ud800')\ne.__notes__ = 7\nraise e", ""),
        ("slow", "import time\ntime.sleep(0.5)\nraise ValueError", ""),
    ];
    let project = Project::new();
    for (name, source, _) in table {
        project.write(&format!("cases/{name}.toml"), case(source, "expect.type = 'ValueError'"));
    }
    let tests = project.run("run --format json --jobs 8").exits(1).tests();
    for (name, _, message) in table {
        let test = tests.iter().find(|test| test["test"] == name).unwrap();
        assert_eq!(test["status"], if message.is_empty() { "passed" } else { "failed" }, "{test}");
        assert!(test["findings"].to_string().contains(message), "{test}");
    }
    assert_no_folder_left(&project);
}

#[test]
fn the_deepest_stacks_and_chains_go_through_every_check() {
    let project = Project::new();
    project.write("cases/trytrace.toml", "preset = 'python'\nmodes = ['remove_frames']");
    let helper = "def helper():\n    __tracebackhide__ = True\n    raise error\n";
    // Python before 3.11 cannot call this deep, but can raise through one frame this often.
    let deep = "import sys, types\nentry = None\nfor _ in range(100_000):\n    entry = types.TracebackType(entry, sys._getframe(), -1, 4)\nerror = ValueError().with_traceback(entry)";
    project.write("cases/deep.toml", format!("source = '''\n{deep}\n{helper}helper()'''\nexpect.frames = [{{ function = '<module>', times = 100001 }}]"));
    let chain = "error = None\nfor _ in range(1000):\n    error, cause = ValueError(), error\n    error.__cause__ = cause";
    project.write("cases/chain.toml", format!("source = '''\n{chain}\n{helper}helper()'''"));
    project.run("run --update").exits(0);
    project.run("run --format json").exits(0);
}

#[test]
fn a_closed_pipe_keeps_the_verdict() {
    for (text, code) in [(PASSING.to_owned(), 0), (PASSING.replace("\"step\"]", "]"), 1)] {
        let project = Project::with_case(&text);
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ran::of(project.command("run").stdout(writer)).exits(code).stderr, "");
        assert_no_folder_left(&project);
    }
}

#[test]
fn a_full_disk_is_no_pass() {
    let project = Project::with_case(PASSING);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Ran::of(project.command("run").stdout(full)).exits(2).says("No space left on device");
    project.run("run --junit /dev/full").exits(2).says("cannot write /dev/full");
    Ran::of(project.command("run").env("TMPDIR", project.path("absent")))
        .exits(2)
        .says("cannot write");
}

#[test]
fn two_runs_at_once_write_whole_snapshots() {
    let project = Project::new();
    for index in 0..20 {
        project.write(&format!("cases/case{index}.toml"), "source = '1 / 0'");
    }
    std::thread::scope(|scope| {
        (0..2).for_each(|_| _ = scope.spawn(|| _ = project.run("run --update").exits(0)))
    });
    project.run("run").exits(0);
    assert_eq!(std::fs::read_dir(project.path("snapshots")).unwrap().count(), 20);
}
