//! Any command, and Python programs that print their trace.

use crate::support::Project;
use crate::{assert_breaks, classes};

/// A script that prints two stacks in a format of its own, and exits 0.
#[cfg(unix)]
const SHELL_CASE: &str = r#"
command = ["./report.sh"]
capture = "stdout"
snapshot = false

[format]
header = '^oops: (?<message>.*)$'
frame = '^  in (?<function>\w+) \((?<file>.+):(?<line>\d+)\)$'
order = "innermost-first"

[files]
"report.sh" = '''
#!/usr/bin/env bash
oops() {
  echo "oops: $1"
  for ((i = 1; i < ${#FUNCNAME[@]}; i++)); do
    echo "  in ${FUNCNAME[i]} (${BASH_SOURCE[i]}:${BASH_LINENO[i - 1]})"
  done
}
deploy() {
  oops "no target" # late
}
oops "no settings"
deploy
'''

[expect]
message = "no target"
frames = ["main: deploy", { function = "deploy", comment = "late" }]
"#;

#[test]
#[cfg(unix)]
fn a_script_is_read_by_its_own_format_with_source_from_its_file() {
    let project = Project::with_case(SHELL_CASE);
    project.run("run").exits(0);
    project.write("cases/case.toml", format!("pick = 'first'{SHELL_CASE}"));
    project.run("run").exits(1).says("no settings");
}

#[test]
#[cfg(unix)]
fn a_trace_on_the_other_stream_does_not_count() {
    let project = Project::with_case(&SHELL_CASE.replace("stdout", "stderr"));
    assert_breaks(&project, &["no-trace"]);
}

#[test]
fn a_missing_command_cannot_be_checked() {
    let project = Project::with_case("command = ['no-such-interpreter']");
    project.run("run").exits(2).says("cannot start `no-such-interpreter`");
}

#[test]
fn a_file_printed_without_its_folder_is_found_beside_the_program() {
    let project = Project::with_case(
        r#"
        command = ["{python}", "{program}"]
        program = "print.py"
        snapshot = false
        expect.frames = [{ function = "shop.Cart.main", comment = "boom" }]
        "#,
    );
    let java =
        r#"Exception in thread "main" java.lang.Error: no\n\tat shop.Cart.main(Cart.java:2)"#;
    project.write("cases/print.py", format!("import sys\nprint('{java}', file=sys.stderr)"));
    project.write("cases/Cart.java", "class Cart {\n  throw new Error(\"no\"); // boom\n}");
    project.run("run").exits(0);
}

#[test]
fn a_python_renderer_is_audited_by_what_it_prints() {
    let case = r#"
        capture = "stdout"
        internal = ["tasks"]
        baseline = "off"
        snapshot = false
        files."tasks.py" = "def run(task): task()"
        mode.off.args = ["nothing"]
        mode.on.args = ["tasks.py"]
        source = '''
import sys, traceback, tasks
def backup(): raise OSError("full")
try:
    tasks.run(backup)
except OSError as error:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [f for f in report.stack if not f.filename.endswith(sys.argv[1])]
    print("".join(report.format()))
'''
    "#;
    let project = Project::with_case(case);
    project.run("run").exits(0);
    project.edit("cases/case.toml", "args = [\"tasks.py\"]", "args = [\"main.py\"]");
    assert_breaks(&project, &["leak", "lost-frame"]);
}

#[test]
fn a_lambda_that_pytest_leaves_unnamed_is_named_from_its_file() {
    let project = Project::with_case(
        r#"
        capture = "stdout"
        snapshot = false
        files."test_cart.py" = "total = lambda: 1 / 0"
        source = '''
print("""\
=================================== FAILURES ===================================
__________________________________ test_total __________________________________

>   total = lambda: 1 / 0
E   ZeroDivisionError: division by zero

test_cart.py:1: ZeroDivisionError""")
'''
        expect.frames = ["<lambda>: total ="]
        "#,
    );
    project.run("run").exits(0);
}

#[test]
fn only_the_installed_package_is_internal_among_its_look_alikes() {
    let project = Project::new();
    let caller = "def call(*rest): rest[0](*rest[1:])";
    let packages = ".venv/lib/python3.11/site-packages";
    for module in ["jax/__init__.py", "jax_utils/__init__.py"] {
        project.write(&format!("{packages}/{module}"), caller);
    }
    project.write("cases/jax/helper.py", caller);
    let program = "import helper, jax, jax_utils\njax.call(jax_utils.call, helper.call, int, 'x')";
    project.write("cases/jax/app.py", program);
    let case = format!(
        "command = ['{{python}}', '{{program}}']\nprogram = 'app.py'\ninternal = ['jax']\n\
         env.PYTHONPATH = '{{project}}/{packages}'"
    );
    project.write("cases/jax/case.toml", case);
    let expected = [
        "cases/jax/app.py user",
        "jax/__init__.py internal",
        "jax_utils/__init__.py user",
        "cases/jax/helper.py user",
    ];
    assert_eq!(classes(&project), expected);
}
