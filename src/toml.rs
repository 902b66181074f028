//! The tree of a TOML document, with typed access that fails at the value's place.

use std::path::PathBuf;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::keys;
use crate::problem::{Document, Place, Problem};

/// A value and its place. Cloning shares the value, so a preset is held once for all its cases.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) place: Place,
    value: Value,
}

#[derive(Clone, Debug)]
enum Value {
    Text(Arc<str>),
    Integer(i64),
    Flag(bool),
    List(Arc<[Node]>),
    Table(Table),
    /// A float or a date, which no key takes.
    Other,
}

/// Entries in the order written.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table(Arc<[Entry]>);

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: Arc<str>,
    pub(crate) key_place: Place,
    pub(crate) node: Node,
}

impl Table {
    /// Reads a whole document, as an editor on any system may have saved it.
    pub(crate) fn parse(path: PathBuf, text: &str) -> Result<Table, Problem> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let document = Arc::new(Document { path, text });
        match DeTable::parse(&document.text) {
            Ok(table) => Ok(Table::convert(&document, table.get_ref())),
            Err(error) => Err(syntax_problem(&document, &error)),
        }
    }

    /// Makes a table of settings that come from code, such as a `serde_json::Value`. They are
    /// written out as TOML under the name `path`, so that a report can quote them like a file's.
    #[cfg(feature = "cli")]
    pub(crate) fn from_data(path: PathBuf, data: &impl serde::Serialize) -> Result<Table, Problem> {
        let text = toml::to_string(data).map_err(|error| {
            Problem::new(format!(
                "settings hold strings, numbers, booleans, lists and tables: {error}"
            ))
        })?;
        Table::parse(path, &text)
    }

    fn convert(document: &Arc<Document>, table: &DeTable<'_>) -> Table {
        let entries = table.iter().map(|(key, value)| Entry {
            key: key.get_ref().as_ref().into(),
            key_place: Place::new(document, key.span()),
            node: Node::convert(document, value),
        });
        let mut entries: Vec<Entry> = entries.collect();
        entries.sort_by_key(|entry| entry.key_place.span().start);
        Table(entries.into())
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.0
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&Entry> {
        self.0.iter().find(|entry| &*entry.key == key)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.node)
    }

    /// The value of `key` as `read` understands it, if the key is there.
    pub(crate) fn read<'t, T>(
        &'t self,
        key: &str,
        read: impl FnOnce(&'t Node) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        self.get(key).map(read).transpose()
    }

    /// The items of the list at `key`; none if the key is not there.
    pub(crate) fn read_each<'t, T>(
        &'t self,
        key: &str,
        read: impl FnMut(&'t Node) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        Ok(self.read(key, |node| node.each(read))?.unwrap_or_default())
    }

    /// Refuses a key outside `known`, since a mistyped key would switch a check off.
    pub(crate) fn only(&self, known: &[&str]) -> Result<&Self, Problem> {
        match self.0.iter().find(|entry| !known.contains(&&*entry.key)) {
            Some(entry) => Err(entry.key_place.unknown("key", &entry.key, known)),
            None => Ok(self),
        }
    }

    pub(crate) fn without(&self, key: &str) -> Table {
        Table(self.0.iter().filter(|entry| &*entry.key != key).cloned().collect())
    }

    /// This table under `upper`. Tables merge and other values replace, but in a list of settings
    /// `"..."` becomes the items below. Where there is no list below, it stays for a later merge.
    pub(crate) fn merged(&self, upper: &Table) -> Table {
        if self.0.is_empty() {
            return upper.clone();
        }
        let mut entries = self.0.to_vec();
        for entry in upper.entries() {
            let lower = self.0.iter().position(|lower| lower.key == entry.key);
            let Some(index) = lower else {
                entries.push(entry.clone());
                continue;
            };
            let mut merged = entry.clone();
            match (&entries[index].node.value, &entry.node.value) {
                (Value::Table(below), Value::Table(above)) => {
                    merged.node.value = Value::Table(below.merged(above));
                }
                (Value::List(below), _) => {
                    merged.node.value = entry.extended(below).unwrap_or(merged.node.value);
                }
                _ => {}
            }
            entries[index] = merged;
        }
        Table(entries.into())
    }

    /// This table once nothing more can come below it, so that a `"..."` stands for no items.
    /// A list of nothing else leaves its key unset, which for `runtime` is not the same as `[]`.
    pub(crate) fn settled(&self) -> Table {
        let settle = |entry: &Entry| {
            let mut entry = entry.clone();
            entry.node.value = match (entry.extended(&[]), entry.node.value) {
                (Some(Value::List(items)), _) if items.is_empty() => return None,
                (Some(list), _) => list,
                (None, Value::Table(table)) => Value::Table(table.settled()),
                (None, value) => value,
            };
            Some(entry)
        };
        Table(self.0.iter().filter_map(settle).collect())
    }
}

impl Entry {
    /// The list with `below` in place of its `"..."`, if it has one with that meaning.
    fn extended(&self, below: &[Node]) -> Option<Value> {
        let Value::List(items) = &self.node.value else { return None };
        let at = items.iter().position(Node::is_ellipsis)?;
        let after = items[at..].iter().filter(|item| !item.is_ellipsis());
        let spliced = items[..at].iter().chain(below).chain(after).cloned();
        keys::is_extensible(&self.key).then(|| Value::List(spliced.collect()))
    }

    /// The key as a string value, for tables whose keys are data.
    pub(crate) fn key_as_value(&self) -> Node {
        Node { place: self.key_place.clone(), value: Value::Text(Arc::clone(&self.key)) }
    }
}

impl Node {
    /// Reads a lone value, such as a list of patterns.
    pub(crate) fn parse(path: PathBuf, text: &str) -> Result<Node, Problem> {
        let text = text.trim().to_owned();
        let document = Arc::new(Document { path, text });
        match DeValue::parse(&document.text) {
            Ok(value) => Ok(Node::convert(&document, &value)),
            Err(error) => Err(syntax_problem(&document, &error)),
        }
    }

    fn convert(document: &Arc<Document>, spanned: &Spanned<DeValue<'_>>) -> Node {
        let value = match spanned.get_ref() {
            DeValue::String(text) => Value::Text(text.as_ref().into()),
            DeValue::Integer(digits) => i64::from_str_radix(digits.as_str(), digits.radix())
                .map_or(Value::Other, Value::Integer),
            DeValue::Boolean(flag) => Value::Flag(*flag),
            DeValue::Array(items) => {
                Value::List(items.iter().map(|item| Node::convert(document, item)).collect())
            }
            DeValue::Table(table) => Value::Table(Table::convert(document, table)),
            DeValue::Float(_) | DeValue::Datetime(_) => Value::Other,
        };
        let place = Place::new(document, spanned.span());
        Node { place, value }
    }

    pub(crate) fn as_text(&self) -> Option<&Arc<str>> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn is_ellipsis(&self) -> bool {
        self.as_text().is_some_and(|text| text.trim() == "...")
    }

    pub(crate) fn as_integer(&self) -> Option<i64> {
        match self.value {
            Value::Integer(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn as_flag(&self) -> Option<bool> {
        match self.value {
            Value::Flag(flag) => Some(flag),
            _ => None,
        }
    }

    pub(crate) fn as_table(&self) -> Option<&Table> {
        match &self.value {
            Value::Table(table) => Some(table),
            _ => None,
        }
    }

    pub(crate) fn text(&self) -> Result<&str, Problem> {
        self.as_text().map(|text| &**text).ok_or_else(|| self.expected("a string"))
    }

    pub(crate) fn string(&self) -> Result<String, Problem> {
        self.text().map(str::to_owned)
    }

    pub(crate) fn flag(&self) -> Result<bool, Problem> {
        self.as_flag().ok_or_else(|| self.expected("`true` or `false`"))
    }

    pub(crate) fn table(&self) -> Result<&Table, Problem> {
        self.as_table().ok_or_else(|| self.expected("a table"))
    }

    pub(crate) fn each<'n, T>(
        &'n self,
        read: impl FnMut(&'n Node) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        match &self.value {
            Value::List(items) => items.iter().map(read).collect(),
            _ => Err(self.expected("a list")),
        }
    }

    /// The value that this string names among `choices`.
    pub(crate) fn choice<T: Copy>(&self, noun: &str, choices: &[(&str, T)]) -> Result<T, Problem> {
        let name = self.text()?;
        let chosen = choices.iter().find(|(known, _)| *known == name);
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let known: Vec<&str> = choices.iter().map(|(known, _)| *known).collect();
            self.place.unknown(noun, name, &known)
        })
    }

    pub(crate) fn expected(&self, wanted: &str) -> Problem {
        let found = match self.value {
            Value::Text(_) => "a string",
            Value::Integer(_) => "an integer",
            Value::Flag(_) => "a boolean",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
            Value::Other => "a float or a date",
        };
        self.place.problem(format!("expected {wanted}, found {found}"))
    }
}

fn syntax_problem(document: &Arc<Document>, error: &toml::de::Error) -> Problem {
    let span = error.span().unwrap_or(0..0);
    let start = document.text.floor_char_boundary(span.start);
    let line_start = document.text[..start].rfind('\n').map_or(0, |at| at + 1);
    let line = document.text[line_start..].lines().next().unwrap_or_default();
    // Text pasted from a web page may hold no-break spaces or curly quotes, which look right.
    let hint = match line.chars().find(|c| "\u{a0}\u{200b}\u{3000}“”‘’".contains(*c)) {
        Some(odd) => {
            format!(" (this line has {}, which is no plain space or quote)", odd.escape_unicode())
        }
        None if line.starts_with("```") => " (this line is a Markdown fence)".to_owned(),
        None => String::new(),
    };
    Place::new(document, span).problem(format!("invalid TOML: {}{hint}", error.message()))
}
