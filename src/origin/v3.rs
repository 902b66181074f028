//! Reading and writing Source Map v3.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use oxc_sourcemap::Token;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::map::{GeneratedFile, Segment};
use super::{Origin, SourceMap};
use crate::paths::{relative_path, without_dots};

/// A Source Map v3 could not be found, read or decoded.
#[derive(Clone, Debug)]
pub struct BadSourceMap(String);

impl BadSourceMap {
    fn new(file: &Path, reason: impl fmt::Display) -> Self {
        BadSourceMap(format!("cannot read the source map of {}: {reason}", file.display()))
    }
}

impl fmt::Display for BadSourceMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadSourceMap {}

impl SourceMap {
    /// The map that a generated file names in its `sourceMappingURL` comment, if it has one.
    ///
    /// The map may be inline, as a `data:` URL, or in another file. Frames are translated if their
    /// file is `path` as it is given here, or the `file:` URL of that.
    ///
    /// # Errors
    ///
    /// If either file cannot be read, the map is not valid, or it is on a server.
    pub fn for_generated_file(path: &Path) -> Result<Option<Self>, BadSourceMap> {
        let code = fs::read_to_string(path).map_err(|error| BadSourceMap::new(path, error))?;
        let Some(url) = mapping_url(&code) else {
            return Ok(None);
        };
        if let Some(data) = url.strip_prefix("data:") {
            let json =
                decode_data(data).ok_or_else(|| BadSourceMap::new(path, "invalid `data:` URL"))?;
            return Self::from_v3(&json, path).map(Some);
        }
        let map_path = resolve(crate::paths::without_query(url), path);
        let json = fs::read_to_string(&map_path)
            .map_err(|error| BadSourceMap::new(path, format!("{map_path}: {error}")))?;
        Self::decode(&json, path, Path::new(&map_path)).map(Some)
    }

    /// Reads the Source Map v3 of the file `generated`. Its sources are relative to that file.
    ///
    /// # Errors
    ///
    /// If `json` is not a valid map.
    pub fn from_v3(json: &str, generated: &Path) -> Result<Self, BadSourceMap> {
        Self::decode(json, generated, generated)
    }

    fn decode(json: &str, generated: &Path, map_path: &Path) -> Result<Self, BadSourceMap> {
        // A server may put the line `)]}'` first, so that no page can load the map as a script.
        let json = match json.trim_start_matches('\u{feff}') {
            guarded if guarded.starts_with(")]}") => guarded.trim_start_matches(|c| c != '\n'),
            json => json,
        };
        let decoded = oxc_sourcemap::SourceMap::from_json_string(json)
            .map_err(|error| BadSourceMap::new(generated, error))?;
        let root = match decoded.get_source_root() {
            None | Some("") => String::new(),
            Some(root) => format!("{}/", root.strip_suffix('/').unwrap_or(root)),
        };

        let mut map = SourceMap::new();
        let mut sources = Vec::new();
        for (id, name) in (0..).zip(decoded.get_sources()) {
            let file =
                name.map(|name| Arc::<str>::from(resolve(&format!("{root}{name}"), map_path)));
            let content = decoded.get_source_content(id);
            map.contents.extend(file.clone().zip(content.map(Arc::from)));
            let lines: Vec<Arc<str>> =
                content.into_iter().flat_map(str::lines).map(Arc::from).collect();
            sources.push((file, lines));
        }

        let names: Vec<Arc<str>> = decoded.get_names().map(Arc::from).collect();
        let mut file = GeneratedFile::default();
        for token in decoded.get_tokens() {
            let source = token.get_source_id().and_then(|id| sources.get(id as usize));
            let origin = source.map(|(name, lines)| Origin {
                file: name.clone(),
                line: token.get_src_line().saturating_add(1),
                column: token.get_src_col(),
                function: None,
                source: lines.get(token.get_src_line() as usize).cloned(),
                comment: None,
            });
            let line = token.get_dst_line().saturating_add(1);
            if let Some(origin) = &origin {
                file.insert(line, origin.clone());
            }
            let name = token.get_name_id().and_then(|id| names.get(id as usize)).cloned();
            file.segments.push(Segment { line, column: token.get_dst_col(), origin, name });
        }
        file.segments.sort_by_key(|segment| (segment.line, segment.column));
        map.files.insert(generated.to_string_lossy().into_owned(), file);
        Ok(map)
    }

    /// The line and column of each segment of a generated file, in order, with its original name.
    pub(crate) fn names(
        &self,
        generated: &str,
    ) -> impl Iterator<Item = ((u32, u32), Option<&Arc<str>>)> {
        let segments = self.file(generated).into_iter().flat_map(|file| &file.segments);
        segments.map(|segment| ((segment.line, segment.column), segment.name.as_ref()))
    }

    /// The Source Map v3 of one generated file, as JSON, to be saved beside that file.
    ///
    /// The format has no place for an origin's function or comment.
    pub fn to_v3(&self, generated: &str) -> String {
        let segments = self.file(generated).map(segments_of).unwrap_or_default();
        let mut ids = HashMap::new();
        let mut sources = Vec::new();
        let mut tokens = Vec::new();
        for Segment { line, column, origin, .. } in segments.iter() {
            let line = line.saturating_sub(1);
            tokens.push(origin.as_ref().map_or(Token::unmapped(line, *column), |origin| {
                let id = *ids.entry(origin.file()).or_insert_with(|| {
                    sources.push(origin.file());
                    sources.len() as u32 - 1
                });
                Token::new(
                    line,
                    *column,
                    origin.line.saturating_sub(1),
                    origin.column,
                    Some(id),
                    None,
                )
            }));
        }

        let generated = Path::new(generated);
        let content =
            |file: &Option<&str>| self.contents.get((*file)?).map(|text| Cow::Borrowed(&**text));
        let parts = oxc_sourcemap::SourceMapParts {
            file: generated.file_name().map(|name| name.to_string_lossy()),
            source_contents: sources.iter().map(content).collect(),
            sources: sources
                .iter()
                .map(|file| Some(relative_url((*file)?, generated).into()))
                .collect(),
            tokens: tokens.into(),
            ..Default::default()
        };
        oxc_sourcemap::SourceMap::from_parts(parts).to_json_string()
    }
}

/// A file's segments. A map by line has one for each line, with its column in UTF-16 units.
fn segments_of(file: &GeneratedFile) -> Cow<'_, [Segment]> {
    if !file.segments.is_empty() {
        return Cow::Borrowed(&file.segments);
    }
    // Many generated lines may come from one long line. Counting on from the last column, and not
    // from the line's start, keeps that linear.
    let (mut counted, mut units) = ("", 0);
    let mut segments = Vec::new();
    for (line, origin) in &file.lines {
        let mut column = origin.column;
        if let Some(before) = origin.source().and_then(|source| source.get(..column as usize)) {
            if before.as_ptr() != counted.as_ptr() || before.len() < counted.len() {
                (counted, units) = ("", 0);
            }
            units += before[counted.len()..].encode_utf16().count() as u32;
            (counted, column) = (before, units);
        }
        segments.push(Segment {
            line: *line,
            column: 0,
            origin: Some(Origin { column, ..origin.clone() }),
            name: None,
        });
    }
    Cow::Owned(segments)
}

/// The URL in the last `sourceMappingURL` comment, if no code follows that.
fn mapping_url(code: &str) -> Option<&str> {
    for line in code.lines().rev().map(str::trim).filter(|line| !line.is_empty()) {
        if let Some((before, url)) = line.rsplit_once("sourceMappingURL=") {
            let is_comment =
                ["//#", "//@", "/*#", "#"].iter().any(|marker| before.trim_end().ends_with(marker));
            // In `write('//# sourceMappingURL=a.map')` the quote shows that this is no comment.
            let is_last = !url.contains(['"', '\'', '`']);
            return (is_comment && is_last).then(|| url.trim_end_matches("*/").trim());
        }
        if !["//", "/*", "#"].iter().any(|marker| line.starts_with(marker)) {
            break;
        }
    }
    None
}

/// The text of a `data:` URL, given what follows its scheme.
fn decode_data(url: &str) -> Option<String> {
    let (media_type, data) = url.split_once(',')?;
    if !media_type.ends_with(";base64") {
        return Some(crate::paths::percent_decode(data));
    }
    String::from_utf8(base64_simd::forgiving_decode_to_vec(data.as_bytes()).ok()?).ok()
}

/// The path that `url` names in the file `base`, or a URL if its scheme is not `file:`.
fn resolve(url: &str, base: &Path) -> String {
    let path = match crate::paths::file_path(url) {
        Some(path) => path,
        None if has_scheme(url) => return normal_url(url),
        None => crate::paths::percent_decode(url),
    };
    without_dots(&base.with_file_name(path)).to_string_lossy().into_owned()
}

/// Whether `url` starts as `webpack:` does. One letter is a Windows drive.
fn has_scheme(url: &str) -> bool {
    let is_scheme_part = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    url.split_once(':').is_some_and(|(name, _)| name.len() > 1 && name.chars().all(is_scheme_part))
}

/// `url` as the URL standard spells it, and so as Node prints it: webpack's
/// `webpack://app/./src/a b.ts` is `webpack://app/src/a%20b.ts`.
fn normal_url(url: &str) -> String {
    const ESCAPED: &AsciiSet =
        &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}');
    let plain = crate::paths::without_query(url);
    let Some((scheme, (host, path))) =
        plain.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.split_once('/')?)))
    else {
        return url.into();
    };
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "." => {}
            ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    // In `webpack://@scope/app`, the `@` ends an empty user name, which is not kept.
    let host = host.trim_start_matches('@');
    let rest = segments.join("/") + &url[plain.len()..];
    format!("{scheme}://{host}/{}", utf8_percent_encode(&rest, ESCAPED))
}

/// The URL that names `file` in the file `base`: the inverse of [`resolve`].
fn relative_url(file: &str, base: &Path) -> String {
    let absolute = |path: &Path| std::path::absolute(path).map(|path| without_dots(&path));
    let (Ok(target), Ok(base), false) =
        (absolute(Path::new(file)), absolute(base), has_scheme(file))
    else {
        return file.into();
    };
    relative_path(&target, &base).replace('%', "%25")
}
