//! The presets of the frameworks, and the bugs that the audit finds in the real libraries.

#![cfg(feature = "cli")]

mod support;

use std::collections::BTreeMap;

use serde_json::Value;
use support::{Project, Ran};
use trytrace::origin::translate::Rewrite;

/// The findings of each test that ran, as `rule: message`.
struct Findings(BTreeMap<String, Vec<String>>);

impl Findings {
    fn of(ran: &Ran) -> Findings {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let by_test = ran.tests().into_iter().map(|test| {
            let findings = test["findings"].as_array().unwrap().iter();
            let lines =
                findings.map(|found| text(&found["rule"]) + ": " + &text(&found["message"]));
            (text(&test["test"]), lines.collect())
        });
        Findings(by_test.collect())
    }

    /// Asserts that `test` has just one finding for each rule here, and that it holds the words.
    #[track_caller]
    fn are(&self, test: &str, expected: &[(&str, &str)]) {
        let found = &self.0[test];
        let is_found = |(rule, words): &(&str, &str)| {
            let mut of_rule = found.iter().filter(|line| line.starts_with(&format!("{rule}: ")));
            of_rule.any(|line| line.contains(words))
        };
        assert!(
            found.len() == expected.len() && expected.iter().all(is_found),
            "{test} should have {expected:?}, and has {found:#?}"
        );
    }
}

/// Runs shipped cases on the real libraries, with only their programs: no `expect`, no `known`.
fn audit_bare(project: &Project, folder: &str, cases: &[&str]) -> Findings {
    project.copy(&format!("cases/{folder}/trytrace.toml"));
    for case in cases {
        let name = format!("cases/{folder}/{case}.toml");
        let mut table: toml::Table = project.copy(&name).read(&name).parse().unwrap();
        table.retain(|key, _| ["source", "program"].contains(&key));
        project.write(&name, format!("snapshot = false\n{table}"));
    }
    let mut command = project.command_with_packages("run --format json");
    Findings::of(Ran::of(&mut command).exits(1))
}

#[test]
fn the_audit_finds_the_bugs_in_tensorflow() {
    let cases = ["lost_cause", "backslash", "wrapped_function", "finally", "converted_cause"];
    let found = audit_bare(&Project::new(), "tensorflow", &cases);
    found.are("tensorflow/lost_cause::on", &[("chain", "KeyError: 'fast'")]);
    found.are("tensorflow/backslash::on", &[("location", "`train`")]);
    found.are("tensorflow/wrapped_function::on", &[("location", "`wrapper`")]);
    found.are("tensorflow/finally::on", &[("location", "prints line 10")]);
    found.are("tensorflow/converted_cause::on", &[("chain", "'fast'"), ("notes", "in layer 3")]);
}

/// The switches are per thread, so on another one the baseline is filtered too.
#[test]
fn a_cause_that_is_erased_on_a_worker_thread_is_found() {
    let project = Project::new();
    project.copy("cases/tensorflow/trytrace.toml").write(
        "cases/tensorflow/threaded.toml",
        r#"
snapshot = false
source = '''
from concurrent.futures import ThreadPoolExecutor
import tensorflow as tf
def rate(): raise ValueError("no such schedule") from KeyError("fast")
ThreadPoolExecutor().submit(tf.cond, True, rate, rate).result()
'''"#,
    );
    let found = Findings::of(&Ran::of(&mut project.command_with_packages("run --format json")));
    found.are("tensorflow/threaded::on", &[("chain", "'fast'"), ("unexercised", "was not off")]);
}

/// Both runs have each of these faults, so only the witness and the file can show it.
#[test]
fn a_broken_autograph_is_found_though_it_has_no_switch() {
    let project = Project::new();
    project.copy("cases/tensorflow/trytrace.toml");
    let staging =
        "api._ErrorMetadata.create_exception = lambda it, _: api.StagingError(it.get_message())";
    let edit = |stack: &str| {
        format!(
            "find = error_utils._stack_trace_inside_mapped_code\n\
             error_utils._stack_trace_inside_mapped_code = lambda *it: {stack}"
        )
    };
    let cases = [
        ("key", "KeyError(1)", staging.to_owned(), ("identity", "to tensorflow")),
        (
            "op",
            "tf.errors.AbortedError(None, None, 'x')",
            staging.to_owned(),
            ("identity", "Aborted"),
        ),
        (
            "source",
            "ValueError()",
            edit("tuple(at._replace(code=None) for at in find(*it))"),
            ("lost-frame", "without its source"),
        ),
        ("frame", "ValueError()", edit("find(*it)[1:]"), ("lost-frame", "`tf__train` is gone")),
    ];
    for (name, error, fault, _) in &cases {
        let case = format!(
            "snapshot = false\nsetup = '''from tensorflow.python.autograph.impl import api\n\
             from tensorflow.python.autograph.pyct import error_utils\n{fault}'''\n\
             source = '''import tensorflow as tf\n@tf.function\ndef train():\n    raise {error}\ntrain()'''"
        );
        project.write(&format!("cases/tensorflow/{name}.toml"), case);
    }
    let found = Findings::of(&Ran::of(&mut project.command_with_packages("run --format json")));
    for (name, _, _, finding) in cases {
        found.are(&format!("tensorflow/{name}::on"), &[finding]);
    }
}

#[test]
fn a_sample_of_mechanical_faults_is_caught() {
    let project = Project::new();
    let mut measure = project.tool(&*support::PYTHON);
    measure.arg("-B").arg(format!("{}/scripts/detection/measure.py", support::REPOSITORY));
    measure.args([env!("CARGO_BIN_EXE_trytrace"), "--sample", "6", "--seed", "1"]);
    Ran::of(&mut measure).exits(0);
}

#[test]
fn a_pattern_finds_the_wrong_line_of_a_recursive_call() {
    let project = Project::new();
    project.copy("cases/tensorflow/trytrace.toml").write(
        "cases/tensorflow/recursion.toml",
        r#"
snapshot = false
source = '''
import tensorflow as tf

def descend(depth):
    if depth == 0:
        raise ValueError("the bottom")
    return descend(depth - 1)

@tf.function
def train():
    descend(1)

train()
'''
expect.embedded.frames = ["train", "descend: return descend", "descend: raise"]
"#,
    );
    Ran::of(&mut project.command_with_packages("run"))
        .exits(1)
        .says("descend: return descend")
        .says(r#"descend: raise ValueError("the bottom")"#);
}

#[test]
fn what_a_preset_excuses_is_a_finding_without_it() {
    let wrong_arguments = "@tf.function\ndef step(x): pass\nstep(1, 2)";
    let out_of_scope =
        "kept = []\ntf.function(lambda x: kept.append(x + 1))(tf.constant(1))\nkept[0] + 1";
    let project = Project::new();
    project.copy("cases/tensorflow/trytrace.toml");
    for (name, source, withdrawn) in [
        ("cause", wrong_arguments, ""),
        ("cause_strictly", wrong_arguments, "rewrites = []"),
        ("node", out_of_scope, ""),
        ("node_strictly", out_of_scope, "allow = ['error_handler', 'wrapper', 'innermost']"),
        ("lambda", "step = tf.function(lambda x: {}[x])\nstep(1)", ""),
    ] {
        let case = format!(
            "snapshot = false\n{withdrawn}\nsource = '''import tensorflow as tf\n{source}'''"
        );
        project.write(&format!("cases/tensorflow/{name}.toml"), case);
    }
    let found = Findings::of(&Ran::of(&mut project.command_with_packages("run --format json")));
    for clean in ["cause", "node", "lambda"] {
        found.are(&format!("tensorflow/{clean}::on"), &[]);
    }
    found.are("tensorflow/cause_strictly::on", &[("chain", "is gone")]);
    found.are("tensorflow/node_strictly::on", &[("leak", "in the message")]);
}

#[test]
fn stacks_that_only_a_message_holds_are_understood() {
    let own_type = "import keras\nclass Bad(Exception):\n    def __init__(self, a, b): super().__init__(f'{a} {b}')\n\
                    class Layer(keras.Layer):\n    def call(self, x): raise Bad(1, 2)\n\
                    layer = Layer()\ndef step(x): return layer(x)\ntf.function(step)(tf.ones(2))";
    let compiled = "def step(x): return tf.strings.length(tf.strings.as_string(x))\n\
                    tf.function(step, jit_compile=True)(tf.ones(2))";
    let project = Project::new();
    project.copy("cases/keras/trytrace.toml");
    for (name, source) in [("own_type", own_type), ("compiled", compiled)] {
        project
            .write(&format!("cases/keras/{name}.py"), format!("import tensorflow as tf\n{source}"));
        project.write(&format!("cases/keras/{name}.toml"), format!("program = '{name}.py'"));
    }
    let ran = Ran::of(&mut project.command_with_packages("run --update --format json"));
    let tests = ran.exits(0).tests();
    let snapshot = project.read("snapshots/keras/compiled@on.snap");
    assert!(snapshot.contains("      cases/keras/compiled.py, in step"), "{snapshot}");

    // With the interpreter beside the project, XLA cuts their shared folder off every path.
    #[cfg(unix)]
    {
        let python = std::path::Path::new(tests[0]["environment"]["interpreter"].as_str().unwrap());
        let environment = python.ancestors().nth(2).unwrap();
        std::os::unix::fs::symlink(environment, project.path("../env")).unwrap();
        let python = project.root().with_file_name("env").join("bin/python");
        Ran::of(project.command("run --filter compiled --python").arg(python)).exits(0);
    }
}

#[test]
fn the_audit_finds_the_bugs_in_keras() {
    let found = audit_bare(
        &Project::new(),
        "keras",
        &["lost_stack", "lost_message", "unnamed_type", "flattened_key"],
    );
    found.are("keras/unnamed_type::on", &[("identity", "from Diverged to RuntimeError")]);
    found.are("keras/flattened_key::on", &[("identity", "flattened")]);
    found.are("keras/lost_stack::on", &[("lost-frame", "`label_of`")]);
    found.are("keras/lost_message::on", &[("identity", "words.txt")]);
}

#[test]
fn the_audit_finds_the_bugs_in_pallas() {
    let project = Project::new();
    project.copy("cases/pallas/verify.py");
    let found = audit_bare(&project, "pallas", &["verification_error"]);
    let everywhere = [
        ("leak", "`do_export`"),
        ("chain-leak", "`_lower_jaxpr_to_func_common`"),
        ("location", "callsite(\"multiply`"),
    ];
    for (mode, broken_promise) in [
        ("tracebackhide", None),
        ("remove_frames", Some(("original", "UnfilteredStackTrace"))),
        ("quiet_remove_frames", Some(("notes", "missing"))),
        ("auto", Some(("notes", "missing"))),
    ] {
        let expected: Vec<_> = everywhere.into_iter().chain(broken_promise).collect();
        found.are(&format!("pallas/verification_error::{mode}"), &expected);
    }
}

/// Stands in for both libraries, and raises whatever error a test describes.
const FRAMEWORK: &str = r#"
import builtins, os

def error(kind, message):
    module, _, name = kind.rpartition(".")
    known = getattr(builtins, name, None)
    made = type(name, (Exception,), {"__module__": module or ("builtins" if known else "__main__")})
    return made(message)

class Gate:
    def call(self, off, on):
        raise error(*(on if os.environ["FILTER"] == "on" else off))

def fail(off, on):
    try:
        Gate().call(off, on)
    except Exception as raised:
        if os.environ["FILTER"] == "on":
            raised.__traceback__ = None
        raise
"#;

/// An error's type, as a traceback prints it, and its message.
type Error<'a> = (&'a str, String);

/// Asserts for each error with filtering off and on whether `preset` accepts the pair.
#[track_caller]
fn assert_verdicts(preset: &str, pairs: &[(Error<'_>, Error<'_>, bool)]) {
    let project = Project::new();
    let shared = format!(
        "preset = '{preset}'\npreload = []\ninternal = ['framework']\nsnapshot = false\n\
         mode.off = {{ switch = 'import os; os.environ[\"FILTER\"] = \"off\"' }}\n\
         mode.on = {{ switch = 'import os; os.environ[\"FILTER\"] = \"on\"' }}\n\
         files.'framework.py' = '''{FRAMEWORK}'''"
    );
    project.write("cases/trytrace.toml", shared);
    for (index, (off, on, _)) in pairs.iter().enumerate() {
        let errors = serde_json::json!([off, on]);
        let case = format!("source = '''\nimport framework\nframework.fail(*{errors})\n'''");
        project.write(&format!("cases/{index}.toml"), case);
    }
    let found = Findings::of(&project.run("run --format json"));
    for (index, (off, on, is_accepted)) in pairs.iter().enumerate() {
        let found = &found.0[&format!("{index}::on")];
        assert!(
            found.is_empty() == *is_accepted
                && found.iter().all(|line| line.starts_with("identity: ")),
            "{preset}: {off:?} against {on:?} gave {found:#?}"
        );
    }
}

/// The message that AutoGraph gives an error.
fn converted(kind: &str, message: &str) -> String {
    let plain = kind.rsplit('.').next().unwrap();
    trytrace::origin::translate::message(&[], &format!("{plain}: {message}"))
}

/// The message that Keras gives an error.
fn in_layer(message: &str) -> String {
    format!(
        "Exception encountered when calling Gate.call().\n\n\x1b[1m{message}\x1b[0m\n\n\
         Arguments received by Gate.call():\n  • x=1"
    )
}

fn staging() -> &'static str {
    Rewrite::Staging.apply("")
}

fn multiline() -> &'static str {
    Rewrite::MultilineKeyError.apply("")
}

#[test]
fn the_presets_allow_the_types_that_the_model_of_autograph_does() {
    let kinds = "AssertionError AttributeError Exception NameError NotImplementedError RuntimeError \
        StopIteration TypeError UnboundLocalError ValueError KeyError IndexError OSError Diverged \
        ZeroDivisionError BaseException BaseExceptionGroup GeneratorExit KeyboardInterrupt SystemExit \
        tensorflow.python.framework.errors_impl.InvalidArgumentError \
        tensorflow.python.framework.errors_impl.OpError \
        tensorflow.python.autograph.impl.api.AutoGraphError \
        tensorflow.python.autograph.impl.api.ConversionError \
        tensorflow.python.autograph.pyct.errors.PyCTError";
    let mut pairs = Vec::new();
    for from in kinds.split_whitespace() {
        for to in [staging(), multiline(), "LookupError"] {
            let (off, on) = ((from, "bad".into()), (to, converted(from, "bad")));
            pairs.push((off, on, Rewrite::allows(from, to)));
        }
    }
    assert_verdicts("tensorflow", &pairs);
    assert_verdicts("keras", &pairs);
}

#[test]
fn a_converted_error_keeps_its_type_and_message() {
    let error = |kind, inner, message| (kind, converted(inner, message));
    let in_both = |error: Error<'static>, is_accepted| (error.clone(), error, is_accepted);
    let zero = || error(staging(), "ZeroDivisionError", "bad");
    let quoting = format!("gave up: {}", converted("ValueError", "bad"));
    assert_verdicts(
        "tensorflow",
        &[
            in_both(zero(), true),
            (zero(), error(staging(), "IndexError", "bad"), false),
            (zero(), error(staging(), "ZeroDivisionError", "worse"), false),
            (zero(), error("RuntimeError", "ZeroDivisionError", "bad"), false),
            in_both(error(staging(), "ValueError", "bad"), false),
            in_both(error("TypeError", "ValueError", "bad"), false),
            // A second `tf.function` rewrites the first one's `MultilineMessageKeyError`.
            in_both(error(staging(), "KeyError", "'k'"), true),
            in_both(("RuntimeError", quoting), true),
            (("Diverged", "bad".into()), ("RuntimeError", "bad".into()), false),
            (("ValueError", "bad".into()), ("ValueError", in_layer("bad")), false),
        ],
    );
}

#[test]
fn a_layers_message_must_hold_the_old_one() {
    let value = |message: &str| ("ValueError", message.to_owned());
    let key = |message: &str| ("KeyError", format!("'{}'", message.replace('\n', r"\n")));
    assert_verdicts(
        "keras",
        &[
            (value("bad"), value(&in_layer("bad")), true),
            (value(""), value(&in_layer("")), true),
            (value("bad"), value(&in_layer(&in_layer("bad"))), true),
            // A `KeyError` prints its message as a `repr`, on one line.
            (key("label"), key(&in_layer("label")), false),
            (value("bad"), value(&in_layer("")), false),
            (value("bad input"), value(&in_layer("bad")), false),
            (value("bad"), value("Exception in Gate: bad"), false),
            (key("label"), key(&in_layer("image")), false),
            (key("label"), ("KeyError", "label".into()), false),
        ],
    );
}

#[test]
fn a_layer_changes_only_a_type_that_it_cannot_rebuild_and_still_names() {
    let change = |from, to, is_accepted| {
        let named = format!("{}\n({from})", in_layer("bad"));
        ((from, "bad".into()), (to, named), is_accepted)
    };
    let under_autograph = |outer, inner, is_accepted| {
        let on = converted("RuntimeError", &in_layer("bad"));
        ((outer, converted(inner, "bad")), ("RuntimeError", on), is_accepted)
    };
    assert_verdicts(
        "keras",
        &[
            (("Diverged", "bad".into()), ("RuntimeError", in_layer("bad")), false),
            change("Diverged", "RuntimeError", true),
            change("UnicodeDecodeError", "RuntimeError", true),
            change("Diverged", "ValueError", false),
            change("ValueError", "RuntimeError", false),
            change("KeyError", "RuntimeError", false),
            change("OverflowError", "RuntimeError", false),
            under_autograph(staging(), "Diverged", false),
            under_autograph("ValueError", "ValueError", false),
        ],
    );
}
