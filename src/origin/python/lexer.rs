//! Python's lexical layer: comments, strings, line joining and indentation.
//!
//! tree-sitter's grammar is loose about these. It rejects a dedented line inside brackets and some
//! format specifiers, accepts a wrong indent, and takes quadratic time over a run of comments. So
//! it is given a plain copy of the source, in which every token keeps its offset, but:
//!
//! - each logical line is one line, indented one space a level, and there are no comments;
//! - the text of each string is filler;
//! - a few tokens that the grammar would misread have a [`stand_in`].

use std::ops::Range;

use super::Mistake;

const FILLER: u8 = b'_';
/// CPython stops at 100 levels. tree-sitter keeps the indents in a buffer of a fixed size, which
/// overflows not far above 300.
const MAX_INDENTS: usize = 300;

#[derive(Default)]
pub(super) struct Lexed {
    pub(super) plain: Vec<u8>,
    /// The text of each comment, after its `#`.
    pub(super) comments: Vec<Range<usize>>,
    /// Where each top-level statement starts, with its decorators.
    pub(super) top_level: Vec<usize>,
    pub(super) mistakes: Vec<Mistake>,
}

/// Something that has been opened and not yet closed.
#[derive(Clone, Copy)]
enum Open {
    Bracket,
    /// The `[` after the name of a function, a class or a type alias.
    TypeParameters,
    /// The `{` of a replacement field, up to its format specifier.
    Field(Quote),
    String(Quote),
    FormatSpecifier(Quote),
}

#[derive(Clone, Copy)]
struct Quote {
    delimiter: &'static [u8],
    is_raw: bool,
    has_fields: bool,
}

struct Lexer<'a> {
    source: &'a [u8],
    at: usize,
    open: Vec<(usize, Open)>,
    /// The width of each indent in force, outermost first.
    indents: Vec<usize>,
    lexed: Lexed,
}

/// `is_fragment` lets the whole source be indented.
pub(super) fn lex(source: &str, is_fragment: bool) -> Lexed {
    let mut lexer = Lexer {
        source: source.as_bytes(),
        at: 0,
        open: Vec::new(),
        indents: if is_fragment { Vec::new() } else { vec![0] },
        lexed: Lexed { plain: source.into(), ..Lexed::default() },
    };
    let mut last = LogicalLine::default();
    while let Some(width) = lexer.skip_to_code() {
        last = lexer.statement_line(width, &last);
    }
    if last.opens_block {
        lexer.mistake(last.start, "expected an indented block");
    }
    lexer.lexed
}

/// What the next line has to know of a logical line, such as that `if x:` needs an indent after it.
#[derive(Default)]
struct LogicalLine {
    start: usize,
    level: usize,
    is_decorator: bool,
    is_compound: bool,
    opens_block: bool,
}

impl<'a> Lexer<'a> {
    /// Reads a logical line with an indent of this width, and checks how it follows the last.
    fn statement_line(&mut self, width: usize, last: &LogicalLine) -> LogicalLine {
        let start = self.at;
        let level = self.indent(width, last.opens_block);
        let word = self.word_at(start);
        let is_clause = matches!(word, b"elif" | b"else" | b"except" | b"finally");
        if is_clause && level >= last.level && !last.is_compound {
            self.mistake(start, "this clause continues no statement");
        }
        if (level == 0 && !is_clause && !last.is_decorator) || self.lexed.top_level.is_empty() {
            self.lexed.top_level.push(start);
        }

        self.logical_line();
        let line = self.lexed.plain[start..self.at].trim_ascii_end();
        let is_compound = is_clause
            || matches!(
                word,
                b"async" | b"class" | b"def" | b"for" | b"if" | b"try" | b"while" | b"with"
            );
        let lacks_colon = is_compound && !line.contains(&b':');
        let opens_block = lacks_colon || line.ends_with(b":");
        if lacks_colon {
            self.mistake(start + line.len(), "expected `:`");
        }
        // `match` is a keyword only where it opens a block. In `match = 1` it is a name.
        if word == b"match" && !opens_block {
            self.lexed.plain[start] = FILLER;
        }
        LogicalLine {
            start,
            level,
            is_decorator: self.source[start] == b'@',
            is_compound,
            opens_block,
        }
    }

    /// Goes to the first token of the next logical line, and gives the width of its indent.
    fn skip_to_code(&mut self) -> Option<usize> {
        let mut width = 0;
        // Where a backslash splits the indent over lines, CPython takes the first that is not empty.
        let mut continued_width = None;
        loop {
            match self.rest() {
                // A tab can count as 1, since CPython refuses code whose meaning depends on its width.
                [b' ' | b'\t', ..] => width += 1,
                [b'\x0c', ..] => width = 0,
                [b'\n' | b'\r', ..] => (width, continued_width) = (0, None),
                [b'\\', b'\n' | b'\r', ..] => {
                    continued_width = continued_width.or((width > 0).then_some(width));
                    self.cover(1 + newline_length(&self.rest()[1..]), b' ');
                    continue;
                }
                [b'#', ..] => {
                    self.comment();
                    continue;
                }
                [] => return None,
                _ => return Some(continued_width.unwrap_or(width)),
            }
            self.cover(1, b' ');
        }
    }

    /// Starts a line of the plain copy for the token here, and gives its level.
    fn indent(&mut self, width: usize, opens_block: bool) -> usize {
        match self.indents.last() {
            None => self.indents.push(width),
            Some(&last) if width > last => match (opens_block, self.indents.len()) {
                (false, _) => self.mistake(self.at, "unexpected indent"),
                (true, MAX_INDENTS) => self.mistake(self.at, "too many levels of indentation"),
                (true, _) => self.indents.push(width),
            },
            Some(_) => {
                if opens_block {
                    self.mistake(self.at, "expected an indented block");
                }
                let level = self.indents.partition_point(|&outer| outer < width);
                if self.indents[level] != width {
                    self.mistake(self.at, "the indent matches no outer level");
                }
                self.indents.truncate(level + 1);
            }
        }
        let level = self.indents.len() - 1;
        if let Some(line_end) = self.at.checked_sub(level + 1) {
            self.lexed.plain[line_end] = b'\n';
        }
        level
    }

    /// Reads up to the line break that ends the logical line.
    fn logical_line(&mut self) {
        let mut previous: [&[u8]; 2] = [b"", b""];
        while let [byte, after @ ..] = self.rest() {
            match (byte, self.open.last().map(|(_, open)| *open)) {
                (_, Some(Open::String(quote))) => self.string_text(quote, false),
                (_, Some(Open::FormatSpecifier(quote))) => self.string_text(quote, true),
                (b'\n' | b'\r', None) => break,
                // `def` and `class` cannot stand inside brackets, so an unclosed `(` ends here and
                // does not spoil the rest of the file.
                (b'\n', _) if matches!(self.word_at(self.at + 1), b"def" | b"class") => break,
                (b' ' | b'\t' | b'\x0c' | b'\n' | b'\r', _) => self.cover(1, b' '),
                (b'\\', _) if newline_length(after) > 0 => {
                    self.cover(1 + newline_length(after), b' ')
                }
                (b'#', _) => self.comment(),
                _ => previous = [previous[1], self.token(previous)],
            }
        }
        match self.open.last() {
            Some(&(at, Open::Bracket | Open::TypeParameters)) => {
                self.mistake(at, "this bracket is never closed")
            }
            Some(&(at, _)) => self.mistake(at, "this string is never closed"),
            None => {}
        }
        self.open.clear();
    }

    /// Reads a word, a string's opening or one other character. `previous` are the two before it.
    fn token(&mut self, previous: [&[u8]; 2]) -> &'a [u8] {
        let start = self.at;
        let word = self.word_at(start);
        self.at += word.len();
        if let Some(quote) = Quote::opening(word, self.rest()) {
            self.open.push((start, Open::String(quote)));
            self.at += quote.delimiter.len();
        } else if word.is_empty() {
            self.punctuation(previous);
        }

        let token = &self.source[start..self.at];
        let in_type_parameters = matches!(self.open.last(), Some((_, Open::TypeParameters)));
        if let Some(stand_in) = stand_in(previous[1], token, self.rest(), in_type_parameters) {
            self.lexed.plain[start..self.at].fill(stand_in);
        }
        token
    }

    fn punctuation(&mut self, previous: [&[u8]; 2]) {
        let start = self.at;
        self.at += 1;
        let follows_declared_name =
            matches!(previous, [b"def" | b"class" | b"type", [name, ..]] if is_word_part(*name));
        match (self.source[start], self.open.last_mut().map(|(_, open)| open)) {
            (b'[', _) if follows_declared_name => self.open.push((start, Open::TypeParameters)),
            (b'(' | b'[' | b'{', _) => self.open.push((start, Open::Bracket)),
            (b')' | b']' | b'}', Some(_)) => _ = self.open.pop(),
            (b')' | b']' | b'}', None) => self.mistake(start, "this bracket closes nothing"),
            (b':', Some(open @ &mut Open::Field(quote))) => *open = Open::FormatSpecifier(quote),
            (b'`' | b'\\' | b'\0', _) => self.mistake(start, "invalid character"),
            _ => {}
        }
    }

    /// Reads the next piece of a string, or of a format specifier in one.
    fn string_text(&mut self, quote: Quote, in_specifier: bool) {
        let is_special =
            |byte: &u8| matches!(byte, b'\'' | b'"' | b'\\' | b'{' | b'}' | b'\n' | b'\r');
        let rest = self.rest();
        let length = match rest {
            [b'}', ..] if in_specifier => return self.close(1),
            _ if rest.starts_with(quote.delimiter) => return self.close(quote.delimiter.len()),
            [b'\n' | b'\r', ..] if quote.delimiter.len() == 1 && !in_specifier => {
                if let Some((start, _)) = self.open.pop() {
                    self.mistake(start, "this string is never closed");
                }
                return;
            }
            [b'{', b'{', ..] if !in_specifier => 2,
            [b'{', ..] if quote.has_fields => {
                self.open.push((self.at, Open::Field(quote)));
                self.at += 1;
                return;
            }
            [b'\\', b'N', b'{', ..] if !quote.is_raw => 3,
            [b'\\', b'{' | b'}', ..] => 1,
            [b'\\', escaped @ ..] => 1 + newline_length(escaped).max(1).min(escaped.len()),
            _ => rest.iter().position(is_special).unwrap_or(rest.len()).max(1),
        };
        self.cover(length, FILLER);
    }

    fn close(&mut self, length: usize) {
        self.open.pop();
        self.at += length;
    }

    fn comment(&mut self) {
        let length = memchr::memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
        self.lexed.comments.push(self.at + 1..self.at + length);
        self.cover(length, b' ');
    }

    /// Passes over `length` bytes, and writes `byte` for each in the plain copy.
    fn cover(&mut self, length: usize, byte: u8) {
        self.lexed.plain[self.at..self.at + length].fill(byte);
        self.at += length;
    }

    fn mistake(&mut self, at: usize, reason: &'static str) {
        self.lexed.mistakes.push(Mistake { at, reason });
    }

    fn word_at(&self, at: usize) -> &'a [u8] {
        let mut words = self.source[at..].split(|&byte| !is_word_part(byte));
        words.next().unwrap_or_default()
    }

    fn rest(&self) -> &'a [u8] {
        &self.source[self.at..]
    }
}

impl Quote {
    /// The string that opens with this prefix, if a quote starts `rest`.
    fn opening(prefix: &[u8], rest: &[u8]) -> Option<Quote> {
        let delimiters: [&[u8]; 4] = [b"'''", b"\"\"\"", b"'", b"\""];
        let delimiter = delimiters.into_iter().find(|delimiter| rest.starts_with(delimiter))?;
        let has = |letters: &[u8]| prefix.iter().any(|letter| letters.contains(letter));
        let is_prefix = prefix.iter().all(|letter| b"rRbBuUfFtT".contains(letter));
        is_prefix.then(|| Quote { delimiter, is_raw: has(b"rR"), has_fields: has(b"fFtT") })
    }
}

fn is_word_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// The length of the line break that starts `text`, or 0.
pub(super) fn newline_length(text: &[u8]) -> usize {
    match text {
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

/// The next byte that is not a space or a backslash continuation.
fn next_on_line(mut text: &[u8]) -> u8 {
    loop {
        text = match text {
            [b' ' | b'\t' | b'\x0c', rest @ ..] => rest,
            [b'\\', rest @ ..] if newline_length(rest) > 0 => &rest[newline_length(rest)..],
            _ => return text.first().copied().unwrap_or(b'\n'),
        };
    }
}

/// The byte to write over a token that the grammar would misread.
///
/// The tree takes its text from the source, so only the token's part in the syntax changes.
fn stand_in(previous: &[u8], token: &[u8], rest: &[u8], in_type_parameters: bool) -> Option<u8> {
    let next = next_on_line(rest);
    match (previous, token) {
        // The grammar takes `print` and `exec` for Python 2's statements, and `type(x).y = 1` for
        // a type alias.
        (_, b"print" | b"exec") => Some(FILLER),
        (_, b"type") if !is_word_part(next) => Some(FILLER),
        // The grammar lacks the default in `def f[T = int]`, so it is shown the bound `[T : int]`.
        (b"=" | b"!" | b"<" | b">", b"=") => None,
        (_, b"=") if in_type_parameters && next != b'=' => Some(b':'),
        // The grammar reads `return *a, b` but not `return *(a), b`. `~` takes any operand.
        (b"" | b"," | b"=" | b"[" | b":" | b";" | b"in" | b"return" | b"yield", b"*") => {
            b"([{'\"-+~.0123456789".contains(&next).then_some(b'~')
        }
        // The grammar ends the annotation in `x: a[b].c` after `a[b]`, but reads all of `1[b].c`.
        (_, b"assert" | b"await" | b"del" | b"not" | b"raise" | b"return" | b"yield") => None,
        (b":" | b">" | b"=", [first, ..])
            if next == b'[' && (first.is_ascii_alphabetic() || *first == b'_') =>
        {
            token.iter().copied().all(is_word_part).then_some(b'1')
        }
        _ => None,
    }
}
