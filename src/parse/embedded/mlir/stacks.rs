//! From locations to frames.
//!
//! Aliases make the locations a graph, which may have cycles and may double at every step. Each
//! node is therefore resolved once, to a stack that shares its parts, and a stack's size is known
//! before it is written out.

use super::aliases;
use super::grammar::{Node, NodeId, decode};
use super::scan::Scan;
use crate::{Frame, Trace};

/// The memory that the frames of one text may take: this much, and more for each byte of text.
const BASE_ALLOWANCE: usize = 64 << 20;
const ALLOWANCE_PER_BYTE: usize = 128;

/// An index into [`Stacks::stacks`].
type StackId = usize;

/// One frame or more.
enum Stack<'a> {
    Frame { function: Option<&'a str>, file: &'a str, line: u32, column: u32 },
    Call { caller: StackId, callee: StackId },
}

/// What a node comes to.
#[derive(Clone, Copy, Default)]
struct Resolved<'a> {
    name: Option<&'a str>,
    stack: Option<StackId>,
    /// The memory that its frames would take.
    size: usize,
    /// The node that it is, if that is a file position: a name around one is a function.
    position: Option<NodeId>,
}

/// The stacks of a text's locations.
pub(super) struct Stacks<'s, 'a> {
    nodes: &'s [Node<'a>],
    alias_targets: Vec<Option<NodeId>>,
    resolved: Vec<Option<Resolved<'a>>>,
    stacks: Vec<Stack<'a>>,
    allowance: usize,
}

impl<'s, 'a> Stacks<'s, 'a> {
    pub(super) fn new(scan: &'s Scan<'a>, text: &str) -> Self {
        Stacks {
            nodes: &scan.nodes,
            alias_targets: aliases::targets(scan),
            resolved: vec![None; scan.nodes.len()],
            stacks: Vec::new(),
            allowance: text.len().saturating_mul(ALLOWANCE_PER_BYTE).saturating_add(BASE_ALLOWANCE),
        }
    }

    pub(super) fn trace(&mut self, root: NodeId) -> Trace {
        let Resolved { name, stack, size, .. } = self.resolve(root);
        let size = size.saturating_add(name.map_or(0, str::len));
        let mut trace = Trace::default();
        let Some(allowance) = self.allowance.checked_sub(size) else {
            trace.notes.push("the location's aliases expand to too many frames".into());
            return trace;
        };
        self.allowance = allowance;

        trace.name = name.map(decode);
        let mut pending = Vec::from_iter(stack);
        while let Some(id) = pending.pop() {
            match self.stacks[id] {
                Stack::Call { caller, callee } => pending.extend([callee, caller]),
                Stack::Frame { function, file, line, column } => trace.frames.push(Frame {
                    function: function.map(decode),
                    file: Some(decode(file)),
                    line: Some(line),
                    column: Some(column),
                    ..Frame::default()
                }),
            }
        }
        trace
    }

    fn resolve(&mut self, root: NodeId) -> Resolved<'a> {
        let mut pending = vec![(root, false)];
        while let Some((id, parts_are_resolved)) = pending.pop() {
            if parts_are_resolved {
                self.resolved[id] = Some(self.combine(id));
            } else if self.resolved[id].is_none() {
                // Until its parts are done it is `unknown`, which is what ends a cycle.
                self.resolved[id] = Some(Resolved::default());
                pending.push((id, true));
                let unresolved = |part: &NodeId| (*part, false);
                match &self.nodes[id] {
                    Node::Unknown | Node::Position { .. } => {}
                    Node::Name { child, .. } => pending.extend(child.iter().map(unresolved)),
                    Node::CallSite { callee, caller } => {
                        pending.extend([callee, caller].map(unresolved))
                    }
                    Node::Fused(members) => pending.extend(members.iter().map(unresolved)),
                    Node::Alias(_) => pending.extend(self.alias_targets[id].iter().map(unresolved)),
                }
            }
        }
        self.part(Some(root))
    }

    fn part(&self, id: Option<NodeId>) -> Resolved<'a> {
        id.and_then(|id| self.resolved[id]).unwrap_or_default()
    }

    /// Resolves a node whose parts are resolved.
    fn combine(&mut self, id: NodeId) -> Resolved<'a> {
        match self.nodes[id] {
            Node::Unknown => Resolved::default(),
            Node::Alias(_) => self.part(self.alias_targets[id]),
            Node::Position { file, line, column } => {
                Resolved { position: Some(id), ..self.frame(None, file, line, column) }
            }
            Node::Name { name, child } => {
                let child = self.part(child);
                match child.position.map(|position| &self.nodes[position]) {
                    Some(&Node::Position { file, line, column }) => {
                        self.frame(Some(name), file, line, column)
                    }
                    _ => Resolved { name: Some(name), ..child },
                }
            }
            Node::CallSite { callee, caller } => {
                let (callee, caller) = (self.part(Some(callee)), self.part(Some(caller)));
                let size = caller.size.saturating_add(callee.size);
                match (caller.stack, callee.stack) {
                    (Some(caller), Some(callee)) => self.add(Stack::Call { caller, callee }, size),
                    (caller, callee) => {
                        Resolved { stack: caller.or(callee), size, ..Resolved::default() }
                    }
                }
            }
            Node::Fused(ref members) => {
                let mut members = members.iter().map(|&member| self.part(Some(member)));
                let first = members.find(|member| member.stack.is_some());
                Resolved { position: None, ..first.unwrap_or_default() }
            }
        }
    }

    fn frame(
        &mut self,
        function: Option<&'a str>,
        file: &'a str,
        line: u32,
        column: u32,
    ) -> Resolved<'a> {
        let size = size_of::<Frame>() + file.len() + function.map_or(0, str::len);
        self.add(Stack::Frame { function, file, line, column }, size)
    }

    fn add(&mut self, stack: Stack<'a>, size: usize) -> Resolved<'a> {
        self.stacks.push(stack);
        Resolved { stack: Some(self.stacks.len() - 1), size, ..Resolved::default() }
    }
}
