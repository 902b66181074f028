//! The URLs by which stacks and source maps name files.

/// The path that a `file:` URL names.
pub(crate) fn file_path(url: &str) -> Option<String> {
    let path = without_query(url.strip_prefix("file://")?);
    let has_drive = cfg!(windows) && path.as_bytes().get(2) == Some(&b':');
    Some(percent_decode(path.get(usize::from(has_drive)..)?))
}

pub(super) fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

/// Decodes each `%XX`. Any other `%` stands for itself.
pub(super) fn percent_decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
