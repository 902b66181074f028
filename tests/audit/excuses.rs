//! `allow`, `known` and `rewrites` excuse what they name, and nothing else.

use crate::support::Project;
use crate::table::{CALLS, TINY, TINY_MODES, Table, case, only, quiet};

/// Two ways in that lie outside the filter, the first of which flags itself.
const ENTRANCES: &str = "
def submit(task):
    __tracebackhide__ = True
    return schedule(task)
def schedule(task):
    return run(task)";

fn leaking(settings: &str) -> String {
    case(
        &format!("{TINY_MODES}{settings}"),
        &format!("{TINY}{ENTRANCES}"),
        &format!("{CALLS}tiny.submit(outer)"),
    )
}

fn known(entry: &str) -> String {
    format!("known = [{{ why = 'a test', {entry} }}]")
}

#[test]
fn allow_admits_only_the_frames_that_it_names() {
    let mut table = Table::new();
    table.add("none", &leaking(""), "leak");
    table.add(
        "both",
        &leaking("allow = ['submit', { function = 'schedule', file = 'tiny.py' }]"),
        "",
    );
    table.add("one", &leaking("allow = ['submit']"), "leak");
    table.add("not innermost", &leaking("allow = ['innermost']"), "leak");
    let made_up = "edit(error, lambda s: s + [entry_of('def made_up(): yield', __file__)])";
    let innermost = "allow = ['innermost']";
    table.add("last, but not innermost", &quiet(made_up, innermost, "tiny.run(outer)"), "leak");
    let keeps_last = TINY.replace("is not globals()]", "is not globals() or at is stack[-1]]");
    let program = format!("{CALLS}tiny.run(None)");
    table.add("innermost", &case(&(only("quiet") + innermost), &keeps_last, &program), "");
    table.add("everything", &leaking("allow = ['*']"), "unexercised");
    table.check();
}

#[test]
fn an_allowed_frame_shows_in_its_place_and_once() {
    let mut table = Table::new();
    let own = "[(sys._getframe(3), sys._getframe(3).f_lasti, 17)]";
    for (name, stack, allow, rules) in [
        ("in place", "own + s", "'run'", ""),
        ("twice", "own + own + s", "'run'", "leak"),
        ("twice by leave", "own + own + s", "'run', 'run'", ""),
        ("moved", "s[:2] + own + s[2:]", "'run'", "leak"),
    ] {
        let code = format!("edit(error, lambda s: {})", stack.replace("own", own));
        table.add(name, &quiet(&code, &format!("allow = [{allow}]"), "tiny.run(outer)"), rules);
    }
    table.check();
}

#[test]
fn known_accepts_its_finding_and_fails_when_stale() {
    let mut table = Table::new();
    for (name, entry, rules) in [
        ("both", "rule = 'leak', frames = ['submit', 'schedule']", ""),
        ("a new leak beside it", "rule = 'leak', frames = ['schedule'], modes = ['wrap']", "leak"),
        ("one frame stale", "rule = 'leak', frames = ['submit', 'schedule', 'dispatch']", "known"),
        ("all stale", "rule = 'leak', frames = ['dispatch']", "known leak"),
        ("another rule", "rule = 'chain-leak', frames = ['submit', 'schedule']", "known leak"),
    ] {
        table.add(name, &leaking(&known(entry)), rules);
    }
    let notes = known("rule = 'notes'");
    table.add("whole", &quiet("error.__notes__ = []", &notes, "tiny.run(outer)"), "");
    table.add("whole stale", &quiet("pass", &notes, "tiny.run(outer)"), "known");
    table.add(
        "whole beside another",
        &quiet("error.__notes__ = []\nerror.args = ()", &notes, "tiny.run(outer)"),
        "identity",
    );
    let lost = known("rule = 'lost-frame', frames = ['leaf']");
    table.add("lost", &quiet("edit(error, lambda s: s[:-1])", &lost, "tiny.run(outer)"), "");
    table.add(
        "lost one more",
        &quiet("edit(error, lambda s: s[:-2])", &lost, "tiny.run(outer)"),
        "lost-frame",
    );
    table.check();
}

#[test]
fn known_holds_in_the_modes_that_it_lists() {
    let project = Project::with_case(&leaking(&known(
        "rule = 'leak', frames = ['submit', 'schedule'], modes = ['quiet']",
    )));
    project.run("run --mode quiet").exits(0);
    project.run("run --mode wrap").exits(1).says("the internal frame `submit` is visible");
    project.edit("cases/case.toml", "tiny.submit(", "tiny.run(");
    project.run("run --mode wrap").exits(0);
    project.run("run --mode quiet").exits(1).says("no longer occurs").says("cases/case.toml:");
}

#[test]
fn rewrites_admit_only_the_change_that_they_describe() {
    let wrap = "rewrites = [{ wrap = '^in task: (?<message>.*)$' }]";
    let retype = "error.__class__ = Unfiltered";
    let mut table = Table::new();
    for (name, code, settings, rules) in [
        ("wrapped", "error.args = (f'in task: {error}',)", wrap, ""),
        ("not wrapped", "pass", wrap, ""),
        ("wrapped and changed", "error.args = ('in task: oops',)", wrap, "identity"),
        ("wrapped otherwise", "error.args = (f'in job: {error}',)", wrap, "identity"),
        ("retyped", retype, "rewrites = [{ from = 'Own', to = 'Unfiltered' }]", ""),
        (
            "retyped from another",
            retype,
            "rewrites = [{ from = 'KeyError', to = 'Unfiltered' }]",
            "identity",
        ),
        (
            "retyped to another",
            retype,
            "rewrites = [{ from = 'Own', to = 'KeyError' }]",
            "identity",
        ),
        (
            "retyped though excepted",
            retype,
            "rewrites = [{ except = ['Own'], to = 'Unfiltered' }]",
            "identity",
        ),
    ] {
        table.add(
            name,
            &quiet(code, settings, "class Own(Exception): pass\nValueError = Own\ntiny.run(outer)"),
            rules,
        );
    }
    table.check();
}

#[test]
fn what_differs_between_runs_needs_redact() {
    let program = "import os\ntiny.run(outer, f'worker {os.getpid()} failed')";
    let mut table = Table::new();
    table.add("bare", &quiet("pass", "", program), "identity");
    table.add("redacted", &quiet("pass", r"redact.'worker \d+' = 'worker'", program), "");
    table.add(
        "no baseline",
        &quiet("pass", "expect.type = 'ValueError'", program)
            .replace("baseline = \"off\"", "baseline = false"),
        "",
    );
    table.check();
}

#[test]
fn a_known_entry_excuses_one_kind_of_breach() {
    let suffix = "error.args = (f'{error} (see the FAQ)',)";
    let retyped = format!("{suffix}\nerror.__class__ = Unfiltered");
    let program = "class Own(Exception): pass\nValueError = Own\ntiny.run(outer)";
    let (any, gained) = ("rule = 'identity'", "rule = 'identity', says = 'gained text'");
    let mut table = Table::new();
    for (name, code, entry, rules) in [
        ("suffix", suffix, any, ""),
        ("suffix and type", &retyped, any, "identity"),
        ("named", suffix, gained, ""),
        ("named, and type", &retyped, gained, "identity"),
        ("named, and replaced", "error.args = ('oops',)", gained, "identity known"),
    ] {
        table.add(name, &quiet(code, &known(entry), program), rules);
    }
    table.check();
}

#[test]
fn an_optional_note_may_be_missing_but_not_doubled() {
    let mut table = Table::new();
    for (name, code, rules) in [
        ("there", "pass", ""),
        ("missing", "error.__notes__ = []", ""),
        ("doubled", "error.add_note(NOTE)", "notes"),
        ("another", "error.__notes__ = ['see the FAQ']", "notes"),
    ] {
        let case = quiet(code, "", "tiny.run(outer)").replace(
            "note = \"tiny cut its frames\"",
            "note = { text = 'tiny cut', optional = true }",
        );
        table.add(name, &case, rules);
    }
    table.check();
}

#[test]
fn drop_add_and_shorten_admit_only_what_they_name() {
    let cut = "edit(error, lambda s: s[1:])";
    let added = "edit(error, lambda s: s + [entry_of('def made_up(): yield', 'page.html')])";
    let short = "error.args = ('bad',)";
    let mut table = Table::new();
    for (name, code, rewrite, rules) in [
        ("dropped", cut, "drop = 'outer'", ""),
        ("another dropped", cut, "drop = 'middle'", "lost-frame"),
        ("added", added, "add = '*.html'", ""),
        ("another added", added, "add = '*.txt'", "extra-frame"),
        ("shortened", short, "shorten = ' value$'", ""),
        ("not shortened", "pass", "shorten = ' value$'", ""),
        ("shortened more", short, "shorten = 'lue$'", "identity"),
    ] {
        let settings = format!("rewrites = [{{ {rewrite} }}]");
        table.add(name, &quiet(code, &settings, "tiny.run(outer)"), rules);
    }
    table.check();
}

/// Before Python 3.11, JAX says in a cause what it later says in a note.
#[test]
fn a_cause_with_no_frames_may_stand_for_the_promised_note() {
    let in_cause = "error.__notes__ = []\nsaid = Unfiltered(NOTE)\n";
    let program = "def task(): raise KeyError(1) from OSError(2)\ntiny.run(task)";
    let mut table = Table::new();
    for (name, code, rules) in [
        ("above the old cause", "said.__cause__, error.__cause__ = error.__cause__, said", ""),
        ("in place of the old cause", "error.__cause__ = said", "chain"),
    ] {
        table.add(name, &quiet(&format!("{in_cause}{code}"), "", program), rules);
    }
    table.check();
}
