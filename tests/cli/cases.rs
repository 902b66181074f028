//! Finding, layering and refusing case files.

use crate::support::Project;
use crate::{PASSING, case};

#[test]
fn a_mistake_is_an_error_at_its_place() {
    for (line, message) in [
        ("timout = '1s'", "unknown key `timout`: did you mean `timeout`?"),
        ("expect.mesage = 'x'", "unknown key `mesage`: did you mean `message`?"),
        ("expect.absent = [{ fle = 'x' }]", "did you mean `file`?"),
        ("expect.type = { regex = '(' }", "invalid regex: unclosed group"),
        ("expect.notes = 'x'", "expected a list, found a string"),
        ("preset = 'jaxx'", "unknown preset `jaxx`: did you mean `jax`?"),
        ("preset = 'missing.toml'", "cannot read cases/missing.toml"),
        ("modes = ['remove_frame']\npreset = 'python'", "did you mean `remove_frames`?"),
        ("mode.remove_frame = {}\npreset = 'python'", "did you mean `remove_frames`?"),
        ("mode.other = {}\npreset = 'python'", "mode `other` never runs"),
        ("mode.off.expect.type = 'x'\npreset = 'python'", "the baseline `off` is no test"),
        ("mode.'a/b' = {}", "a mode's name is made of"),
        ("modes = ['a', 'a']\nmode.a = {}", "listed twice"),
        ("baseline = 'of'\nmode.off = {}", "did you mean `off`?"),
        ("timeout = 'soon'", "expected a duration"),
        ("language = 'pyhton'", "did you mean `python`?"),
        ("program = 'x.py'", "not both"),
        ("files.'../x.py' = ''", "leaves the scratch folder"),
        ("files.'/x.py' = ''", "leaves the scratch folder"),
        ("files.lib.py = ''", "put a file's name in quotes"),
        ("requires = ['linx']", "did you mean `linux`?"),
        ("requires = ['python~3']", "expected versions as in"),
        ("packages = ['--index-url=x']", "not an installer's option"),
        ("setup = ''\nlanguage = 'node'", "`setup` needs `language = \"python\"`"),
        ("format = 'python'", "`format` is for text"),
        ("format = 'pythn'\ncapture = 'stderr'", "did you mean `python`?"),
        ("known = [{ rule = 'leak', why = 'x' }]", "needs `frames` for `leak`"),
        ("known = [{ rule = 'notes' }]", "needs a `why`"),
        ("known = [{ rule = 'notes', why = 'x' }]", "none of its modes is audited"),
        ("expect.original.type = 'x'", "no mode of this case promises an `original`"),
        ("rewrites = [{ wrap = 'x' }]", "needs a group"),
        ("oops", "invalid TOML"),
        ("timeout\u{a0}= '1s'", "this line has \\u{a0}"),
        ("timeout = “1s”", "this line has \\u{201c}"),
        ("```toml", "a Markdown fence"),
    ] {
        let project = Project::with_case(&format!("{line}\n{PASSING}"));
        project.run("run").exits(2).says(message).says("cases/case.toml:1:");
    }
}

#[test]
fn a_case_that_checks_nothing_is_an_error() {
    for rest in ["", "[expect]", "expect.frames = ['...']", "expect.message = ''"] {
        Project::with_case(&case("1 / 0", rest)).run("run").exits(2).says("checks nothing");
    }
    Project::with_case("").run("run").exits(2).says("has no program");
}

#[test]
fn a_broken_case_stops_no_other_and_no_filter_hides_it() {
    let project = Project::with_case(PASSING);
    project.write("cases/broken.toml", "sorce = ''");
    let tests = project.run("run --format json").exits(2).tests();
    assert_eq!((&tests[0]["status"], &tests[1]["status"]), (&"error".into(), &"passed".into()));
    project.run("run --filter broken::auto").exits(2).says("sorce");
    project.run("run --mode auto").exits(2).says("sorce");
}

#[test]
fn layers_merge_tables_and_replace_values() {
    let project = Project::new();
    project.write("cases/trytrace.toml", "args = ['root']\nenv = { A = 'root', B = 'root', C = 'root', D = 'root' }\nmode.m.env.D = 'mode'");
    project.write("cases/sub/trytrace.toml", "args = ['sub']\nenv = { B = 'sub', C = 'sub' }");
    let source = "import os, sys\nraise ValueError(' '.join([os.environ[n] for n in 'ABCD'] + sys.argv[1:]))";
    let rest =
        "env = { C = 'case', D = 'case' }\nexpect.message = { regex = '^root sub case mode sub$' }";
    project.write("cases/sub/deep.v1.toml", case(source, rest));
    project.run("run cases/sub/deep.v1.toml").exits(0).says("sub/deep.v1::m");
}

#[test]
fn modes_picks_the_tests_among_those_defined() {
    let project = Project::with_case(&format!("modes = ['one']\n{PASSING}[mode.one]\n[mode.two]"));
    assert_eq!(project.run("run --list").exits(0).stdout, "case::one\n");
}

#[test]
fn a_preset_may_be_a_file() {
    let project = Project::with_case(&format!("preset = '../mine.toml'\n{PASSING}"));
    project.write("mine.toml", "[mode.a]\n[mode.b]");
    assert_eq!(project.run("run --list").exits(0).stdout, "case::a\ncase::b\n");
}

#[test]
fn a_case_reads_the_same_however_it_was_saved() {
    let project = Project::with_case(&PASSING.replace("snapshot = false", ""));
    let saved = format!("\u{feff}{}", project.read("cases/case.toml").replace('\n', "\r\n"));
    project.write("cases/é à/it's a case.toml", saved);
    project.run("run --update").exits(0);
    let body = |name| project.read(name).split("---\n").nth(2).unwrap().to_owned();
    assert_eq!(body("snapshots/é à/it's a case.snap"), body("snapshots/case.snap"));
    project.run("run").exits(0);
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let project = Project::new();
    project
        .write("cases/wide.toml", b"\xff\xfes\0")
        .write("cases/huge.toml", vec![b'\n'; 17 << 20])
        .write("cases/a@b.toml", PASSING);
    project
        .run("run")
        .exits(2)
        .says("cases/wide.toml: stream did not contain valid UTF-8")
        .says("over the limit of 16 MiB")
        .says("rename cases/a@b.toml");
}

#[test]
fn selecting_nothing_is_an_error() {
    let project = Project::with_case(&format!("{PASSING}[mode.quiet]"));
    project.write("empty/notes.txt", "");
    project.run("run empty").exits(2).says("there are no cases in empty");
    project.run("run missing").exits(2).says("cannot read missing");
    project.run("run empty/notes.txt").exits(2).says("is not a case");
    project.run("run --filter other").exits(2).says("no test matches");
    project.run("run --mode quite").exits(2).says("did you mean `quiet`?");
    project.run("run --jobs 0").exits(2);
}

#[test]
fn the_shipped_cases_and_presets_fit_the_schema() {
    let project = Project::new();
    project.write("schema.json", &project.run("schema").exits(0).stdout);
    let source = r#"
import json, pathlib, sys, jsonschema, tomli
check = jsonschema.Draft7Validator(json.load(open(sys.argv[1])))
root = pathlib.Path(sys.argv[2])
files = [*root.glob("cases/**/*.toml"), *root.glob("src/case/presets/*.toml")]
for file in files:
    check.validate(tomli.loads(file.read_text()))
assert len(files) > 10
check.validate({"expect": {"mesage": ""}})
"#;
    let rest = format!(
        "packages = ['jsonschema==4.25.1', 'tomli==2.2.1']\nargs = ['{{project}}/schema.json', '{}']\nexpect.message = \"'mesage' was unexpected\"",
        crate::support::REPOSITORY
    );
    project.write("cases/schema.toml", case(source, &rest));
    crate::support::Ran::of(&mut project.command_with_packages("run")).exits(0);
}

/// A case that passes only if the frames that stay visible are exactly `frames`.
fn hiding(rest: &str, frames: &str) -> String {
    let source = "def a(): b()\ndef b(): c()\ndef c(): d()\ndef d(): 1 / 0\na()";
    format!("source = '''{source}'''\nsnapshot = false\nexpect.frames = [{frames}]\n{rest}")
}

#[test]
fn presets_extend_presets_and_lists_keep_the_layer_below() {
    let project = Project::new();
    project.write("shared/base.toml", "filter = 'quiet_remove_frames'\ninternal = ['a']");
    project.write("shared/middle.toml", "preset = 'base.toml'\ninternal = ['...', 'b']");
    project.write("cases/trytrace.toml", "preset = '../shared/middle.toml'");
    for (name, rest, frames) in [
        ("inherits", "", "'<module>', 'c', 'd'"),
        ("replaces", "internal = ['c']", "'<module>', 'a', 'b', 'd'"),
        ("extends", "internal = ['c', '...']", "'<module>', 'd'"),
        ("in_a_mode", "mode.m.internal = ['...', 'c']", "'<module>', 'd'"),
        ("nothing_below", "runtime = ['...', 'c']\nrequires = ['...']", "'<module>', 'd'"),
        ("modes", "modes = ['...', 'n']\nmode.m = {}\nmode.n = {}", "'<module>', '...', 'd'"),
    ] {
        project.write(&format!("cases/{name}.toml"), hiding(rest, frames));
    }
    let args = "args = ['...']\nexpect.message = \"['...']\"";
    project.write("cases/args.toml", case("import sys; raise ValueError(sys.argv[1:])", args));
    project.run("run").exits(0).says("8 passed");

    project.write("cases/trytrace.toml", "mode.m.expect.absent = ['b']\nexpect.absent = ['z']");
    project.write("cases/args.toml", hiding("mode.m.expect.absent = ['...', 'y']", "'...'"));
    project.run("run cases/args.toml").exits(1).says("'b' is in the stack");
}

#[test]
fn a_cycle_of_presets_is_refused() {
    let project = Project::new();
    project.write("shared/one.toml", "preset = '../shared/two.toml'");
    project.write("shared/two.toml", "preset = '../shared/one.toml'");
    project.write("cases/a.toml", case("1 / 0", "preset = '../shared/one.toml'"));
    project.run("run").exits(2).says("extends itself").says("two.toml");
}
