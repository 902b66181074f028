//! A trace as a short traceback. Snapshots store this text, so a change to it is a new format.

use std::borrow::Cow;
use std::fmt::{self, Display, Formatter};

use super::{Frame, Mark, Trace};

/// Equal frames in a row are spelled out up to this many, and counted beyond it.
const SHOWN_REPEATS: usize = 3;

/// `text` with control characters spelled out, so that it stays one line and moves no cursor.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| c.is_control() && c != '\t';
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut spelled = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) {
            spelled.extend(c.escape_default());
        } else {
            spelled.push(c);
        }
    }
    Cow::Owned(spelled)
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(self.file.as_deref().unwrap_or("<no file>")))?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if let Some(function) = &self.function {
            let awaited = if self.is_async { "async " } else { "" };
            let constructed = if self.is_constructor { "new " } else { "" };
            write!(f, ", in {awaited}{constructed}{}", printable(function))?;
        }
        match self.mark {
            Some(Mark::Converted) => f.write_str("  *"),
            Some(Mark::Allowlisted) => f.write_str("  **"),
            None => Ok(()),
        }
    }
}

impl Display for Trace {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Indented { f, depth: 0 }.chain(self)
    }
}

struct Indented<'a, 'f> {
    f: &'a mut Formatter<'f>,
    depth: usize,
}

impl Indented<'_, '_> {
    fn line(&mut self, text: impl Display) -> fmt::Result {
        writeln!(self.f, "{:1$}{text}", "", self.depth * 4)
    }

    /// Later lines get a margin, so that no message can pass for a frame or a merge marker.
    fn paragraph(&mut self, label: &str, text: &str) -> fmt::Result {
        let mut lines = text.trim_end().lines();
        let first = format!("{label}: {}", lines.next().unwrap_or_default());
        self.line(printable(first.trim_end()))?;
        lines.try_for_each(|line| self.line(printable(format!("  | {line}").trim_end())))
    }

    fn chain(&mut self, mut trace: &Trace) -> fmt::Result {
        loop {
            self.error(trace)?;
            let (heading, earlier) = match (&trace.cause, &trace.context) {
                (Some(cause), context) => {
                    if let Some(context) = context {
                        self.nested("While handling:", context)?;
                    }
                    ("Caused by:", cause)
                }
                (None, Some(context)) => ("While handling:", context),
                (None, None) => return Ok(()),
            };
            writeln!(self.f)?;
            self.line(heading)?;
            trace = earlier;
        }
    }

    fn error(&mut self, trace: &Trace) -> fmt::Result {
        if !trace.frames.is_empty() {
            self.line("Traceback (most recent call last):")?;
        }
        for run in trace.frames.chunk_by(|a, b| a == b) {
            let shown = if run.len() > SHOWN_REPEATS { 1 } else { run.len() };
            for frame in &run[..shown] {
                self.frame("  ", frame)?;
            }
            if shown < run.len() {
                self.line(format_args!("  [repeated {} more times]", run.len() - shown))?;
            }
        }
        match (&trace.kind, trace.message.is_empty()) {
            (Some(kind), true) => self.line(printable(kind))?,
            (kind, false) => {
                self.paragraph(kind.as_deref().unwrap_or("message"), &trace.message)?
            }
            (None, true) => {}
        }
        if let Some(location) = &trace.location {
            self.frame("location: ", location)?;
        }
        if let Some(name) = &trace.name {
            self.paragraph("name", name)?;
        }
        for note in &trace.notes {
            self.paragraph("note", note)?;
        }
        for stack in &trace.embedded {
            self.nested("In the message:", stack)?;
        }
        for (index, member) in trace.members.iter().enumerate() {
            self.nested(&format!("Member {}:", index + 1), member)?;
        }
        Ok(())
    }

    fn frame(&mut self, label: &str, frame: &Frame) -> fmt::Result {
        self.line(format_args!("{label}{frame}"))?;
        let mut source = frame.source.iter().filter(|text| !text.is_empty());
        source.try_for_each(|source| self.line(format_args!("    {}", printable(source))))
    }

    fn nested(&mut self, heading: &str, trace: &Trace) -> fmt::Result {
        self.line(heading)?;
        self.depth += 1;
        self.chain(trace)?;
        self.depth -= 1;
        Ok(())
    }
}
