//! Lowering strings, with their replacement fields.

use tree_sitter::Node;

use super::{Lowering, Slot};
use crate::origin::python::literal::Prefix;
use crate::origin::python::tree::kind_of;

impl<'t> Lowering<'_, 't> {
    /// Adds adjacent strings as one, whose value is its text with `{}` for each field.
    pub(super) fn string(&mut self, node: Node<'t>, slot: Slot) {
        let pieces = match kind_of(&node) {
            "concatenated_string" => self.children(node),
            _ => vec![node],
        };
        let mut prefix = Prefix::of("");
        let mut value = String::new();
        let mut inner = Vec::new();
        for piece in pieces {
            let mut at = piece.start_byte();
            let mut end = piece.end_byte();
            for part in self.children(piece) {
                match kind_of(&part) {
                    "string_start" | ":" => prefix = Prefix::of(self.text(part.byte_range())),
                    "interpolation" | "format_expression" => {
                        prefix.decode(self.text(at..part.start_byte()), &mut value);
                        self.field(part, &mut value, &mut inner);
                    }
                    "string_end" => {
                        end = part.start_byte();
                        break;
                    }
                    _ => continue,
                }
                at = part.end_byte();
            }
            prefix.decode(self.text(at..end), &mut value);
        }
        let inside = self.push(prefix.kind, node.byte_range(), &value, slot);
        self.queue(&inner, inside);
    }

    /// Adds a replacement field to a string's value, and its nodes to `inner`.
    fn field(&mut self, field: Node<'t>, value: &mut String, inner: &mut Vec<Node<'t>>) {
        let parts = self.children(field);
        let find = |kind: &str| parts.iter().position(|part| kind_of(part) == kind);
        let mut conversion = find("type_conversion").map(|at| self.text(parts[at].byte_range()));
        let has_specifier = find("format_specifier").is_some();
        // `{x=}` is short for `x={x!r}`.
        if let Some(after) = find("=").and_then(|at| parts.get(at + 1)) {
            Prefix::of("r").decode(self.text(field.start_byte() + 1..after.start_byte()), value);
            conversion = conversion.or((!has_specifier).then_some("!r"));
        }
        value.extend(["{", conversion.unwrap_or(""), if has_specifier { ":}" } else { "}" }]);
        inner.extend(parts.iter().filter(|part| kind_of(part) != "type_conversion"));
    }
}
