//! Runs the cases and commands that the manual shows, and the suites that releases have stored.

#![cfg(feature = "cli")]

mod support;

use std::path::{Path, PathBuf};

use support::{Project, REPOSITORY, Ran};
use walkdir::WalkDir;

fn files_under(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(Path::new(REPOSITORY).join(folder)).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = files_under("docs").chain([Path::new(REPOSITORY).join("README.md")]);
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

/// The language and the text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// A project with each block whose first line is a comment that names a Python file, or one under `cases/`.
fn project_of(page: &str) -> Project {
    let project = Project::new();
    for (_, text) in blocks(page) {
        let named = text
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("# ").or(line.strip_prefix("// ")));
        if let Some(name) = named.filter(|name| name.starts_with("cases/") || is_script(name)) {
            project.write(name, format!("{text}\n"));
        }
    }
    project
}

fn is_script(name: &str) -> bool {
    name.ends_with(".py") && !name.contains(' ')
}

/// Runs each `$ trytrace` command of a page in turn, and looks for the lines that are shown under it.
fn assert_commands_are_real(page: &str, packages: &[&str]) {
    let asking = Project::with_case(&format!("packages = {packages:?}\nsource = '1 / 0'"));
    let asked = Ran::of(&mut asking.command_with_packages("run --update --format json")).tests();
    let python = asked[0]["environment"]["interpreter"].as_str().unwrap();

    let text = std::fs::read_to_string(Path::new(REPOSITORY).join(page)).unwrap();
    let project = project_of(&text);
    let commands = blocks(&text).filter_map(|(_, text)| text.strip_prefix("$ trytrace "));
    let commands: Vec<_> = commands.map(|text| text.split_once('\n').unwrap()).collect();
    assert!(!commands.is_empty(), "{page} shows no command");
    for (words, shown) in commands {
        let ran = Ran::of(project.command(words).env("TRYTRACE_PYTHON", python));
        shown.lines().for_each(|line| _ = ran.says(line));
    }
}

#[test]
fn every_case_in_the_manual_passes() {
    let mut passed = 0;
    for (path, page) in pages() {
        let project = project_of(&page);
        // The tutorial's commands write its cases.
        if project.has("cases") && !path.ends_with("tutorial.md") {
            println!("{}", path.display());
            let ran = Ran::of(&mut project.command_with_packages("run --update --format json"));
            passed += ran.exits(0).tests().len();
        }
    }
    assert!(passed >= 10, "only {passed} examples were found");
}

#[test]
fn the_commands_on_the_first_pages_print_what_is_shown() {
    let jax = ["jax==0.10.2", "jaxlib==0.10.2"];
    assert_commands_are_real("README.md", &jax);
    assert_commands_are_real("docs/injection.md", &jax);
    assert_commands_are_real("docs/tutorial.md", &["jinja2==3.1.6"]);
}

#[test]
fn every_link_leads_somewhere() {
    for (path, page) in pages() {
        let targets = page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets
            .filter(|target| target.contains(['.', '/']) && !target.contains([':', ' ', '?']))
        {
            assert!(path.with_file_name(target).exists(), "{} links to {target}", path.display());
        }
    }
}

#[test]
fn stored_suites_still_pass_unchanged() {
    let project = Project::new();
    for path in files_under("tests/formats") {
        project.copy(path.strip_prefix(REPOSITORY).unwrap().to_str().unwrap());
    }
    for (format, summary) in [(1, "4 passed"), (2, "3 passed")] {
        let mut run = project.command(&format!("run tests/formats/{format}/cases"));
        Ran::of(run.env("CI", "true")).exits(0).says(summary);
    }
}
