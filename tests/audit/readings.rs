//! Two runs that are read differently are compared in what both can show.

use crate::table::{Table, bare_case};

const RENDERERS: &str = "packages = ['pytest==9.2.0', 'rich==15.0.0']";
const PYTEST: &str =
    "command = ['{python}', '-m', 'pytest', '-p', 'no:cacheprovider', '{program}']";

/// Defines `check`, which asks to be hidden.
const HELPER: &str = "
def check(total):
    __tracebackhide__ = True
    raise ValueError(total)
def caught(task, *args):
    try:
        task(*args)
    except Exception as error:
        return error
";

/// pytest's report of `test_it`, against the live error under the reference filter.
fn pytest_against_live(settings: &str, program: &str) -> String {
    let settings = format!(
        "internal = ['_pytest', 'pluggy', {{ function = '<module>' }}]\nbaseline = 'reference'\n\
         mode.reference.filter = 'tracebackhide'\n\
         mode.pytest.{PYTEST}\nmode.pytest.capture = 'stdout'\n{settings}"
    );
    bare_case(&settings, &format!("{program}\nif __name__ == '__main__':\n    test_it()"))
}

#[test]
fn pytest_prints_the_live_error() {
    let noted = "def test_it():\n    error = ValueError('bad row')\n    \
                 error.add_note('in line 4\\n  of prices.csv')\n    raise error";
    let mut table = Table::sharing(RENDERERS);
    for (name, program) in [
        ("note", noted),
        ("address", "def test_it(): raise ValueError(f'{object()} is closed')"),
        ("assertion", "def test_it(): assert [object()] * 9 == []"),
        ("type in a module", "import json\ndef test_it(): json.loads('{')"),
        (
            "callable flag",
            "def check():
    __tracebackhide__ = lambda info: info.match('bad') and 'bad' in info.exconly() and info.traceback
    raise ValueError('bad row')
def test_it(): check()",
        ),
    ] {
        table.add(name, &pytest_against_live("", program), "");
    }
    let drops_notes = "files.'conftest.py' = \"\"\"import pytest
@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(call):
    if call.excinfo: del call.excinfo.value.__notes__\"\"\"";
    table.add("dropped note", &pytest_against_live(drops_notes, noted), "identity");
    table.check();
}

#[test]
fn pytest_hides_frames_in_nested_groups_and_in_their_members_causes() {
    let program = format!(
        "{HELPER}
def chained():
    raise KeyError(1) from caught(check, 1)
def inner():
    raise ExceptionGroup('inner', [caught(check, 2), caught(chained)])
def test_it():
    raise ExceptionGroup('outer', [caught(check, 3), caught(inner)]) from caught(check, 4)"
    );
    let mut table = Table::sharing(RENDERERS);
    table.add("group", &pytest_against_live("", &program), "");
    table.check().does_not_say(r#""function":"check""#).says(r#""function":"chained""#);
}

#[test]
fn pytests_styles_agree() {
    let mut table = Table::sharing(&format!("{RENDERERS}\npreset = 'pytest'"));
    let lambda =
        "def apply(f): return f(0)\ndef test_it():\n    apply(lambda x: [1 / y for y in [x]])";
    table.add("lambda", &bare_case("", lambda), "");
    for (name, body) in [
        ("one line", "def test_it(): (lambda: 1 / 0)()"),
        ("class body", "def test_it():\n    class Model:\n        (lambda: 1 / 0)()"),
        ("exec", r"def test_it(): exec('def inner(): 1 / 0\ninner()')"),
        ("cut address", "class Ledger: pass\ndef test_it(): assert [Ledger(), Ledger()] == 0"),
    ] {
        table.add(name, &bare_case("", body), "");
    }
    let helper = format!("{HELPER}def test_it(): check(2)");
    table.add("hidden helper", &bare_case("modes = ['default']", &helper), "");
    // With `--full-trace` the flagged frame shows, and only its source can tell that it has the flag.
    let flagged = "modes = ['default']\nmode.default.args = ['--full-trace']\n\
                   internal = [{ hidden = true }]\nruntime = ['_pytest', 'pluggy']";
    table.add("flag in a printed frame", &bare_case(flagged, &helper), "leak");
    table.check();
}

#[test]
fn rich_prints_what_python_does_and_needs_no_frames_to_cut() {
    let mut table = Table::sharing(&format!(
        "{RENDERERS}\ncapture = 'stderr'\nbaseline = 'off'\nmode.off = {{}}\n\
         mode.rich.switch = 'import rich.traceback; rich.traceback.install()'"
    ));
    let raising = |lines: &str| format!("def load():\n    {lines}\nload()");
    for (name, lines, rules) in [
        ("type in a module", "import json; json.loads('{')", ""),
        ("note", "error = OSError('bad\\n  row'); error.add_note('in row 3'); raise error", ""),
        ("cause", "raise KeyError('k') from OSError(2, 'gone')", ""),
        ("omitted", "_rich_traceback_omit = True; raise KeyError('k')", "lost-frame"),
    ] {
        table.add(name, &bare_case("", &raising(lines)), rules);
    }
    table.check();
}

#[test]
fn a_transport_has_no_frames_of_its_own_and_is_still_audited() {
    let program = "import pickle
def load(): raise KeyError('k')
def work():
    try:
        load()
    except KeyError as error:
        return error
raise carry(work())";
    let through = |setup: &str| {
        let on =
            format!("import pickle; {setup}; carry = lambda it: pickle.loads(pickle.dumps(it))");
        bare_case(&format!("mode.on.setup = '{on}'"), program)
    };
    let mut table = Table::sharing(
        "packages = ['tblib==3.2.2']\ninternal = []\nbaseline = 'off'\n\
         mode.off.setup = 'carry = lambda it: it'",
    );
    // The frames that tblib makes up have the columns of its stub, so Python underlines wrongly.
    let columns =
        "known = [{ rule = 'location', frames = ['*'], says = 'column', why = 'a stub' }]";
    table.add(
        "tblib",
        &(through("import tblib.pickling_support as it; it.install()") + columns),
        "",
    );
    table.add("pickle alone", &through("pass"), "lost-frame");
    table.check();
}
