//! A forked program cannot tell that it did not get an interpreter of its own.

use crate::case;
use crate::support::{PYTHON, Project, Ran};

const MODES: &str = "mode = { a = {}, b = {}, c = {} }";

#[test]
fn exit_handlers_run_and_open_files_are_flushed() {
    let source = r#"
import atexit, concurrent.futures, multiprocessing, sys, threading, time
atexit.register(lambda: print("handler", file=open(sys.argv[1], "a")))
left_open = open(sys.argv[1], "a")
left_open.write("flushed\n")
multiprocessing.Process(target=time.sleep, args=[600]).start()
threading.Thread(target=time.sleep, args=[600]).start()
pool = concurrent.futures.ProcessPoolExecutor(1)
pool.submit(int).result()
raise ValueError
"#;
    let rest = "args = ['{project}/log']\ntimeout = '8s'\nexpect.type = 'ValueError'";
    let project = Project::with_case(&case(source, rest));
    project.run("run").exits(0);
    assert_eq!(project.read("log"), "handler\nflushed\n");
}

#[test]
fn each_run_has_what_the_preload_made_and_cleans_it_up() {
    let removed_at_exit = "import atexit, os\nlock = __file__ + '.lock'\nopen(lock, 'x').close()\n\
                           atexit.register(os.remove, lock)\ndef use(): return os.path.exists(lock)";
    let temporary = "import os, tempfile\nfolder = tempfile.TemporaryDirectory()\n\
                     def use(): return os.path.isdir(folder.name)";
    let read =
        "file = open(__file__, 'rb', 0)\nfile.read(1)\ndef use(): return file.read(3) == b'ile'";
    let written = "import tempfile\nfile = tempfile.TemporaryFile(buffering=0)\n\
                   def use(): return file.write(b'x') == file.seek(0, 2)";
    for framework in [removed_at_exit, temporary, read, written] {
        let rest = format!("preload = ['fw']\nexpect.message = 'True'\n{MODES}");
        let project = Project::with_case(&case("import fw\nraise ValueError(fw.use())", &rest));
        project.write("fw.py", framework).run("run --jobs 1").exits(0);
        assert!(!project.has("fw.py.lock"));
    }
}

#[test]
fn a_harmless_exit_handler_or_open_file_costs_no_second_import() {
    let rest = format!("preload = ['fw']\nexpect.type = 'KeyError'\n{MODES}");
    let project = Project::with_case(&case("raise KeyError", &rest));
    let framework = "import atexit\nsource = open(__file__)\nlog = open(__file__ + '.log', 'a', 1)\n\
                     print('import', file=log)\natexit.register(int)";
    project.write("fw.py", framework).run("run").exits(0);
    assert_eq!(project.read("fw.py.log"), "import\n");
}

#[test]
fn a_spawned_worker_sends_back_a_class_of_the_program() {
    let source = r#"
import concurrent.futures, multiprocessing
class BadShard(Exception): pass
def load(): raise BadShard
if __name__ == "__main__":
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(load).result()
"#;
    let rest = "preload = ['multiprocessing']\nexpect.type = 'BadShard'";
    Project::with_case(&case(source, rest)).run("run").exits(0);
}

#[test]
fn coverage_measures_the_framework() {
    let rest = "packages = ['coverage==7.10.7']\nexpect.type = 'KeyError'\n\
                env = { COVERAGE_PROCESS_START = '{project}/coverage.ini', COVERAGE_FILE = '{project}/data' }\n\
                setup = 'import coverage; coverage.process_startup()'";
    let project = Project::with_case(&case("import fw\nfw.fail()", rest));
    project
        .write("fw.py", "def fail(): raise KeyError")
        .write("coverage.ini", "[run]\ninclude = */fw.py");
    Ran::of(&mut project.command_with_packages("run")).exits(0);
    let data = std::fs::read(project.path("data")).unwrap();
    assert!(String::from_utf8_lossy(&data).contains(project.path("fw.py").to_str().unwrap()));
}

#[test]
#[cfg(unix)]
fn a_background_job_still_gets_its_interrupt() {
    let source = "import signal\nsignal.raise_signal(signal.SIGINT)";
    let rest = "expect.type = 'KeyboardInterrupt'\n[mode.live]\n[mode.printed]\ncommand = ['{python}', '{program}']";
    let project = Project::with_case(&case(source, rest));
    let mut shell = project.tool("sh");
    shell.args(["-c", "\"$0\" run & wait $!", env!("CARGO_BIN_EXE_trytrace")]);
    Ran::of(shell.env("TRYTRACE_PYTHON", &*PYTHON)).exits(0);
}

#[test]
fn the_signs_of_ci_do_not_reach_a_program() {
    let source =
        "import os\nraise ValueError([os.getenv(name) for name in ('CI', 'GITHUB_ACTIONS')])";
    let project = Project::with_case(&case(source, "expect.message = '[None, None]'"));
    Ran::of(project.command("run").env("CI", "true").env("GITHUB_ACTIONS", "true")).exits(0);
}

#[test]
fn only_the_folders_in_the_manual_are_importable() {
    let project = Project::new();
    project.write("pyproject.toml", "").write("tests/helper.py", "");
    project
        .write("tests/cases/a.toml", case("import helper", "expect.type = 'ModuleNotFoundError'"));
    project.run("run tests/cases").exits(0);

    let source = "import os, sys\nraise ValueError((os.getcwd() in sys.path) == getattr(sys.flags, 'safe_path', False))";
    let rest = "env.PYTHONSAFEPATH = '1'\nexpect.message = 'False'";
    project.write("tests/cases/a.toml", case(source, rest)).run("run tests/cases").exits(0);
}
