//! One piece of text in a pattern, a literal or a regex, and the values that regexes bind.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, Mutex};

use globset::{Glob, GlobMatcher};
use regex::Regex;

use crate::problem::{Place, Problem};
use crate::toml::Node;

#[derive(Clone, Debug)]
pub(crate) struct Text {
    pub(crate) place: Place,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Literal(String),
    Regex(Arc<Regex>),
}

/// The value that a named group took, and the regex that gave it.
#[derive(Clone, Debug)]
pub(super) struct Binding {
    pub(super) name: String,
    pub(super) value: String,
    place: Place,
}

/// Extending bindings makes new ones, so an abandoned attempt leaves nothing behind.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bindings(Option<Rc<[Binding]>>);

/// Why a text did not match.
#[derive(Clone, Debug)]
pub(crate) enum Miss {
    Differs,
    Conflict(String),
}

impl Text {
    pub(crate) fn read(node: &Node) -> Result<Text, Problem> {
        if let Some(literal) = node.as_text() {
            return Ok(Text::literal(literal, &node.place));
        }
        let table = node.as_table().map(|table| table.only(&["regex"])).transpose()?;
        match table.and_then(|table| table.get("regex")) {
            Some(source) => Text::regex(source),
            None => Err(node.expected("a string or `{ regex = '...' }`")),
        }
    }

    pub(super) fn literal(text: &str, place: &Place) -> Text {
        let form = Form::Literal(text.to_owned());
        Text { place: place.clone(), form }
    }

    pub(super) fn regex(source: &Node) -> Result<Text, Problem> {
        let form = Form::Regex(read_regex(source)?);
        Ok(Text { place: source.place.clone(), form })
    }

    pub(crate) fn as_literal(&self) -> Option<&str> {
        match &self.form {
            Form::Literal(text) => Some(text),
            Form::Regex(_) => None,
        }
    }

    pub(super) fn binds(&self) -> bool {
        matches!(&self.form, Form::Regex(regex) if regex.capture_names().flatten().next().is_some())
    }

    /// Matches a literal by the field's own rule, or a regex against any of the field's spellings.
    pub(super) fn fit<'a>(
        &self,
        literal_fits: impl FnOnce(&str) -> bool,
        spellings: impl IntoIterator<Item = &'a str>,
        bound: &Bindings,
    ) -> Result<Bindings, Miss> {
        let regex = match &self.form {
            Form::Literal(text) if literal_fits(text) => return Ok(bound.clone()),
            Form::Literal(_) => return Err(Miss::Differs),
            Form::Regex(regex) => regex,
        };
        let binds = self.binds();
        let mut miss = Miss::Differs;
        for spelling in spellings {
            if !binds && regex.is_match(spelling) {
                return Ok(bound.clone());
            }
            for extended in binds.then(|| self.ways(spelling, bound)).into_iter().flatten() {
                match extended {
                    Ok(extended) => return Ok(extended),
                    Err(conflict) if matches!(miss, Miss::Differs) => miss = conflict,
                    Err(_) => {}
                }
            }
        }
        Err(miss)
    }

    /// What each match of the regex in `text` makes of `bound`.
    pub(super) fn ways(
        &self,
        text: &str,
        bound: &Bindings,
    ) -> impl Iterator<Item = Result<Bindings, Miss>> {
        let regex = match &self.form {
            Form::Regex(regex) => Some(regex),
            Form::Literal(_) => None,
        };
        regex.into_iter().flat_map(move |regex| {
            regex.captures_iter(text).map(move |captures| {
                let names = regex.capture_names().flatten();
                let mut values =
                    names.filter_map(|name| Some((name, captures.name(name)?.as_str())));
                values.try_fold(bound.clone(), |bound, (name, value)| {
                    bound.with(name, value, &self.place)
                })
            })
        })
    }

    /// Matches a literal anywhere in `text`.
    pub(super) fn fit_within(&self, text: &str, bound: &Bindings) -> Result<Bindings, Miss> {
        self.fit(|literal| text.contains(literal), [text], bound)
    }

    pub(super) fn fit_type(
        &self,
        error: &crate::Trace,
        bound: &Bindings,
    ) -> Result<Bindings, Miss> {
        self.fit(|name| error.has_type(name), error.type_names(), bound)
    }

    /// Matches the error's type, or else one of its base classes.
    pub(super) fn fit_instance(
        &self,
        error: &crate::Trace,
        bound: &Bindings,
    ) -> Result<Bindings, Miss> {
        let bases = error.bases.iter().flatten().map(|base| crate::Trace::new(base, "", vec![]));
        bases.fold(self.fit_type(error, bound), |so_far, base| {
            so_far.or_else(|miss| self.fit_type(&base, bound).map_err(|_| miss))
        })
    }

    pub(crate) fn names_type_of(&self, error: &crate::Trace) -> bool {
        self.fit_type(error, &Bindings::default()).is_ok()
    }
}

impl Bindings {
    pub(super) fn all(&self) -> &[Binding] {
        self.0.as_deref().unwrap_or_default()
    }

    fn with(self, name: &str, value: &str, place: &Place) -> Result<Bindings, Miss> {
        match self.all().iter().find(|binding| binding.name == name) {
            Some(earlier) if earlier.value == value => Ok(self),
            Some(earlier) => Err(Miss::Conflict(format!(
                "`{name}` is {value:?} by {} (line {}), but {:?} by {} (line {})",
                place.quoted(),
                place.line(),
                earlier.value,
                earlier.place.quoted(),
                earlier.place.line(),
            ))),
            None => {
                let added = Binding {
                    name: name.to_owned(),
                    value: value.to_owned(),
                    place: place.clone(),
                };
                Ok(Bindings(Some(self.all().iter().cloned().chain([added]).collect())))
            }
        }
    }
}

type Compiled<T> = LazyLock<Mutex<HashMap<String, Arc<T>>>>;

/// Compiles each source once: a preset's regexes are read again for every case and mode.
fn compile_once<T>(
    cache: &Compiled<T>,
    source: &str,
    compile: impl FnOnce() -> Result<T, Problem>,
) -> Result<Arc<T>, Problem> {
    /// Bounds the memory of a suite in which every case has regexes of its own.
    const CAPACITY: usize = 512;
    let mut cache = cache.lock().expect("no panic while compiling");
    if let Some(compiled) = cache.get(source) {
        return Ok(Arc::clone(compiled));
    }
    if cache.len() == CAPACITY {
        cache.clear();
    }
    let compiled = Arc::new(compile()?);
    cache.insert(source.to_owned(), Arc::clone(&compiled));
    Ok(compiled)
}

pub(crate) fn read_regex(node: &Node) -> Result<Arc<Regex>, Problem> {
    static CACHE: Compiled<Regex> = LazyLock::new(Mutex::default);
    let source = node.text()?;
    compile_once(&CACHE, source, || {
        Regex::new(source).map_err(|error| {
            // The last line is the reason. Those above redraw the regex, as the report does anyway.
            let text = error.to_string();
            let reason = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
            node.place.problem(format!("invalid regex: {reason}"))
        })
    })
}

pub(crate) fn read_glob(source: &str, place: &Place) -> Result<Arc<GlobMatcher>, Problem> {
    static CACHE: Compiled<GlobMatcher> = LazyLock::new(Mutex::default);
    compile_once(&CACHE, source, || match Glob::new(source) {
        Ok(glob) => Ok(glob.compile_matcher()),
        Err(error) => Err(place.problem(format!("invalid glob: {}", error.kind()))),
    })
}
