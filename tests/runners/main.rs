//! Rust, Node and command cases, run by the real binary in throwaway projects.

#![cfg(feature = "cli")]

mod command;
mod node;
mod reading;
mod rust;
mod rust_host;
mod source_maps;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use support::{Project, Ran};

/// `trytrace` with these words, building inside the project whatever this machine's settings are.
fn building(project: &Project, words: &str) -> Command {
    let mut command = project.command(words);
    command
        .env("TRYTRACE_CACHE_DIR", project.path(".cache"))
        .env("CARGO_TARGET_DIR", project.path("target"));
    command
}

fn build_and_run(project: &Project, words: &str) -> Ran {
    Ran::of(&mut building(project, words))
}

/// Asserts that checks fail, by exactly these rules.
#[track_caller]
fn assert_breaks(project: &Project, rules: &[&str]) {
    let ran = build_and_run(project, "run --format json");
    assert_eq!(ran.exits(1).rules(), rules, "{}", ran.stdout);
}

/// A shipped case as the only one of a project, with no snapshot to answer to.
fn shipped(name: &str) -> Project {
    let project = Project::new();
    project.copy(name).write("cases/trytrace.toml", "snapshot = false");
    project
}

/// The file and class of each frame of the only test, the runtime's left out.
fn classes(project: &Project) -> Vec<String> {
    let tests = project.run("run --format json --update").exits(0).tests();
    let frames = tests[0]["trace"]["frames"].as_array().unwrap().iter();
    frames
        .map(|frame| (frame["file"].as_str(), frame["class"].as_str()))
        .filter(|(_, class)| *class != Some("runtime"))
        .map(|(file, class)| format!("{} {}", file.unwrap(), class.unwrap_or("user")))
        .collect()
}
