//! Rust cases that need only the standard library.

use crate::support::{Project, Ran};
use crate::{assert_breaks, build_and_run, building, shipped};

/// A case whose program panics with `message`, and which expects just that.
fn panicking(message: &str) -> String {
    format!(
        "language = 'rust'\nsnapshot = false\nsource = 'fn main() {{ panic!(\"{message}\") }}'\n\
         expect = {{ message = '{message}', frames = ['main: fn main'] }}"
    )
}

#[test]
fn ordinary_panics_give_the_preset_no_finding() {
    let project = Project::with_case(
        r#"
        preset = "rust"
        snapshot = false
        source = '''
        #[track_caller]
        fn demand(is_fine: bool) { assert!(is_fine) }

        struct Bomb;
        impl Drop for Bomb { fn drop(&mut self) { panic!("dropped") } }

        fn main() {
            match std::env::args().nth(1).unwrap().as_str() {
                "unwrap" => None::<()>.unwrap(),
                "iterator" => (0..3).map(|n| 6 / n).for_each(drop),
                "tracked" => demand(false),
                "caught" => drop(std::panic::catch_unwind(|| std::panic::panic_any(7))),
                "thread" => drop(std::thread::spawn(|| demand(false)).join()),
                "scoped" => std::thread::scope(|scope| drop(scope.spawn(|| demand(false)))),
                _ => drop(Bomb),
            }
        }
        '''
        args = ["unwrap"]
        "#,
    );
    for kind in ["unwrap", "iterator", "tracked", "caught", "thread", "scoped", "drop"] {
        let case = project.read("cases/case.toml");
        let (program, _) = case.rsplit_once("args = ").unwrap();
        project.write("cases/case.toml", format!("{program}args = [{kind:?}]"));
        build_and_run(&project, "run").exits(0).says("1 passed");
    }
}

#[test]
fn the_preset_finds_the_frames_of_a_full_backtrace() {
    let project = shipped("cases/rust/thread.toml");
    let unfiltered = "[mode.short]\nenv = { RUST_BACKTRACE = 'full' }\n[expect]";
    project.edit("cases/rust/thread.toml", "[expect]", unfiltered);
    project.edit("cases/rust/thread.toml", "frames = [", "frames = [ '...',");
    project.edit("cases/rust/thread.toml", "text.parse()\",", "text.parse()\", '...'");
    assert_breaks(&project, &["leak"]);
}

#[test]
fn a_compile_error_stops_its_own_case_and_runs_no_stale_binary() {
    let project = Project::new();
    project.write("cases/good.toml", panicking("good"));
    project.write("cases/bad.toml", panicking("bad"));
    build_and_run(&project, "run").exits(0);

    project.edit("cases/bad.toml", "panic!", "let _: u8 = (); panic!");
    let ran = build_and_run(&project, "run");
    ran.exits(2).says("1 passed").says("bad.toml does not compile");
    ran.says("error[E0308]: mismatched types").says("--> main.rs:1:");
    ran.does_not_say("trytrace_").does_not_say("files-");

    project.write("cases/bad.toml", panicking("mended"));
    build_and_run(&project, "run").exits(0).says("2 passed");
}

#[test]
fn a_case_that_is_not_selected_is_not_built() {
    let project = Project::new();
    project.write("cases/chosen.toml", panicking("chosen"));
    project.write("cases/other.toml", panicking("other"));
    build_and_run(&project, "run --filter chosen").exits(0);
    let built = walkdir::WalkDir::new(project.path(".cache")).into_iter();
    let sources = built.flatten().filter(|file| file.file_name() == "main.rs");
    assert_eq!(sources.count(), 1);
}

#[test]
fn a_program_on_disk_has_the_modules_beside_it_or_those_in_files() {
    let project = Project::new();
    let program = "mod steps;\nfn main() {\n    steps::fail() // call\n}";
    let steps = "pub fn fail() { panic!() }";
    for folder in ["beside", "listed"] {
        project.write(&format!("cases/{folder}/app.rs"), program);
    }
    let case = "program = 'app.rs'\nexpect.frames = [{ comment = 'call' }, 'steps::fail: pub fn']";
    project.write("cases/beside/case.toml", case);
    project.write("cases/beside/steps.rs", steps);
    let listing = format!("{case}\nfiles = {{ 'steps.rs' = '{steps}' }}");
    project.write("cases/listed/case.toml", listing);
    build_and_run(&project, "run --update").exits(0);
    for folder in ["beside", "listed"] {
        let snapshot = project.read(&format!("snapshots/{folder}/case.snap"));
        let frame = format!("  cases/{folder}/app.rs, in crate::main");
        assert!(snapshot.contains(&frame), "{snapshot}");
    }

    for folder in ["beside", "listed"] {
        project.edit(&format!("cases/{folder}/app.rs"), "fail()", "missing()");
    }
    let ran = build_and_run(&project, "run");
    ran.exits(2).says("--> cases/beside/app.rs:3:").says("--> cases/listed/app.rs:3:");
}

#[test]
fn a_snapshot_outlives_a_move_and_an_edit_elsewhere() {
    let case = r#"
        preset = "rust"
        source = '''
        struct Order;
        fn main() {
            let place = std::panic::Location::caller();
            panic!("{} at {place}", std::any::type_name::<Order>());
        }
        '''
    "#;
    let first = Project::with_case(case);
    build_and_run(&first, "run --update").exits(0);
    let snapshot = first.read("snapshots/case@short.snap");
    assert!(snapshot.contains("panic: crate::Order at main.rs:[line]"), "{snapshot}");

    let second = Project::with_case(&case.replace("struct Order;", "struct Order;\nfn idle() {}"));
    second.write("snapshots/case@short.snap", snapshot);
    build_and_run(&second, "run").exits(0);
}

#[test]
fn runs_at_once_each_get_their_own_program() {
    // Alone in its process, each mode's program is built under the same name.
    let mode = |name: &str| format!("[mode.{name}]\n{}\n", panicking(name));
    let modes = ["one", "two", "three"];
    let project = Project::with_case(&modes.map(mode).concat());
    std::thread::scope(|scope| {
        let alone = modes.map(|name| format!("run --mode {name}"));
        for words in alone.into_iter().chain(["run".to_owned()]) {
            let mut command = building(&project, &words);
            scope.spawn(move || {
                Ran::of(&mut command).exits(0).says("0 failed");
            });
        }
    });
}

#[test]
fn a_virtual_workspace_is_no_host() {
    let project = Project::with_case(&panicking("alone"));
    project.write("Cargo.toml", "[workspace]");
    build_and_run(&project, "run").exits(0).says("1 passed");
}
