//! `trytrace parse`.

use super::{DataFormat, Exit};

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: DataFormat,
}

pub(super) fn run(_args: Args) -> Exit {
    Err("`parse` is not built yet".into())
}
