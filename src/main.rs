//! The `trytrace` command.

fn main() -> std::process::ExitCode {
    trytrace::cli::main()
}
