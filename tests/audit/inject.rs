//! Injection finds the routes of a program that passes, and audits each as if it raised there.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Project, Ran};
use crate::table::{TINY, TINY_MODES};

/// Ways in beside `run`: one with no filter, one that deals with errors, and one on a thread.
const ENTRANCES: &str = "
import concurrent.futures
def unguarded(task):
    return _call(task)
def forgiving(task):
    try:
        _call(task)
    except Exception:
        pass
def threaded(task):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        return pool.submit(_call, task).result()
def native(task):
    import _thread
    done, errors = _thread.allocate_lock(), []
    def body():
        try: task()
        except Exception as error: errors.append(error)
        done.release()
    done.acquire()
    _thread.start_new_thread(body, ())
    done.acquire()
    if errors: raise errors.pop()
def drain(items):
    return list(items)
def drive(coroutine):
    try:
        coroutine.send(None)
    except StopIteration:
        pass
";

fn project(program: &str) -> Project {
    let project = Project::new();
    project.write("pyproject.toml", "").write("tiny.py", format!("{TINY}{ENTRANCES}"));
    project.write("tiny.toml", TINY_MODES).write("tour.py", format!("import tiny\n{program}\n"));
    project
}

fn text<'v>(line: &'v Value, pointer: &str) -> &'v str {
    line.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The lines for the first error, as "entry callback status".
fn first_errors(ran: &Ran, test: &str) -> BTreeSet<String> {
    let lines = ran.tests().into_iter();
    let first = lines.filter(|line| line["test"] == test && line["route"]["error"] == "ValueError");
    let words = ["/route/entry", "/route/callback", "/status"];
    first.map(|line| words.map(|word| text(&line, word)).join(" ")).collect()
}

#[test]
fn each_route_is_found_once_and_each_entry_gets_every_error() {
    let project = project(
        "def a(): pass\ndef b(): pass\ndef direct(): pass\ndirect()\n\
         for _ in range(500): tiny.run(a)\ntiny.run(b)\ntiny.unguarded(a)\ntiny.forgiving(b)",
    );
    let ran = project.run("audit --inject tour.py --preset tiny.toml --format json");
    let expected = ["forgiving b skipped", "run a passed", "run b passed", "unguarded a failed"];
    assert_eq!(first_errors(ran.exits(1), "tour::quiet"), expected.map(String::from).into());
    let lines = ran.tests();
    let of_run =
        lines.iter().filter(|it| it["test"] == "tour::wrap" && it["route"]["entry"] == "run");
    let errors: Vec<&str> = of_run.map(|line| text(line, "/trace/type")).collect();
    let others = ["KeyError", "OSError", "TwoArgumentError", "ExceptionGroup"];
    assert_eq!(errors, [&["ValueError"; 2][..], &others].concat());
    ran.does_not_say("trytrace_probe");

    let ran = project.run("audit --inject tour.py --preset tiny.toml");
    ran.says("pass  run (tiny.py), 2 callbacks").says("b: the error was caught and dealt with");
    assert_eq!(ran.stdout.matches("error[leak]: through `unguarded`").count(), 1);
}

#[test]
fn every_kind_of_callback_fails_on_its_first_line_on_every_python() {
    let project = project(
        "class Job:\n    def method(self):\n        '''Text.'''\n        first = 1\n        second = 2\n\
         def rows():\n    yield 1\n    yield 2\nasync def fetch():\n    first = 1\n\
         def work():\n    first = 1\n\
         tiny.unguarded(Job().method)\ntiny.drain(rows())\ntiny.drive(fetch())\ntiny.threaded(work)\n\
         tiny.unguarded(lambda: 0)\ndef alone():\n    first = 1\ntiny.native(alone)\nraise SystemExit(0)",
    );
    for python in crate::support::pythons() {
        let mut command = project.command("audit --inject tour.py --internal tiny --format json");
        let ran = Ran::of(command.env("TINY_MODE", "off").env("TRYTRACE_PYTHON", &python));
        let mut raised = BTreeSet::new();
        for line in ran.exits(1).tests() {
            let [.., above, last] = &line["trace"]["frames"].as_array().unwrap()[..] else {
                panic!("{line}");
            };
            assert_eq!(above["class"], "internal", "{python:?}");
            assert_eq!(last["function"], line["route"]["callback"], "{python:?}");
            raised.insert(format!("{} {}", text(last, "/function"), last["line"]));
        }
        let expected = ["<lambda> 18", "alone 20", "fetch 11", "method 5", "rows 8", "work 13"];
        assert_eq!(raised, expected.map(String::from).into(), "{python:?}");
        assert_eq!(ran.rules(), ["leak"], "{python:?}");
    }
}

#[test]
fn the_entry_is_what_the_user_called_even_if_it_is_allowed_or_wrapped() {
    let project = project("tiny.unguarded(lambda: 0)\ntiny.wrapped(lambda: 1)");
    let decorated = "def boundary(function):\n    def wrapper(*args):\n        try: return function(*args)\n        \
        except Exception as e: raise e.with_traceback(e.__traceback__.tb_next)\n    return wrapper\n\
        @boundary\ndef wrapped(task): return _call(task)";
    project.write("tiny.py", format!("{TINY}{ENTRANCES}{decorated}"));
    project.write("tiny.toml", format!("{TINY_MODES}allow = ['unguarded']"));
    let ran = project.run("audit --inject tour.py --preset tiny.toml --format json");
    let expected = ["unguarded <lambda> failed", "wrapped <lambda> failed"];
    assert_eq!(first_errors(&ran, "tour::quiet"), expected.map(String::from).into());
}

#[test]
fn a_program_that_fails_or_has_no_audited_route_cannot_be_checked() {
    for (program, why) in [
        ("tiny.run(lambda: 1 / 0)", "has to pass"),
        ("tiny.run(dict)", "no route"),
        ("tiny.forgiving(lambda: 0)", "nothing was checked"),
    ] {
        project(program).run("audit --inject tour.py --preset tiny.toml").exits(2).says(why);
    }
    let printed = Project::with_case("source = ''\ninject = true\ncapture = 'stderr'");
    printed.run("run").exits(2).says("read live");
}

#[test]
fn a_call_that_does_not_come_again_is_neither_a_pass_nor_a_failure() {
    let project = project(
        "import os\ntiny.run(lambda: 0)\nmark = __file__ + os.environ['TINY_MODE']\n\
         def once(): pass\nif not os.path.exists(mark):\n    open(mark, 'w')\n    tiny.unguarded(once)",
    );
    let ran = project.run("audit --inject tour.py --preset tiny.toml");
    ran.exits(0).says("none  unguarded").says("once: the call did not come again");
}

#[test]
fn a_new_case_accepts_todays_findings_by_entry_and_notices_any_change() {
    let project = project("def a(): pass\ntiny.run(a)\ntiny.unguarded(a)\ntiny.run(lambda: 0)");
    project.run("new --inject tour.py --preset tiny.toml").exits(0).says("3 passed");
    let case = project.read("cases/tour.toml");
    assert!(case.contains("entry = \"unguarded\""), "{case}");
    assert!(project.read("snapshots/tour@quiet.snap").contains("run calls <lambda>:"));
    project.run("run").exits(0);

    project.edit("tour.py", "tiny.run(lambda: 0)", "");
    project.run("run --mode quiet").exits(1).says("error[snapshot]").says("- run calls <lambda>");
    project.edit("tour.py", "tiny.unguarded(a)", "tiny.threaded(a)");
    let ran = project.run("run --mode quiet");
    ran.exits(1).says("error[leak]: through `").says("no longer occurs");
}

/// Asserts that injecting the first error into each function that has `# here` on its first line
/// gives the findings that a `raise` on that line gives. Gives all the lines of the injection.
fn assert_same_as_by_hand(preset: &str, program: &str) -> Vec<Value> {
    // A helper makes the error, since a variable that held it would make a reference cycle.
    let helper =
        "def _error(): e = ValueError('injected error'); e.add_note('injected note'); return e";
    let project = Project::new();
    let shared = format!("cases/{preset}/trytrace.toml");
    project.copy(&shared).write("pinned.toml", project.read(&shared));
    project.write("tour.py", program);
    let lines: Vec<&str> = program.lines().collect();
    let mut callbacks = Vec::new();
    for at in (1..lines.len()).filter(|at| lines[*at].ends_with("# here")) {
        let name = lines[at - 1].trim().strip_prefix("def ").unwrap().split('(').next().unwrap();
        let indent = &lines[at][..lines[at].len() - lines[at].trim_start().len()];
        let raise = format!("{indent}raise _error() from LookupError('injected cause')");
        let by_hand = [&[helper], &lines[1..at], &[&*raise], &lines[at + 1..]].concat();
        project.write(&format!("{name}.py"), by_hand.join("\n"));
        callbacks.push(name);
    }
    let audit = |words: &str| {
        let words = format!("audit {words} --preset pinned.toml --format json");
        Ran::of(&mut project.command_with_packages(&words)).tests()
    };
    let (injected, by_hand) = (audit("--inject tour.py"), audit(&(callbacks.join(".py ") + ".py")));
    let headlines = |line: &Value| -> Vec<String> {
        let findings = line["findings"].as_array().unwrap().iter();
        findings.map(|it| text(it, "/message").lines().next().unwrap().to_owned()).collect()
    };
    let first: Vec<_> = injected.iter().filter(|it| it["route"]["error"] == "ValueError").collect();
    assert_eq!(first.len(), by_hand.len(), "{first:#?}");
    for line in first {
        let mode = text(line, "/test").split("::").nth(1).unwrap();
        let test = format!("{}::{mode}", text(line, "/route/callback"));
        let twin = by_hand.iter().find(|twin| twin["test"] == test).unwrap();
        assert_eq!(
            (&line["status"], headlines(line)),
            (&twin["status"], headlines(twin)),
            "{test}"
        );
    }
    injected
}

#[test]
fn injection_under_jax_finds_what_a_raise_does() {
    let program = "
import jax
def loss(x):
    return x * x  # here
def pushed(x):
    return x * x  # here
def leaf(x):
    return x  # here
jax.tree.map(leaf, [1])
shape = jax.ShapeDtypeStruct((), 'float32')
jax.eval_shape(jax.grad(loss), shape)
jax.jacfwd(pushed)(1.0)
";
    let lines = assert_same_as_by_hand("jax", program);
    assert!(
        lines.iter().any(|line| line["route"]["entry"] == "jacfun" && line["status"] == "failed")
    );
}

#[test]
fn injection_under_tensorflow_finds_what_a_raise_does() {
    let program = "
import tensorflow as tf
def branch():
    return 1.0  # here
def converted(x):
    y = x + 1  # here
    def inner():
        return y  # here
    return tf.cond(x > 0, inner, lambda: x)
def native(x):
    return x  # here
def graph():
    return tf.numpy_function(native, [1.0], tf.float32)  # here
tf.cond(tf.constant(True), branch, lambda: 0.0)
tf.function(converted)(tf.ones(()))
tf.function(graph, autograph=False)()
";
    assert_same_as_by_hand("tensorflow", program);
}

#[test]
fn injection_under_keras_finds_what_a_raise_does() {
    let program = "
import keras
class Scale(keras.Layer):
    def call(self, x):
        return x * 2  # here
class Log(keras.callbacks.Callback):
    def on_predict_begin(self, logs=None):
        pass  # here
Scale()(keras.ops.ones(2))
keras.Sequential([keras.layers.ReLU()]).predict(keras.ops.ones((1, 2)), callbacks=[Log()], verbose=0)
";
    let lines = assert_same_as_by_hand("keras", program);
    let findings = |error: &str| {
        let of_call = lines
            .iter()
            .find(|it| it["route"]["callback"] == "call" && it["route"]["error"] == error);
        of_call.unwrap()["findings"].to_string()
    };
    assert!(findings("ValueError").contains("a cause of the error is gone"));
    assert!(findings("OSError").contains("injected.txt"));
}
