//! The command line: a thin front on the engine.

mod audit;
mod debug;
mod execute;
mod new;
mod origin;
mod parse;
mod reporter;
mod run;
mod schema;
mod serve;
mod single;
mod snapshots;
mod watch;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

/// Tests that a framework cuts its own frames out of a traceback, and nothing else.
#[derive(Parser)]
#[command(name = "trytrace", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run cases
    Run(run::Args),
    /// Audit bare programs, with no case file and no snapshot
    Audit(audit::Args),
    /// Write a case from what a program does now
    New(new::Args),
    /// Run cases, and rerun what an edit affects
    Watch(watch::Args),
    /// Run one test's program on the terminal, where a debugger works
    Debug(debug::Args),
    /// Look at each pending snapshot, and accept or reject it
    Review(snapshots::Scope),
    /// Accept every pending snapshot
    Accept(snapshots::Scope),
    /// Delete every pending snapshot
    Reject(snapshots::Scope),
    /// Delete the snapshots that no case uses
    Prune(snapshots::Prune),
    /// Find the traces in any text
    Parse(parse::Args),
    /// Show where each statement of a Python file stands
    Origin(origin::OriginArgs),
    /// Build a source map between two Python files
    Map(origin::MapArgs),
    /// Print the JSON Schema of a case file
    Schema,
    /// Judge records for the Python package, over JSON lines
    #[command(hide = true)]
    Serve,
    /// Print completions for a shell
    Completions {
        #[arg(value_enum)]
        shell: clap_complete::Shell,
    },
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
    reporter::void_old_junit(std::env::args_os());
    let exit = match Cli::parse().command {
        Command::Run(args) => run::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::New(args) => new::run(&args),
        Command::Watch(args) => watch::run(&args),
        Command::Debug(args) => debug::run(&args),
        Command::Review(args) => snapshots::review(&args),
        Command::Accept(args) => snapshots::accept(&args),
        Command::Reject(args) => snapshots::reject(&args),
        Command::Prune(args) => snapshots::prune(&args),
        Command::Schema => print(schema::text().as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "trytrace", &mut script);
            print(&script)
        }
        Command::Serve => serve::run(),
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
        // There is nowhere left to report a failure to write this.
        let _ = writeln!(io::stderr(), "error: {}", crate::report::inert(&error.to_string()));
        ExitCode::from(2)
    })
}

fn print(bytes: &[u8]) -> Exit {
    io::stdout().write_all(bytes)?;
    Ok(ExitCode::SUCCESS)
}
