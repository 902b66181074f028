//! Rust cases in a downstream crate.

mod cargo;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::mpsc::channel;
use std::time::{Duration, SystemTime};

use crate::support::{Project, Ran};
use crate::{assert_breaks, build_and_run, building};

const LIBRARY: &str = "pub fn withdraw(amount: u32) {\n    assert!(amount < 10, \"overdrawn\");\n}";
const CASE: &str = r#"
    preset = "rust"
    source = "fn main() { my_bank::withdraw(50) }"
    expect = { message = "overdrawn", frames = ["main", "my_bank::withdraw: assert!(amount"] }
"#;

fn package(name: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n")
}

/// The crate `my-bank`, with `more` in its manifest and one case.
fn bank(more: &str) -> Project {
    let project = Project::with_case(CASE);
    project.write("Cargo.toml", package("my-bank") + more);
    project.write("src/lib.rs", LIBRARY);
    project
}

fn cargo(project: &Project, words: &str) -> Ran {
    let mut command = project.tool(env!("CARGO"));
    command.env("CARGO_TARGET_DIR", project.path("target"));
    Ran::of(command.args(words.split(' ')))
}

/// The compiled files whose names start with `start`, each with the time when it was written.
fn compiled(project: &Project, start: &str) -> Vec<(PathBuf, SystemTime)> {
    let files = walkdir::WalkDir::new(project.path("target/debug")).sort_by_file_name();
    let named = files
        .into_iter()
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().starts_with(start))
        .filter(|file| file.path().extension().is_none_or(|ending| ending != "d"));
    let stamped =
        named.map(|file| (file.path().into(), file.metadata().unwrap().modified().unwrap()));
    let stamped: Vec<_> = stamped.collect();
    assert!(!stamped.is_empty(), "nothing is named {start}");
    stamped
}

#[test]
fn a_crate_tests_its_own_panic_even_without_debug_information() {
    let project = bank("[profile.dev]\ndebug = 0\nstrip = true\npanic = 'abort'");
    build_and_run(&project, "run --update").exits(0);
    let snapshot = project.read("snapshots/case@short.snap");
    assert!(snapshot.contains("  src/lib.rs, in my_bank::withdraw\n"), "{snapshot}");
    assert!(project.has("target/CACHEDIR.TAG") && !project.has("Cargo.lock"));
}

#[test]
fn nothing_is_rebuilt_until_the_host_is_edited() {
    let project = bank("");
    build_and_run(&project, "run --update").exits(0);
    let before = compiled(&project, "trytrace_");
    build_and_run(&project, "run").exits(0);
    assert_eq!(compiled(&project, "trytrace_"), before);

    project.edit("src/lib.rs", "overdrawn", "refused");
    build_and_run(&project, "run").exits(1).says("refused");

    project.edit("src/lib.rs", "amount < 10", "balance < 10");
    let ran = build_and_run(&project, "run");
    ran.exits(2).says("the crate `my_bank` does not compile").says("--> src/lib.rs:2:");
}

#[test]
fn dependencies_that_the_host_has_built_are_reused() {
    // This crate's own tests have had it downloaded.
    let project = bank("[dev-dependencies]\ndice = { package = 'fastrand', version = '2' }");
    project.edit("cases/case.toml", "(50)", "(dice::u32(50..60))");
    cargo(&project, "test --offline --lib --no-run").exits(0);
    let before = (compiled(&project, "libfastrand"), project.read("Cargo.lock"));
    build_and_run(&project, "run --update").exits(0);
    assert_eq!((compiled(&project, "libfastrand"), project.read("Cargo.lock")), before);
    let again = cargo(&project, "test --offline --lib --no-run");
    again.exits(0).does_not_say("Compiling");
}

fn app_beside_library() -> Project {
    let project = Project::new();
    project.write("library/Cargo.toml", package("my-bank"));
    project.write("library/src/lib.rs", LIBRARY);
    let dependency = "[dependencies]\nmy-bank.path = '../library'\n";
    project.write("app/Cargo.toml", package("app") + dependency);
    project.write("app/src/main.rs", "fn main() {}");
    project.write("app/cases/case.toml", CASE);
    project
}

#[test]
fn a_crate_outside_the_workspace_is_built_again_only_for_want_of_lines() {
    let project = app_beside_library();
    cargo(&project, "build --offline --manifest-path app/Cargo.toml").exits(0);
    let before = compiled(&project, "libmy_bank");
    build_and_run(&project, "run app/cases --update").exits(0);
    assert_eq!(compiled(&project, "libmy_bank"), before);

    project.edit("app/Cargo.toml", "[dep", "[profile.dev]\ndebug = 'none'\n[dep");
    build_and_run(&project, "run app/cases").exits(0);
}

#[test]
fn watch_follows_an_edit_into_a_crate_beside_the_project() {
    let project = app_beside_library();
    let mut command = building(&project, "watch app/cases --update --format json");
    let mut watch = command.stdout(Stdio::piped()).spawn().unwrap();
    let (results, inbox) = channel();
    let lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| results.send(line)));
    let hears = |text: &str| {
        let patience = Duration::from_secs(120);
        std::iter::from_fn(|| inbox.recv_timeout(patience).ok()).any(|line| line.contains(text))
    };
    let passed = hears("passed");
    project.edit("library/src/lib.rs", "overdrawn", "refused");
    let reran = passed && hears("refused");
    watch.kill().and_then(|()| watch.wait()).unwrap();
    assert_eq!((passed, reran), (true, true));
}

#[test]
fn a_git_dependency_keeps_its_branch() {
    let project = Project::with_case(CASE);
    project.write("library/Cargo.toml", package("my-bank"));
    project.write("library/src/lib.rs", LIBRARY);
    let commit = "-c user.name=A -c user.email=a@example.com -c commit.gpgsign=false commit -m Add";
    for words in ["init -b fix/overdraft", "add .", commit] {
        let mut git = project.tool("git");
        Ran::of(git.args(["-C", "library"]).args(words.split(' '))).exits(0);
    }
    let url = format!("file://{}", project.path("library").display());
    let dependency =
        format!("[dependencies]\nmy-bank = {{ git = '{url}', branch = 'fix/overdraft' }}");
    project.write("Cargo.toml", package("app") + &dependency);
    project.write("src/lib.rs", "");
    let mut command = building(&project, "run --update");
    command.env("CARGO_HOME", project.path(".cargo-home"));
    Ran::of(command.env_remove("CARGO_NET_OFFLINE")).exits(0);
    let snapshot = project.read("snapshots/case@short.snap");
    assert!(snapshot.contains("  library/src/lib.rs, in"), "{snapshot}");
}

#[test]
fn a_member_has_its_workspace_s_dependencies_patches_and_features() {
    let project = Project::new();
    let workspace = "[workspace]\nmembers = ['crates/*']\nexclude = [\"it's\"]\nresolver = '2'\n\
        package.edition = '2021'\n\
        dependencies.rates = { path = 'crates/rates', features = ['daily'] }\n\
        [patch.crates-io]\nfastrand = { path = \"it's\" }";
    project.write("Cargo.toml", workspace);
    project.write("it's/Cargo.toml", package("fastrand"));
    project.write("it's/src/lib.rs", "pub const PATCHED: u32 = 1;");
    project.write("crates/rates/Cargo.toml", package("rates") + "[features]\ndaily = []");
    project.write(
        "crates/rates/src/lib.rs",
        "#[cfg(feature = \"daily\")]\npub fn apply(f: fn()) { f() }",
    );
    let manifest = "[package]\nname = 'bank'\nedition.workspace = true\n\
        [features]\ndefault = ['interest']\ninterest = ['dep:rates']\n\
        [dependencies]\nrates = { workspace = true, optional = true }\n\
        [target.'cfg(all())'.dev-dependencies]\nfastrand = '1'";
    project.write("crates/bank/Cargo.toml", manifest);
    project.write(
        "crates/bank/src/lib.rs",
        "#[cfg(feature = \"interest\")]\npub const RATE: u32 = 2;",
    );
    let case = r#"
        language = "rust"
        source = '''
        #[cfg(feature = "interest")]
        fn main() { rates::apply(|| panic!("sum {}", bank::RATE + fastrand::PATCHED)) }
        '''
        expect = { message = "sum 3", frames = ["main", "rates::apply", "{{closure}}"] }
    "#;
    project.write("crates/bank/cases/case.toml", case);
    build_and_run(&project, "run crates/bank/cases --update").exits(0);
    let snapshot = project.read("crates/bank/snapshots/case.snap");
    assert!(snapshot.contains("  ../rates/src/lib.rs, in rates::apply"), "{snapshot}");
}

#[test]
fn a_crate_s_name_picks_the_frames_in_its_files() {
    let project = bank("");
    let library = "pub struct Account;\npub trait Audit { fn audit(&self) { self.check() } fn check(&self); }";
    project.write("src/lib.rs", library);
    let case = r#"
        preset = "rust"
        snapshot = false
        internal = ["my-bank"]
        source = '''
        trait Close { fn close(&self); }
        impl Close for my_bank::Account { fn close(&self) { my_bank::Audit::audit(&Mine) } }
        struct Mine;
        impl my_bank::Audit for Mine { fn check(&self) { panic!() } }
        fn main() { my_bank::Account.close() }
        '''
    "#;
    project.write("cases/case.toml", case);
    assert_breaks(&project, &["leak"]);
    project.write("cases/case.toml", format!("{case}\nallow = ['audit']"));
    build_and_run(&project, "run").exits(0);
}

#[test]
fn a_dynamic_library_of_the_host_is_not_overwritten() {
    let project = bank("[lib]\ncrate-type = ['cdylib', 'rlib']");
    cargo(&project, "build --offline").exits(0);
    let before = compiled(&project, "libmy_bank");
    build_and_run(&project, "run --update").exits(0);
    assert_eq!(compiled(&project, "libmy_bank"), before);
}

#[test]
fn the_cache_stands_in_for_a_target_folder_that_cannot_be_written() {
    let project = bank("");
    // Permissions would not stop the superuser.
    project.write("target", "not a folder");
    build_and_run(&project, "run --update").exits(0);
    assert!(project.has(".cache/rust"));
}
