//! The examples of `docs/pytest.md`.

use std::fs::File;

use super::*;

#[test]
fn the_examples_print_what_the_page_shows() {
    let page = std::fs::read_to_string(Path::new(REPOSITORY).join("docs/pytest.md")).unwrap();
    let (project, mut commands) = (Project::new(), 0);
    for block in page.split("\n```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        if let Some(name) = first.strip_prefix("# ") {
            project.write(name, rest);
        } else if let Some(words) = first.strip_prefix("$ pytest ") {
            let ran = pytest(&project, words);
            ran.exits(rest.contains("FAIL").into());
            rest.split("...\n").for_each(|shown| _ = ran.says(shown));
            commands += 1;
        } else if language == "jsonl" {
            let requests = File::open(project.write("requests", text).path("requests")).unwrap();
            Ran::of(project.command("serve").stdin(requests)).exits(0).says("error[pattern]");
            commands += 1;
        }
    }
    assert_eq!(commands, 6);
}
