//! The Python runner: isolation, the probe, and what programs can import.

use crate::support::{PYTHON, Project, Ran};
use crate::{PASSING, case};

#[test]
fn no_run_sees_another() {
    let source = r#"
import os, shared, tempfile
seen = (shared.runs, os.listdir("."), os.listdir(tempfile.gettempdir()), os.environ.get("LEFT"))
shared.runs += 1
open("left", "w").close()
tempfile.mkstemp()
os.environ["LEFT"] = "1"
raise ValueError(seen)
"#;
    let rest = "preload = ['shared']\nexpect.message = \"(0, ['main.py'], [], None)\"\nmode = { a = {}, b = {}, c = {} }";
    let project = Project::with_case(&case(source, rest));
    project.write("shared.py", "import tempfile\ntempfile.gettempdir()\nruns = 0\nopen(__file__ + '.imports', 'a').write('x')");
    project.run("run --jobs 1").exits(0);
    assert_eq!(project.read("shared.py.imports"), "x");
}

#[test]
fn env_is_in_force_for_the_import() {
    let modes = "[mode.a]\nenv.LEVEL = 'a'\nexpect.message = 'a'\n[mode.b]\nenv.LEVEL = 'b'\nexpect.message = 'b'";
    let project = Project::with_case(&case(
        "import shared\nraise ValueError(shared.level)",
        &format!("preload = ['shared']\n{modes}"),
    ));
    project.write("src/shared.py", "import os\nlevel = os.environ['LEVEL']").run("run").exits(0);
}

#[test]
fn a_preload_that_leaves_a_thread_gets_a_fresh_interpreter() {
    let rest = "preload = ['shared']\nexpect.message = 'True'\nmode = { a = {}, b = {} }";
    let project = Project::with_case(&case(
        "import shared\nraise ValueError(shared.worker.is_alive())",
        rest,
    ));
    project.write("shared.py", "import threading, time\nworker = threading.Thread(target=time.sleep, args=[600])\nworker.start()");
    project.run("run").exits(0);
}

#[test]
fn modules_come_from_files_and_from_beside_the_case() {
    let rest = "preload = ['inline', 'beside']\nfiles.'inline/__init__.py' = 'x = 1'\nfiles.'select.py' = 'x = 4'\nexpect.message = '7'";
    let project = Project::with_case(&case(
        "import beside, inline, select\nraise ValueError(inline.x + beside.x + select.x)",
        rest,
    ));
    project.write("cases/beside.py", "x = 2").run("run").exits(0);
}

#[test]
fn a_program_beside_the_case_runs_as_main() {
    let project = Project::with_case(
        "snapshot = false\nprogram = 'app.py'\nexpect.frames = [{ file = 'cases/app.py', line = 4 }]",
    );
    let program = "import pickle\nclass Job: pass\nif __name__ == '__main__' and pickle.dumps(Job()):\n    raise ValueError";
    project.write("cases/app.py", program).run("run").exits(0);
}

#[test]
fn nothing_printed_passes_for_a_trace() {
    let source = r#"
import os
text = 'Traceback (most recent call last):\n  File "main.py", line 1, in <module>\nValueError: x\n'
for descriptor in range(1, 20):
    try:
        os.write(descriptor, text.encode())
    except OSError:
        pass
"#;
    let project = Project::with_case(&case(source, "expect.type = 'ValueError'"));
    assert_eq!(project.run("run --format json").exits(1).rules(), ["no-trace"]);
}

#[test]
fn the_probe_shows_in_no_stack_or_message() {
    let source = "import traceback\nraise ValueError(''.join(traceback.format_stack()))";
    let ran =
        Project::with_case(&case(source, "expect.message = 'main.py'")).run("run --format json");
    ran.exits(0).does_not_say("probe").does_not_say("exec(code");
}

#[test]
fn tracebackhide_follows_pytest() {
    let source = r#"
scope = {"__tracebackhide__": True}
exec("def by_global(f): f()\ndef overruled(f):\n    __tracebackhide__ = False\n    f()", scope)
def by_call(f):
    __tracebackhide__ = lambda info: info.errisinstance(KeyError)
    f()
def spared(f):
    __tracebackhide__ = lambda info: info.type is ValueError
    f()
def too_late():
    {}[0]
    __tracebackhide__ = True
from functools import partial as p
scope["by_global"](p(scope["overruled"], p(by_call, p(spared, too_late))))
"#;
    let modes = "[mode.plain]\nexpect.frames = ['<module>', 'by_global', 'overruled', 'by_call', 'spared', 'too_late']\n\
                 [mode.hide]\nfilter = 'tracebackhide'\nexpect.frames = ['<module>', 'overruled', 'spared', 'too_late']";
    Project::with_case(&case(source, modes)).run("run").exits(0);
}

#[test]
fn an_exit_or_a_typo_is_no_trace_unless_expected() {
    for (source, kind, message) in [
        ("raise SystemExit(3)", "SystemExit", "sys.exit(3)"),
        ("def f(:", "SyntaxError", "does not compile"),
    ] {
        let project = Project::with_case(&format!("source = '{source}'"));
        project.run("run --update").exits(1).says(message);
        assert!(!project.has("snapshots"));
        project
            .write("cases/case.toml", case(source, &format!("expect.type = '{kind}'")))
            .run("run")
            .exits(0);
    }
}

#[test]
fn what_comes_before_the_program_cannot_pass_for_its_error() {
    let with = |line: &str| Project::with_case(&format!("{line}\n{PASSING}"));
    with("setup = 'raise ValueError(1)'")
        .run("run")
        .exits(2)
        .says("`setup` failed: ValueError: 1")
        .says("case.toml:1:");
    with("preload = ['absent']")
        .run("run")
        .exits(2)
        .says("No module named 'absent'")
        .says("--python");
    with("preload = ['bad']")
        .write("bad.py", "1 / 0")
        .run("run")
        .exits(2)
        .says("`preload` failed: ZeroDivisionError");
    with("preload = ['bad']")
        .write("bad.py", "import os\nos._exit(1)")
        .run("run")
        .exits(2)
        .says("ended before it was ready");
    with("preload = ['absent?', 'json.absent?']").run("run").exits(0);
    with("").run("run --python ./absent").exits(2).says("cannot start");
}

#[test]
fn the_flag_overrules_the_variable_and_both_overrule_packages() {
    let project = Project::with_case(&format!("packages = ['./absent']\n{PASSING}"));
    project.run("run").exits(0);
    Ran::of(project.command("run --python").arg(&*PYTHON).env("TRYTRACE_PYTHON", "absent"))
        .exits(0);
}

#[test]
fn what_changes_a_trace_is_pinned_and_the_rest_inherited() {
    let source = "import os\nassert False, (os.environ['MINE'], os.environ['PYTHONHASHSEED'], os.environ.get('FORCE_COLOR'))";
    let project = Project::with_case(&case(source, "expect.message = \"('kept', '0', None)\""));
    let variables = [
        ("MINE", "kept"),
        ("PYTHONHASHSEED", "random"),
        ("FORCE_COLOR", "1"),
        ("PYTHONOPTIMIZE", "1"),
    ];
    Ran::of(project.command("run").envs(variables)).exits(0);
}

#[test]
fn an_edit_within_a_second_is_not_hidden_by_bytecode() {
    let project = Project::with_case(&case(
        "import shared\nraise ValueError(shared.x)",
        "expect.message = '1'",
    ));
    let run = || Ran::of(project.command("run").env_remove("PYTHONDONTWRITEBYTECODE"));
    project.write("shared.py", "x = 1");
    run().exits(0);
    project.write("shared.py", "x = 2");
    run().exits(1);
}

#[test]
fn a_traceback_limit_loses_frames() {
    let modes =
        "baseline = 'off'\n[mode.off]\n[mode.on]\nsetup = 'import sys; sys.tracebacklimit = 1'";
    let project = Project::with_case(&case(
        "def step():\n    1 / 0\nstep()",
        &format!("expect.type = 'ZeroDivisionError'\n{modes}"),
    ));
    project.run("run").exits(1).says("error[lost-frame]");
    for (limit, frames) in [("1", "['step']"), ("None", "['<module>', 'step']")] {
        let source =
            format!("import sys\nsys.tracebacklimit = {limit}\ndef step():\n    1 / 0\nstep()");
        Project::with_case(&case(&source, &format!("expect.frames = {frames}")))
            .run("run")
            .exits(0);
    }
}

#[test]
fn a_snapshot_holds_no_path_of_the_interpreter_and_none_in_a_url() {
    let project = Project::new();
    let source = "import pathlib, sys\nurls = [pathlib.Path(p).as_uri() for p in (__file__, sys.argv[1])]\nraise ValueError(' '.join([sys.executable, sys.prefix, *urls]))";
    project.write(
        "mv é (x)/cases/case.toml",
        case(source, "args = ['{project}/a']").replace("snapshot = false", ""),
    );
    project.write("mv é (x)/pyproject.toml", "").write("t é (x)/.keep", "");
    let mut command = project.command("run --update");
    command.current_dir(project.path("mv é (x)")).env("TMPDIR", project.path("t é (x)"));
    Ran::of(&mut command).exits(0);
    let snapshot = project.read("mv é (x)/snapshots/case.snap");
    let expected = "[interpreter] [prefix] file://[scratch]/main.py file://[project]/a";
    assert!(snapshot.contains(expected), "{snapshot}");
}

#[test]
fn a_message_that_names_the_probe_loses_only_its_frames() {
    let source = "import sys, traceback\nraise ValueError(f'bad caller {sys._getframe().f_back}\\n' + ''.join(traceback.format_stack()))";
    let project = Project::with_case(&case(source, "").replace("snapshot = false", ""));
    project.run("run --update").exits(0);
    let snapshot = project.read("snapshots/case.snap");
    assert!(snapshot.contains("file '[scratch]', line [line], code run>"), "{snapshot}");
    assert!(!snapshot.contains("exec("), "{snapshot}");
}

#[test]
fn a_module_beside_the_program_wins_and_evicts_nothing_else() {
    let project = Project::with_case(
        "snapshot = false\nprogram = 'own.py'\npreload = ['fw', 'own']\nexpect.message = 'beside 1 2'",
    );
    let counted = "open(__file__ + '.imports', 'a').write('x')\n";
    project
        .write("cases/own.py", "import fw, json, own\nraise ValueError(f'{json.x} {fw.x} {own.x}')")
        .write("cases/json.py", "x = 'beside'")
        .write("cases/fw/notes.txt", "")
        .write("fw.py", format!("{counted}x = 1"))
        .write("own.py", "x = 2");
    project.run("run").exits(0);
    assert_eq!(project.read("fw.py.imports"), "x");
}

#[test]
fn a_long_line_is_clipped_and_keeps_its_place_and_comment() {
    let source = format!(
        "def f(n): return f(n - 1) if n else 1 / 0 + len('{}')  # far\nf(3)",
        "é".repeat(20_000)
    );
    let modes = "baseline = 'off'\nexpect.frames = ['<module>', { comment = 'far', times = 4 }]\n[mode.off]\n[mode.on]\nenv.A = 'b'";
    for capture in ["exception", "stderr"] {
        let rest = format!("capture = '{capture}'\n{modes}");
        // With no framework, the audit's one complaint is that there is none.
        assert_eq!(
            Project::with_case(&case(&source, &rest)).run("run --format json").rules(),
            ["unexercised"]
        );
    }
    let project = Project::with_case(&case(&source, "expect.frames = ['absent']"));
    let ran = project.run("run --format json");
    assert!(ran.exits(1).stdout.len() < 30_000, "{} bytes", ran.stdout.len());
}

#[test]
fn a_misspelt_internal_package_is_an_error_and_an_absent_one_is_not() {
    for (name, code) in [("fw_cor", 2), ("absent", 0), ("fw_cores", 0), ("jsons", 0)] {
        let rest = format!("internal = ['{name}']\nexpect.type = 'KeyError'");
        let project = Project::with_case(&case("import fw_core\nfw_core.fail()", &rest));
        project.write("fw_core.py", "def fw_cores(): pass\ndef fail(): raise KeyError");
        let ran = project.run("run");
        ran.exits(code).says(if code == 2 { "did you mean `fw_core`?" } else { "1 passed" });
    }
}
