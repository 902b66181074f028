//! No text makes cleaning or a table of regexes panic, and every trace found has a frame.
#![no_main]

use std::sync::LazyLock;

use trytrace::parse::{FrameOrder, RegexFormat, find_as};

static FORMATS: LazyLock<[RegexFormat; 3]> = LazyLock::new(|| {
    [
        (r"^ +at (?<function>.*):(?<line>\d+)$", Some(r"^(?<type>\w+): (?<message>.*)")),
        (r#"File "(?<file>.*)".*\n(?<source>.*)"#, Some("(?s)E(?<message>.{0,40})")),
        (r"(?<column>\d*)", None),
    ]
    .map(|(frame, header)| RegexFormat::new(frame, header, FrameOrder::InnermostFirst).unwrap())
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    for format in &*FORMATS {
        assert!(find_as(format, text).iter().all(|trace| !trace.frames.is_empty()));
    }
});
