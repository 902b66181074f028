//! Every record in every shape that a log or a paste can give it.

use fastrand::Rng;
use trytrace::Trace;
use trytrace::parse::{Found, find};

use crate::{Record, all_records, stream};

const NOISE: &str = "INFO starting up, pid 4121\nWARNING slow query took 1.20s at 09:26:51\n";

/// The records that are one tool's output as it came, and whose messages have a known end.
fn originals() -> Vec<Record> {
    let is_original = |record: &Record| {
        !["reformatted", "lookalike", "open-end"].iter().any(|tag| record.has(tag))
    };
    all_records().into_iter().filter(is_original).collect()
}

fn each_line(text: &str, mut change: impl FnMut(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(index, line)| change(index, line) + "\n").collect()
}

/// Puts a prefix on every line. A blank line gets no space after it.
fn prefixed(text: &str, prefix: impl Fn(usize) -> String) -> String {
    each_line(text, |index, line| {
        format!("{}{}{line}", prefix(index), if line.is_empty() { "" } else { " " })
    })
}

fn indented(text: &str, indent: &str) -> String {
    each_line(text, |_, line| format!("{}{line}", if line.is_empty() { "" } else { indent }))
}

type Reformat = (&'static str, fn(&str) -> String);

const MARGINS: [Reformat; 8] = [
    ("iso", |text| prefixed(text, |n| format!("2026-03-14T09:26:{:02}.{}Z", n % 60, n * 997))),
    ("bracketed", |text| prefixed(text, |n| format!("[2026-03-14 17:04:09,{:03}]", n % 1000))),
    ("syslog", |text| prefixed(text, |n| format!("Mar {:2} 09:26:10 web1 shop[812]:", 9 + n % 2))),
    ("compose", |text| prefixed(text, |_| "my_app.web-12  |".into())),
    ("quote", |text| prefixed(text, |_| ">".into())),
    ("spaces", |text| indented(text, "    ")),
    ("two spaces", |text| indented(text, "  ")),
    ("tab", |text| indented(text, "\t")),
];

const OTHERS: [Reformat; 7] = [
    ("web page", |text| {
        each_line(text, |_, line| {
            let text = line.trim_start_matches(' ');
            "\u{a0}".repeat(line.len() - text.len()) + text
        })
    }),
    ("crlf", |text| text.replace('\n', "\r\n")),
    ("bom", |text| format!("\u{feff}{text}")),
    ("colour", |text| {
        each_line(text, |_, line| format!("\x1b[31m{}\x1b[0m", line.replace('/', "/\x1b[1;4m")))
    }),
    ("fence", |text| {
        format!(
            "I get this:\n\n```text\n{}```\n\nAny idea?\n",
            each_line(text, |_, line| line.into())
        )
    }),
    ("log above", |text| format!("{NOISE}{text}")),
    ("interleaved", |text| {
        each_line(text, |n, line| {
            format!("web-1  | {line}{}", ["\ndb-1   | Error: no", ""][n % 3 % 2])
        })
    }),
];

#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn note(&mut self, found: &[Found], wanted: &[Found], what: impl Fn() -> String) {
        if found != wanted {
            self.0.push(what());
        }
    }

    #[track_caller]
    fn assert_none(self) {
        assert!(self.0.is_empty(), "{} differ:\n{}", self.0.len(), self.0.join("\n"));
    }
}

/// AutoGraph keeps a message's own colour codes, and they cannot be told from a log's.
fn has_own_colour(record: &Record) -> bool {
    record.format == "autograph" && record.text.contains('\x1b')
}

#[test]
fn one_reformatting_changes_nothing() {
    let mut differences = Differences::default();
    for record in originals().iter().filter(|record| !has_own_colour(record)) {
        let wanted = find(&record.text);
        for (name, reformat) in MARGINS.iter().chain(&OTHERS) {
            differences.note(&find(&reformat(&record.text)), &wanted, || {
                format!("{} + {name}", record.id)
            });
        }
    }
    differences.assert_none();
}

#[test]
fn reformattings_combine() {
    let mut rng = Rng::with_seed(1);
    let mut differences = Differences::default();
    for record in originals().iter().filter(|record| !has_own_colour(record)) {
        let wanted = find(&record.text);
        for _ in 0..6 {
            let steps = [
                rng.choice(&MARGINS).unwrap(),
                rng.choice(&MARGINS).unwrap(),
                rng.choice(&OTHERS).unwrap(),
            ];
            let text =
                steps.iter().fold(record.text.clone(), |text, (_, reformat)| reformat(&text));
            let names = steps.map(|(name, _)| *name);
            differences.note(&find(&text), &wanted, || format!("{} + {names:?}", record.id));
        }
    }
    differences.assert_none();
}

/// Leaves what can be known when other text follows a trace: the first line of each message.
fn keep_first_lines(trace: &mut Trace) {
    trace.message.truncate(trace.message.find('\n').unwrap_or(trace.message.len()));
    trace.notes.clear();
    if ["INFO", "WARNING"].iter().any(|noise| trace.message.starts_with(noise)) {
        trace.message.clear();
    }
    let earlier = [&mut trace.cause, &mut trace.context].into_iter().flatten();
    earlier.map(|earlier| &mut **earlier).chain(&mut trace.members).for_each(keep_first_lines);
}

#[test]
fn traces_of_any_formats_follow_one_another_in_a_log() {
    let mut rng = Rng::with_seed(2);
    let mut records = originals();
    // These two are part of a message above them.
    records.retain(|record| !["none", "mlir", "autograph"].contains(&&*record.format));
    let loosely = |text: &str| {
        let mut found = find(text);
        found.iter_mut().for_each(|found| keep_first_lines(&mut found.trace));
        found
    };
    let mut differences = Differences::default();
    for first in &records {
        for _ in 0..4 {
            let second = rng.choice(&records).unwrap();
            // snafu's backtrace has no heading, so it passes for that of a panic which printed none.
            if first.id.starts_with("std-none") && second.id.starts_with("snafu-backtrace") {
                continue;
            }
            let wanted = [loosely(&first.text), loosely(&second.text)].concat();
            let log = format!("{NOISE}{}INFO restarting\n{}{NOISE}", first.text, second.text);
            differences
                .note(&loosely(&log), &wanted, || format!("{} then {}", first.id, second.id));
        }
    }
    differences.assert_none();
}

#[test]
fn two_services_may_fail_at_once() {
    let mut rng = Rng::with_seed(3);
    let records = originals();
    let mut differences = Differences::default();
    for first in records.iter().filter(|record| !has_own_colour(record)) {
        let second = rng.choice(&records).filter(|record| !has_own_colour(record)).unwrap_or(first);
        let (mut left, mut right) = (first.text.lines(), second.text.lines());
        let rows = std::iter::from_fn(|| {
            Some([left.next(), right.next()]).filter(|row| *row != [None; 2])
        });
        let lines = rows.flat_map(|row| ["a", "b"].into_iter().zip(row));
        let log: String =
            lines.filter_map(|(name, line)| Some(format!("{name} | {}\n", line?))).collect();
        let (mut found, mut wanted) =
            (find(&log), [find(&first.text), find(&second.text)].concat());
        for traces in [&mut found, &mut wanted] {
            traces.sort_by_cached_key(|found| format!("{found:?}"));
        }
        differences.note(&found, &wanted, || format!("{} beside {}", first.id, second.id));
    }
    differences.assert_none();
}

#[test]
fn a_text_that_is_cut_off_gives_no_frame_that_the_whole_lacks() {
    fn places(trace: &Trace) -> Vec<(Option<u32>, Option<String>)> {
        let earlier =
            [&trace.cause, &trace.context].into_iter().flatten().map(|earlier| &**earlier);
        // A cut in a number still leaves a number, and Rust prints a frame's place after its name.
        let own = trace.frames.iter().filter(|frame| frame.function.is_some());
        own.map(|frame| (frame.line, frame.function.clone()))
            .chain(earlier.chain(&trace.members).flat_map(places))
            .collect()
    }
    let mut rng = Rng::with_seed(4);
    // A trace quoted in a listing or a message is all that is left when its owner's is cut off.
    let is_fair = |record: &&Record| {
        !["none", "mlir", "autograph"].contains(&&*record.format)
            && !record.id.contains("tricky-source")
            && !record.id.starts_with("v8-lines-exec-")
    };
    for record in originals().iter().filter(is_fair) {
        let all =
            |text| find(text).iter().flat_map(|found| places(&found.trace)).collect::<Vec<_>>();
        let whole = all(&record.text);
        for _ in 0..10 {
            let text =
                &record.text[..record.text.floor_char_boundary(rng.usize(..record.text.len()))];
            for (line, function) in all(text) {
                let is_known = whole
                    .iter()
                    .any(|known| known.1 == function && (line.is_none() || known.0 == line));
                assert!(is_known, "{}: {function:?} at {line:?} in\n{text}", record.id);
            }
        }
    }
}

#[test]
fn where_a_stream_is_cut_makes_no_difference() {
    let mut rng = Rng::with_seed(5);
    let records = all_records();
    for record in &records {
        assert_eq!(
            stream(record.text.as_bytes(), || rng.usize(1..200)),
            find(&record.text),
            "{}",
            record.id
        );
    }
    // Long enough for the scanner to discard text on the way.
    let log =
        records.iter().map(|record| record.text.clone() + NOISE).collect::<String>().repeat(12);
    assert!(stream(log.as_bytes(), || rng.usize(1..20_000)) == find(&log));
}
