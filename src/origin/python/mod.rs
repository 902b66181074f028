//! Python source, with the origin of each of its nodes.

mod compare;
mod lexer;
mod lines;
mod literal;
mod lower;
mod scopes;
mod tree;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::{Origin, SyntaxError, TreesDiffer};
use lines::Lines;
use scopes::Scopes;
use tree::Tree;

/// Offsets are 32 bits wide, and a string's value may be twice as long as its text.
const MAX_LENGTH: usize = 1 << 30;

/// Something wrong at a byte of the source.
struct Fault {
    at: usize,
    reason: &'static str,
}

/// Parsed Python source, which knows where each of its nodes and lines stands.
///
/// Lines count from 1, and columns count UTF-8 bytes from 0.
///
/// ```
/// use trytrace::origin::PythonSource;
///
/// let source = PythonSource::parse("def f(xs):\n    return [1 / x for x in xs]  # boom\n");
/// assert_eq!(source.statements().last().unwrap().function(), Some("f"));
/// assert_eq!(source.scopes_at(2), ["f", "<listcomp>"]);
/// assert_eq!(source.comment_at(2), Some("boom"));
/// ```
#[derive(Clone)]
pub struct PythonSource {
    text: Arc<str>,
    file: Option<Arc<str>>,
    lines: Lines,
    tree: Tree,
    scopes: Scopes,
    /// The name of each `def`, by its node.
    functions: HashMap<u32, Arc<str>>,
    syntax_error: Option<SyntaxError>,
    /// What turns a line and a column of the text into those of its file.
    shift: (i64, i64),
    is_generated: bool,
    copied_origins: HashMap<usize, Origin>,
}

impl PythonSource {
    /// Parses a whole file. A [syntax error](Self::syntax_error) spoils only the top-level
    /// statement that holds it.
    pub fn parse(source: &str) -> Self {
        Self::new(source, None)
    }

    /// Parses code that was cut from a larger file, indented or not.
    ///
    /// `line` and `column` are where its first token stands in that file. For a decorated
    /// definition that is the first `@`, whose line `inspect.getsourcelines` gives.
    pub fn fragment(source: &str, line: u32, column: u32) -> Self {
        Self::new(source, Some((line, column)))
    }

    /// Parses code that a compiler wrote. Its nodes have no origin until they are
    /// [given one](Self::set_origin).
    pub fn generated(source: &str) -> Self {
        PythonSource { is_generated: true, ..Self::parse(source) }
    }

    fn new(source: &str, place: Option<(u32, u32)>) -> Self {
        let is_too_long = source.len() > MAX_LENGTH;
        let source =
            if is_too_long { "" } else { source.strip_prefix('\u{feff}').unwrap_or(source) };
        let mut lexed = lexer::lex(source, place.is_some());
        lexed
            .faults
            .extend(is_too_long.then_some(Fault { at: 0, reason: "the source is over 1 GiB" }));
        let tree = lower::parse(source, &mut lexed);
        let lines = Lines::new(source, &lexed.comments);
        let definitions = (0..tree.entries.len())
            .filter(|&node| tree.entries[node].kind == "function_definition");
        let mut parsed = PythonSource {
            text: source.into(),
            file: None,
            scopes: Scopes::new(&tree, &lexed.plain, &lines),
            functions: definitions.map(|node| (node as u32, tree.name(node).into())).collect(),
            lines,
            tree,
            syntax_error: None,
            shift: (0, 0),
            is_generated: false,
            copied_origins: HashMap::new(),
        };
        if let Some(((line, column), &first_token)) = place.zip(lexed.top_level.first()) {
            let (_, own_line, own_column) = parsed.position(first_token);
            parsed.shift =
                (i64::from(line) - i64::from(own_line), i64::from(column) - i64::from(own_column));
        }
        parsed.syntax_error = lexed.faults.iter().min_by_key(|fault| fault.at).map(|fault| {
            let (_, line, column) = parsed.position(fault.at);
            SyntaxError { line, column, reason: fault.reason }
        });
        parsed
    }

    /// Names the file that the source is in.
    #[must_use]
    pub fn in_file(self, file: &str) -> Self {
        PythonSource { file: Some(file.into()), ..self }
    }

    /// The first syntax error. Errors that only CPython's compiler finds, such as a `return`
    /// outside a function, are not reported.
    pub fn syntax_error(&self) -> Option<&SyntaxError> {
        self.syntax_error.as_ref()
    }

    /// Where the leftmost statement stands, for each line on which one starts.
    ///
    /// `elif` is a statement. Decorators, `else`, `except`, `finally` and `case` are not.
    pub fn statements(&self) -> impl Iterator<Item = Origin> {
        let mut last_line = None;
        let statements = self.nodes().filter(|node| node.entry().is_statement());
        let places = statements.map(|node| node.place());
        places.filter(move |place| last_line.replace(place.line) != Some(place.line))
    }

    /// Every node, each before its children.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        (0..self.tree.entries.len()).map(|index| Node { source: self, index })
    }

    /// Gives `origin` to a node of this source and to all that is in it.
    ///
    /// # Panics
    ///
    /// May panic if `node` is of another source.
    pub fn set_origin(&mut self, node: NodeId, origin: &Origin) {
        self.copied_origins.extend(self.tree.subtree(node.0).map(|index| (index, origin.clone())));
    }

    /// Every function name that CPython 3.9 to 3.14 could give a frame at this line.
    ///
    /// These are the names of code objects, so `<module>`, classes, `<lambda>` and comprehensions
    /// count. A line with no code has none.
    pub fn scopes_at(&self, line: u32) -> Vec<&str> {
        self.row(line).map(|row| self.scopes.at(row)).unwrap_or_default()
    }

    /// The comment on this line: what follows its first `#`, trimmed.
    pub fn comment_at(&self, line: u32) -> Option<&str> {
        self.lines.0.get(self.row(line)? as usize)?.comment.as_deref()
    }

    fn row(&self, line: u32) -> Option<u32> {
        u32::try_from(i64::from(line) - self.shift.0 - 1).ok()
    }

    /// The row of the text that holds this byte, and its line and column in the file.
    fn position(&self, offset: usize) -> (usize, u32, u32) {
        let shifted =
            |value: usize, shift: i64| (value as i64 + shift).clamp(0, u32::MAX.into()) as u32;
        let row = self.lines.row_of(offset);
        let column = offset - self.lines.0[row].start;
        (row, shifted(row + 1, self.shift.0), shifted(column, self.shift.1))
    }

    pub(super) fn file(&self) -> &str {
        self.file.as_deref().unwrap_or_default()
    }

    /// The text of the file, if this is all of it and its nodes are their own origins.
    pub(super) fn original_text(&self) -> Option<&Arc<str>> {
        (self.shift == (0, 0) && !self.is_generated).then_some(&self.text)
    }

    /// Each origin in this tree, with the line of the same node in `reparsed`.
    pub(super) fn origins_by_line_of(
        &self,
        reparsed: &Self,
    ) -> Result<impl Iterator<Item = (u32, Origin)>, TreesDiffer> {
        if let Some(first) = compare::first_difference(&self.tree, &reparsed.tree) {
            let places = [self, reparsed].map(|source| {
                let start = source.tree.entries.get(first).map(|entry| entry.bytes().start);
                let (_, line, _) = source.position(start.unwrap_or(source.text.trim_end().len()));
                (source.file.clone(), line)
            });
            return Err(TreesDiffer {
                places,
                diff: compare::diff(&self.tree, &reparsed.tree, first),
            });
        }
        let pairs =
            self.nodes().zip(reparsed.nodes()).filter(|(node, _)| !node.entry().is_grouping());
        Ok(pairs.filter_map(|(node, twin)| {
            Some((twin.source.position(twin.entry().bytes().start).1, node.origin()?))
        }))
    }
}

impl fmt::Debug for PythonSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PythonSource").field("file", &self.file).finish_non_exhaustive()
    }
}

/// A node of a [`PythonSource`].
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    source: &'a PythonSource,
    index: usize,
}

/// Names a [`Node`] without borrowing its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(usize);

impl<'a> Node<'a> {
    /// What [`PythonSource::set_origin`] takes.
    pub fn id(self) -> NodeId {
        NodeId(self.index)
    }

    /// Its kind as tree-sitter-python names it, such as `call` or `return_statement`.
    pub fn kind(self) -> &'static str {
        self.entry().kind
    }

    /// Its code.
    pub fn text(self) -> &'a str {
        self.source.text.get(self.entry().bytes()).unwrap_or_default()
    }

    /// The origin that it was given, or else where it stands, unless the code is generated.
    pub fn origin(self) -> Option<Origin> {
        let copied = self.source.copied_origins.get(&self.index).cloned();
        copied.or_else(|| (!self.source.is_generated).then(|| self.place()))
    }

    fn place(self) -> Origin {
        let source = self.source;
        let (row, line, column) = source.position(self.entry().bytes().start);
        Origin {
            file: source.file.clone(),
            line,
            column,
            function: self.entry().function.map(|node| source.functions[&node].clone()),
            source: Some(source.lines.0[row].text.clone()),
            comment: source.lines.0[row].comment.clone(),
        }
    }

    fn entry(self) -> &'a tree::Entry {
        &self.source.tree.entries[self.index]
    }
}
