//! `trytrace origin` and `trytrace map`.

use super::Exit;

#[derive(clap::Args)]
pub(super) struct OriginArgs {}

#[derive(clap::Args)]
pub(super) struct MapArgs {}

pub(super) fn origin(_args: OriginArgs) -> Exit {
    Err("`origin` is not built yet".into())
}

pub(super) fn map(_args: MapArgs) -> Exit {
    Err("`map` is not built yet".into())
}
