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

    /// The function's name, spelled as no change of Rust's symbol mangling alters it.
    pub(crate) fn portable_function(&self) -> Option<Cow<'_, str>> {
        self.function.as_deref().map(portable_rust_path)
    }

    /// Whether `name` is the frame's file, or the end of its path, as `list.lox` is of `std/list.lox`.
    pub(crate) fn is_in_file(&self, name: &str) -> bool {
        self.file.as_ref().is_some_and(|file| std::path::Path::new(file).ends_with(name))
    }

    /// Whether `name` is the function: all of it, or in Rust its last segments.
    pub(crate) fn has_function(&self, name: &str) -> bool {
        let ends_in_name = |path: &str| {
            let head = path.strip_suffix(name);
            head.is_some_and(|head| head.is_empty() || head.ends_with("::"))
        };
        let function = self.function_name();
        let by_type = || Some(Method::of(function)?.under(|method| method.own_type));
        ends_in_name(function)
            || ends_in_name(&plain_rust_path(function))
            || self.portable_function().is_some_and(|path| ends_in_name(&path))
            || by_type().is_some_and(|path| ends_in_name(&path))
    }
}

/// The one spelling of a Rust function that the legacy and the v0 mangling both lead to.
///
/// A trait's method is named after the trait, since only v0 knows the type that a generic `impl` or
/// a default method ran for: `<T as a::Key>::f`, `<u8 as a::Key>::f` and `a::Key::f` are `a::Key::f`.
fn portable_rust_path(path: &str) -> Cow<'_, str> {
    let plain = match Method::of(path) {
        Some(method) => method.under(|it| it.of_trait.unwrap_or(it.own_type)).into(),
        None => plain_rust_path(path),
    };
    match plain.split_once("::{shim:").and_then(|(head, rest)| Some((head, rest.split_once('#')?)))
    {
        Some((function, (kind, _))) => format!("{function}{{{{{kind}.shim}}}}").into(),
        None => plain,
    }
}

/// A function of an `impl`: `<TYPE as TRAIT>::REST`, or `module::<impl TRAIT for TYPE>::REST`.
struct Method<'a> {
    own_type: &'a str,
    of_trait: Option<&'a str>,
    rest: &'a str,
}

impl<'a> Method<'a> {
    fn of(path: &'a str) -> Option<Self> {
        let qualified = path.strip_prefix('<');
        let inside = qualified.or_else(|| Some(path.split_once("::<impl ")?.1))?;
        let (header, rest) = split_outside_brackets(inside, ">::")?;
        let parts = match qualified {
            Some(_) => split_outside_brackets(header, " as "),
            None => split_outside_brackets(header, " for ").map(|(first, second)| (second, first)),
        };
        let (own_type, of_trait) = parts.map_or((header, None), |(own, of)| (own, Some(of)));
        Some(Method { own_type, of_trait, rest })
    }

    fn under(&self, owner: fn(&Self) -> &'a str) -> String {
        plain_rust_path(&format!("<{}>::{}", owner(self), self.rest)).into_owned()
    }
}

/// Splits at the first `separator` that stands in no `<...>`.
fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let mut depth = 0_usize;
    for (at, next) in text.char_indices().filter(|(at, _)| !text[..*at].ends_with('-')) {
        match next {
            _ if depth == 0 && text[at..].starts_with(separator) => {
                return Some((&text[..at], &text[at + separator.len()..]));
            }
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// A Rust path without its generic arguments, traits and numbers of closures:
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
        for name in ["index", "Grid::index", "app::Grid::index", "Index::index"] {
            assert!(frame.has_function(name), "{name}");
        }
        for name in ["dex", "Grid", "IndexMut::index"] {
            assert!(!frame.has_function(name), "{name}");
        }
    }

    #[test]
    fn manglings_agree() {
        let v0 = "app::run::<fn() -> u8>::{closure#12}";
        assert_eq!(plain_rust_path(v0), "app::run::{{closure}}");
        for (legacy, v0, portable) in [
            ("<T as a::Key>::f", "<fn() -> u8 as a::Key>::f", "a::Key::f"),
            (
                "a::Key::f::{{closure}}",
                "<a::B<u8> as a::Key>::f::{closure#1}",
                "a::Key::f::{{closure}}",
            ),
            (
                "a::m::<impl a::Key<T> for b::C<T>>::f",
                "<b::C<u8> as a::Key<u8>>::f::<i8>",
                "a::Key::f",
            ),
            ("a::m::<impl a::B<T>>::f", "<a::B<<u8 as a::Key>::Out>>::f", "a::B::f"),
            (
                "a::Once::f{{vtable.shim}}",
                "<a::g as a::Once<()>>::f::{shim:vtable#0}",
                "a::Once::f{{vtable.shim}}",
            ),
        ] {
            assert_eq!([legacy, v0].map(portable_rust_path), [portable; 2]);
        }
        assert!(Frame::new("a::m::<impl a::Key for b::C>::f", "a.rs", 1).has_function("C::f"));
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
