//! Python source, with the origin of each of its nodes.

mod compare;
mod error;
mod lexer;
mod lines;
mod literal;
mod lower;
mod scopes;
mod tree;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::map::GeneratedFile;
use super::{Origin, SourceMap};
pub use error::{SyntaxError, TreesDiffer};
use lines::Lines;
use scopes::Scopes;
use tree::Tree;

/// Offsets are 32 bits wide, and a string's value may be twice as long as its text.
const MAX_LENGTH: usize = 1 << 30;

/// A syntax error at a byte offset, before its line and column are known.
struct Mistake {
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
            .mistakes
            .extend(is_too_long.then_some(Mistake { at: 0, reason: "the source is over 1 GiB" }));
        let tree = lower::parse(source, &mut lexed);
        let lines = Lines::new(source, &lexed.comments);
        let definitions =
            (0..tree.nodes.len()).filter(|&node| tree.nodes[node].kind == "function_definition");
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
        parsed.syntax_error =
            lexed.mistakes.iter().min_by_key(|mistake| mistake.at).map(|mistake| {
                let (_, line, column) = parsed.position(mistake.at);
                SyntaxError { line, column, reason: mistake.reason }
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
        (0..self.tree.nodes.len()).map(|index| Node { source: self, index })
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
}

impl SourceMap {
    /// Maps each line of `generated` on which a node starts to the origin of that node in
    /// `original`, by walking the two trees side by side.
    ///
    /// `original` is a file as it was written, or a tree whose nodes were
    /// [given origins](PythonSource::set_origin). Layout, comments, redundant parentheses and the
    /// spelling of literals may differ. Check both for [syntax errors](PythonSource::syntax_error)
    /// first.
    ///
    /// # Errors
    ///
    /// If the trees differ in a node, a name, an operator or a value.
    ///
    /// ```
    /// use trytrace::origin::{PythonSource, SourceMap};
    ///
    /// let original = PythonSource::parse("# Settings\nx = f(\n    1,\n)\n").in_file("a.py");
    /// let generated = PythonSource::parse("x = f(1)\n").in_file("gen.py");
    /// let map = SourceMap::between(&original, &generated)?;
    /// assert_eq!(map.get("gen.py", 1).unwrap().line(), 2);
    /// # Ok::<(), trytrace::origin::TreesDiffer>(())
    /// ```
    pub fn between(original: &PythonSource, generated: &PythonSource) -> Result<Self, TreesDiffer> {
        if let Some(first) = compare::first_difference(&original.tree, &generated.tree) {
            let places = [original, generated].map(|source| {
                let start = source.tree.nodes.get(first).map(|node| node.bytes().start);
                let (_, line, _) = source.position(start.unwrap_or(source.text.trim_end().len()));
                (source.file.clone(), line)
            });
            let diff = compare::diff(&original.tree, &generated.tree, first);
            return Err(TreesDiffer { places, diff });
        }
        let mut file = GeneratedFile::default();
        for (node, twin) in original.nodes().zip(generated.nodes()) {
            if let Some(origin) = node.origin().filter(|_| !node.entry().is_grouping()) {
                file.insert(generated.position(twin.entry().bytes().start).1, origin);
            }
        }
        let name = |source: &PythonSource| source.file.clone().unwrap_or_default();
        let mut map = SourceMap::new();
        map.files.insert(name(generated).to_string(), file);
        // A fragment's or a compiler's text is not that of the file which the origins name.
        if original.shift == (0, 0) && !original.is_generated {
            map.contents.insert(name(original), original.text.clone());
        }
        Ok(map)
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

    /// Its kind, such as `call` or `return_statement`. `trytrace map` prints the same names.
    ///
    /// They are those of tree-sitter-python 0.25, with one name for what Python reads alike:
    /// `a, b` and `(a, b)` are both a `tuple`.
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

    fn entry(self) -> &'a tree::TreeNode {
        &self.source.tree.nodes[self.index]
    }
}
