//! The shipped cases, run as a downstream crate would run its own.

fn main() -> std::process::ExitCode {
    trytrace::Suite::new("cases").run()
}
