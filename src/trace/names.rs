//! The several spellings of one type or function.

use std::borrow::Cow;

use super::{Frame, Trace};

impl Trace {
    /// Every name of the error's type, the most qualified first.
    pub(crate) fn type_names(&self) -> impl Iterator<Item = &str> {
        let printed = self.kind.as_deref();
        // Node appends a code, as in `TypeError [ERR_INVALID_ARG_TYPE]`.
        let uncoded = printed.map(|kind| kind.split_once(" [").map_or(kind, |(name, _)| name));
        let tails = uncoded.into_iter().flat_map(|name| {
            let cuts = name.match_indices(['.', ':', '$']);
            cuts.map(move |(at, _)| &name[at + 1..])
        });
        let aliases = self.aliases.iter().map(String::as_str);
        printed.into_iter().chain(uncoded).chain(tails).chain(aliases)
    }

    /// The type and the first line of the message.
    pub(crate) fn summary(&self) -> String {
        let parts = self.kind.as_deref().into_iter().chain(self.message.lines().next());
        parts.collect::<Vec<_>>().join(": ")
    }

    pub(crate) fn has_type(&self, name: &str) -> bool {
        self.type_names().any(|known| known == name)
    }
}

impl Frame {
    /// The function's name, or what V8 calls a function that has none.
    pub(crate) fn function_name(&self) -> &str {
        self.function.as_deref().unwrap_or("<anonymous>")
    }

    /// Whether `name` is the function: all of it, or in Rust its last segments.
    pub(crate) fn has_function(&self, name: &str) -> bool {
        let ends_in_name = |path: &str| {
            let head = path.strip_suffix(name);
            head.is_some_and(|head| head.is_empty() || head.ends_with("::"))
        };
        let function = self.function_name();
        ends_in_name(function) || ends_in_name(&plain_rust_path(function))
    }
}

/// A Rust path without what depends on the toolchain's symbol mangling:
/// `<a::B<T> as Trait>::f::<u8>::{closure#0}` is `a::B::f::{{closure}}`.
pub(crate) fn plain_rust_path(path: &str) -> Cow<'_, str> {
    if !path.contains("::") || !path.contains(['<', '#']) {
        return Cow::Borrowed(path);
    }
    let mut plain = String::with_capacity(path.len());
    let mut rest = path.trim_start_matches('<');
    // Brackets at the start hold the type itself. All others hold arguments or a trait.
    let mut depth = 0_usize;
    while let Some(next) = rest.chars().next() {
        let mut width = next.len_utf8();
        match next {
            '-' if rest.starts_with("->") => width = 2,
            '<' => {
                if depth == 0 && plain.ends_with("::") {
                    plain.truncate(plain.len() - 2);
                }
                depth += 1;
            }
            '>' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            ' ' if rest.starts_with(" as ") => depth = 1,
            '{' if rest.starts_with("{closure#") => {
                plain.push_str("{{closure}}");
                width = rest.find('}').map_or(rest.len(), |end| end + 1);
            }
            _ => plain.push(next),
        }
        rest = &rest[width..];
    }
    Cow::Owned(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_functions_match_by_whole_segments() {
        let frame = Frame::new("<app::Grid<T> as core::ops::Index<u8>>::index", "a.rs", 1);
        for name in ["index", "Grid::index", "app::Grid::index"] {
            assert!(frame.has_function(name), "{name}");
        }
        for name in ["dex", "Grid", "Index::index"] {
            assert!(!frame.has_function(name), "{name}");
        }
    }

    #[test]
    fn manglings_agree() {
        let v0 = "app::run::<fn() -> u8>::{closure#12}";
        assert_eq!(plain_rust_path(v0), "app::run::{{closure}}");
    }

    #[test]
    fn types_are_plain_or_qualified() {
        let trace = Trace::new("json.decoder.JSONDecodeError", "", vec![]);
        assert!(trace.has_type("JSONDecodeError"));
        assert!(trace.has_type("json.decoder.JSONDecodeError"));
        assert!(!trace.has_type("DecodeError"));
        assert!(Trace::new("app.Main$Oops", "", vec![]).has_type("Oops"));
        assert!(Trace::new("TypeError [ERR_X]", "", vec![]).has_type("TypeError"));
    }
}
