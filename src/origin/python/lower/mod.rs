//! From tree-sitter's concrete tree to a [`Tree`].
//!
//! What Python's own parser forgets is dropped here too: parentheses, punctuation, the spelling of
//! a literal, `elif` against `else: if`. Code and its reprint then have equal trees.

mod string;

use std::borrow::Cow;
use std::ops::Range;

use tree_sitter::{Node, Parser, TreeCursor};

use super::Mistake;
use super::lexer::Lexed;
use super::literal;
use super::tree::{PYTHON, Tree, TreeNode, kind_of};

const INVALID: &str = "invalid syntax";

/// Parses the plain copy of `source`, and adds what is wrong with it to its mistakes.
pub(super) fn parse(source: &str, lexed: &mut Lexed) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&PYTHON).expect("the grammar suits this version of tree-sitter");
    let mut tree = Tree::default();
    // Each top-level statement is parsed alone. That keeps tree-sitter's large trees short-lived,
    // and a syntax error cannot spoil the next statement.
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
            pending: vec![(Task::Node(root), Slot { depth: 0, context: Context::Code })],
            item_depth: 0,
            star: None,
            mistake: root.has_error().then(|| first_error(root)),
        };
        lowering.run();
        lexed
            .mistakes
            .extend(lowering.mistake.map(|at| Mistake { at: start + at, reason: INVALID }));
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
struct Slot {
    depth: u32,
    context: Context,
}

/// What a node is part of, where that changes how it is read.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Code,
    /// The pattern of a `case`, in which all sequences are alike.
    Pattern,
    /// An annotation, where the grammar has other kinds: `a[b]` is a `generic_type` there, and a
    /// `subscript` elsewhere.
    Annotation,
    /// An operand of `|` in an annotation. The grammar groups `A | B | C` now to the left and now
    /// to the right, so such operands are kept in one flat list.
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
    pending: Vec<(Task<'t>, Slot)>,
    /// The depth of the items of the last `with` or `except`.
    item_depth: u32,
    /// Where the last `*` that unpacks something is.
    star: Option<usize>,
    mistake: Option<usize>,
}

impl<'a, 't> Lowering<'a, 't> {
    fn run(&mut self) {
        while let Some((task, slot)) = self.pending.pop() {
            let first_child = self.pending.len();
            match task {
                Task::Node(node) => self.lower(node, slot),
                Task::Sequence(kind, span) => _ = self.push(kind, span, "", slot),
            }
            self.pending[first_child..].reverse();
        }
    }

    fn lower(&mut self, node: Node<'t>, slot: Slot) {
        let mut children = self.children(node);
        let Some(slot) = self.regroup(node, slot) else {
            return self.queue(&children, slot);
        };
        let is_union = matches!(slot.context, Context::Annotation | Context::Union)
            && children.get(1).is_some_and(|operator| kind_of(operator) == "|");
        let kind = match (kind_of(&node), slot.context) {
            ("module" | "parenthesized_expression" | "with_clause" | "with_item", _)
            | ("type", Context::Annotation | Context::Union) => {
                return self.queue(&children, slot);
            }
            (_, Context::Union) if is_union => return self.queue(&children, slot),
            ("tuple_pattern" | "tuple", _) if children.len() == 3 => {
                return self.queue(&children, slot);
            }
            ("case_pattern", _) => {
                return self.queue(&children, Slot { context: Context::Pattern, ..slot });
            }
            ("type_parameter", Context::Annotation) => {
                return self.queue_items(&children, "tuple", slot);
            }
            ("argument_list", _) => {
                // Python reads `f(a=1, *b)` as `f(*b, a=1)`.
                children.sort_by_key(|child| {
                    matches!(kind_of(child), "keyword_argument" | "dictionary_splat")
                });
                return self.queue(&children, slot);
            }
            ("string" | "concatenated_string" | "format_specifier", _) => {
                return self.string(node, slot);
            }
            ("tuple_pattern", Context::Pattern) | ("list_pattern", _) => "list",
            ("expression_list" | "pattern_list" | "tuple_pattern", _) => "tuple",
            ("splat_type", _) if self.text(node.byte_range()).starts_with("**") => {
                "dictionary_splat"
            }
            ("list_splat_pattern" | "splat_type", _) => "list_splat",
            ("generic_type", Context::Annotation | Context::Union) => "subscript",
            // The next two arms undo the lexer's stand-ins: `1` for a name, and `~` for `*`.
            ("integer", _)
                if !self.text(node.byte_range()).starts_with(|c: char| c.is_ascii_digit()) =>
            {
                "identifier"
            }
            ("unary_operator", _) if self.is_starred(node) => "list_splat",
            // The grammar calls `0j` an integer and `0.0j` a float, though they are equal.
            ("integer", _) if self.text(node.byte_range()).ends_with(['j', 'J']) => "float",
            ("member_type", _) => "attribute",
            ("union_type", _) => "binary_operator",
            ("elif_clause", _) => "if_statement",
            (kind, _) => kind,
        };
        let value = self.value(kind, node, &children);
        let mut inside = self.push(kind, node.byte_range(), &value, slot);
        if kind == "type" {
            inside.context = Context::Annotation;
        } else if is_union {
            inside.context = Context::Union;
        }
        self.check_line_breaks(node, &children);

        match kind {
            "if_statement" => self.queue_branches(&children, inside),
            "type_alias_statement" => {
                // In `type A[T] = ...` the left side declares `T`, so it is not read as an annotation.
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

    /// Corrects the grammar where it binds `as` and `*` too tightly: it reads `a or b as c` as
    /// `a or (b as c)`, and `*a.b` as `(*a).b`. Gives the node's slot, or `None` if the node is
    /// dropped and its children take that slot.
    fn regroup(&mut self, node: Node, mut slot: Slot) -> Option<Slot> {
        let start = node.start_byte();
        match kind_of(&node) {
            "with_statement" | "except_clause" => self.item_depth = slot.depth + 1,
            "as_pattern" if slot.context != Context::Pattern => return None,
            "as_pattern_target" => slot.depth = slot.depth.min(self.item_depth),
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
                slot = self.push("list_splat", node.byte_range(), "", slot);
            }
            _ => {}
        }
        Some(slot)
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
    fn queue_branches(&mut self, children: &[Node<'t>], mut slot: Slot) {
        for &child in children {
            let lone_if = (kind_of(&child) == "else_clause")
                .then(|| child.child_by_field_name("body"))
                .flatten()
                .filter(|body| body.named_child_count() == 1)
                .and_then(|body| body.named_child(0))
                .filter(|statement| kind_of(statement) == "if_statement");
            self.queue(&[lone_if.unwrap_or(child)], slot);
            slot.depth += u32::from(kind_of(&child) == "elif_clause");
        }
    }

    /// Queues nodes that make a sequence of this kind if there is a comma or a star among them.
    fn queue_items(&mut self, items: &[Node<'t>], kind: &'static str, mut slot: Slot) {
        let is_starred = |item: &Node| {
            item.is_named() && kind_of(item) != "assignment" && self.is_starred(*item)
        };
        if items.iter().any(|item| kind_of(item) == "," || is_starred(item)) {
            let mut named = items.iter().filter(|item| item.is_named());
            let first = named.next().unwrap_or(&items[0]);
            let span = first.start_byte()..named.next_back().unwrap_or(first).end_byte();
            self.pending.push((Task::Sequence(kind, span), slot));
            slot.depth += 1;
        }
        self.queue(items, slot);
    }

    fn queue(&mut self, nodes: &[Node<'t>], slot: Slot) {
        // The grammar has no named node for a pattern's wildcard or sign.
        let is_kept = |node: &&Node| {
            node.is_named()
                || (slot.context == Context::Pattern && matches!(kind_of(node), "_" | "-"))
        };
        self.pending.extend(nodes.iter().filter(is_kept).map(|&node| (Task::Node(node), slot)));
    }

    /// Adds a node, and gives the slot of its children.
    fn push(&mut self, kind: &'static str, span: Range<usize>, value: &str, slot: Slot) -> Slot {
        let value_start = self.tree.values.len();
        self.tree.values += value;
        self.tree.nodes.push(TreeNode {
            kind,
            span: (self.offset + span.start) as u32..(self.offset + span.end) as u32,
            depth: slot.depth,
            end: 0,
            value: value_start as u32..self.tree.values.len() as u32,
            function: None,
        });
        let context =
            if slot.context == Context::Union { Context::Annotation } else { slot.context };
        Slot { depth: slot.depth + 1, context }
    }

    /// The grammar lets an unfinished statement run on into the next line, as `x =` would.
    fn check_line_breaks(&mut self, node: Node, children: &[Node]) {
        if self.mistake.is_none() && self.tree.nodes.last().is_some_and(TreeNode::is_statement) {
            let colon = children.iter().find(|child| kind_of(child) == ":");
            let line = node.start_byte()..colon.unwrap_or(&node).end_byte();
            self.mistake = memchr::memchr(b'\n', &self.plain[line.clone()]).and(Some(line.start));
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
