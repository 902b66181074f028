//! Recording, comparing and keeping up snapshots.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Project, Ran};

const CASE: &str = "source = '''\ndef step():\n    raise ValueError('one')\nstep()\n'''\n";
const SNAPSHOT: &str = "snapshots/case.snap";
const PENDING: &str = "snapshots/case.snap.new";

fn recorded() -> Project {
    let project = Project::with_case(CASE);
    project.run("run --update").exits(0);
    project
}

fn changed() -> Project {
    let project = recorded();
    project.edit("cases/case.toml", "one", "two");
    project
}

#[test]
fn a_missing_snapshot_fails_until_it_is_accepted() {
    let project = Project::with_case(CASE);
    project.run("run").exits(1).says("snapshots/case.snap is missing");
    project.run("accept").exits(0).says("1 snapshot accepted");
    project.run("run").exits(0);
    assert!(!project.has(PENDING));
}

#[test]
fn insta_variables_decide_what_is_written() {
    // The variables, the exit code, and whether the snapshot and a pending one hold the new trace.
    let table: [(&[_], _, _, _); 10] = [
        (&[], 1, false, true),
        (&[("CI", "true")], 1, false, false),
        (&[("CI", "false")], 1, false, true),
        (&[("TF_BUILD", "True")], 1, false, false),
        (&[("INSTA_UPDATE", "no")], 1, false, false),
        (&[("INSTA_UPDATE", "unseen")], 1, false, true),
        (&[("INSTA_UPDATE", "new"), ("INSTA_FORCE_PASS", "1")], 0, false, true),
        (&[("INSTA_UPDATE", "always"), ("CI", "true")], 0, true, false),
        (&[("INSTA_UPDATE", "force")], 0, true, false),
        (&[("INSTA_UPDATE", "alway")], 2, false, false),
    ];
    for (variables, code, in_place, pending) in table {
        let project = changed();
        Ran::of(project.command("run").envs(variables.iter().copied())).exits(code);
        assert_eq!(
            (project.read(SNAPSHOT).contains("two"), project.has(PENDING)),
            (in_place, pending),
            "{variables:?}"
        );
    }
}

#[test]
fn a_failed_pattern_writes_nothing_and_withdraws_what_was_pending() {
    let project = changed();
    project.run("run").exits(1);
    project.write("cases/trytrace.toml", "expect.type = 'KeyError'");
    Ran::of(project.command("run").env("INSTA_FORCE_PASS", "1")).exits(1);
    project.run("run --update").exits(1);
    assert!(!project.has(PENDING) && project.read(SNAPSHOT).contains("one"));
}

#[test]
fn a_pending_snapshot_goes_once_the_case_matches_again() {
    let project = changed();
    project.run("run").exits(1).says("- ValueError: one").says("+ ValueError: two");
    project.edit("cases/case.toml", "two", "one").run("run").exits(0);
    assert!(!project.has(PENDING));
}

#[test]
fn a_damaged_snapshot_is_an_error() {
    let project = recorded();
    let whole = project.read(SNAPSHOT);
    let conflict = whole.replace(
        "ValueError: one",
        "<<<<<<< HEAD\nValueError: one\n=======\nValueError: two\n>>>>>>> other",
    );
    let header = &whole[..whole.find("Traceback").unwrap()];
    for (text, message) in [
        ("", "it is empty"),
        (header, "empty below its header"),
        (&conflict, "merge marker on line"),
        ("text", "does not start with"),
    ] {
        project.write(SNAPSHOT, text).run("run").exits(2).says(message);
    }
    project.run("run --update").exits(0);
    project.write(SNAPSHOT, whole.replace('\n', "\r\n")).run("run").exits(0);
}

#[test]
fn any_message_survives_the_round_trip() {
    let source = r#"raise ValueError("a\n---\n=======\r\nb\rc \x00\x1b[1m\u2028 \udc80 \n\n  ")"#;
    let project = Project::with_case(&format!("source = '''{source}'''"));
    project.run("run --update").exits(0);
    project.run("run").exits(0);
    project.edit("cases/case.toml", r"b\rc", r"b\nc").run("run").exits(1);
}

#[test]
fn a_snapshot_outlives_a_move_a_new_line_and_fresh_names() {
    let program = "import os, sys, tempfile, helper\ndef again(): again()\n\
                   try: again()\nexcept RecursionError: raise ValueError(object(), os.getcwd(), tempfile.mkstemp()[1], os.__file__, helper.__file__, f'{__file__}:{sys._getframe().f_lineno}')";
    let project = Project::with_case("program = 'app.py'");
    project.write("cases/app.py", program).write("helper.py", "").run("run --update").exits(0);
    let moved = Project::with_case("program = 'app.py'");
    moved
        .write("cases/app.py", format!("import sys\nsys.setrecursionlimit(300)\n{program}"))
        .write("helper.py", "");
    moved.write(SNAPSHOT, project.read(SNAPSHOT)).run("run").exits(0);
}

#[test]
fn redact_takes_out_what_the_case_names() {
    let project =
        Project::with_case("source = 'import os; raise ValueError(f\"pid {os.getpid()}\")'");
    project.run("run --update").exits(0);
    project.run("run").exits(1);
    project
        .write("cases/trytrace.toml", r#"redact = { 'pid \d+' = "pid [pid]" }"#)
        .run("run --update")
        .exits(0);
    project.run("run").exits(0);
}

#[test]
fn review_takes_one_key_for_each_snapshot() {
    let project = Project::new();
    for name in ["a", "b", "c", "d"] {
        project.write(&format!("cases/{name}.toml"), CASE);
    }
    project.run("run").exits(1);
    let mut review =
        project.command("review").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    review.stdin.take().unwrap().write_all(b"a\nr\ns\n").unwrap();
    Ran::from(review.wait_with_output().unwrap())
        .exits(0)
        .says("+ ValueError: one")
        .says("1 accepted, 1 rejected, 2 pending");
    assert!(
        project.has("snapshots/a.snap")
            && !project.has("snapshots/b.snap")
            && !project.has("snapshots/b.snap.new")
    );
    project.run("reject cases/c.toml").exits(0);
    assert!(!project.has("snapshots/c.snap.new") && project.has("snapshots/d.snap.new"));
}

#[test]
fn a_damaged_pending_snapshot_replaces_nothing() {
    let project = recorded();
    project.write(PENDING, "").run("accept").exits(2).says("it is empty");
    project.run("run").exits(0);
}

#[test]
fn prune_goes_by_the_cases_that_exist() {
    let project = recorded();
    project
        .write("cases/gone.toml", CASE)
        .write("cases/skipped.toml", CASE)
        .write("other/theirs.toml", CASE);
    project.run("run cases other --update").exits(0);
    project.write("snapshots/unit__test.snap", "---\nsource: tests/unit.rs\n---\n1\n");
    project.write("cases/skipped.toml", format!("requires = ['python<3']\n{CASE}"));
    std::fs::remove_file(project.path("cases/gone.toml")).unwrap();

    project.write("cases/broken.toml", "oops").run("prune").exits(2).says("nothing was pruned");
    std::fs::remove_file(project.path("cases/broken.toml")).unwrap();
    project.run("prune --check").exits(1).says("stale snapshots/gone.snap");
    project.run("run").exits(0);
    Ran::of(project.command("run").env("CI", "true"))
        .exits(1)
        .says("rerun: trytrace prune --check");
    Ran::of(project.command("run --filter case").env("CI", "true")).exits(0);

    project.run("prune").exits(0).says("1 snapshot removed");
    for kept in ["case", "skipped", "theirs", "unit__test"] {
        assert!(project.has(&format!("snapshots/{kept}.snap")), "{kept}");
    }
    Ran::of(project.command("run").env("CI", "true")).exits(0);
}

#[test]
fn no_suite_prunes_the_snapshot_of_a_case_beside_it() {
    let project = Project::new();
    project.write("pyproject.toml", "").write("tests/other/pyproject.toml", "");
    for name in ["cases/ours", "other/theirs", "other/moves"] {
        project.write(&format!("tests/{name}.toml"), CASE);
    }
    project.run("run tests/cases tests/other --update").exits(0);
    std::fs::rename(project.path("tests/other/moves.toml"), project.path("tests/cases/moves.toml"))
        .unwrap();
    project.run("prune tests/cases tests/other").exits(0).says("0 snapshots removed");
    project.run("run tests/cases tests/other").exits(0);
}

#[test]
fn a_case_has_one_snapshot_whichever_folder_is_given() {
    let project = Project::new();
    project.write("tests/cases/a.toml", CASE).write("tests/cases/inner/cases/b.toml", CASE);
    project.run("run tests").exits(1);
    project.run("accept .").exits(0).says("2 snapshots accepted");
    project.run("run tests/cases/a.toml tests/cases/inner/cases/b.toml").exits(0);
}

#[cfg(unix)]
#[test]
fn a_link_whose_cases_are_missing_loses_no_snapshot() {
    let project = recorded();
    project.write("vendor/linked.toml", CASE);
    std::os::unix::fs::symlink("../vendor", project.path("cases/vendor")).unwrap();
    project.run("run --update").exits(0).says("vendor/linked");
    std::fs::remove_dir_all(project.path("vendor")).unwrap();
    project.run("run").exits(2).says("cases/vendor");
    project.run("prune").exits(2);
}

#[test]
fn a_snapshot_in_a_later_format_is_left_alone() {
    let project = recorded();
    project
        .edit(SNAPSHOT, "format: 2", "format: 3")
        .run("run --update")
        .exits(2)
        .says("a later trytrace");
}

#[test]
fn only_a_real_overflow_is_cut_short() {
    let source = "def descend(n):\n    if n: descend(n - 1)\n    raise RecursionError('my own limit')\ndescend(3)";
    let project = Project::with_case(&format!("source = '''{source}'''"));
    project.run("run --update").exits(0);
    assert!(project.read(SNAPSHOT).contains("raise RecursionError"));
}

#[test]
fn two_suites_cannot_share_one_snapshot() {
    let project = recorded();
    project
        .write("other/case.toml", CASE.replace("one", "two"))
        .run("run other --update")
        .exits(2)
        .says("in another suite");
    project.run("run").exits(0);
}

#[test]
fn a_mismatch_shows_even_if_no_pending_snapshot_can_be_written() {
    let project = changed();
    project.write(&format!("{PENDING}/in the way"), "");
    let ran = Ran::of(project.command("run").env("INSTA_FORCE_PASS", "1"));
    ran.exits(1).says("+ ValueError: two").says("cannot write the snapshot");
}

#[test]
fn a_snapshot_that_cannot_be_written_is_an_error() {
    let project = Project::with_case(CASE);
    project
        .write("snapshots", "a file in the folder's place")
        .run("run --update")
        .exits(2)
        .says("cannot write the snapshot");
}

#[test]
fn no_command_touches_a_snapshot_of_instas_own() {
    let project = Project::with_case(CASE);
    let theirs = [
        ("snapshots/case@wide.snap", "---\nsource: tests/unit.rs\n---\n1\n"),
        ("snapshots/case@wide.snap.new", "---\nsource: tests/unit.rs\n---\n2\n"),
        ("snapshots/config.snap", "---\nsource: src/lib.rs\n---\n\n"),
        ("snapshots/config.snap.new", "---\nsource: src/lib.rs\n---\n3\n"),
        ("snapshots/old.snap", "---\r\nexpression: old\r\n---\r\n4\r\n"),
        ("snapshots/fresh.snap.new", "---\nsource: src/lib.rs\n---\n5\n"),
    ];
    theirs.iter().for_each(|(name, text)| _ = project.write(name, text));
    project.write("config.py", "1 / 0").run("new config.py").exits(2).says("a test in src/lib.rs");
    project.write("cases/old.toml", CASE).write("cases/fresh.toml", CASE);
    project.run("run cases/fresh.toml").exits(1).says("rename the case `fresh`");
    project.run("run --update").exits(2).says("2 could not be checked");
    for command in ["accept", "reject", "prune"] {
        project.run(command).exits(0).says("0 snapshots");
    }
    for (name, text) in theirs {
        assert_eq!(project.read(name), text);
    }
}

#[test]
fn a_mode_of_a_namesake_in_another_suite_is_not_stale() {
    let project = Project::with_case(&format!("{CASE}[mode.cpu]"));
    project.write("gpu/case.toml", format!("{CASE}[mode.cuda]"));
    project.run("run cases gpu --update").exits(0);
    project.run("prune cases gpu").exits(0).says("0 snapshots removed");
    project.edit("gpu/case.toml", "cuda", "rocm");
    project.run("prune cases").exits(0).says("0 snapshots removed");
    project.run("prune gpu").exits(0).says("removed snapshots/case@cuda.snap");
}

#[test]
fn a_case_that_is_not_checked_out_keeps_its_snapshot() {
    let project = Project::with_case(CASE);
    let git = |words: &str| {
        let mut git = project.tool("git");
        Ran::of(git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(words.split(' '))).exits(0);
    };
    for name in ["sparse/a", "module/b", "deleted"] {
        project.write(&format!("cases/{name}.toml"), CASE);
    }
    project.run("run --update").exits(0);
    std::fs::remove_file(project.path("cases/module/b.toml")).unwrap();
    git("init");
    git("add .");
    git(&format!("update-index --add --cacheinfo 160000,{},cases/module", "1".repeat(40)));
    git("-c user.name=test -c user.email=test@example.com commit --message=Cases");
    git("sparse-checkout set --no-cone /* !/cases/sparse");
    assert!(!project.has("cases/sparse/a.toml"));
    Ran::of(project.command("run").env("CI", "true")).exits(0);

    std::fs::remove_file(project.path("cases/deleted.toml")).unwrap();
    Ran::of(project.command("prune").env("PATH", "")).exits(0).says("0 snapshots removed");
    project.run("prune").exits(0).says("removed snapshots/deleted.snap\n1 snapshot removed");
}

#[cfg(unix)]
#[test]
fn a_linked_snapshot_folder_is_kept_up_like_any_other() {
    let link = |project: &Project, target, name| {
        std::os::unix::fs::symlink(target, project.path(name)).unwrap()
    };
    let project = recorded();
    project.write("cases/sub/a.toml", CASE).write("stored/.keep", "");
    link(&project, "../stored", "snapshots/sub");
    link(&project, "sub", "snapshots/alias");
    project.run("run").exits(1);
    project.run("accept").exits(0).says("1 snapshot accepted");
    project.run("prune").exits(0).says("0 snapshots removed");
    project.run("run").exits(0);
    std::fs::remove_file(project.path("cases/sub/a.toml")).unwrap();
    project.run("prune --check").exits(1).says("stale snapshots/sub/a.snap\n1 snapshot");
}

#[test]
fn pending_snapshots_go_where_insta_pending_dir_says() {
    let project = changed();
    let run = |words| Ran::of(project.command(words).env("INSTA_PENDING_DIR", "../pending"));
    run("run").exits(1);
    assert!(project.has(&format!("../pending/{PENDING}")) && !project.has(PENDING));
    run("accept").exits(0).says("1 snapshot accepted");
    assert!(!project.has(&format!("../pending/{PENDING}")));
    project.run("run").exits(0);
}

#[test]
fn a_suite_is_the_same_however_its_case_is_named() {
    let deep = "tracebacks/core/a.toml";
    // Shared settings mark the root from the start. Without them, its first snapshot does.
    for has_settings in [true, false] {
        let project = Project::new();
        project.write("pyproject.toml", "").write(deep, CASE);
        project.write("tracebacks/core/package.json", "{}");
        let mut test = "core/a\n";
        if has_settings {
            project.write("tracebacks/trytrace.toml", "[mode.on]");
            test = "core/a::on\n";
        } else {
            project.run("run tracebacks --update").exits(0);
        }
        let mut paths = vec![".", "tracebacks", "tracebacks/core", deep, "tracebacks/core/../core"];
        #[cfg(unix)]
        {
            std::os::unix::fs::symlink("project/tracebacks/core", project.path("../in")).unwrap();
            paths.extend(["../in", "../in/a.toml"]);
        }
        for path in paths {
            assert_eq!(project.run(&format!("run --list {path}")).exits(0).stdout, test, "{path}");
        }
    }
}

#[test]
fn format_1_passes_untouched_until_the_next_update() {
    let project = Project::with_case("source = 'raise ValueError(\"at page.tsx:12\")'");
    let old = "---\nsource: \"cases/case.toml\"\nexpression: \"case\"\ninfo:\n  format: 1\n---\n\
               Traceback (most recent call last):\n  main.py, in <module>\n    \
               raise ValueError(\"at page.tsx:12\")\nValueError: at page.tsx:12\n";
    project.write(SNAPSHOT, old).run("run").exits(0);
    assert!(project.read(SNAPSHOT) == old && !project.has(PENDING));

    project
        .edit("cases/case.toml", ":12", ":13")
        .run("run")
        .exits(1)
        .says("+ ValueError: at page.tsx:13");
    assert!(project.read(PENDING).contains("format: 2"));

    project
        .edit("cases/case.toml", ":13", ":12")
        .run("run --update")
        .exits(0)
        .says("1 snapshot written");
    let new = project.read(SNAPSHOT);
    assert!(
        new.contains("format: 2") && new.ends_with("ValueError: at page.tsx:[line]\n"),
        "{new}"
    );
    project.run("run --update").exits(0).does_not_say("written");
}

#[test]
fn no_folder_of_the_machine_reaches_a_snapshot() {
    let case = "preload = ['early']\nsource = '''\nimport os, early, helper.inner, single\n\
                def fail(): raise ValueError(os.path.expanduser('~/.config'), early.FOLDER, helper.__path__, single.__file__, os.path.dirname(os.path.dirname(early.__file__)))\n\
                early.call(lambda: single.call(lambda: helper.inner.call(fail)))'''";
    let call = "def call(task):\n    task()\n";
    let early = format!(
        "import sys, tempfile\nFOLDER = tempfile.mkdtemp()\nopen(FOLDER + '/made.py', 'w').write({call:?})\n\
         sys.path.append(FOLDER)\nfrom made import call"
    );
    let snapshot = |packages: &str, temp: &str| {
        let project = Project::new();
        project.write(".git/HEAD", "").write("app/pyproject.toml", "");
        project.write("app/cases/case.toml", case).write("app/early.py", &early);
        for file in ["helper/__init__.py", "helper/inner.py", "single.py"] {
            project.write(&format!("{packages}/{file}"), call);
        }
        project.write(&format!("../{temp}/.keep"), "");
        let outside = project.root().with_file_name("home");
        let mut run = project.command("run app/cases --update");
        run.env("HOME", outside).env("TMPDIR", project.root().with_file_name(temp));
        Ran::of(run.env("PYTHONPATH", project.path(packages).canonicalize().unwrap())).exits(0);
        project.read("app/snapshots/case.snap")
    };
    let first = snapshot("../far/away", "my temp");
    assert_eq!(first, snapshot("beside", "other"));
    let message = "('[home]/.config', '[temp]', ['[packages]/helper'], '[packages]/single.py', '[repository]')";
    for expected in ["  helper/inner.py, in call", "  [temp], in call", message] {
        assert!(first.contains(expected), "{first}");
    }
}

#[test]
fn format_1_still_reads_stacks_that_the_case_does_not_ask_for() {
    let source = r#"raise ValueError('loc("a.py":3:4): error: no')"#;
    let project = Project::with_case(&format!("source = '''{source}'''"));
    let old = format!(
        "---\nsource: \"cases/case.toml\"\ninfo:\n  format: 1\n---\n\
         Traceback (most recent call last):\n  main.py, in <module>\n    {source}\n\
         ValueError: [location]: error: no\n\
         In the message:\n    Traceback (most recent call last):\n      a.py\n"
    );
    project.write(SNAPSHOT, old).run("run").exits(0);
    project.run("run --update").exits(0);
    assert!(project.read(SNAPSHOT).ends_with("ValueError: loc(\"a.py\":[line]): error: no\n"));
}
