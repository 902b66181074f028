//! Function names, without what changes from one build or one printer to the next.

/// A symbol without its address, its hash and its crate marks, as the short backtrace prints it:
/// `0x5fd1 - core[c1f1]::panicking::panic_fmt::h79b5174d33de4225` is `core::panicking::panic_fmt`.
pub(super) fn function(symbol: &str) -> Option<String> {
    let symbol = symbol.trim_ascii();
    let symbol = after_address(symbol).unwrap_or(symbol);
    // color-eyre prints `<unknown>` in place of a hash that the symbol does not have.
    let mut rest = symbol.strip_suffix("<unknown>").unwrap_or_else(|| without_hash(symbol));
    if matches!(rest, "" | "<unresolved>") {
        return None;
    }
    let mut name = String::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'[', rest.as_bytes()) {
        let (before, inside) = (&rest[..at], &rest[at + 1..]);
        // A mark follows a crate's name, which tells it from a slice such as `&[f32]`.
        let after_mark = inside[hex_digits(inside)..].strip_prefix(']');
        let after_mark = after_mark.filter(|_| before.ends_with(is_word) && hex_digits(inside) > 0);
        name.push_str(if after_mark.is_some() { before } else { &rest[..=at] });
        rest = after_mark.unwrap_or(inside);
    }
    name.push_str(rest);
    Some(if name.contains(['<', '[']) { without_constant_types(&name) } else { name })
}

/// What follows `0x55ad2883071b - `, or color-backtrace's `app:0x0001f3a0 - `.
pub(super) fn after_address(symbol: &str) -> Option<&str> {
    let (address, rest) = symbol.split_once(" - ").unwrap_or((symbol, ""));
    let digits = address.rsplit(':').next()?.strip_prefix("0x")?;
    (hex_digits(digits) == digits.len()).then_some(rest)
}

/// A symbol without its final `::h` and 16 hex digits.
fn without_hash(symbol: &str) -> &str {
    let split = symbol.len().checked_sub(16).and_then(|at| symbol.split_at_checked(at));
    let name = split
        .filter(|(_, hash)| hex_digits(hash) == 16)
        .and_then(|(name, _)| name.strip_suffix("::h"));
    name.unwrap_or(symbol)
}

/// Under v0 mangling, the full backtrace prints `[u8; 2usize]` where the short one has `[u8; 2]`.
fn without_constant_types(name: &str) -> String {
    let mut plain = String::with_capacity(name.len());
    for piece in name.split_inclusive(|c| !is_word(c)) {
        let word = piece.trim_end_matches(|c| !is_word(c));
        let is_number = word.starts_with(|c: char| c.is_ascii_digit());
        let suffix = word.find(['i', 'u']).filter(|_| is_number);
        plain.extend([&word[..suffix.unwrap_or(word.len())], &piece[word.len()..]]);
    }
    plain
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn hex_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_hexdigit).count()
}
