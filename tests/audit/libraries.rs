//! Real libraries with no preset: each finding is a loss or a leak that plain Python prints.

use crate::table::{Table, bare_case};

const PACKAGES: &str = "packages = ['dask==2026.11.0', 'hypothesis==6.179.0', 'jinja2==3.1.6', \
                        'trio==0.35.0', 'typer==0.35.0']";

/// Each defines a `fail`.
const PLAIN: &str = "def fail(*_):\n    raise ValueError('bad row')\n";
const CHAINED: &str = "
def fail(*_):
    try:
        {}['key']
    except KeyError as cause:
        error = OSError(2, 'no table', 'rows.csv')
        error.add_note('in row 3')
        raise error from cause
";
const GROUP: &str = "def fail(*_):\n    raise ExceptionGroup('both', [OSError(1), KeyError(2)])\n";

/// Audits each program against the witness, as `trytrace audit --internal` does.
#[track_caller]
fn audit(package: &str, programs: &[(&str, &str, &str)]) {
    let mut table = Table::sharing(&format!(
        "{PACKAGES}\npreload = ['{package}']\ninternal = ['{package}']\nbaseline = true"
    ));
    for (index, (failure, program, rules)) in programs.iter().enumerate() {
        table.add(&index.to_string(), &bare_case("", &format!("{failure}{program}")), rules);
    }
    table.check();
}

#[test]
fn trio_shows_its_frames_and_loses_nothing() {
    let nested = "import trio
async def leaf(): fail()
async def middle():
    async with trio.open_nursery() as nursery:
        nursery.start_soon(leaf)
        nursery.start_soon(leaf)
async def main():
    async with trio.open_nursery() as nursery:
        nursery.start_soon(middle)
        await middle()
trio.run(main)";
    let timeout = "import trio
async def main():
    with trio.fail_after(0):
        await trio.sleep_forever()
trio.run(main)";
    let retry = "import trio
async def main():
    for attempt in range(3):
        try:
            await trio.to_thread.run_sync(fail)
        except OSError:
            pass
    raise RuntimeError('gave up')
trio.run(main)";
    let both = "leak chain-leak";
    audit(
        "trio",
        &[
            (PLAIN, nested, both),
            (CHAINED, nested, both),
            ("", timeout, both),
            (CHAINED, retry, "leak"),
        ],
    );
}

#[test]
fn trios_random_order_and_its_one_cut_frame_raise_no_alarm() {
    let program = "import trio
async def task(number): raise ValueError(number)
async def main():
    async with trio.open_nursery() as nursery:
        for number in range(6):
            nursery.start_soon(task, number)
trio.run(main)";
    let mut table = Table::sharing(PACKAGES);
    let seeded = |seed| format!("switch = 'import trio; trio._core._run._r.seed({seed})'");
    let settings = format!(
        "preload = ['trio']\ninternal = []\nbaseline = 'off'\nmode.off.{}\nmode.on.{}",
        seeded(1),
        seeded(5),
    );
    table.add("shuffled", &bare_case(&settings, program), "");
    let reference = "preset = 'python'\ninternal = ['trio']\nmodes = ['remove_frames']";
    table.add("reference", &bare_case(reference, program), "");
    table.check();
}

#[test]
fn asyncio_shows_its_frames_and_loses_nothing() {
    let group = "import asyncio
async def main():
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(asyncio.sleep(60))
        fail()
asyncio.run(main())";
    let timeout = "import asyncio
async def slow(): await asyncio.sleep(60)
async def main():
    async with asyncio.timeout(0):
        await slow()
asyncio.run(main())";
    audit(
        "asyncio",
        &[(CHAINED, group, "leak"), (GROUP, group, "leak"), ("", timeout, "leak chain-leak")],
    );
}

#[test]
fn hypothesis_loses_only_the_frames_of_a_group() {
    let program = "from hypothesis import given, settings, strategies
@settings(database=None, deadline=None, max_examples=5)
@given(strategies.integers())
def test(number):
    fail()
test()";
    audit("hypothesis", &[(CHAINED, program, "leak"), (GROUP, program, "leak lost-frame")]);
}

#[test]
fn dask_quotes_its_frames_from_another_process() {
    let program = |scheduler| {
        format!(
            "import dask\nif __name__ == '__main__':\n    \
             dask.delayed(fail)().compute(scheduler='{scheduler}', num_workers=1)"
        )
    };
    audit("dask", &[(CHAINED, &program("threads"), "leak")]);
    let allowed = "internal = ['dask']\nbaseline = true\n\
                   allow = ['compute', 'compute', 'get', 'get_async', 'reraise']";
    let mut table = Table::sharing(PACKAGES);
    table.add(
        "processes",
        &bare_case(allowed, &(PLAIN.to_owned() + &program("processes"))),
        "leak",
    );
    table.check().says("in the message of the error, the internal frame `execute_task` is visible");
}

#[test]
fn jinja_may_put_a_templates_lines_in_place_of_its_compiled_codes() {
    let program = r"import jinja2
jinja2.Template('{% macro row() %}\n{{ fail() }}{% endmacro %}\n{{ row() }}').render(fail=fail)";
    audit("jinja2", &[(CHAINED, program, "leak"), (GROUP, program, "leak")]);
}

#[test]
fn jinjas_syntax_error_gains_a_frame_and_loses_its_place_in_the_message() {
    let settings = r#"
files.'page.html' = "one\n{% if %}"
internal = ['jinja2']
allow = ['get_template', '_load_template', 'load', 'compile', 'handle_exception']
known = [{ rule = 'cycle', why = 'The made-up frame holds the error.' }]
baseline = 'off'
mode.on = {}
mode.off.switch = """
import jinja2
def raise_as_it_is(self, source=None): raise
jinja2.Environment.handle_exception = raise_as_it_is"""
"#;
    let program = "import jinja2
jinja2.Environment(loader=jinja2.FileSystemLoader('.')).get_template('page.html')";
    let rewrites = r#"rewrites = [{ add = '*.html' }, { shorten = '(?s)\n  File ".*' }]"#;
    let mut table = Table::sharing(PACKAGES);
    table.add("declared", &bare_case(&format!("{settings}{rewrites}"), program), "");
    table.add("undeclared", &bare_case(settings, program), "extra-frame identity");
    table.check();
}

#[test]
fn typer_cuts_the_module_frame() {
    let settings = "capture = 'stderr'\ninternal = ['typer', 'click']\nbaseline = 'off'\n\
                    mode.off.env.TYPER_STANDARD_TRACEBACK = '1'\nmode.on = {}\n";
    let program = format!("{PLAIN}import typer\ndef main(): fail()\ntyper.run(main)");
    let mut table = Table::sharing(PACKAGES);
    let declared = format!("{settings}rewrites = [{{ drop = '<module>' }}]");
    table.add("declared", &bare_case(&declared, &program), "");
    table.add("undeclared", &bare_case(settings, &program), "lost-frame");
    table.check();
}
