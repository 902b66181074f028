//! Puts labels such as `[scratch]` in place of the folders that a message names.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::record::Roots;
use crate::run::{SESSION_PREFIX, session_pattern};

/// `text` with the run's folders and its interpreter under their labels.
pub(super) fn labelled(text: &str, roots: &Roots) -> String {
    let scratch = roots.scratch.iter().map(|folder| (folder, "[scratch]"));
    let temp = roots.temp.iter().map(|folder| (folder, "[temp]"));
    let bases = roots.bases.iter().map(|folder| (folder, "[scratch]"));
    let mut text = text.to_owned();
    for (folder, label) in scratch.chain(temp).chain(bases) {
        text = replace_folder(&text, folder, label);
    }
    // While a `preload` is imported, the session's folder is its temporary folder.
    if let Some(session) = session_folder(roots) {
        // The probe and the folders of other runs are left to `without_random_names`.
        let is_preloads = |_: &str, rest: &str| {
            let name = rest.get(1..).unwrap_or_default();
            !name.starts_with("trytrace_probe") && !name.starts_with(char::is_numeric)
        };
        text = replace_path(&text, session, "[temp]", is_preloads);
    }
    if let Some(interpreter) = roots.interpreter.as_ref().filter(|path| path.is_absolute()) {
        // `bin/python3.11` is another file than `bin/python3`.
        let is_versioned = |rest: &str| {
            rest.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_numeric))
        };
        text = replace_path(&text, interpreter, "[interpreter]", |_, rest| !is_versioned(rest));
    }
    for prefix in roots.prefixes.iter().filter(|prefix| **prefix != roots.project) {
        // Most of what lies under a prefix such as `/usr` has nothing to do with Python.
        let is_shared =
            Path::new("/usr/local").starts_with(prefix) || roots.project.starts_with(prefix);
        text = match is_shared {
            true => {
                replace_path(&text, prefix, "[prefix]", |_, rest| !rest.starts_with(['/', '\\']))
            }
            false => replace_folder(&text, prefix, "[prefix]"),
        };
    }
    text
}

/// The folder that the scratch folders of all runs are in.
pub(super) fn session_folder(roots: &Roots) -> Option<&Path> {
    let is_session = |name: &OsStr| name.to_string_lossy().starts_with(SESSION_PREFIX);
    roots.scratch.as_ref()?.ancestors().find(|folder| folder.file_name().is_some_and(is_session))
}

/// `text` without the random names under the labelled folders, as in `[temp]/tmpk2j4_a1b`.
/// Patterns see those names, and the audit and snapshots do not.
pub(crate) fn without_random_names(mut text: Cow<'_, str>) -> Cow<'_, str> {
    fn regex(pattern: &str) -> Regex {
        Regex::new(pattern).expect("a valid regex")
    }
    static IN_TEMP: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"\[temp\][/\\][^/\\ \t\n"'`:,)\]]+"#));
    static IN_SCRATCH: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?-u)\[scratch\][/\\]tmp[a-z0-9_]{8}"));
    static IN_SESSION: LazyLock<Regex> = LazyLock::new(|| {
        let session = session_pattern();
        regex(&format!(r#"[^ \t\n"'`(=]*{session}[/\\]([0-9]+|trytrace_probe[/\\]\w+\.py)"#))
    });
    for (sign, regex, label) in [
        ("[temp]", &IN_TEMP, "[temp]"),
        ("[scratch]", &IN_SCRATCH, "[temp]"),
        (SESSION_PREFIX, &IN_SESSION, "[scratch]"),
    ] {
        if text.contains(sign) {
            text = Cow::Owned(regex.replace_all(&text, label).into_owned());
        }
    }
    text
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || "_-".contains(c)
}

/// Replaces `folder` in `text` wherever it is a whole path or the start of one, also in a URL.
pub(super) fn replace_folder(text: &str, folder: &Path, label: &str) -> String {
    let plain = replace_path(text, folder, label, |_, _| true);
    let folder = folder.to_string_lossy();
    if folder.len() <= 1 || !plain.contains("file://") {
        return plain;
    }
    let urls = plain.split("file://").enumerate().map(|(index, url)| {
        match after_encoded(url, &folder).filter(|_| index > 0) {
            Some(rest) if !rest.starts_with(|c| is_name(c) || c == '%') => format!("{label}{rest}"),
            _ => url.to_owned(),
        }
    });
    urls.collect::<Vec<_>>().join("file://")
}

/// Replaces `path` wherever no name runs on from it, and it `fits` the text before and after.
pub(super) fn replace_path(
    text: &str,
    path: &Path,
    label: &str,
    fits: impl Fn(&str, &str) -> bool,
) -> String {
    let path = path.to_string_lossy();
    let mut replaced = String::with_capacity(text.len());
    let mut done = 0;
    for (at, _) in text.match_indices(&*path).filter(|_| path.len() > 1) {
        let end = at + path.len();
        let rest = &text[end..];
        if !text[..at].ends_with(is_name) && !rest.starts_with(is_name) && fits(&text[..at], rest) {
            replaced.extend([&text[done..at], label]);
            done = end;
        }
    }
    replaced + &text[done..]
}

/// What follows `path` at the start of `url`. Runtimes differ in which bytes they write as `%XX`.
fn after_encoded<'u>(url: &'u str, path: &str) -> Option<&'u str> {
    let mut at = 0;
    for byte in path.bytes() {
        let hex = url.get(at..at + 3).and_then(|escape| escape.strip_prefix('%'));
        at += match hex.and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(decoded) if decoded == byte => 3,
            _ if url.as_bytes().get(at) == Some(&byte) => 1,
            _ => return None,
        };
    }
    url.get(at..)
}
