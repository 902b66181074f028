//! The shipped JAX cases are strict about frames, and indifferent to where they stand.

use crate::support::{Project, Ran};

const MODES: [&str; 4] = ["auto", "quiet_remove_frames", "remove_frames", "tracebackhide"];

#[test]
fn removing_adding_or_swapping_one_pattern_fails() {
    let project = Project::new();
    project.copy("cases/jax/trytrace.toml").copy("cases/jax/nested_jit.toml");
    let case = "snapshot = false\n".to_owned() + &project.read("cases/jax/nested_jit.toml");
    let (head, list) = case.split_once("frames = [\n").unwrap();
    let patterns: Vec<&str> = list.lines().filter(|line| *line != "]").collect();
    assert_eq!(patterns.len(), 4);

    let write = |name: &str, patterns: &[&str]| {
        project.write(
            &format!("cases/jax/{name}.toml"),
            format!("{head}frames = [{}]", patterns.concat()),
        );
    };
    write("nested_jit", &patterns);
    for at in 0..patterns.len() {
        write(&format!("removed_{at}"), &[&patterns[..at], &patterns[at + 1..]].concat());
        write(&format!("added_{at}"), &[&patterns[..=at], &patterns[at..]].concat());
        let mut swapped = patterns.clone();
        swapped.swap(at, (at + 1) % patterns.len());
        write(&format!("swapped_{at}"), &swapped);
    }
    let ran = Ran::of(&mut project.command_with_packages("run --format json"));
    let tests = ran.exits(1).tests();
    assert_eq!(tests.len(), (1 + 3 * patterns.len()) * MODES.len());
    for test in &tests {
        let is_unchanged = test["test"].as_str().unwrap().starts_with("jax/nested_jit");
        assert_eq!(test["status"], if is_unchanged { "passed" } else { "failed" }, "{test}");
    }
    assert_eq!(ran.rules(), ["pattern"]);
}

#[test]
fn another_checkout_and_an_added_line_change_no_snapshot() {
    let project = Project::new();
    project.copy("cases/jax/trytrace.toml");
    // Their messages hold an address, a path and line numbers, and their frames JAX's own paths.
    let names = ["invalid_argument", "errors/unexpected_tracer", "cause", "leaks/tree_map"];
    for name in names {
        let case = format!("cases/jax/{name}.toml");
        project.copy(&case).edit(&case, "import jax\n", "import jax\nADDED = 1\n");
        for mode in MODES {
            project.copy(&format!("snapshots/jax/{name}@{mode}.snap"));
        }
    }
    Ran::of(&mut project.command_with_packages("run"))
        .exits(0)
        .says(&format!("{} passed", names.len() * MODES.len()));
}
