//! A frame belongs to whoever owns its module, whatever file its code names.

use crate::table::{Table, bare_case};

#[test]
fn a_packages_cython_frames_are_its_own() {
    let program = "import os, numpy
class Mean:
    def __array__(self, *args, **options):
        numpy.average([1, 2], weights=[0, 0])
try:
    numpy.random.normal(Mean())
except Exception as error:
    entry = error.__traceback__
    while entry.tb_next:
        file = entry.tb_next.tb_frame.f_code.co_filename
        if 'numpy' in file and file.endswith(tuple(os.environ['CUT'].split())):
            entry.tb_next = entry.tb_next.tb_next
        else:
            entry = entry.tb_next
    del entry
    raise";
    let mut table = Table::sharing(
        "packages = ['numpy==2.2.6']\npreload = ['numpy']\ninternal = ['numpy']\n\
         baseline = 'off'\nmode.off.env.CUT = ''",
    );
    for capture in ["exception", "stderr"] {
        for (name, cut, rules) in [("python", ".py", "leak"), ("both", ".py .pyx", "")] {
            let settings = format!("capture = '{capture}'\nmode.on.env.CUT = '{cut}'");
            table.add(&format!("{capture}/{name}"), &bare_case(&settings, program), rules);
        }
    }
    table.check();
}

#[test]
fn a_name_in_the_standard_library_can_be_internal_in_a_command() {
    let settings =
        "command = ['{python}', '{program}']\nbaseline = 'off'\nmode = { off = {}, on = {} }";
    let mut table = Table::new();
    for (package, rules) in [("json", "leak"), ("csv", "unexercised")] {
        let settings = format!("{settings}\ninternal = ['{package}']");
        table.add(package, &bare_case(&settings, "import json\njson.loads('{')"), rules);
    }
    table.check();
}

#[test]
fn a_name_in_angle_brackets_may_be_a_file() {
    let program = "exec(compile('def run(task): task()', '<prelude>', 'exec'))\nrun(lambda: 1 / 0)";
    let mut table = Table::new();
    for capture in ["exception", "stderr"] {
        for (name, rules) in [("prelude", "leak"), ("library", "unexercised")] {
            let settings = format!(
                "capture = '{capture}'\ninternal = ['<{name}>']\nbaseline = 'off'\n\
                 mode = {{ off = {{}}, on = {{}} }}"
            );
            table.add(&format!("{capture}/{name}"), &bare_case(&settings, program), rules);
        }
    }
    table.check();
}

/// Flax leaves its frames to JAX's filter, which is then neither the framework nor the user's code.
#[test]
fn another_librarys_filter_may_cut_libraries_but_not_the_program() {
    let filter = |is_cut: &str| {
        format!(
            "def boundary(task):
    try:
        task()
    except Exception as error:
        first = entry = error.__traceback__
        while entry.tb_next:
            code = entry.tb_next.tb_frame.f_code
            if {is_cut}:
                entry.tb_next = entry.tb_next.tb_next
            else:
                entry = entry.tb_next
        kept = None
        for entry in reversed(list(entries(first.tb_next))):
            kept = type(entry)(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
        error.__traceback__ = kept
        raise
def entries(entry):
    while entry:
        yield entry
        entry = entry.tb_next"
        )
    };
    let program = "import cutter, layers\ndef fail(): 1 / 0\ndef model(): fail()\n\
                   cutter.boundary(lambda: layers.apply(model))";
    let mut table = Table::new();
    for (name, is_cut, rules) in [
        ("right", "code.co_name == 'apply'", ""),
        ("lossy", "code.co_name in ('apply', 'model')", "lost-frame"),
    ] {
        let settings = format!(
            "baseline = true\ninternal = ['layers']\nenv.PYTHONPATH = 'site-packages'\n\
             files.'layers.py' = 'def apply(model): model()'\n\
             files.'site-packages/cutter.py' = \"\"\"{}\"\"\"",
            filter(is_cut)
        );
        table.add(name, &bare_case(&settings, program), rules);
    }
    table.check();
}
