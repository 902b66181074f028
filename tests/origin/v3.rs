use std::fs;
use std::path::Path;

use trytrace::Frame;
use trytrace::origin::{BadSourceMap, SourceMap};

use crate::corpus::{frame, list, records, text};
use crate::map::{between, rows};

/// Line 1 maps from column 0, has no origin from column 5, and maps again from column 9.
const MAP: &str = r#"{"version":3,"sourceRoot":"../src","sources":["a%20b.ts"],"sourcesContent":["one\n  two"],"names":[],"mappings":"AAAA,K,IACE"}"#;

fn map_named_by(code: &str) -> Result<Option<SourceMap>, BadSourceMap> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.js"), code).unwrap();
    fs::write(folder.path().join("a.map"), MAP).unwrap();
    SourceMap::for_generated_file(&folder.path().join("a.js"))
}

#[test]
#[cfg(unix)]
fn frames_of_compiled_typescript_translate_as_in_node() {
    for record in records("source-map.jsonl") {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in record["files"].as_object().unwrap() {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text(content)).unwrap();
        }
        let rooted = |value| {
            let mut frame = frame(value);
            frame.file =
                frame.file.map(|file| file.replace("{root}", root.path().to_str().unwrap()));
            frame
        };
        let map = SourceMap::for_generated_file(&root.path().join(text(&record["generated"])))
            .unwrap()
            .unwrap();
        for (printed, expected) in list(&record["frames"]).iter().zip(list(&record["expected"])) {
            let (printed, expected) = (rooted(printed), rooted(expected));
            let found = map.translate_frame(&printed).unwrap();
            assert_eq!(
                (found.file, found.line, found.column),
                (expected.file, expected.line, expected.column)
            );
            assert_eq!(found.function, printed.function);
        }
    }
}

#[test]
fn a_column_picks_its_segment_before_and_after_a_round_trip() {
    let read = SourceMap::from_v3(MAP, Path::new("out/a.js")).unwrap();
    let reread = SourceMap::from_v3(&read.to_v3("out/a.js"), Path::new("out/a.js")).unwrap();
    for map in [read, reread] {
        let at = |line, column| {
            let mut frame = Frame::new("f", "out/a.js", line);
            frame.column = Some(column);
            map.translate_frame(&frame)
        };
        assert_eq!(at(1, 5).unwrap().source.as_deref(), Some("one"));
        assert_eq!((at(1, 6), at(2, 1)), (None, None));
        let found = at(1, 10).unwrap();
        assert_eq!(Path::new(&found.file.unwrap()), Path::new("src/a b.ts"));
        assert_eq!(
            (found.line, found.column, found.source.as_deref()),
            (Some(2), Some(3), Some("two"))
        );
    }
}

#[test]
fn a_map_by_line_is_written_with_utf16_columns() {
    let map = between("'é'; a; '😀'; b\n", "'é'\na\n'😀'\n\nb\n").unwrap();
    let reread = SourceMap::from_v3(&map.to_v3("gen.py"), Path::new("gen.py")).unwrap();
    assert_eq!(rows(&reread), [(1, 1, 0), (2, 1, 5), (3, 1, 8), (5, 1, 14)]);
    let origin = reread.get("gen.py", 5).unwrap();
    assert_eq!((origin.file(), origin.source()), (Some("a.py"), Some("'é'; a; '😀'; b")));
}

#[test]
fn the_comment_is_found_in_each_of_its_forms() {
    let inline = format!(
        "//# sourceMappingURL=data:application/json,{}",
        MAP.replace('%', "%25").replace('"', "%22")
    );
    for code in [
        "f();//@ sourceMappingURL=a.map?v=1",
        "/*# sourceMappingURL=a.map */\r\n// end\n\n",
        &inline,
    ] {
        assert_eq!(rows(&map_named_by(code).unwrap().unwrap()), [(1, 1, 0)], "{code}");
    }
}

#[test]
fn a_mention_of_the_comment_is_no_map() {
    for code in ["f()", "write('//# sourceMappingURL=a.map')", "//# sourceMappingURL=a.map\nf()"] {
        assert!(map_named_by(code).unwrap().is_none(), "{code}");
    }
}

#[test]
fn a_map_that_cannot_be_read_is_an_error() {
    for (url, reason) in
        [("gone.map", "gone.map"), ("a.js", "a.js"), ("data:;base64,!", "invalid `data:` URL")]
    {
        let error = map_named_by(&format!("//# sourceMappingURL={url}")).unwrap_err().to_string();
        assert!(
            error.starts_with("cannot read the source map of ") && error.contains(reason),
            "{error}"
        );
    }
    assert!(SourceMap::for_generated_file(Path::new("no such file.js")).is_err());
}

#[test]
fn a_map_may_start_with_the_line_that_guards_it_from_scripts() {
    for start in [")]}'\n", ")]}garbage\r\n", "\u{feff}"] {
        let map = SourceMap::from_v3(&format!("{start}{MAP}"), Path::new("a.js")).unwrap();
        assert_eq!(map.get("a.js", 1).unwrap().source(), Some("one"), "{start}");
    }
}

#[test]
fn a_source_with_a_scheme_is_spelled_as_node_spells_it() {
    let sources = [
        "webpack://app/./src/shop.ts",
        "webpack:///./src/App.vue?a/../b",
        "webpack://@scope/app/../../lib/./a b/é.ts",
        "webpack://app/src//a/../b.ts",
        "turbopack:///[project]/src/x.ts",
        "https://example.com/a/../b%20c.ts",
        "virtual:routes/./x",
    ];
    let print = "for (const url of process.argv.slice(1)) console.log(new URL(url).href)";
    let node = std::process::Command::new("node").args(["-e", print]).args(sources).output();
    let printed = String::from_utf8(node.unwrap().stdout).unwrap();
    let found = sources.map(|source| {
        let json =
            format!(r#"{{"version":3,"sources":["{source}"],"names":[],"mappings":"AAAA"}}"#);
        let map = SourceMap::from_v3(&json, Path::new("/out/a.js")).unwrap();
        map.get("/out/a.js", 1).unwrap().file().unwrap().to_owned()
    });
    assert_eq!(Vec::from_iter(printed.lines()), found);
}
