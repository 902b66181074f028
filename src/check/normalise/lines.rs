//! Takes line numbers out of a message, since any edit above the failure moves them.

use crate::language::Language;

/// How a message goes from a file's name to its line, after any closing quote.
const LEADS: &[&str] = &[":", ", line ", " line ", ", at line ", " at line ", " on line "];

/// `page.tsx:12:3` as `page.tsx:[line]`, and `"a.py", line 3` as `"a.py", line [line]`.
pub(super) fn without_line_numbers(text: &str) -> String {
    let (mut plain, mut at) = (String::with_capacity(text.len()), 0);
    while let Some(start) = text[at..].find(|c: char| c.is_ascii_digit()).map(|found| at + found) {
        let end = start + digits(&text[start..]);
        plain += &text[at..start];
        at = end;
        match column_mark(&text[..start]) {
            Some(mark) => {
                plain += "[line]";
                let column = text[end..].strip_prefix(mark).map_or(0, digits);
                at += if column > 0 { column + 1 } else { 0 };
            }
            None => plain += &text[start..end],
        }
    }
    plain + &text[at..]
}

/// If a number after `before` is a line, the character that would set off its column.
fn column_mark(before: &str) -> Option<char> {
    // TypeScript and TensorFlow write `src/page.ts(12,3)`. Without the folder, `job.go(3)` is a call.
    let (name, mark) = match before.strip_suffix('(') {
        Some(name) => (source_file(name).filter(|file| file.contains(['/', '\\']))?, ','),
        None => (LEADS.iter().find_map(|lead| source_file(before.strip_suffix(lead)?))?, ':'),
    };
    // In `https://docs.rs:443` the ending is a domain, and the number a port.
    let is_host = name.rsplit_once('/').is_some_and(|(start, _)| start.ends_with(":/"));
    (!is_host).then_some(mark)
}

/// The end of the last word in `text`, if that names a file in some language.
fn source_file(text: &str) -> Option<&str> {
    // The limit keeps a long text with no spaces from being searched again for each number.
    const LONGEST: usize = 256;
    let text = text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST))..]
        .trim_end_matches(['"', '\'', '`']);
    let word = text.rsplit(char::is_whitespace).next()?;
    Language::of_file(word).map(|_| word)
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// Cuts each listing of code, as Jest and Babel print one, down to the line that it points at.
///
/// ```text
///    9 | function total() {
/// > 10 |   return sum(items);      becomes      > [line] |   return sum(items);
///      |          ^
/// ```
pub(super) fn without_listings(text: &str) -> String {
    fn row(line: &str) -> Option<(bool, &str)> {
        let (margin, code) = line.split_once('|')?;
        let pointed_at = margin.trim_start().strip_prefix('>');
        let number = pointed_at.unwrap_or(margin).trim();
        let is_margin = margin.ends_with(' ') && digits(number) == number.len();
        is_margin.then_some((pointed_at.is_some() && !number.is_empty(), code))
    }
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut plain = String::with_capacity(text.len());
    for block in lines.chunk_by(|a, b| row(a).is_some() == row(b).is_some()) {
        let before = plain.len();
        for (_, code) in block.iter().filter_map(|line| row(line)).filter(|(is_shown, _)| *is_shown)
        {
            plain.extend(["> [line] |", code]);
        }
        if plain.len() == before {
            plain.extend(block.iter().copied());
        }
    }
    plain
}
