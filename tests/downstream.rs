//! A new crate that depends on trytrace by a git URL, under Cargo, nextest and cargo-insta.
//!
//! The test of a plugin that is not installed shows as ignored, and fails if it is run anyway.
//! `.ci/run` installs both plugins, and sets `REQUIRE_CARGO_PLUGINS` so that neither is ignored.

mod support;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use libtest_mimic::{Arguments, Trial};
use support::{PYTHON, Project, REPOSITORY, Ran, eventually, has_ended};

const CASE: &str = "source = '''\ndef step():\n    raise ValueError('one')\nstep()\n'''\n\
                    expect.frames = ['<module>', 'step']\nmode = { loud = {}, quiet = {} }\n";

/// Kept between runs, so that neither Cargo's cache of repositories nor the build starts over.
fn workshop() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("downstream")
}

/// The working tree's package as a git repository, whose commit depends on its contents alone.
fn repository() -> PathBuf {
    let folder = workshop().join("trytrace");
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    let git = |words: &[&str]| {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(folder.join(".git")).args(words).current_dir(REPOSITORY);
        for role in ["AUTHOR", "COMMITTER"] {
            let identity =
                [("NAME", "test"), ("EMAIL", "test@example.com"), ("DATE", "2027-01-01T00:00:00Z")];
            git.envs(identity.map(|(field, value)| (format!("GIT_{role}_{field}"), value)));
        }
        Ran::of(git.env("GIT_CONFIG_GLOBAL", "/dev/null")).exits(0);
    };
    git(&["init"]);
    git(&["--work-tree", ".", "add", "Cargo.toml", "docs", "src", "tests/tracebacks.rs"]);
    git(&["--work-tree", ".", "add", "python", "tests/downstream.rs"]);
    git(&["--work-tree", ".", "commit", "--message", "Release"]);
    folder
}

struct Downstream(Project);

impl Downstream {
    fn new() -> Downstream {
        let manifest = format!(
            "[package]\nname = 'downstream'\nedition = '2024'\n\n[[test]]\nname = 'tracebacks'\nharness = false\n\n\
             [dev-dependencies]\ntrytrace = {{ git = 'file://{}', default-features = false }}\n\n[profile.dev]\ndebug = 0\n",
            repository().display()
        );
        let project = Project::with_case(CASE);
        project
            .write("Cargo.toml", manifest)
            .write("src/lib.rs", "")
            .copy("tests/tracebacks.rs")
            .copy("Cargo.lock");
        Downstream(project)
    }

    fn command(&self, words: &str) -> Command {
        let mut cargo = self.0.tool(env!("CARGO"));
        cargo.args(shlex::split(words).unwrap());
        cargo.env("CARGO_TARGET_DIR", workshop().join("target")).env("TRYTRACE_PYTHON", &*PYTHON);
        // A build script that asks for a C compiler fails. rustc finds its linker by itself.
        cargo.env("CC", "false").env("CXX", "false");
        cargo
    }

    fn cargo(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words))
    }

    /// The same with its snapshots recorded, and a second case that is skipped.
    fn recorded() -> Downstream {
        let downstream = Downstream::new();
        Ran::of(downstream.command("test").env("INSTA_UPDATE", "always")).exits(0);
        downstream.0.write("cases/skipped.toml", format!("requires = ['python<3']\n{CASE}"));
        downstream
    }
}

fn main() -> ExitCode {
    let trial = |name: &str, test: fn()| {
        Trial::test(name, move || {
            // The tests share one repository and one build, also across nextest's processes.
            std::fs::create_dir_all(workshop())?;
            let turn = std::fs::File::create(workshop().join("lock"))?;
            turn.lock()?;
            test();
            Ok(())
        })
    };
    let lacks = |plugin: &str| {
        std::env::var_os("REQUIRE_CARGO_PLUGINS").is_none()
            && Ran::of(Command::new(env!("CARGO")).args([plugin, "--version"])).code != Some(0)
    };
    let trials = vec![
        trial("under_cargo_test", under_cargo_test),
        trial("audits_python_with_no_c_compiler", audits_python_with_no_c_compiler),
        trial("rust_cases_are_built_as_the_test_was", rust_cases_are_built_as_the_test_was),
        trial("a_nextest_archive_keeps_its_features", a_nextest_archive_keeps_its_features)
            .with_ignored_flag(lacks("nextest")),
        trial("under_nextest", under_nextest).with_ignored_flag(lacks("nextest")),
        trial("nextest_shares_an_engine", nextest_shares_an_engine)
            .with_ignored_flag(lacks("nextest") || !cfg!(target_os = "linux")),
        trial("under_cargo_insta", under_cargo_insta).with_ignored_flag(lacks("insta")),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn audits_python_with_no_c_compiler() {
    let downstream = Downstream::new();
    let case = r#"
        snapshot = false
        internal = ["jobs"]
        allow = ["run"]
        baseline = "off"
        modes = ["on"]
        mode.off.env = { JOBS = "off" }
        mode.on.env = { JOBS = "on" }
        source = "import jobs\ndef step():\n    raise ValueError('one')\njobs.run(step)\n"
        files."jobs.py" = '''
import os, types
def call(task):
    task()
def run(task):
    try:
        call(task)
    except ValueError as error:
        if os.environ["JOBS"] == "on":
            last = error.__traceback__.tb_next.tb_next
            error.__traceback__ = types.TracebackType(None, last.tb_frame, last.tb_lasti, last.tb_lineno)
            del last
        raise
'''
    "#;
    downstream.0.write("cases/case.toml", case);
    downstream.cargo("test --test tracebacks").exits(0).says("1 passed");
    // Now the filter says that `step` stands at a line of the module.
    downstream.0.edit("cases/case.toml", "last.tb_lasti, last.tb_lineno", "-1, 1");
    downstream.cargo("test --test tracebacks").exits(101).says("location");
}

/// A crate with a feature, a binary, and two cases that pass only where that feature is on.
fn with_feature() -> Downstream {
    let downstream = Downstream::new();
    let more = "[features]\ntls = []\n[profile.lax]\ninherits = 'dev'\ndebug-assertions = false\n";
    let failing = "fn main() { panic!(\"{}\", downstream::built()) }";
    let case = "features = ['tls']\nsnapshot = false\nexpect.message = 'tls: true, checked: true'";
    let library = r#"pub fn built() -> String {
        format!("tls: {}, checked: {}", cfg!(feature = "tls"), cfg!(debug_assertions))
    }"#;
    let project = &downstream.0;
    project
        .write("Cargo.toml", project.read("Cargo.toml") + more)
        .write("src/lib.rs", library)
        .write("src/bin/my-tool.rs", failing)
        .write("cases/case.toml", format!("language = 'rust'\nsource = '''{failing}'''\n{case}"))
        .write("cases/tool.toml", format!("command = ['{{bin:my-tool}}']\n{case}"));
    downstream
}

fn rust_cases_are_built_as_the_test_was() {
    let downstream = with_feature();
    downstream.cargo("test --test tracebacks -- --deny-skips").exits(101).says("--features tls");
    let ran = downstream.cargo("test --test tracebacks --features tls");
    ran.exits(0).says("2 passed");

    // Building trytrace again in another profile would take long. A test tells its profile by its
    // folder, so a copy in that folder does as well.
    let (_, rest) = ran.stderr.split_once("Running tests/tracebacks.rs (").unwrap();
    let test = Path::new(rest.split_once(')').unwrap().0);
    let (name, lax) = (test.file_name().unwrap(), downstream.0.path("moved/lax"));
    let record =
        format!(".fingerprint/{}", name.to_str().unwrap().replace("tracebacks", "downstream"));
    let json = "test-integration-test-tracebacks.json";
    for (from, to) in [
        (test.to_owned(), lax.join("deps").join(name)),
        (workshop().join("target/debug").join(&record).join(json), lax.join(&record).join(json)),
    ] {
        std::fs::create_dir_all(to.parent().unwrap()).unwrap();
        std::fs::copy(from, to).unwrap();
    }
    // The generated project would otherwise build trytrace too, as a dev-dependency.
    downstream.0.edit("Cargo.toml", "trytrace =", "# trytrace =");
    let mut moved = downstream.0.tool(lax.join("deps").join(name));
    moved.env("CARGO_MANIFEST_DIR", downstream.0.root()).env_remove("CARGO_TARGET_DIR");
    Ran::of(&mut moved).exits(101).says("2 failed").says("tls: true, checked: false");
}

fn a_nextest_archive_keeps_its_features() {
    let downstream = with_feature();
    let archive = "nextest archive --features tls --test tracebacks --archive-file tests.tar.zst";
    let run = "nextest run --archive-file tests.tar.zst";
    // As on another machine, which has no record of the build in its own target folder.
    let elsewhere =
        || Ran::of(downstream.command(run).env("CARGO_TARGET_DIR", downstream.0.path("target")));
    downstream.cargo(archive).exits(0);
    downstream.cargo(run).exits(0).says("2 passed");
    elsewhere().exits(100).says("cannot tell which features");

    let include = "archive.include = [{ path = 'debug/.fingerprint', relative-to = 'target' }]";
    downstream.0.write(".config/nextest.toml", format!("[profile.default]\n{include}"));
    downstream.cargo(archive).exits(0);
    downstream.0.edit("Cargo.toml", "trytrace =", "# trytrace =");
    elsewhere().exits(0).says("2 passed");
}

fn under_cargo_test() {
    let downstream = Downstream::new();
    let project = &downstream.0;
    let test = |words: &str| downstream.cargo(&format!("test --test tracebacks -- {words}"));
    test("")
        .exits(101)
        .says("is missing")
        .says("cargo test --test tracebacks -- --exact case::loud");
    Ran::of(downstream.command("test").env("INSTA_UPDATE", "always")).exits(0);
    test("").exits(0).says("2 passed").says("tested with Python 3.");
    project.edit("cases/case.toml", "one", "two");
    test("").exits(101).says("+ ValueError: two");
    test("--fail-fast --test-threads 1").exits(101).says("1 failed; 1 ignored");
    project.edit("cases/case.toml", "two", "one");

    project.write("snapshots/gone.snap", project.read("snapshots/case@loud.snap"));
    let stale = Ran::of(downstream.command("test").env("CI", "true"));
    stale.exits(101).says("help: delete these files").says("rerun: CI=true cargo test");
    std::fs::remove_file(project.path("snapshots/gone.snap")).unwrap();

    assert_eq!(test("--list").stdout, "case::loud: test\ncase::quiet: test\n");
    test("loud --no-capture").exits(0).says("1 passed").says("1 filtered out");
    test("loud quiet --skip loud").exits(0).says("case::quiet").does_not_say("case::loud");
    test("elsewhere").exits(0).says("0 passed");
    test("--test-threads 0").exits(2);

    project.write("cases/skipped.toml", format!("requires = ['python<3']\n{CASE}"));
    test("").exits(0).says("2 ignored").says("requires python<3");
    test("skipped").exits(101).says("nothing was checked");
    test("--deny-skips").exits(101);
    test("--ignored").exits(101).says("cannot run here");
    project.write("cases/mapped.toml", format!("filter = 'source_map'\n{CASE}"));
    test("--exact mapped::loud").exits(101).says("needs the `source-map` feature");
    // An exact name loads one file, so the broken one is not even counted.
    test("--exact case::loud").exits(0).says("1 filtered out");
}

fn under_nextest() {
    let downstream = Downstream::recorded();
    let project = &downstream.0;
    let listed = downstream.cargo("nextest run --status-level skip");
    listed.exits(0).says("2 passed, 2 skipped").says("skipped::loud (skipped: requires python<3");
    downstream.cargo("nextest run --run-ignored only").exits(100).says("cannot run here");
    for part in [1, 2] {
        downstream
            .cargo(&format!("nextest run --partition count:{part}/2"))
            .exits(0)
            .says("1 passed");
    }
    project.write("cases/broken.toml", "oops");
    downstream
        .cargo("nextest run --no-fail-fast")
        .exits(100)
        .says("2 passed, 1 failed")
        .says("invalid TOML");
    std::fs::remove_file(project.path("cases/broken.toml")).unwrap();

    let limit = "[profile.hasty]\nslow-timeout = { period = '1s', terminate-after = 1 }";
    project
        .write(".config/nextest.toml", limit)
        .write("cases/hangs.toml", "source = 'while True: pass'");
    downstream.cargo("nextest run --profile hasty hangs").exits(100).says("1 timed out");
    assert_eq!(std::fs::read_dir(project.temp()).unwrap().count(), 0);
    std::fs::remove_file(project.path("cases/hangs.toml")).unwrap();

    project.write("snapshots/gone.snap", project.read("snapshots/case@loud.snap"));
    Ran::of(downstream.command("nextest run").env("CI", "true"))
        .exits(100)
        .says("snapshots/gone.snap");

    std::fs::remove_file(project.path("cases/case.toml")).unwrap();
    downstream.cargo("nextest run").exits(100).says("nothing was checked");
}

fn nextest_shares_an_engine() {
    const MODULE: &str = r#"
import os, pathlib, time
here = pathlib.Path(__file__).parent
def note(word):
    with open(here / "log", "a") as log:
        print(word, file=log)
def hang():
    (here / "pids.part").write_text(f"{os.getpid()} {os.getppid()} {host}")
    (here / "pids.part").rename(here / "pids")
    time.sleep(600)
def fail():
    __tracebackhide__ = True
    1 / 0
def program_lives():
    return os.path.exists("/proc/" + (here / "pids").read_text().split()[0])
host = os.getppid()
note("import")
"#;
    let downstream = Downstream::new();
    let project = &downstream.0;
    let write_case = |name: &str, source: &str, rest: &str| {
        let case = format!("source = '''from logged import *\n{source}\n1 / 0'''\n{rest}");
        project.write(&format!("cases/{name}.toml"), case);
    };
    let shared = "preload = ['logged']\nsnapshot = false\nexpect.type = 'ZeroDivisionError'";
    let config = "[profile.default]\nleak-timeout = { period = '5s', result = 'fail' }\n\
                  [[profile.default.overrides]]\nfilter = 'test(=a_timed_out)'\n\
                  slow-timeout = { period = '3s', terminate-after = 1 }";
    project.write("logged.py", MODULE).write("cases/trytrace.toml", shared);
    project.write(".config/nextest.toml", config);
    let is_clean = || project.temp().read_dir().unwrap().count() == 0;

    let modes = r#"
        internal = ["logged"]
        baseline = "off"
        modes = ["a", "b", "c"]
        mode.off.switch = "import logged; logged.note(0)"
        mode.a.filter = "tracebackhide"
        mode.b.filter = "tracebackhide"
        mode.c.filter = "tracebackhide"
    "#;
    write_case("case", "fail()", modes);
    for log in ["import\n0\n", "import\n0\nimport\n0\n"] {
        downstream.cargo("nextest run case::").exits(0).says("3 passed");
        assert_eq!(project.read("log"), log);
        assert!(is_clean());
    }

    write_case("flaky", "note('try'); assert (here / 'log').read_text().count('try') > 1", "");
    downstream.cargo("nextest run --retries 1 flaky").exits(0).says("1 flaky");

    write_case("a_timed_out", "hang()", "");
    write_case("b_next", "while program_lives(): time.sleep(0.01)", "");
    downstream
        .cargo("nextest run -j1 --no-fail-fast a_timed_out b_next")
        .says("1 passed, 1 timed out");

    write_case("hangs", "hang()", "timeout = '10m'");
    for signal in ["INT", "TERM", "KILL"] {
        std::fs::remove_file(project.path("pids")).unwrap();
        let nextest =
            downstream.command("nextest run hangs").stderr(Stdio::piped()).spawn().unwrap();
        eventually("the program hangs", || project.has("pids"));
        Ran::of(Command::new("sh").args(["-c", &format!("kill -{signal} {}", nextest.id())]));
        assert!(!nextest.wait_with_output().unwrap().status.success());
        assert!(is_clean(), "{signal}");
        eventually("all have ended", || project.read("pids").split(' ').all(has_ended));
    }
}

fn under_cargo_insta() {
    let downstream = Downstream::recorded();
    let project = &downstream.0;
    project.edit("cases/case.toml", "one", "two");
    downstream.cargo("insta test --check").exits(1);
    assert!(!project.has("snapshots/case@loud.snap.new"));
    downstream.cargo("insta test").says("2 snapshots to review");
    downstream.cargo("insta accept").exits(0);
    downstream.cargo("test").exits(0);

    project.edit("cases/case.toml", "two", "three");
    let pending = project.path("../pending");
    Ran::of(downstream.command("insta test --accept").env("INSTA_PENDING_DIR", pending)).exits(0);
    assert!(project.read("snapshots/case@loud.snap").contains("three"));

    let accepted = project.read("snapshots/case@loud.snap");
    project.write("snapshots/gone.snap", &accepted).write("snapshots/skipped@loud.snap", &accepted);
    downstream.cargo("insta test --unreferenced=delete -- quiet").exits(0);
    assert!(!project.has("snapshots/gone.snap"));
    assert!(project.has("snapshots/case@loud.snap") && project.has("snapshots/skipped@loud.snap"));
}
