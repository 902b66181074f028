//! A format of the user's own, given as regexes.

use std::fmt;
use std::ops::Range;

use regex::{Captures, Regex, RegexBuilder};

use super::format::Format;
use super::omission::Omission;
use super::scan::{clean, message};
use super::text::{self, is_blank};
use crate::{Frame, Trace};

const FRAME_GROUPS: [&str; 5] = ["file", "line", "column", "function", "source"];
const HEADER_GROUPS: [&str; 2] = ["type", "message"];

/// A format described by a regex for its frames and, optionally, one for its header.
///
/// `^` and `$` match at every line, and a regex may span lines with `\n`.
///
/// ```
/// use trytrace::parse::{FrameOrder, RegexFormat, find_as};
///
/// let frame = r"^  in (?<function>\w+) \((?<file>.+):(?<line>\d+)\)$";
/// let header = Some("^oops: (?<message>.*)$");
/// let format = RegexFormat::new(frame, header, FrameOrder::InnermostFirst)?;
/// let traces = find_as(&format, "oops: no\n  in step (a.toy:4)\n  in main (a.toy:9)\n");
/// assert_eq!(traces[0].frames[0].function.as_deref(), Some("main"));
/// # Ok::<(), trytrace::parse::RegexFormatError>(())
/// ```
#[derive(Clone, Debug)]
pub struct RegexFormat {
    frame: Regex,
    header: Option<Regex>,
    order: FrameOrder,
}

/// The order in which a format prints its frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FrameOrder {
    /// The call that failed comes last, as in Python.
    #[default]
    OutermostFirst,
    /// The call that failed comes first, as in Java.
    InnermostFirst,
}

/// Why [`RegexFormat::new`] refused a regex.
#[derive(Clone, Debug)]
pub struct RegexFormatError {
    regex: &'static str,
    reason: String,
}

impl fmt::Display for RegexFormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the `{}` regex {}", self.regex, self.reason)
    }
}

impl std::error::Error for RegexFormatError {}

/// A header, or a run of frames with no header between them.
enum Piece {
    Header(Box<Trace>),
    Frames(Vec<Frame>),
}

impl RegexFormat {
    /// Compiles a format.
    ///
    /// `frame` has one or more of the named groups `file`, `line`, `column`, `function` and `source`.
    /// `header` may have `type` and `message`, and may stand above or below the frames.
    ///
    /// # Errors
    ///
    /// If a regex is invalid or names another group, or if `frame` names none.
    pub fn new(
        frame: &str,
        header: Option<&str>,
        order: FrameOrder,
    ) -> Result<Self, RegexFormatError> {
        let frame = compile("frame", frame, &FRAME_GROUPS)?;
        if frame.capture_names().flatten().next().is_none() {
            let reason = format!("names no group; it needs one of {}", FRAME_GROUPS.join(", "));
            return Err(RegexFormatError { regex: "frame", reason });
        }
        Ok(RegexFormat {
            frame,
            header: header.map(|header| compile("header", header, &HEADER_GROUPS)).transpose()?,
            order,
        })
    }

    /// The headers and frames in text order, with the span of each.
    fn pieces(&self, text: &str) -> Vec<(Range<usize>, Piece)> {
        let frames = matches(&self.frame, text)
            .map(|(span, groups)| (span, Piece::Frames(vec![frame(&groups)])));
        let mut found: Vec<_> = frames.collect();
        let headers = self.header.iter().flat_map(|header| matches(header, text));
        let (apart, shared): (Vec<_>, Vec<_>) = headers.partition(|(span, _)| {
            let next = found.partition_point(|(frame, _)| frame.end <= span.start);
            found.get(next).is_none_or(|(frame, _)| frame.start > span.start)
        });
        // A loose header regex matches the lines of frames as well, and is not meant to. But Ruby
        // prints its header on the line of the first frame, and nowhere else.
        let is_meant = apart.is_empty() && (shared.len() < found.len() || found.len() == 1);
        let headers = if is_meant { shared } else { apart };
        found.extend(
            headers.into_iter().map(|(span, it)| (span, Piece::Header(Box::new(header(&it))))),
        );
        found.sort_by_key(|(span, piece)| (span.start, matches!(piece, Piece::Frames(_))));

        let mut pieces: Vec<(Range<usize>, Piece)> = Vec::new();
        for (span, piece) in found {
            match (pieces.last_mut(), piece) {
                (Some((run, Piece::Frames(frames))), Piece::Frames(more))
                    if self.header.is_some() || !separates(&text[run.end..span.start]) =>
                {
                    frames.extend(more);
                    run.end = span.end;
                }
                (_, piece) => pieces.push((span, piece)),
            }
        }
        pieces
    }
}

impl Format for RegexFormat {
    fn name(&self) -> &str {
        "regex"
    }

    fn parse(&self, text: &str) -> Vec<Trace> {
        let mut pieces = self.pieces(text);
        let below = headers_stand_below(&pieces, text);
        if below {
            pieces.reverse();
        }
        let mut traces = Vec::new();
        let mut header = None;
        for (_, piece) in pieces {
            match piece {
                Piece::Header(trace) => header = Some(*trace),
                Piece::Frames(mut frames) => {
                    if self.order == FrameOrder::InnermostFirst {
                        frames.reverse();
                    }
                    traces.push(Trace { frames, ..header.take().unwrap_or_default() });
                }
            }
        }
        if below {
            traces.reverse();
        }
        traces
    }

    fn parse_raw(&self, text: &str) -> (Vec<Trace>, Vec<Omission>) {
        let text = clean(text);
        let lacks_header = self.header.is_some()
            && self.pieces(&text).iter().all(|(_, piece)| matches!(piece, Piece::Frames(_)));
        let first_frame = matches(&self.frame, &text).next().filter(|_| lacks_header);
        let reason = "the `header` regex matches no line, so the type and message are unknown";
        let omission = first_frame.map(|(span, _)| Omission::new("regex", reason, &text[span]));
        (self.parse(&text), omission.into_iter().collect())
    }
}

fn compile(which: &'static str, pattern: &str, groups: &[&str]) -> Result<Regex, RegexFormatError> {
    let refuse = |reason| RegexFormatError { regex: which, reason };
    let regex = RegexBuilder::new(pattern).multi_line(true).build();
    let regex = regex.map_err(|error| refuse(format!("is invalid: {error}")))?;
    match regex.capture_names().flatten().find(|name| !groups.contains(name)) {
        Some(name) => {
            Err(refuse(format!("has a group `{name}`, which is not one of {}", groups.join(", "))))
        }
        None => Ok(regex.clone()),
    }
}

fn matches<'a>(
    regex: &'a Regex,
    text: &'a str,
) -> impl Iterator<Item = (Range<usize>, Captures<'a>)> {
    let all = regex.captures_iter(text).map(|groups| (groups.get_match().range(), groups));
    all.filter(|(span, _)| !span.is_empty())
}

fn group<'a>(groups: &Captures<'a>, name: &str) -> Option<&'a str> {
    Some(groups.name(name)?.as_str().trim()).filter(|text| !text.is_empty())
}

fn frame(groups: &Captures<'_>) -> Frame {
    let number = |name| group(groups, name)?.parse().ok();
    Frame {
        column: number("column"),
        source: group(groups, "source").map(str::to_owned),
        ..text::frame(group(groups, "file"), number("line"), group(groups, "function"))
    }
}

fn header(groups: &Captures<'_>) -> Trace {
    Trace {
        kind: group(groups, "type").map(str::to_owned),
        message: message::join(group(groups, "message").unwrap_or("").lines()),
        ..Trace::default()
    }
}

/// Whether the text between two frames ends a trace that has no header to do so: it holds a whole
/// line that is blank or not indented.
fn separates(gap: &str) -> bool {
    let mut whole_lines = gap.split_inclusive('\n').skip(1).filter(|line| line.ends_with('\n'));
    whole_lines.any(|line| is_blank(line) || text::indent(line) == 0)
}

/// Whether headers follow their frames: that leaves fewer runs without one, or else puts them closer.
fn headers_stand_below(pieces: &[(Range<usize>, Piece)], text: &str) -> bool {
    let (mut above, mut below) = ((0, 0), (0, 0));
    for pair in pieces.windows(2) {
        let side: &mut (usize, isize) = match (&pair[0].1, &pair[1].1) {
            (Piece::Header(_), Piece::Frames(_)) => &mut above,
            (Piece::Frames(_), Piece::Header(_)) => &mut below,
            _ => continue,
        };
        let gap = text.get(pair[0].0.end..pair[1].0.start).unwrap_or("");
        *side = (side.0 + 1, side.1 - gap.matches('\n').count() as isize);
    }
    below > above
}
