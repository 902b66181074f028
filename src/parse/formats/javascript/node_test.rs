//! The reports of `node --test`, from its `spec` and `tap` reporters.

use super::{stack, v8};
use crate::Trace;
use crate::parse::formats::report::{Layout, section};
use crate::parse::scan::lines::{Lines, RawLine, UNKNOWN_LINE, find};
use crate::parse::scan::{Builtin, Family, message};
use crate::parse::text::{dedent, digits, indent, is_blank, sounds_like_error, unescape};

pub(super) const FORMAT: Builtin = Builtin {
    name: "node-test",
    family: Family::JavaScript,
    anchors: &[CROSS, NOT_OK],
    locate: |raw| locate_spec(raw).or_else(|| locate_tap(raw)),
    read: |lines, found| match lines.peek().is_some_and(is_spec_heading) {
        true => SPEC.read(lines, found),
        false => found.extend(tap_failure(lines)),
    },
};

const CROSS: &str = "✖ ";
const NOT_OK: &str = "not ok ";

/// Node 20 prints each error under its test, and again in the list at the end.
const SPEC: Layout = Layout {
    failure: spec_failure,
    recap: "✖ failing tests:",
    between: &["▶ ", "✔ ", CROSS, "﹣ ", "ℹ ", "⚠ ", "test at "],
    footer: "ℹ duration_ms ",
};

fn locate_spec(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let heading = raw.lines_with_indent(find(raw.text, CROSS)?).trimmed();
    spec_error(heading).map(|_| heading)
}

/// Whether a line is `✖ adds up (1.5ms)`.
fn is_spec_heading(line: &str) -> bool {
    line.trim_ascii_start().starts_with(CROSS) && line.ends_with("ms)")
}

/// The lines of the error under a heading, without their indentation.
fn spec_error(heading: Lines<'_>) -> Option<Lines<'_>> {
    let width = indent(heading.peek().filter(|line| is_spec_heading(line))?) + 2;
    let below = heading.following();
    let text = below.peek().filter(|line| indent(line) == width)?.get(width..)?;
    text.starts_with(|first: char| first.is_alphabetic() || matches!(first, '[' | '<'))
        .then(|| below.raw.lines(below.raw.text.trim_ascii_end().len() - text.len()).trimmed())
}

fn spec_failure(lines: &mut Lines<'_>, found: &mut Vec<Trace>) -> bool {
    let Some(mut error) = spec_error(*lines) else {
        return false;
    };
    if let Some(mut trace) = v8::read(&mut error) {
        trace.edit_all(|error| error.kind = error.kind.take().map(own_name));
        found.push(trace);
    }
    lines.advance();
    lines.seek(error.raw.start.max(lines.raw.start));
    true
}

/// An error is copied from the test's process, which may change its class. Node then prints both
/// names, as in `RangeError [Error]` and `Error [StockError]`.
fn own_name(kind: String) -> String {
    match kind.strip_suffix(']').and_then(|kind| kind.split_once(" [")) {
        Some((name, "Error")) => name.to_owned(),
        Some((_, name)) if sounds_like_error(name) => name.to_owned(),
        _ => kind,
    }
}

/// Other tools print TAP too, with other keys. Only Node starts with the duration.
fn locate_tap(raw: RawLine<'_>) -> Option<Lines<'_>> {
    let heading = raw.lines_from(NOT_OK)?.trimmed();
    let mut below = heading.below().map(|(_, line)| line);
    (digits(heading.peek()?.strip_prefix(NOT_OK)?) > 0
        && below.next()? == "  ---"
        && below.next()?.starts_with("  duration_ms: "))
    .then_some(heading)
}

/// Reads the YAML block under `not ok`. Node prints no causes in it.
fn tap_failure(lines: &mut Lines<'_>) -> Option<Trace> {
    let is_todo = lines.take(Some)?.contains(" # TODO");
    let start = *lines;
    let is_end =
        |_: &Lines<'_>, line: &str| line == "  ..." || (indent(line) < 2 && !is_blank(line));
    let is_call = |line: &str| stack::call(line.trim_ascii()).is_some_and(|_| indent(line) == 4);
    let block = section(lines, is_call, is_end);
    if !lines.skip(|line| line == "  ...") {
        lines.expect_more();
    }
    lines.claim();
    let mut frames = Vec::new();
    for line in yaml_text(&block, "  stack: ").filter(|_| !is_todo)?.lines().rev() {
        match stack::call(line.trim_ascii()) {
            Some(frame) => frames.push(frame),
            None => start.left_out(UNKNOWN_LINE),
        }
    }
    let kind = yaml_text(&block, "  name: ").unwrap_or_else(|| "Error".to_owned());
    Some(Trace::new(kind, yaml_text(&block, "  error: ").unwrap_or_default(), frames))
}

/// The value of a key. Node writes a string of one line as JavaScript does, which is not YAML.
fn yaml_text(block: &[&str], key: &str) -> Option<String> {
    let index = block.iter().position(|line| line.starts_with(key))?;
    let value = block[index][key.len()..].trim_ascii();
    if value == "|-" {
        let below =
            block[index + 1..].iter().take_while(|line| indent(line) >= 4 || is_blank(line));
        return Some(message::join(below.map(|line| dedent(line, 4))));
    }
    let quoted = ['\'', '"', '`'].iter().find_map(|it| value.strip_prefix(*it)?.strip_suffix(*it));
    Some(quoted.map_or_else(|| value.to_owned(), |text| unescape(text).trim().to_owned()))
}
