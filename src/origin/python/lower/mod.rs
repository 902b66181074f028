//! From tree-sitter's concrete tree to a [`Tree`].
//!
//! What Python's own parser forgets is dropped here too: parentheses, punctuation, the spelling of
//! a literal, `elif` against `else: if`. Code and its reprint then have equal trees.

mod string;

use std::borrow::Cow;
use std::ops::Range;

use tree_sitter::{Node, Parser, TreeCursor};

use super::Fault;
use super::lexer::Lexed;
use super::literal;
use super::tree::{Entry, PYTHON, Tree, kind_of};

const INVALID: &str = "invalid syntax";

/// Parses the plain copy of `source`, and adds what is wrong with it to its faults.
pub(super) fn parse(source: &str, lexed: &mut Lexed) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&PYTHON).expect("the grammar suits this version of tree-sitter");
    let mut tree = Tree::default();
    // A statement at a time: a concrete tree is large, and an error stays in its statement.
    let ends = lexed.top_level.iter().skip(1).copied().chain([source.len()]);
    for (&start, end) in lexed.top_level.iter().zip(ends) {
        let plain = lexed.plain[start..end].trim_ascii_end();
        let Some(concrete) = parser.parse(plain, None) else {
            continue;
        };
        let root = concrete.root_node();
        let mut lowering = Lowering {
            source: &source[start..end],
            plain,
            offset: start,
            tree: &mut tree,
            cursor: root.walk(),
            pending: vec![(Task::Node(root), Place { depth: 0, context: Context::Code })],
            item_depth: 0,
            star: None,
            fault: root.has_error().then(|| first_error(root)),
        };
        lowering.run();
        lexed.faults.extend(lowering.fault.map(|at| Fault { at: start + at, reason: INVALID }));
    }
    tree.link();
    tree
}

/// Where the parser first went wrong, in a tree that has an error.
fn first_error(root: Node) -> usize {
    let mut node = root;
    loop {
        let mut cursor = node.walk();
        let children: Vec<Node> = node.children(&mut cursor).collect();
        match children.iter().find(|child| child.has_error()) {
            Some(child) => node = *child,
            // An error node holds what could be read before the parser gave up.
            None if node.is_error() => return children.last().unwrap_or(&node).start_byte(),
            None => return node.start_byte(),
        }
    }
}

/// Something to add to the tree.
enum Task<'t> {
    Node(Node<'t>),
    /// A sequence that is written without brackets, for which the grammar has no node.
    Sequence(&'static str, Range<usize>),
}

/// Where a node goes in the tree.
#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    context: Context,
}

/// What a node is part of, where that changes how it is read.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Code,
    /// The pattern of a `case`, in which all sequences are alike.
    Pattern,
    /// An annotation, for which the grammar has a second set of kinds.
    Annotation,
    /// An operand of `|` in an annotation. The two sets of kinds group these differently.
    Union,
}

/// The lowering of one top-level statement.
struct Lowering<'a, 't> {
    source: &'a str,
    plain: &'a [u8],
    /// Where the statement starts in the whole source.
    offset: usize,
    tree: &'a mut Tree,
    cursor: TreeCursor<'t>,
    /// The nodes still to do, last first.
    pending: Vec<(Task<'t>, Place)>,
    /// The depth of the items of the last `with` or `except`.
    item_depth: u32,
    /// Where the last `*` that unpacks something is.
    star: Option<usize>,
    fault: Option<usize>,
}

impl<'a, 't> Lowering<'a, 't> {
    fn run(&mut self) {
        while let Some((task, place)) = self.pending.pop() {
            let first_child = self.pending.len();
            match task {
                Task::Node(node) => self.lower(node, place),
                Task::Sequence(kind, span) => _ = self.push(kind, span, "", place),
            }
            self.pending[first_child..].reverse();
        }
    }

    fn lower(&mut self, node: Node<'t>, place: Place) {
        let mut children = self.children(node);
        let Some(place) = self.regroup(node, place) else {
            return self.queue(&children, place);
        };
        let is_union = matches!(place.context, Context::Annotation | Context::Union)
            && children.get(1).is_some_and(|operator| kind_of(operator) == "|");
        let kind = match (kind_of(&node), place.context) {
            ("module" | "parenthesized_expression" | "with_clause" | "with_item", _)
            | ("type", Context::Annotation | Context::Union) => {
                return self.queue(&children, place);
            }
            (_, Context::Union) if is_union => return self.queue(&children, place),
            ("tuple_pattern" | "tuple", _) if children.len() == 3 => {
                return self.queue(&children, place);
            }
            ("case_pattern", _) => {
                return self.queue(&children, Place { context: Context::Pattern, ..place });
            }
            ("type_parameter", Context::Annotation) => {
                return self.queue_items(&children, "tuple", place);
            }
            ("argument_list", _) => {
                // Python reads `f(a=1, *b)` as `f(*b, a=1)`.
                children.sort_by_key(|child| {
                    matches!(kind_of(child), "keyword_argument" | "dictionary_splat")
                });
                return self.queue(&children, place);
            }
            ("string" | "concatenated_string" | "format_specifier", _) => {
                return self.string(node, place);
            }
            ("tuple_pattern", Context::Pattern) | ("list_pattern", _) => "list",
            ("expression_list" | "pattern_list" | "tuple_pattern", _) => "tuple",
            ("splat_type", _) if self.text(node.byte_range()).starts_with("**") => {
                "dictionary_splat"
            }
            ("list_splat_pattern" | "splat_type", _) => "list_splat",
            ("generic_type", Context::Annotation | Context::Union) => "subscript",
            // These two are the lexer's stand-ins.
            ("integer", _)
                if !self.text(node.byte_range()).starts_with(|c: char| c.is_ascii_digit()) =>
            {
                "identifier"
            }
            ("unary_operator", _) if self.is_starred(node) => "list_splat",
            // An imaginary number is either, by its spelling.
            ("integer", _) if self.text(node.byte_range()).ends_with(['j', 'J']) => "float",
            ("member_type", _) => "attribute",
            ("union_type", _) => "binary_operator",
            ("elif_clause", _) => "if_statement",
            (kind, _) => kind,
        };
        let value = self.value(kind, node, &children);
        let mut inside = self.push(kind, node.byte_range(), &value, place);
        if kind == "type" {
            inside.context = Context::Annotation;
        } else if is_union {
            inside.context = Context::Union;
        }
        self.check_line_breaks(node, &children);

        match kind {
            "if_statement" => self.queue_branches(&children, inside),
            "type_alias_statement" => {
                // The left side declares its parameters, so it is no annotation.
                let left = node.child_by_field_name("left").and_then(|left| left.named_child(0));
                self.queue(left.as_slice(), inside);
                self.queue(node.child_by_field_name("right").as_slice(), inside);
            }
            "delete_statement" => match children[..] {
                // `del a,` is `del a`.
                [_, targets] if kind_of(&targets) == "expression_list" => {
                    let targets = self.children(targets);
                    self.queue(&targets, inside);
                }
                _ => self.queue(&children, inside),
            },
            "expression_statement" => self.queue_items(&children, "tuple", inside),
            "subscript" if kind_of(&node) == kind => {
                let (object, index) = children.split_at(children.len().min(1));
                self.queue(object, inside);
                self.queue_items(index, "tuple", inside);
            }
            "case_clause" | "except_clause" | "match_statement" => {
                let end =
                    children.iter().position(|child| matches!(kind_of(child), "if_clause" | ":"));
                let (items, rest) = children.split_at(end.unwrap_or(0));
                let sequence = if kind == "case_clause" { "list" } else { "tuple" };
                self.queue_items(items, sequence, inside);
                self.queue(rest, inside);
            }
            _ => self.queue(&children, inside),
        }
    }

    /// Corrects the grammar where it binds `as` and `*` too tightly, as in `a or (b as c)` and
    /// `(*a).b`. Gives the node's place, or `None` if its children take that.
    fn regroup(&mut self, node: Node, mut place: Place) -> Option<Place> {
        let start = node.start_byte();
        match kind_of(&node) {
            "with_statement" | "except_clause" => self.item_depth = place.depth + 1,
            "as_pattern" if place.context != Context::Pattern => return None,
            "as_pattern_target" => place.depth = place.depth.min(self.item_depth),
            "list_splat" | "list_splat_pattern" | "unary_operator"
                if self.is_starred(node) && self.star.replace(start) == Some(start) =>
            {
                return None;
            }
            "attribute"
            | "binary_operator"
            | "boolean_operator"
            | "call"
            | "comparison_operator"
            | "conditional_expression"
            | "subscript"
                if self.is_starred(node) && self.star.replace(start) != Some(start) =>
            {
                place = self.push("list_splat", node.byte_range(), "", place);
            }
            _ => {}
        }
        Some(place)
    }

    /// What tells the node from another of its kind with the same children.
    fn value(&self, kind: &str, node: Node, children: &[Node]) -> Cow<'a, str> {
        let text = self.text(node.byte_range());
        let tokens = children.iter().filter(|child| !child.is_named()).map(kind_of);
        match kind {
            "identifier" => text.into(),
            "integer" | "float" => literal::number(text).into(),
            "import_prefix" => ".".repeat(text.matches('.').count()).into(),
            "binary_operator"
            | "boolean_operator"
            | "comparison_operator"
            | "unary_operator"
            | "augmented_assignment"
            | "complex_pattern"
            | "splat_pattern"
            | "yield" => Vec::from_iter(tokens).join(" ").into(),
            "slice" => {
                let parts = children.iter().map(|child| if child.is_named() { '_' } else { ':' });
                String::from_iter(parts).trim_end_matches(':').to_owned().into()
            }
            "except_clause" => tokens.filter(|token| *token == "*").collect(),
            _ => tokens.filter(|token| *token == "async").collect(),
        }
    }

    /// Queues the parts of an `if`, with each `elif` inside the branch before it.
    fn queue_branches(&mut self, children: &[Node<'t>], mut place: Place) {
        for &child in children {
            let lone_if = (kind_of(&child) == "else_clause")
                .then(|| child.child_by_field_name("body"))
                .flatten()
                .filter(|body| body.named_child_count() == 1)
                .and_then(|body| body.named_child(0))
                .filter(|statement| kind_of(statement) == "if_statement");
            self.queue(&[lone_if.unwrap_or(child)], place);
            place.depth += u32::from(kind_of(&child) == "elif_clause");
        }
    }

    /// Queues nodes that make a sequence of this kind if there is a comma or a star among them.
    fn queue_items(&mut self, items: &[Node<'t>], kind: &'static str, mut place: Place) {
        let is_starred = |item: &Node| {
            item.is_named() && kind_of(item) != "assignment" && self.is_starred(*item)
        };
        if items.iter().any(|item| kind_of(item) == "," || is_starred(item)) {
            let mut named = items.iter().filter(|item| item.is_named());
            let first = named.next().unwrap_or(&items[0]);
            let span = first.start_byte()..named.next_back().unwrap_or(first).end_byte();
            self.pending.push((Task::Sequence(kind, span), place));
            place.depth += 1;
        }
        self.queue(items, place);
    }

    fn queue(&mut self, nodes: &[Node<'t>], place: Place) {
        // The grammar has no named node for a pattern's wildcard or sign.
        let is_kept = |node: &&Node| {
            node.is_named()
                || (place.context == Context::Pattern && matches!(kind_of(node), "_" | "-"))
        };
        self.pending.extend(nodes.iter().filter(is_kept).map(|&node| (Task::Node(node), place)));
    }

    /// Adds an entry, and gives the place of its children.
    fn push(&mut self, kind: &'static str, span: Range<usize>, value: &str, place: Place) -> Place {
        let value_start = self.tree.values.len();
        self.tree.values += value;
        self.tree.entries.push(Entry {
            kind,
            span: (self.offset + span.start) as u32..(self.offset + span.end) as u32,
            depth: place.depth,
            end: 0,
            value: value_start as u32..self.tree.values.len() as u32,
            function: None,
        });
        let context =
            if place.context == Context::Union { Context::Annotation } else { place.context };
        Place { depth: place.depth + 1, context }
    }

    /// The grammar lets an unfinished statement run on into the next line, as `x =` would.
    fn check_line_breaks(&mut self, node: Node, children: &[Node]) {
        if self.fault.is_none() && self.tree.entries.last().is_some_and(Entry::is_statement) {
            let colon = children.iter().find(|child| kind_of(child) == ":");
            let line = node.start_byte()..colon.unwrap_or(&node).end_byte();
            self.fault = memchr::memchr(b'\n', &self.plain[line.clone()]).and(Some(line.start));
        }
    }

    fn children(&mut self, node: Node<'t>) -> Vec<Node<'t>> {
        match node.child_count() {
            0 => Vec::new(),
            _ => node.children(&mut self.cursor).collect(),
        }
    }

    fn is_starred(&self, node: Node) -> bool {
        self.text(node.byte_range()).starts_with('*')
    }

    fn text(&self, span: Range<usize>) -> &'a str {
        self.source.get(span).unwrap_or_default()
    }
}
