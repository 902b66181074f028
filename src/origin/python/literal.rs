//! One spelling for each literal, so that `0x10` equals `16` and `'a' "b"` equals `"ab"`.

use std::fmt::Write;

/// The value of an integer, a float or an imaginary number.
pub(super) fn number(text: &str) -> String {
    let text = text.replace('_', "").to_ascii_lowercase();
    let radix = match text.get(..2) {
        Some("0x") => Some(16),
        Some("0o") => Some(8),
        Some("0b") => Some(2),
        _ => None,
    };
    if let Some(radix) = radix {
        return decimal(&text[2..], radix).unwrap_or(text);
    }
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return decimal(&text, 10).unwrap_or(text);
    }
    let real = text.trim_end_matches('j');
    match real.parse::<f64>() {
        Ok(value) => format!("{value:?}{}", &text[real.len()..]),
        Err(_) => text,
    }
}

/// An integer of any base in base ten, unless it is too long to convert quickly.
fn decimal(digits: &str, radix: u32) -> Option<String> {
    /// CPython's own limit on converting integers, for the same reason.
    const MAX_DIGITS: usize = 4_300;
    const LIMB: u64 = 1_000_000_000;
    if digits.len() > MAX_DIGITS {
        return None;
    }
    let mut limbs = vec![0];
    for digit in digits.chars() {
        let mut carry = u64::from(digit.to_digit(radix)?);
        for limb in &mut limbs {
            let value = *limb * u64::from(radix) + carry;
            (*limb, carry) = (value % LIMB, value / LIMB);
        }
        limbs.extend((carry > 0).then_some(carry));
    }
    let mut text = limbs.pop()?.to_string();
    for limb in limbs.iter().rev() {
        write!(text, "{limb:09}").ok()?;
    }
    Some(text)
}

/// What a string's prefix says about its text.
#[derive(Clone, Copy)]
pub(super) struct Prefix {
    is_raw: bool,
    has_fields: bool,
    /// `string`, `bytes` or `template`.
    pub(super) kind: &'static str,
}

impl Prefix {
    /// `opening` is the prefix with its quotes.
    pub(super) fn of(opening: &str) -> Self {
        Prefix {
            is_raw: opening.contains(['r', 'R']),
            has_fields: opening.contains(['f', 'F', 't', 'T']),
            kind: match (opening.contains(['b', 'B']), opening.contains(['t', 'T'])) {
                (true, _) => "bytes",
                (_, true) => "template",
                _ => "string",
            },
        }
    }

    /// Appends what `text` stands for, with each brace doubled to tell it from a field's.
    pub(super) fn decode(self, mut text: &str, value: &mut String) {
        while let Some(first) = text.chars().next() {
            let (character, length) = match text.as_bytes() {
                [b'\r', b'\n', ..] => (Some('\n'), 2),
                [b'{', b'{', ..] | [b'}', b'}', ..] if self.has_fields => (Some(first), 2),
                [b'\\', ..] if !self.is_raw => self.escape(&text[1..]).unwrap_or((Some('\\'), 1)),
                _ => (Some(first), first.len_utf8()),
            };
            value.extend(character);
            value.extend(character.filter(|c| matches!(c, '{' | '}')));
            text = &text[length..];
        }
    }

    /// What the escape after a backslash gives, and its length with the backslash.
    fn escape(self, text: &str) -> Option<(Option<char>, usize)> {
        let code = |start: usize, end: usize, radix: u32| {
            let code = u32::from_str_radix(text.get(start..end)?, radix).ok()?;
            Some((Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)), end + 1))
        };
        let character = match text.chars().next()? {
            '\n' | '\r' => return Some((None, 2 + usize::from(text.starts_with("\r\n")))),
            '0'..='7' => {
                let digits = text.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte));
                return code(0, digits.count(), 8);
            }
            'x' => return code(1, 3, 16),
            'u' if self.kind != "bytes" => return code(1, 5, 16),
            'U' if self.kind != "bytes" => return code(1, 9, 16),
            'a' => '\x07',
            'b' => '\x08',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            literal @ ('\\' | '\'' | '"') => literal,
            _ => return None,
        };
        Some((Some(character), 2))
    }
}
