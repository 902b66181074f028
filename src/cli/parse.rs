//! `trytrace parse`.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use clap::builder::PossibleValuesParser;
use serde::Serialize;

use super::{DataFormat, Exit};
use crate::parse::{self, Found, Scanner};
use crate::{Frame, Trace};

const CHUNK: usize = 128 << 10;

/// A trace that could have ended is printed once the input has been silent for this long...
const SILENCE: Duration = Duration::from_millis(500);

/// ...or once it has only trickled for this long.
const TRICKLE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The text to read; standard input if absent or `-`
    file: Option<PathBuf>,
    /// Look for this format only
    #[arg(long, value_name = "FORMAT", value_parser = PossibleValuesParser::new(parse::format_names()))]
    from: Option<String>,
    /// How to print the traces
    #[arg(long, value_enum, default_value_t)]
    format: DataFormat,
    /// Print JSON with each trace's format and everything known of its frames
    #[arg(long)]
    detail: bool,
}

pub(super) fn run(args: Args) -> Exit {
    let mut printer = Printer {
        scanner: args.from.as_deref().and_then(Scanner::only).unwrap_or_default(),
        out: BufWriter::with_capacity(CHUNK, io::stdout().lock()),
        args: &args,
        count: 0,
    };
    let path = args.file.as_deref().filter(|path| *path != Path::new("-"));
    let name = path.map_or("standard input".into(), Path::to_string_lossy);
    let unreadable = |error: io::Error| io::Error::other(format!("cannot read {name}: {error}"));
    match path.map(File::open).transpose().map_err(unreadable)? {
        Some(file) if file.metadata().is_ok_and(|about| about.is_file()) => {
            printer.read_all(file, unreadable)?
        }
        Some(pipe) => printer.follow(pipe, unreadable)?,
        None => printer.follow(io::stdin(), unreadable)?,
    }
    printer.scanner.close();
    printer.print_ready()?;
    printer.out.flush()?;
    if printer.count == 0 && args.format == DataFormat::Human && !args.detail {
        eprintln!("no trace found in {name}");
    }
    Ok(ExitCode::from(u8::from(printer.count == 0)))
}

struct Printer<'a> {
    scanner: Scanner,
    out: BufWriter<io::StdoutLock<'static>>,
    args: &'a Args,
    count: usize,
}

impl Printer<'_> {
    fn read_all(
        &mut self,
        mut file: File,
        unreadable: impl Fn(io::Error) -> io::Error,
    ) -> io::Result<()> {
        let mut buffer = vec![0; CHUNK];
        while let length @ 1.. = read_some(&mut file, &mut buffer).map_err(&unreadable)? {
            self.scanner.push(&buffer[..length]);
            self.print_ready()?;
        }
        Ok(())
    }

    /// Reads input that may stay open. A thread does the waiting, so that a silence can be noticed.
    fn follow(
        &mut self,
        mut input: impl Read + Send + 'static,
        unreadable: impl Fn(io::Error) -> io::Error,
    ) -> io::Result<()> {
        let (sender, chunks) = mpsc::sync_channel(8);
        std::thread::spawn(move || {
            let mut buffer = vec![0; CHUNK];
            loop {
                let chunk =
                    read_some(&mut input, &mut buffer).map(|length| buffer[..length].to_vec());
                if chunk.as_ref().is_ok_and(Vec::is_empty) || sender.send(chunk).is_err() {
                    break;
                }
            }
        });
        let (mut waited, mut held) = (Duration::ZERO, 0);
        loop {
            let chunk = match chunks.try_recv() {
                Ok(chunk) => Ok(chunk),
                Err(_) => {
                    self.out.flush()?;
                    let start = Instant::now();
                    let chunk = chunks.recv_timeout(SILENCE.min(TRICKLE.saturating_sub(waited)));
                    waited += start.elapsed();
                    chunk
                }
            };
            match chunk {
                Ok(chunk) => self.scanner.push(&chunk.map_err(&unreadable)?),
                Err(RecvTimeoutError::Timeout) => {
                    self.scanner.pause();
                    waited = Duration::ZERO;
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            self.print_ready()?;
            let held_before = std::mem::replace(&mut held, self.scanner.position());
            if held != held_before {
                waited = Duration::ZERO;
            }
        }
    }

    fn print_ready(&mut self) -> io::Result<()> {
        while let Some(Found { format, trace }) = self.scanner.pop() {
            if self.args.detail {
                serde_json::to_writer(&mut self.out, &Detail { format, trace: &trace })?;
                self.out.write_all(b"\n")?;
            } else if self.args.format == DataFormat::Json {
                Shape::of(format).write_trace(&mut self.out, &trace)?;
                self.out.write_all(b"\n")?;
            } else {
                let gap = if self.count > 0 { "\n" } else { "" };
                writeln!(self.out, "{gap}{}", trace.to_string().trim_end())?;
            }
            self.count += 1;
        }
        Ok(())
    }
}

fn read_some(input: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match input.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

#[derive(Serialize)]
struct Detail<'a> {
    format: &'a str,
    #[serde(flatten)]
    trace: &'a Trace,
}

/// Which keys a format's JSON has.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// Frames have their source and column, where the text shows them.
    Full,
    /// As `Full`, and every frame has a mark.
    Marked,
    /// Frames have a file, line and function only, and an empty message is `null`.
    Brief,
    /// As `Full`, with no type or message.
    Location,
}

impl Shape {
    fn of(format: &str) -> Self {
        match format {
            "python" | "v8" | "rust" => Shape::Full,
            "autograph" => Shape::Marked,
            "mlir" => Shape::Location,
            _ => Shape::Brief,
        }
    }

    fn write_trace(self, out: &mut impl Write, trace: &Trace) -> io::Result<()> {
        out.write_all(b"{")?;
        if self != Shape::Location {
            let message =
                Some(&trace.message).filter(|message| self != Shape::Brief || !message.is_empty());
            field(out, "\"type\":", &trace.kind)?;
            field(out, ",\"message\":", &message)?;
            out.write_all(b",")?;
        } else if trace.name.is_some() {
            field(out, "\"name\":", &trace.name)?;
            out.write_all(b",")?;
        }
        list(out, "\"frames\":[", &trace.frames, |out, frame| self.write_frame(out, frame))?;
        if !trace.notes.is_empty() {
            field(out, ",\"notes\":", &trace.notes)?;
        }
        for (key, earlier) in [(",\"cause\":", &trace.cause), (",\"context\":", &trace.context)] {
            if let Some(earlier) = earlier {
                out.write_all(key.as_bytes())?;
                self.write_trace(out, earlier)?;
            }
        }
        if !trace.members.is_empty() {
            list(out, ",\"members\":[", &trace.members, |out, member| {
                self.write_trace(out, member)
            })?;
        }
        out.write_all(b"}")
    }

    fn write_frame(self, out: &mut impl Write, frame: &Frame) -> io::Result<()> {
        field(out, "{\"file\":", &frame.file)?;
        field(out, ",\"line\":", &frame.line)?;
        field(out, ",\"function\":", &frame.function)?;
        if self != Shape::Brief {
            optional_field(out, ",\"source\":", &frame.source)?;
            optional_field(out, ",\"column\":", &frame.column)?;
        }
        if self == Shape::Marked {
            field(out, ",\"mark\":", &frame.mark)?;
        }
        out.write_all(b"}")
    }
}

fn field(out: &mut impl Write, key: &str, value: &impl Serialize) -> io::Result<()> {
    out.write_all(key.as_bytes())?;
    Ok(serde_json::to_writer(out, value)?)
}

fn optional_field(
    out: &mut impl Write,
    key: &str,
    value: &Option<impl Serialize>,
) -> io::Result<()> {
    value.as_ref().map_or(Ok(()), |value| field(out, key, value))
}

fn list<W: Write, T>(
    out: &mut W,
    opening: &str,
    items: &[T],
    write: impl Fn(&mut W, &T) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(opening.as_bytes())?;
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        write(out, item)?;
    }
    out.write_all(b"]")
}
