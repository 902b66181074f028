//! `trytrace origin` and `trytrace map`.

use std::error::Error;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;

use super::{DataFormat, Exit};
use crate::origin::{Origin, PythonSource, SourceMap};

/// How much of a source line `map` shows people. Many generated lines may come from one long line.
const MAX_SHOWN: usize = 120;

#[derive(clap::Args)]
pub(super) struct OriginArgs {
    /// A Python file
    file: PathBuf,
    /// How to print the rows
    #[arg(long, value_enum, default_value_t)]
    format: DataFormat,
}

#[derive(clap::Args)]
pub(super) struct MapArgs {
    /// The Python file as it was written
    original: PathBuf,
    /// The same program, as a tool printed it
    generated: PathBuf,
    /// How to print the rows
    #[arg(long, value_enum, default_value_t)]
    format: DataFormat,
    /// Print a Source Map v3 instead, to be saved beside GENERATED
    #[arg(long, conflicts_with = "format")]
    v3: bool,
}

/// What the JSON of both commands says about an origin.
#[derive(Serialize)]
struct OriginRow<'a> {
    line: u32,
    column: u32,
    function: Option<&'a str>,
    source: Option<&'a str>,
}

#[derive(Serialize)]
struct StatementRow<'a> {
    #[serde(flatten)]
    place: OriginRow<'a>,
    comment: Option<&'a str>,
}

#[derive(Serialize)]
struct MapRow<'a> {
    file: &'a str,
    line: u32,
    origin: OriginInFile<'a>,
}

#[derive(Serialize)]
struct OriginInFile<'a> {
    file: Option<&'a str>,
    #[serde(flatten)]
    place: OriginRow<'a>,
}

impl<'a> From<&'a Origin> for OriginRow<'a> {
    fn from(origin: &'a Origin) -> Self {
        OriginRow {
            line: origin.line(),
            column: origin.column(),
            function: origin.function(),
            source: origin.source(),
        }
    }
}

pub(super) fn origin(args: OriginArgs) -> Exit {
    let source = read(&args.file)?;
    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        DataFormat::Json => {
            for origin in source.statements() {
                write_json(
                    &mut out,
                    &StatementRow { place: (&origin).into(), comment: origin.comment() },
                )?;
            }
        }
        DataFormat::Human => {
            let rows = source.statements().map(|origin| {
                let place = format!("{}:{}", origin.line(), origin.column());
                [
                    place,
                    origin.function().unwrap_or("-").into(),
                    origin.source().unwrap_or("").into(),
                ]
            });
            write_table(&mut out, ["line:column", "function", "source"], rows)?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn map(args: MapArgs) -> Exit {
    let map = match SourceMap::between(&read(&args.original)?, &read(&args.generated)?) {
        Ok(map) => map,
        Err(difference) => {
            eprintln!("{difference}");
            return Ok(ExitCode::FAILURE);
        }
    };
    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        _ if args.v3 => writeln!(out, "{}", map.to_v3(&args.generated.to_string_lossy()))?,
        DataFormat::Json => {
            for (file, line, origin) in map.iter() {
                let origin = OriginInFile { file: origin.file(), place: origin.into() };
                write_json(&mut out, &MapRow { file, line, origin })?;
            }
        }
        DataFormat::Human => {
            let rows = map.iter().map(|(_, line, origin)| {
                let source = origin.source().unwrap_or("");
                let shown = &source[..source.floor_char_boundary(MAX_SHOWN)];
                [
                    line.to_string(),
                    format!("{}:{}", origin.line(), origin.column()),
                    origin.function().unwrap_or("-").into(),
                    format!("{shown}{}", if shown.len() < source.len() { "..." } else { "" }),
                ]
            });
            write_table(&mut out, ["generated", "original", "function", "source"], rows)?;
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn read(path: &Path) -> Result<PythonSource, Box<dyn Error>> {
    let name = path.to_string_lossy();
    let text = fs::read_to_string(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    let source = PythonSource::parse(&text).in_file(&name);
    match source.syntax_error() {
        Some(error) => Err(format!("{name}:{error}").into()),
        None => Ok(source),
    }
}

fn write_json(out: &mut impl Write, row: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, row)?;
    writeln!(out)
}

/// Writes aligned columns. The last one is source code, and may be of any width.
fn write_table<const N: usize>(
    out: &mut impl Write,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    /// One very long name does not widen every row.
    const MAX_WIDTH: usize = 40;
    let rows: Vec<_> = [headings.map(String::from)].into_iter().chain(rows).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count().min(MAX_WIDTH)).max();
    let widths: Vec<usize> = (0..N - 1).filter_map(width).collect();
    for row in &rows {
        for (cell, width) in row.iter().zip(&widths) {
            write!(out, "{cell:width$}  ")?;
        }
        writeln!(out, "{}", row[N - 1])?;
    }
    Ok(())
}
