//! The audit and its two commands, driven through the binary. The frameworks need Python 3.11.

#![cfg(feature = "cli")]

mod broken;
mod command;
mod excuses;
mod honest;
mod inject;
mod jax;
mod libraries;
mod messages;
mod new;
mod owners;
mod readings;
mod runs;
#[path = "../support/mod.rs"]
mod support;
mod table;
mod witness;
