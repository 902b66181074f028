//! The command line: a thin front on the engine.

mod origin;
mod parse;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};

/// Tests that a framework cuts its own frames out of a traceback, and nothing else.
#[derive(Parser)]
#[command(name = "trytrace", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Find the traces in any text
    Parse(parse::Args),
    /// Show where each statement of a Python file stands
    Origin(origin::OriginArgs),
    /// Build a source map between two Python files
    Map(origin::MapArgs),
}

/// How the commands that print data print it.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum DataFormat {
    /// For people
    #[default]
    Human,
    /// JSON Lines
    Json,
}

/// A command's verdict. `Err` means that it could not check, and exits with 2.
type Exit = Result<ExitCode, Box<dyn std::error::Error>>;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let exit = match Cli::parse().command {
        Command::Parse(args) => parse::run(args),
        Command::Origin(args) => origin::origin(args),
        Command::Map(args) => origin::map(args),
    };
    exit.unwrap_or_else(|error| {
        let closed_pipe = error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
        if closed_pipe {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
