//! No bytes make the scanner panic, and it finds the same in pieces as in the whole.
//!
//! `FORMAT=NAME` keeps it to one format.
#![no_main]

use std::sync::LazyLock;

use trytrace::parse::{Found, Omission, Scanner};

static FORMAT: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("FORMAT").ok());

fn scan(bytes: &[u8], piece: usize, pause: bool) -> (Vec<Found>, Vec<Omission>) {
    let mut scanner = match &*FORMAT {
        Some(name) => Scanner::only(name).expect("FORMAT names a built-in format"),
        None => Scanner::new(),
    };
    let mut found = Vec::new();
    for piece in bytes.chunks(piece) {
        scanner.push(piece);
        if pause {
            scanner.pause();
        }
        found.extend(std::iter::from_fn(|| scanner.pop()));
    }
    scanner.close();
    found.extend(std::iter::from_fn(|| scanner.pop()));
    (found, scanner.take_omissions())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let piece = 1 + bytes.len() / (2 + bytes.len() % 5);
    assert!(scan(bytes, piece, false) == scan(bytes, usize::MAX, false));
    // A pause may change the result, so this checks only that it ends.
    scan(bytes, piece, true);
});
