//! Each key of `[expect]`, passing and failing.

use crate::case;
use crate::support::Project;

const PROGRAM: &str = r#"
import json
class ConfigError(Exception):
    pass
def parse_yaml():
    json.loads("")
def load_json():
    try:
        {}["port"]
    except KeyError:
        parse_yaml()
def load_yaml():
    load_json()
try:
    load_yaml()
except ValueError as cause:
    error = ConfigError("cannot load yaml")
    error.__notes__ = ["first note", "second note"]
    raise error from cause  # boom
"#;

#[test]
fn each_key_can_pass_and_fail() {
    let pairs = [
        (
            "type = '__main__.ConfigError'",
            "type = 'Error'",
            "type: expected 'Error', found ConfigError",
        ),
        ("message = 'not load'", "message = 'can.*'", "message: 'can.*' is not in the text"),
        ("notes = ['first', 'second']", "notes = []", "notes: expected 0 notes, found 2"),
        (
            "notes = ['', 'second']",
            "notes = ['second', 'first']",
            "notes: 'second' is not in the text",
        ),
        ("frames = [{ comment = 'boom' }]", "frames = []", "the stack goes on for 1 frame"),
        (
            "frames = ['...', '<module>']",
            "frames = ['<module>', 'more']",
            "the stack ends where 'more' was expected",
        ),
        (
            "absent = ['load_yaml']",
            "cause.absent = ['load_yaml']",
            "cause.absent: 'load_yaml' is in the stack",
        ),
        ("cause.type = 'json.decoder.JSONDecodeError'", "cause = false", "cause: expected none"),
        ("cause.absent = ['dumps']", "cause.absent = ['loads']", "'loads' is in the stack"),
        ("cause.instance-of = 'ValueError'", "instance-of = 'ValueError'", "found ConfigError"),
        ("context = false", "context = {}", "context: the error has none"),
        ("members = []", "members = [{}]", "members: expected 1, found 0"),
        ("embedded = false", "embedded = {}", "embedded: expected 1, found 0"),
        (
            "cause.frames = ['...', 'parse_yaml']",
            "cause.frames = ['...', 'loads', '...']",
            "cause.frames: no frame",
        ),
    ];
    let project = Project::new();
    for (right, wrong, message) in pairs {
        project
            .write("cases/case.toml", case(PROGRAM, &format!("[expect]\n{right}")))
            .run("run")
            .exits(0);
        project
            .write("cases/case.toml", case(PROGRAM, &format!("[expect]\n{wrong}")))
            .run("run")
            .exits(1)
            .says(message);
    }
}

#[test]
fn runtime_frames_show_on_request() {
    let rest = "show-runtime = true\nexpect.cause.frames = ['...', 'parse_yaml', 'loads', '...']";
    Project::with_case(&case(PROGRAM, rest)).run("run").exits(0);
}

#[test]
fn a_group_binds_across_the_case_and_backtracks_into_earlier_patterns() {
    let source =
        "def load_a(): load_b()\ndef load_b(): raise ValueError('x') from KeyError('b')\nload_a()";
    let expect = |cause: &str| {
        format!(
            "[expect]\nframes = ['...', {{ function = {{ regex = 'load_(?<n>.)' }} }}, '...']\ncause.message = {{ regex = '{cause}' }}"
        )
    };
    Project::with_case(&case(source, &expect(r"(?<n>\w)"))).run("run").exits(0);
    let conflict = Project::with_case(&case(source, &expect("^(?<n>.)"))).run("run");
    conflict
        .exits(1)
        .says(r#"`n` is "'" by '^(?<n>.)' (line 9), but "a" by 'load_(?<n>.)' (line 8)"#);
}

#[test]
fn a_group_may_take_a_later_match_in_the_message() {
    let expect = r"[expect]
message = { regex = '<(?<name>\w+)>' }
frames = ['<module>', { function = { regex = '(?<name>.+)' } }]";
    let source = "def load(): raise ValueError('in <save> and <load>')\nload()";
    let project = Project::with_case(&case(source, expect));
    project.run("run").exits(0);
    project.edit("cases/case.toml", "<load>", "<read>").run("run").exits(1);
}

#[test]
fn a_printed_syntax_error_of_the_program_itself_is_no_trace() {
    for (head, source, code) in [
        ("capture = 'stderr'", "def f(:", 1),
        ("capture = 'stderr'", "eval('def')", 0),
        ("language = 'node'", "let = = ;", 1),
        ("language = 'node'", "JSON.parse('{')", 0),
    ] {
        Project::with_case(&format!("{head}\nsource = \"{source}\""))
            .run("run --update")
            .exits(code);
    }
}

#[test]
fn every_failing_key_is_reported_at_once() {
    let ran =
        Project::with_case(&case(PROGRAM, "[expect]\ntype = 'A'\nmessage = 'B'\nframes = ['c']"))
            .run("run --format json");
    assert_eq!(ran.exits(1).tests()[0]["findings"].as_array().unwrap().len(), 3);
}

#[test]
fn explain_lists_the_attempts_of_a_passing_test() {
    let project = Project::with_case(&case(
        PROGRAM,
        "expect.cause.frames = [{ any = [['<module>', 'x'], ['...']] }]",
    ));
    project.run("run").exits(0).does_not_say("attempt");
    project
        .run("run --explain")
        .exits(0)
        .says("cause.frames, attempt 1: success")
        .says("attempt 2: no match, 1 frame matched");
}

#[test]
fn instance_of_cannot_be_checked_in_a_printed_trace() {
    let rest = "capture = 'stderr'\nexpect.instance-of = 'LookupError'";
    Project::with_case(&case("{}[0]", rest)).run("run").exits(2).says("are not known");
}
