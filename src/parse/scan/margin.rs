//! What a log or a quotation puts in front of every line of a trace.
//!
//! A margin is learned from one line that is certainly part of a trace, and then taken off the
//! others. So a message line that happens to start with `>` or a date keeps it.

use crate::parse::text::{digits, is_blank};

const MAX_PARTS: usize = 6;

/// One piece of a margin. Each but `Text` includes the space after it.
#[derive(Clone, Copy, PartialEq)]
enum Part<'a> {
    /// `2026-03-14T09:26:53.1Z` or `[2026-03-14 17:04:09,100]`.
    Time,
    /// `Mar 14 09:26:10 host prog[812]:`, by its program.
    Syslog(&'a str),
    /// docker-compose's `web-1    |`, by its service.
    Service(&'a str),
    /// Markdown's `>`.
    Quote,
    /// Indentation, or a prefix of no known kind, whose numbers may vary.
    Text(&'a str),
}

/// The prefixes on the lines of one trace, from the left.
#[derive(Clone, Copy)]
pub(crate) struct Margin<'a> {
    parts: [Part<'a>; MAX_PARTS],
    len: usize,
}

/// How a line stands to a margin.
pub(crate) enum Fit<'a> {
    /// It has the margin, and this text after it.
    Inside(&'a str),
    /// Another service wrote it.
    Foreign,
    Outside,
}

impl<'a> Margin<'a> {
    pub(crate) const NONE: Self = Margin { parts: [Part::Quote; MAX_PARTS], len: 0 };

    /// The margin that `lead` is, all of it.
    pub(crate) fn of(lead: &'a str) -> Self {
        let (mut margin, rest) = Self::known(lead);
        if !rest.is_empty() {
            margin.push(Part::Text(rest));
        }
        margin
    }

    /// The prefixes of known kinds that start `line`, and the rest of it.
    pub(crate) fn known(mut line: &'a str) -> (Self, &'a str) {
        let mut margin = Self::NONE;
        while margin.len + 2 < MAX_PARTS {
            let text = line.trim_ascii_start();
            let Some((part, rest)) = prefix(text) else {
                break;
            };
            if text.len() < line.len() {
                margin.push(Part::Text(&line[..line.len() - text.len()]));
            }
            margin.push(part);
            line = rest;
        }
        (margin, line)
    }

    fn push(&mut self, part: Part<'a>) {
        self.parts[self.len] = part;
        self.len += 1;
    }

    fn parts(&self) -> &[Part<'a>] {
        &self.parts[..self.len]
    }

    /// Who wrote the lines, in a log that several programs share.
    pub(crate) fn writer(&self) -> Option<&'a str> {
        self.parts().iter().rev().find_map(|part| match part {
            Part::Syslog(name) | Part::Service(name) => Some(*name),
            _ => None,
        })
    }

    /// This margin without the indentation that ends it, and the width of that.
    pub(crate) fn without_indent(mut self) -> (Self, usize) {
        match self.parts().last() {
            Some(&Part::Text(indent)) if is_blank(indent) => {
                self.len -= 1;
                (self, indent.len())
            }
            _ => (self, 0),
        }
    }

    /// This margin and each shorter one that it starts with, not counting mere indentation.
    pub(crate) fn starts(self) -> impl Iterator<Item = Self> {
        let lengths = (1..=self.len).rev();
        lengths
            .filter(move |len| !matches!(self.parts[len - 1], Part::Text(_)))
            .map(move |len| Margin { parts: self.parts, len })
    }

    #[inline]
    pub(crate) fn strip(&self, mut line: &'a str) -> Fit<'a> {
        for part in self.parts() {
            line = match part.strip(line) {
                Fit::Inside(rest) => rest,
                Fit::Outside if is_blank(line) => return Fit::Inside(""),
                other => return other,
            };
        }
        Fit::Inside(line)
    }
}

impl<'a> Part<'a> {
    fn strip(self, line: &'a str) -> Fit<'a> {
        let found = match self {
            Part::Time => time(line),
            Part::Syslog(_) => syslog(line),
            Part::Service(_) => service(line),
            Part::Quote => quote(line),
            Part::Text(text) => strip_alike(line, text).map(|rest| (self, rest)),
        };
        match found {
            Some((part, rest)) if part == self => Fit::Inside(rest),
            Some(_) => Fit::Foreign,
            None => Fit::Outside,
        }
    }
}

type Prefix<'a> = Option<(Part<'a>, &'a str)>;

fn prefix(line: &str) -> Prefix<'_> {
    time(line).or_else(|| syslog(line)).or_else(|| service(line)).or_else(|| quote(line))
}

fn time(line: &str) -> Prefix<'_> {
    let rest = match line.strip_prefix('[') {
        Some(inner) => after_time(inner)?.strip_prefix(']')?,
        None => after_time(line)?,
    };
    Some((Part::Time, after_space(rest)?))
}

/// What follows the time of day, with or without a date, that starts `text`.
pub(crate) fn after_time(text: &str) -> Option<&str> {
    let clock = after_shape(text, "0000-00-00")
        .or_else(|| after_shape(text, "0000/00/00"))
        .map_or(Some(text), |rest| rest.strip_prefix(['T', ' ']))?;
    let mut rest = after_shape(clock, "00:00:00")?;
    if let Some(fraction) = rest.strip_prefix(['.', ',']) {
        rest = &fraction[digits(fraction)..];
    }
    let zone = rest.strip_prefix('Z').or_else(|| {
        let offset = rest.strip_prefix(['+', '-'])?;
        after_shape(offset, "00:00").or_else(|| after_shape(offset, "0000"))
    });
    Some(zone.unwrap_or(rest))
}

pub(crate) fn is_syslog(line: &str) -> bool {
    syslog(line).is_some()
}

fn syslog(line: &str) -> Prefix<'_> {
    const MONTHS: [&str; 12] = [
        "Jan ", "Feb ", "Mar ", "Apr ", "May ", "Jun ", "Jul ", "Aug ", "Sep ", "Oct ", "Nov ",
        "Dec ",
    ];
    if !MONTHS.contains(&line.get(..4)?) {
        return None;
    }
    let day = line[4..].trim_ascii_start();
    let host = after_time(day[digits(day)..].strip_prefix(' ')?)?.strip_prefix(' ')?;
    let (_, tag) = host.split_at(host.bytes().position(|byte| byte == b' ')? + 1);
    let (tag, rest) = tag.split_at(tag.bytes().position(|byte| byte == b' ').unwrap_or(tag.len()));
    let program = tag.strip_suffix(':')?;
    let program =
        &program[..program.bytes().position(|byte| byte == b'[').unwrap_or(program.len())];
    Some((Part::Syslog(program), after_space(rest)?))
}

fn service(line: &str) -> Prefix<'_> {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.');
    let (name, rest) = line.split_at(line.bytes().take_while(in_name).count());
    let rest = rest.trim_ascii_start().strip_prefix('|')?;
    (!name.is_empty()).then_some((Part::Service(name), after_space(rest)?))
}

fn quote(line: &str) -> Prefix<'_> {
    let rest = line.strip_prefix('>')?;
    Some((Part::Quote, rest.strip_prefix(' ').unwrap_or(rest)))
}

/// A blank line may lack the space after its prefix.
fn after_space(text: &str) -> Option<&str> {
    text.strip_prefix(' ').or(text.is_empty().then_some(text))
}

/// What follows `shape` at the start of `text`, where `0` stands for any digit.
#[inline]
fn after_shape<'a>(text: &'a str, shape: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(shape.len())?;
    let fits = |(byte, wanted): (u8, u8)| match wanted {
        b'0' => byte.is_ascii_digit(),
        _ => byte == wanted,
    };
    head.bytes().zip(shape.bytes()).all(fits).then_some(rest)
}

/// What follows `prefix` at the start of `line`, where any number stands for any other.
fn strip_alike<'a>(mut line: &'a str, mut prefix: &str) -> Option<&'a str> {
    loop {
        let same = line.bytes().zip(prefix.bytes());
        let same = same.take_while(|(a, b)| a == b && !a.is_ascii_digit()).count();
        (line, prefix) = (line.get(same..)?, prefix.get(same..)?);
        if prefix.is_empty() || (line.is_empty() && is_blank(prefix)) {
            return Some(line);
        }
        let (ours, theirs) = (digits(line), digits(prefix));
        if ours == 0 || theirs == 0 {
            return None;
        }
        (line, prefix) = (&line[ours..], &prefix[theirs..]);
    }
}
