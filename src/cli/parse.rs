//! `trytrace parse`.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use clap::builder::PossibleValuesParser;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{DataFormat, Exit};
use crate::parse::{self, Scanner};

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
            printer.read_all(decoded(file), unreadable)?
        }
        Some(pipe) => printer.follow(decoded(pipe), unreadable)?,
        None => printer.follow(decoded(io::stdin()), unreadable)?,
    }
    printer.scanner.close();
    printer.print_ready()?;
    printer.out.flush()?;
    if printer.count == 0 && args.format == DataFormat::Human {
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
        mut file: impl Read,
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
        while let Some(found) = self.scanner.pop() {
            if self.args.format == DataFormat::Json {
                serde_json::to_writer(&mut self.out, &found)?;
                self.out.write_all(b"\n")?;
            } else {
                let gap = if self.count > 0 { "\n" } else { "" };
                writeln!(self.out, "{gap}{}", found.trace.to_string().trim_end())?;
            }
            self.count += 1;
        }
        for omission in self.scanner.take_omissions() {
            self.out.flush()?;
            eprintln!("warning: {omission}");
        }
        Ok(())
    }
}

/// `input` as UTF-8, also if a byte order mark says that it is UTF-16, as PowerShell's `>` writes it.
fn decoded<R: Read>(input: R) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input)
}

fn read_some(input: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match input.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
