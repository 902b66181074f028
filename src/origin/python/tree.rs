//! A flat syntax tree, and the vocabulary of its nodes.
//!
//! Nodes are kept in one list, each before its children, so that no walk needs recursion.

use std::ops::Range;
use std::sync::LazyLock;

use tree_sitter::Language;

pub(super) static PYTHON: LazyLock<Language> =
    LazyLock::new(|| tree_sitter_python::LANGUAGE.into());

/// The name of each of the grammar's kinds, by id. `Node::kind` would run `strlen` on each call.
static KINDS: LazyLock<Vec<&'static str>> = LazyLock::new(|| {
    let ids = 0..PYTHON.node_kind_count() as u16;
    ids.map(|id| PYTHON.node_kind_for_id(id).unwrap_or_default()).collect()
});

pub(super) fn kind_of(node: &tree_sitter::Node) -> &'static str {
    KINDS.get(usize::from(node.kind_id())).unwrap_or(&"ERROR")
}

#[derive(Clone)]
pub(super) struct TreeNode {
    pub(super) kind: &'static str,
    pub(super) span: Range<u32>,
    pub(super) depth: u32,
    /// The index after its last descendant.
    pub(super) end: u32,
    /// Its name, operators or literal value, in [`Tree::values`].
    pub(super) value: Range<u32>,
    /// The index of the innermost `def` that it is, or is in.
    pub(super) function: Option<u32>,
}

impl TreeNode {
    pub(super) fn bytes(&self) -> Range<usize> {
        self.span.start as usize..self.span.end as usize
    }

    pub(super) fn is_statement(&self) -> bool {
        self.kind.ends_with("_statement")
            || matches!(self.kind, "function_definition" | "class_definition")
    }

    /// Whether it only groups other nodes. Python's `ast` gives such a node no position.
    pub(super) fn is_grouping(&self) -> bool {
        matches!(
            self.kind,
            "block"
                | "case_clause"
                | "decorated_definition"
                | "decorator"
                | "else_clause"
                | "finally_clause"
                | "for_in_clause"
                | "if_clause"
                | "keyword_separator"
                | "lambda_parameters"
                | "pair"
                | "parameters"
                | "positional_separator"
                | "type"
                | "type_parameter"
        )
    }
}

/// The top-level statements of a source, each followed by all that is in it.
#[derive(Clone, Default)]
pub(super) struct Tree {
    pub(super) nodes: Vec<TreeNode>,
    pub(super) values: String,
}

impl Tree {
    /// Fills in each node's `end` and `function`, which follow from the depths.
    pub(super) fn link(&mut self) {
        let count = self.nodes.len() as u32;
        let mut ancestors: Vec<usize> = Vec::new();
        for index in 0..self.nodes.len() {
            let depth = self.nodes[index].depth;
            while let Some(ended) =
                ancestors.pop_if(|ancestor| self.nodes[*ancestor].depth >= depth)
            {
                self.nodes[ended].end = index as u32;
            }
            let enclosing = ancestors.last().and_then(|&parent| self.nodes[parent].function);
            let entry = &mut self.nodes[index];
            entry.end = count;
            entry.function =
                if entry.kind == "function_definition" { Some(index as u32) } else { enclosing };
            ancestors.push(index);
        }
    }

    pub(super) fn value(&self, index: usize) -> &str {
        let value = &self.nodes[index].value;
        &self.values[value.start as usize..value.end as usize]
    }

    /// The node and its descendants.
    pub(super) fn subtree(&self, index: usize) -> Range<usize> {
        index..self.nodes[index].end as usize
    }

    pub(super) fn children(&self, index: usize) -> impl Iterator<Item = usize> {
        let end = self.subtree(index).end;
        let within = move |child: usize| (child < end).then_some(child);
        std::iter::successors(within(index + 1), move |&child| within(self.subtree(child).end))
    }

    /// The name that a definition, a type alias or a type parameter introduces.
    pub(super) fn name(&self, index: usize) -> &str {
        // The name is among the first few nodes. The limit keeps a large definition that has no
        // name, after a syntax error, from being searched to its end.
        let name = self.subtree(index).take(8).find(|&part| self.nodes[part].kind == "identifier");
        name.map_or("", |name| self.value(name))
    }
}
