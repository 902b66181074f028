//! Logs that pack the lines of a trace into one line of their own: JSON lines, and syslog.

use serde_json::Value;

use super::margin::Margin;

/// Ends a trace, as it does in Markdown. A record holds a whole trace, so its message ends there.
const FENCE: &str = "```";

/// The keys under which loggers and log collectors keep a record's text.
const TEXT_KEYS: [&str; 9] =
    ["log", "message", "msg", "MESSAGE", "textPayload", "text", "line", "event", "Output"];

/// Keys that tell a log record from other JSON, such as a response that an error's message quotes.
const RECORD_KEYS: [&str; 9] = [
    "level",
    "levelname",
    "severity",
    "log.level",
    "@timestamp",
    "asctime",
    "stream",
    "record",
    "logger",
];

/// A line that packs several holds one of these.
pub(super) const PACKED: [&str; 2] = ["\\n", "#012"];

/// The lines that `line` packs, each with the prefix that `line` has.
///
/// In a log that has held only JSON so far, any object is a record, and one line of text counts
/// too. Elsewhere, such a line may be part of a message and stays as it is.
pub(super) fn unpack(line: &str, in_json_log: bool) -> Option<Vec<String>> {
    let text = Margin::known(line).1;
    let mut prefix = line[..line.len() - text.len()].to_owned();
    let mut texts: Vec<&str> = Vec::new();
    let (record, decoded);
    if text.starts_with('{') {
        record = serde_json::from_str::<Value>(text).ok()?;
        if !in_json_log && !RECORD_KEYS.iter().any(|key| record.get(key).is_some()) {
            return None;
        }
        let own = TEXT_KEYS.iter().find_map(|key| record.get(key)?.as_str());
        // Docker keeps each line of both streams. Reading those as two writers keeps them apart.
        if let (Some(stream @ ("stdout" | "stderr")), Some(own)) = (record["stream"].as_str(), own)
        {
            prefix = format!("{prefix}{stream} | ");
            texts.push(own);
        } else {
            add_long_texts(&record, &mut texts);
            if texts.is_empty() {
                texts.push(own.unwrap_or(text));
                in_json_log.then_some(())?;
            } else {
                texts.insert(0, FENCE);
            }
        }
    } else if !prefix.is_empty() && (text.contains("#012  ") || text.contains("#012#011")) {
        let escapes = [("#012", "\n"), ("#011", "\t"), ("#015", "\r"), ("#033", "\x1b")];
        decoded = escapes.iter().fold(text.to_owned(), |text, (code, it)| text.replace(code, it));
        texts.extend([&decoded, FENCE]);
    } else {
        return None;
    }
    let lines = texts.iter().flat_map(|text| text.strip_suffix('\n').unwrap_or(text).split('\n'));
    Some(lines.map(|line| format!("{prefix}{line}")).collect())
}

/// Adds each string of several lines in `value`, whatever its key, and a fence after each.
fn add_long_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) if text.trim_end().contains('\n') => texts.extend([text, FENCE]),
        Value::Array(items) => items.iter().for_each(|item| add_long_texts(item, texts)),
        Value::Object(keys) => keys.values().for_each(|item| add_long_texts(item, texts)),
        _ => {}
    }
}
