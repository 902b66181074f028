//! The code objects that CPython may be running at each line.
//!
//! The source is divided into nested regions, each owned by the code objects that evaluate it in
//! any version from 3.9 to 3.14. A line has the owners of all the code on it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use super::lines::Lines;
use super::tree::Tree;

const MODULE: &str = "<module>";
/// The function that evaluates annotations, since 3.14.
const ANNOTATE: &str = "__annotate__";

/// An index into [`Scopes::names`].
type NameId = u32;
/// The names that code may run under.
type Owners = Vec<NameId>;

#[derive(Clone, Default)]
pub(super) struct Scopes {
    names: Vec<String>,
    /// Each row with each of its names, sorted.
    rows: Vec<(u32, NameId)>,
}

impl Scopes {
    /// `plain` is the lexer's copy of the source, in which all but code is blank.
    pub(super) fn new(tree: &Tree, plain: &[u8], lines: &Lines) -> Self {
        let mut builder = Builder {
            tree,
            lines,
            scopes: Scopes::default(),
            ids: HashMap::new(),
            regions: Vec::new(),
            handed_down: HashMap::new(),
        };
        builder.find_regions(plain.len());
        builder.mark_regions(plain);
        builder.scopes.rows.sort_unstable();
        builder.scopes.rows.dedup();
        builder.scopes
    }

    pub(super) fn at(&self, row: u32) -> Vec<&str> {
        let first = self.rows.partition_point(|&(other, _)| other < row);
        let on_row = self.rows[first..].iter().take_while(|&&(other, _)| other == row);
        on_row.map(|&(_, name)| self.names[name as usize].as_str()).collect()
    }
}

struct Region {
    span: Range<usize>,
    owners: Owners,
    /// Whether it is evaluated in a function, which ignores the annotations of its variables.
    in_function: bool,
    /// Where the code of the innermost class around it begins, or that of the module.
    namespace_start: usize,
}

struct Builder<'a> {
    tree: &'a Tree,
    lines: &'a Lines,
    scopes: Scopes,
    ids: HashMap<String, NameId>,
    regions: Vec<Region>,
    /// The region of each node whose region is not its parent's.
    handed_down: HashMap<usize, usize>,
}

impl Builder<'_> {
    fn find_regions(&mut self, length: usize) {
        let module = self.name(MODULE);
        // Even an empty module has code, on its first line.
        self.mark(0, module);
        let first_statement = self.tree.nodes.iter().find(|entry| entry.is_statement());
        self.regions.push(Region {
            span: 0..length,
            owners: vec![module],
            in_function: false,
            namespace_start: first_statement.map_or(0, |entry| entry.bytes().start),
        });

        let tree = self.tree;
        let mut ancestors: Vec<(usize, usize)> = Vec::new();
        for (node, entry) in tree.nodes.iter().enumerate() {
            ancestors.truncate(entry.depth as usize);
            let parent = ancestors.last().copied();
            let region =
                (self.handed_down.remove(&node)).unwrap_or(parent.map_or(0, |(_, region)| region));
            ancestors.push((node, region));
            match entry.kind {
                "function_definition" | "class_definition" => {
                    let decorated = parent.map(|(parent, _)| parent);
                    let decorated =
                        decorated.filter(|&parent| self.kind(parent) == "decorated_definition");
                    self.definition(node, decorated, region);
                }
                "type_alias_statement" => self.type_alias(node, region),
                "assignment" => self.assignment(node, region),
                "lambda" => self.lambda(node, region),
                "generator_expression" => self.comprehension(node, region, "<genexpr>"),
                "list_comprehension" => self.comprehension(node, region, "<listcomp>"),
                "set_comprehension" => self.comprehension(node, region, "<setcomp>"),
                "dictionary_comprehension" => self.comprehension(node, region, "<dictcomp>"),
                _ => {}
            }
        }
    }

    fn definition(&mut self, node: usize, decorated: Option<usize>, outer: usize) {
        let tree = self.tree;
        let is_function = self.kind(node) == "function_definition";
        let own = self.name(tree.name(node));
        let parameters = tree.children(node).find(|&part| self.kind(part) == "type_parameter");
        let generic =
            parameters.map(|parameters| self.type_parameters(parameters, tree.name(node), outer));
        // A decorated function's code begins at `a` in `@a`, two nodes after `decorated_definition`.
        let first = decorated.map_or(node, |decorated| node.min(decorated + 2));
        // The code objects that begin with the definition.
        let mut begun = Vec::from_iter(generic.into_iter().chain([own]));

        for part in tree.children(node).skip(1) {
            match self.kind(part) {
                "block" => {
                    let body = self.enter(part, outer, vec![own]);
                    self.regions[body].in_function = is_function;
                    self.regions[body].namespace_start = self.start(first);
                }
                "type_parameter" => {}
                _ if is_function => {
                    let parameters =
                        tree.children(part).filter(|_| self.kind(part) == "parameters");
                    let candidates =
                        parameters.flat_map(|parameter| tree.children(parameter)).chain([part]);
                    for annotation in candidates
                        .filter(|&node| tree.nodes[node].kind == "type")
                        .collect::<Vec<_>>()
                    {
                        let annotate = self.name(ANNOTATE);
                        let eager = generic
                            .map_or_else(|| self.regions[outer].owners.clone(), |name| vec![name]);
                        self.enter(annotation, outer, [eager, vec![annotate]].concat());
                        if !begun.contains(&annotate) {
                            begun.push(annotate);
                        }
                    }
                }
                _ => {
                    if let Some(generic) = generic {
                        self.enter(part, outer, vec![generic]);
                    }
                }
            }
        }

        let decorators = decorated.into_iter().flat_map(|decorated| tree.children(decorated));
        for heading in decorators.chain([first, node]) {
            for &name in &begun {
                self.mark(self.start(heading), name);
            }
        }
    }

    /// Adds the regions of `[T: bound, ...]`, and gives the code object that evaluates it.
    fn type_parameters(&mut self, list: usize, owner: &str, outer: usize) -> NameId {
        let tree = self.tree;
        let generic = self.name(&format!("<generic parameters of {owner}>"));
        let region = self.enter(list, outer, vec![generic]);
        for parameter in tree.children(list) {
            // A bound or a default is evaluated on demand, under the parameter's name.
            let is_plain =
                tree.subtree(parameter).all(|part| self.kind(part) != "constrained_type");
            if !is_plain {
                let name = self.name(tree.name(parameter));
                self.enter(parameter, region, vec![generic, name]);
            }
        }
        generic
    }

    fn type_alias(&mut self, node: usize, outer: usize) {
        let tree = self.tree;
        let own = self.name(tree.name(node));
        self.mark(self.start(node), own);
        let mut parts = tree.children(node);
        let (Some(left), Some(value)) = (parts.next(), parts.next()) else {
            return;
        };
        self.enter(value, outer, vec![own]);
        if let Some(list) = tree.subtree(left).find(|&part| self.kind(part) == "type_parameter") {
            let generic = self.type_parameters(list, tree.name(node), outer);
            self.mark(self.start(node), generic);
        }
    }

    fn assignment(&mut self, node: usize, outer: usize) {
        let annotation = self.tree.children(node).find(|&part| self.kind(part) == "type");
        if let Some(annotation) = annotation.filter(|_| !self.regions[outer].in_function) {
            let annotate = self.name(ANNOTATE);
            self.enter(annotation, outer, [&self.regions[outer].owners[..], &[annotate]].concat());
            self.mark(self.start(node), annotate);
            self.mark(self.regions[outer].namespace_start, annotate);
        }
    }

    fn lambda(&mut self, node: usize, outer: usize) {
        let own = self.name("<lambda>");
        self.mark(self.start(node), own);
        if let Some(body) = self.tree.children(node).last() {
            self.enter(body, outer, vec![own]);
        }
    }

    fn comprehension(&mut self, node: usize, outer: usize, name: &str) {
        let tree = self.tree;
        let own = self.name(name);
        let span = tree.nodes[node].bytes();
        self.mark(span.start, own);
        let mut owners = vec![own];
        if self.kind(node) != "generator_expression" {
            // Since 3.12 it is inlined, and so is any such comprehension around it.
            let is_inlined = |&id: &NameId| self.scopes.names[id as usize].ends_with("comp>");
            owners.extend(self.regions[outer].owners.iter().filter(|id| !is_inlined(id)));
        }
        // The brackets belong to the enclosing scope, which calls the comprehension.
        let inside = self.add_region(span.start + 1..span.end.saturating_sub(1), outer, owners);
        self.handed_down.extend(tree.children(node).map(|part| (part, inside)));

        // The enclosing scope also evaluates `xs` in `[x for x in xs]`. The comprehension's loop
        // is reported at `xs` too, so that line has both names.
        let first_loop = tree.children(node).find(|&part| self.kind(part) == "for_in_clause");
        if let Some(iterable) = first_loop.and_then(|clause| tree.children(clause).last()) {
            self.enter(iterable, outer, self.regions[outer].owners.clone());
            self.mark(self.start(iterable), own);
        }
    }

    /// Makes a node a region of its own.
    fn enter(&mut self, node: usize, outer: usize, owners: Owners) -> usize {
        let region = self.add_region(self.tree.nodes[node].bytes(), outer, owners);
        self.handed_down.insert(node, region);
        region
    }

    fn add_region(&mut self, span: Range<usize>, outer: usize, owners: Owners) -> usize {
        let Region { in_function, namespace_start, .. } = self.regions[outer];
        self.regions.push(Region { span, owners, in_function, namespace_start });
        self.regions.len() - 1
    }

    /// Gives each line the owners of the innermost regions that have code on it.
    fn mark_regions(&mut self, plain: &[u8]) {
        let mut regions = std::mem::take(&mut self.regions);
        regions.sort_by_key(|region| (region.span.start, Reverse(region.span.end)));
        let mut open: Vec<&Region> = Vec::new();
        let mut at = 0;
        for next in regions.iter().map(Some).chain([None]) {
            let next_start = next.map_or(usize::MAX, |next| next.span.start);
            while let Some(&region) = open.last() {
                let end = region.span.end.min(next_start).max(at);
                self.mark_code(at..end, plain, &region.owners);
                at = end;
                if region.span.end > next_start {
                    break;
                }
                open.pop();
            }
            open.extend(next);
        }
    }

    fn mark_code(&mut self, span: Range<usize>, plain: &[u8], owners: &[NameId]) {
        let mut at = span.start;
        while let Some(blanks) =
            plain[at..span.end].iter().position(|byte| !byte.is_ascii_whitespace())
        {
            let row = self.lines.row_of(at + blanks);
            self.scopes.rows.extend(owners.iter().map(|&name| (row as u32, name)));
            at = self.lines.0.get(row + 1).map_or(span.end, |next| next.start.min(span.end));
        }
    }

    /// Gives a name to the line that holds this byte.
    fn mark(&mut self, offset: usize, name: NameId) {
        self.scopes.rows.push((self.lines.row_of(offset) as u32, name));
    }

    fn name(&mut self, name: &str) -> NameId {
        *self.ids.entry(name.into()).or_insert_with(|| {
            self.scopes.names.push(name.into());
            self.scopes.names.len() as NameId - 1
        })
    }

    fn kind(&self, node: usize) -> &'static str {
        self.tree.nodes[node].kind
    }

    fn start(&self, node: usize) -> usize {
        self.tree.nodes[node].bytes().start
    }
}
