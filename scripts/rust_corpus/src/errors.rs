//! Errors, as each library reports them.

use std::backtrace::Backtrace;
use std::error::Error;
use std::panic::Location;

use serde_json::{Value, json};

use crate::{LONG, SEVERAL_LINES, stack};

pub fn run(tool: &str, scenario: &str) {
    if tool == "color-eyre" {
        color_eyre::install().unwrap();
    }
    // Each list of messages is one error's, from its root cause outwards.
    let errors: &[&[&str]] = match scenario {
        "plain" => &[&["disk full"]],
        "lines" => &[&[SEVERAL_LINES]],
        "long" => &[&[LONG, LONG]],
        "cause" => &[&["disk full", "cannot save"]],
        "causes" => &[&["disk full", SEVERAL_LINES, "cannot save"]],
        _ => &[&["disk full"], &["no route", "cannot send"]],
    };
    for messages in errors {
        let (root, outer) = (messages[0], &messages[1..]);
        match tool {
            "anyhow" => with_anyhow(root, outer, "Error: "),
            "anyhow-bare" => with_anyhow(root, outer, ""),
            "eyre" | "color-eyre" => with_eyre(root, outer),
            _ if tool.starts_with("miette") => with_miette(root, outer, tool),
            "error-stack" => with_error_stack(root, outer),
            _ if tool.starts_with("backtrace") => with_backtrace(root, tool),
            _ => with_snafu(root, outer, tool),
        }
    }
}

/// The caller's stack. It is called on the line that makes the error.
fn here() -> Value {
    let mut stack = stack();
    stack.pop();
    json!({"stack": stack})
}

fn location(place: &Location) -> Value {
    json!({"file": place.file(), "line": place.line()})
}

fn tell(mut truth: Value, error: &(dyn Error + 'static)) {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    truth["messages"] = chain.map(ToString::to_string).collect();
    println!("{truth}");
}

fn with_anyhow(root: &'static str, outer: &[&'static str], prefix: &str) {
    let (error, truth) = (anyhow::anyhow!(root), here());
    let error = outer.iter().fold(error, |error, message| error.context(*message));
    tell(truth, &*error);
    eprintln!("{prefix}{error:?}");
}

fn with_eyre(root: &'static str, outer: &[&'static str]) {
    let (error, mut truth, line) = (eyre::eyre!(root), here(), line!());
    truth["location"] = json!({"file": file!(), "line": line});
    let error = outer.iter().fold(error, |error, message| error.wrap_err(*message));
    tell(truth, &*error);
    eprintln!("Error: {error:?}");
}

fn with_miette(root: &'static str, outer: &[&'static str], style: &str) {
    let mut truth = json!({"type": "app::io", "notes": ["try again"]});
    let mut error = miette::MietteDiagnostic::new(root).with_code("app::io").with_help("try again");
    let source = miette::NamedSource::new("plan.toml", "[save]\nout = 1\n");
    if style != "miette" {
        error = error.with_label(miette::LabeledSpan::at(13..14, "not a path"));
        truth["location"] = json!({"file": "plan.toml", "line": 2});
        truth["notes"] = json!(["not a path", "try again"]);
    }
    let error = miette::Report::new(error).with_source_code(source);
    let error = outer.iter().fold(error, |error, message| error.wrap_err(*message));
    tell(truth, error.as_ref());
    if style == "miette-ascii" {
        let handler = miette::GraphicalReportHandler::new_themed(miette::GraphicalTheme::none());
        let mut text = String::new();
        handler.with_width(80).render_report(&mut text, error.as_ref()).unwrap();
        return eprintln!("Error: {text}");
    }
    eprintln!("Error: {error:?}");
}

#[derive(Debug, snafu::Snafu)]
#[snafu(display("{text}"))]
struct Step {
    text: &'static str,
}

fn with_error_stack(root: &'static str, outer: &[&'static str]) {
    let (report, mut truth) = (error_stack::Report::new(Step { text: root }), here());
    let report = report.attach("while saving");
    let report = outer.iter().fold(report, |report, text| report.change_context(Step { text }));
    let steps = report.frames().filter_map(|frame| frame.downcast_ref::<Step>());
    truth["messages"] = steps.map(ToString::to_string).collect();
    truth["location"] = location(report.downcast_ref().unwrap());
    println!("{truth}");
    eprintln!("Error: {report:?}");
}

fn with_backtrace(message: &str, style: &str) {
    let (backtrace, mut truth) = (Backtrace::force_capture(), here());
    truth["messages"] = json!([message]);
    println!("{truth}");
    match style {
        "backtrace-full" => eprintln!("Error: {message}\n{backtrace:#}"),
        "backtrace-inline" => eprintln!("{message}\nBacktrace: {backtrace}"),
        _ => eprintln!("Error: {message}\n{backtrace}"),
    }
}

#[derive(Debug, snafu::Snafu)]
enum Failure {
    #[snafu(display("{text}"))]
    Root { text: &'static str, backtrace: snafu::Backtrace },
    #[snafu(display("{text}"))]
    Outer {
        text: &'static str,
        #[snafu(backtrace, source(from(Failure, Box::new)))]
        source: Box<Failure>,
    },
}

fn with_snafu(root: &'static str, outer: &[&'static str], style: &str) {
    use snafu::IntoError;

    let (error, truth) = (RootSnafu { text: root }.build(), here());
    let truth = if style == "snafu" { json!({}) } else { truth };
    let error = outer.iter().fold(error, |error, &text| OuterSnafu { text }.into_error(error));
    tell(truth, &error);
    let report = snafu::Report::from_error(&error);
    match style {
        "snafu" => eprintln!("Error: {report}"),
        "snafu-backtrace" => {
            eprintln!("Error: {report}\n{}", snafu::ErrorCompat::backtrace(&error).unwrap())
        }
        // As `fn main() -> Result<(), Failure>` prints it.
        "snafu-debug" => eprintln!("Error: {error:?}"),
        _ => eprintln!("Error: {error:#?}"),
    }
}
