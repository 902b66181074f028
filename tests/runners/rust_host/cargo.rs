//! Rust cases get their libraries, profile and features from Cargo, and can run the host's binaries.

use super::{LIBRARY, bank, package};
use crate::support::{Project, REPOSITORY, Ran};
use crate::{assert_breaks, build_and_run, building};

/// A case whose program panics with the value of `expression`, which has to be `expected`.
fn evaluating(expression: &str, expected: &str) -> String {
    format!(
        "language = 'rust'\nsnapshot = false\nsource = '''fn main() {{ panic!(\"<{{:?}}>\", {expression}) }}'''\n\
         expect.message = '<{expected}>'"
    )
}

#[test]
#[cfg(target_os = "linux")]
fn a_shared_library_from_the_build_script_is_found() {
    let project = bank("");
    let script = r#"fn main() {
        let out = std::env::var("OUT_DIR").unwrap();
        let mut rustc = std::process::Command::new(std::env::var("RUSTC").unwrap());
        assert!(rustc.args(["native.rs", "--crate-type=cdylib", "--out-dir", &out]).status().unwrap().success());
        println!("cargo:rustc-link-search=native={out}\ncargo:rustc-link-lib=dylib=native");
    }"#;
    project
        .write("build.rs", script)
        .write("native.rs", "#[no_mangle] pub extern \"C\" fn rate() -> i32 { 7 }")
        .write("src/lib.rs", "extern \"C\" { pub fn rate() -> i32; }")
        .write("src/main.rs", "fn main() { panic!(\"<{}>\", unsafe { my_bank::rate() }) }")
        .write("cases/case.toml", evaluating("unsafe { my_bank::rate() }", "7"))
        .write(
            "cases/bin.toml",
            "command = ['{bin:my-bank}']\nsnapshot = false\nexpect.message = '<7>'",
        );
    build_and_run(&project, "run").exits(0).says("2 passed");
}

#[test]
fn the_allocator_s_settings_are_the_user_s_if_there_are_any() {
    let case =
        evaluating("std::env::var(\"GLIBC_TUNABLES\").unwrap()", "\"glibc.malloc.perturb=1\"");
    let project = Project::with_case(&case);
    Ran::of(building(&project, "run").env("GLIBC_TUNABLES", "glibc.malloc.perturb=1")).exits(0);
    project.write("cases/case.toml", case + "\nenv.GLIBC_TUNABLES = 'glibc.malloc.perturb=1'");
    build_and_run(&project, "run").exits(0);
}

#[test]
fn a_rust_dylib_finds_the_standard_library() {
    let project = bank("[lib]\ncrate-type = ['dylib']");
    let mut command = building(&project, "run --update");
    Ran::of(command.env_remove("LD_LIBRARY_PATH")).exits(0);
}

#[test]
fn the_host_is_built_as_for_its_own_tests_whatever_the_profile_says() {
    let profiles = "[profile.dev.package.'*']\ndebug-assertions = false\n\
                    [profile.dev.package.'my-bank@1.0.0']\nopt-level = 1";
    let project = bank(profiles);
    let caught = "(std::panic::catch_unwind(|| panic!()).is_err(), my_bank::IS_CHECKED)";
    project
        .write(".cargo/config.toml", "[profile.dev]\npanic = 'abort'")
        .write("src/lib.rs", "pub const IS_CHECKED: bool = cfg!(debug_assertions);")
        .write("cases/case.toml", evaluating(caught, "(true, true)"));
    build_and_run(&project, "run").exits(0);
}

#[test]
fn remapped_paths_keep_their_source_lines() {
    let project = bank("");
    build_and_run(&project, "run --update").exits(0);
    for to in ["/build/app", ".", ""] {
        let flags = format!("['--remap-path-prefix', '{}={to}']", project.root().display());
        project.write(".cargo/config.toml", format!("build.rustflags = {flags}"));
        Ran::of(building(&project, "run").env_remove("RUSTFLAGS")).exits(0);
    }
}

#[test]
fn a_snapshot_is_the_same_under_both_manglings() {
    let project = Project::with_case(
        r#"
        preset = "rust"
        expect.frames = ["main", "Key::verify", "check", "Lock::open", "{{closure}}"]
        source = '''
        trait Key { fn verify(&self) { self.check() } fn check(&self); }
        impl<const N: usize> Key for [u8; N] { fn check(&self) { Lock.open() } }
        struct Lock;
        mod door {
            impl super::Lock { pub fn open(&self) { (|| panic!("weak key"))() } }
        }
        fn main() { [1, 2].verify() }
        '''
        "#,
    );
    Ran::of(building(&project, "run --update").env("RUSTFLAGS", "")).exits(0);
    Ran::of(building(&project, "run").env("RUSTFLAGS", "-Csymbol-mangling-version=v0")).exits(0);
}

#[test]
fn a_crate_owns_the_code_that_it_includes_from_elsewhere() {
    let project = bank("");
    let script = r#"fn main() {
        let table = std::env::var("OUT_DIR").unwrap() + "/table.rs";
        std::fs::write(table, "fn dispatch(f: fn()) { shared(f) }").unwrap();
    }"#;
    let library = r#"include!(concat!(env!("OUT_DIR"), "/table.rs"));
        include!("../common/shared.rs");
        pub fn submit(f: fn()) { dispatch(f) }"#;
    let case = "preset = 'rust'\nsnapshot = false\ninternal = ['my-bank']\n\
                source = 'fn main() { my_bank::submit(|| panic!()) }'";
    project
        .write("build.rs", script)
        .write("src/lib.rs", library)
        .write("common/shared.rs", "fn shared(f: fn()) { f() }");
    for allowed in ["dispatch", "shared"] {
        project.write("cases/case.toml", format!("{case}\nallow = ['submit', '{allowed}']"));
        assert_breaks(&project, &["leak"]);
    }
    project.write("cases/case.toml", format!("{case}\nallow = ['submit', 'dispatch', 'shared']"));
    build_and_run(&project, "run").exits(0);
}

#[test]
fn a_case_is_skipped_where_its_features_are_off() {
    let project = bank("[features]\ndefault = ['fees']\nfees = ['rates']\nrates = []\nloans = []");
    let needing = |feature: &str| format!("features = ['{feature}']\n{}", evaluating("1", "1"));
    project.write("cases/case.toml", needing("rates")).write("cases/loans.toml", needing("loans"));
    build_and_run(&project, "run").exits(0).says("1 passed").says("--features loans");
    project.write("cases/loans.toml", needing("loan"));
    build_and_run(&project, "run").exits(2).says("no feature `loan`: did you mean `loans`?");
}

#[test]
fn a_binary_of_the_host_is_built_for_command_args_and_env() {
    let project =
        bank("[features]\ntools = []\n[[bin]]\nname = 'teller'\nrequired-features = ['tools']");
    let teller =
        "fn main() { panic!(\"read {:?}\", std::env::args().nth(1).unwrap().rsplit('/').next()) }";
    project.write("src/bin/teller.rs", teller);
    let shared = "snapshot = false\ncommand = ['{bin:teller}', '{program}']\nlanguage = 'ledger'";
    let by_shell = |more: &str| format!("command = ['sh', '-c']\n{more}\nexpect.message = '\"x\"'");
    project
        .write("cases/trytrace.toml", shared)
        .write("cases/own.toml", "source = ''\nexpect.message = 'main.ledger'")
        .write("cases/args.toml", by_shell("args = ['{bin:teller} x']"))
        .write("cases/env.toml", by_shell("args = ['$TELLER x']\nenv.TELLER = '{bin:teller}'"))
        // Neither this nor `case.toml`, which has the preset, is run by the inherited command.
        .write("cases/plain.toml", evaluating("1", "1"));
    build_and_run(&project, "run").exits(0).says("5 passed");

    project.edit("src/bin/teller.rs", "panic!", "missing!");
    build_and_run(&project, "run").exits(2).says("the binary `teller` does not compile");
    project.edit("cases/trytrace.toml", "teller", "tellr");
    build_and_run(&project, "run").exits(2).says("named `tellr`: did you mean `teller`?");
}

#[test]
fn an_interpreter_s_embedded_files_are_internal_by_their_names() {
    let project = bank("");
    let interpreter = r#"fn main() {
        let hidden = std::env::var("HIDE").unwrap_or_default();
        eprintln!("oops: no port");
        for (function, file) in [("main", "main.lox"), ("run", "prelude.lox"), ("each", "std/list.lox")] {
            if !hidden.contains(function) { eprintln!("  in {function} ({file})") }
        }
    }"#;
    let case = r#"
        command = ["{bin:my-bank}"]
        format = { header = '^oops: (?<message>.*)', frame = '^  in (?<function>\w+) \((?<file>.*)\)' }
        snapshot = false
        internal = ["prelude.lox", "list.lox"]
        baseline = "all"
        mode = { all = {}, hiding = { env.HIDE = "run each" } }
    "#;
    project.write("src/main.rs", interpreter).write("src/prelude.lox", "");
    project.write("cases/case.toml", case);
    build_and_run(&project, "run").exits(0);
    for hidden in ["run", "each"] {
        project.write("cases/case.toml", case.replace("run each", hidden));
        assert_breaks(&project, &["leak"]);
    }
}

#[test]
fn a_downloaded_crate_s_source_lines_stay_out_of_the_snapshot() {
    // This crate's own tests have had it downloaded.
    let project = bank("[dev-dependencies]\nanyhow = '1'");
    let program = "fn main() -> anyhow::Result<()> { anyhow::bail!(\"no port\") }";
    project.write("cases/case.toml", format!("language = 'rust'\nsource = '{program}'"));
    build_and_run(&project, "run --update").exits(0);
    let snapshot = project.read("snapshots/case.snap");
    let (own, downloaded) = snapshot.split_once("\n  anyhow/src/").unwrap();
    assert!(own.contains(program), "{snapshot}");
    assert!(!downloaded.split("Error: ").next().unwrap().contains("\n    "), "{snapshot}");
}

/// The manual's example, in a copy of the crate that it is about.
#[test]
fn rhai_s_stack_traces_are_tested_as_the_manual_says() {
    let project = Project::new();
    project.write("fetch/Cargo.toml", package("fetch") + "[dependencies]\nrhai = '=1.28.0'");
    project.write("fetch/src/lib.rs", LIBRARY);
    let mut cargo = project.tool(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--manifest-path=fetch/Cargo.toml"]);
    let metadata: serde_json::Value =
        serde_json::from_str(&Ran::of(&mut cargo).exits(0).stdout).unwrap();
    let mut packages = metadata["packages"].as_array().unwrap().iter();
    let manifest = &packages.find(|package| package["name"] == "rhai").unwrap()["manifest_path"];
    let source = std::path::Path::new(manifest.as_str().unwrap()).parent().unwrap();

    // Kept between runs, so that the interpreter is compiled once.
    let checkout = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("rhai");
    for file in walkdir::WalkDir::new(source).into_iter().map(Result::unwrap) {
        let copy = checkout.join(file.path().strip_prefix(source).unwrap());
        match file.file_type().is_dir() {
            true => std::fs::create_dir_all(copy).unwrap(),
            false if copy.exists() => {}
            false => _ = std::fs::copy(file.path(), copy).unwrap(),
        }
    }
    // It lies in our target folder, and so under our own manifest.
    let manifest = std::fs::read_to_string(source.join("Cargo.toml")).unwrap() + "\n[workspace]\n";
    let page = std::fs::read_to_string(format!("{REPOSITORY}/docs/languages.md")).unwrap();
    let (_, example) = page.split_once("# rhai/cases/order.toml\n").unwrap();
    let (case, _) = example.split_once("```").unwrap();
    std::fs::write(checkout.join("Cargo.toml"), manifest).unwrap();
    std::fs::create_dir_all(checkout.join("cases")).unwrap();
    let run = |case: &str| {
        std::fs::write(checkout.join("cases/order.toml"), format!("snapshot = false\n{case}"))
            .unwrap();
        let mut command = project.command("run");
        command.current_dir(&checkout).env("CARGO_PROFILE_DEV_DEBUG", "0");
        Ran::of(command.env("CARGO_TARGET_DIR", checkout.join("target")))
    };
    run(case).exits(0).says("1 passed");
    run(&case.replace("shop::each([n], |x| check(x))", "check(n)")).exits(1).says("error[pattern]");
}
