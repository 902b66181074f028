//! Which definition each use of an alias means.
//!
//! A module defines aliases both above and below itself, and a log may hold several modules that
//! all count from `#loc1`. So the text is cut into sections, one a module.

use std::collections::{HashMap, HashSet};

use super::grammar::{Node, NodeId};
use super::scan::Scan;

/// For each node, the location that it stands for if it is an alias with a definition.
pub(super) fn targets(scan: &Scan) -> Vec<Option<NodeId>> {
    let mut definitions = HashMap::new();
    let mut first_definitions = HashMap::new();
    let mut uses = Vec::new();

    let mut section = 0;
    let mut awaited = HashSet::new();
    let mut is_below_module = false;
    let mut first_node = 0;
    for location in &scan.locations {
        let starts_section = match location.defines {
            Some(name) => definitions.contains_key(&(section, name)),
            None => is_below_module,
        };
        if starts_section {
            section += 1;
            awaited = HashSet::new();
            is_below_module = false;
        }
        // A location's nodes are consecutive, and its root is the last of them.
        for id in first_node..=location.root {
            if let Node::Alias(name) = scan.nodes[id] {
                uses.push((id, section, name));
                if location.defines.is_none() {
                    awaited.insert(name);
                }
            }
        }
        first_node = location.root + 1;
        if let Some(name) = location.defines {
            definitions.insert((section, name), location.root);
            first_definitions.entry(name).or_insert(location.root);
            is_below_module |= awaited.contains(name);
        }
    }

    let mut targets = vec![None; scan.nodes.len()];
    for (id, section, name) in uses {
        let in_section = definitions.get(&(section, name));
        targets[id] = in_section.or_else(|| first_definitions.get(name)).copied();
    }
    targets
}
