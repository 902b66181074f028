//! Every key that a case can hold. Readers refuse any other, and `trytrace schema` is made from here.
//!
//! A new key is a row in one of these tables, and a line in the code that reads it.
#![cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the schema reads all of a row"))]

use Reach::{Annotation, Case, Judgement, Program};
use Shape::{AnyOf, Defined, False, Flag, Integer, List, Map, Names, Sequence, Table, Text, Words};

use crate::finding::Rule;
use crate::language::Language;
use crate::trace::StackKind;

#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    pub(crate) description: &'static str,
}

/// What a setting changes. Two modes that differ only in `Judgement` settings share one run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// The case as a whole, so the setting cannot stand in a mode.
    Case,
    Program,
    Annotation,
    Judgement,
}

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Text,
    Integer,
    Flag,
    False,
    Words(&'static [&'static str]),
    /// Words that another table lists.
    Names(fn() -> Vec<&'static str>),
    /// A list in which `"..."` stands for the items of the layer below.
    List(&'static Shape),
    /// A list that always replaces the one below.
    Sequence(&'static Shape),
    /// A table whose keys the user chooses.
    Map(&'static Shape),
    /// A table with these keys, and the names of those that it must have.
    Table(&'static [Key], &'static [&'static str]),
    AnyOf(&'static [Shape]),
    /// A shape that is shared or holds itself, and so has a name in the schema.
    Defined(Definition),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Definition {
    Mode,
    Expect,
    Frame,
    Stack,
}

const fn key(name: &'static str, shape: Shape, description: &'static str) -> Key {
    Key { name, shape, description }
}

const REGEX: Shape = Table(&[key("regex", Text, "A regex, which is searched for.")], &["regex"]);
const TEXT_PATTERN: Shape = AnyOf(&[Text, REGEX]);
const NUMBER_PATTERN: Shape = AnyOf(&[Integer, REGEX]);
const FRAME_PATTERN: Shape = Defined(Definition::Frame);
const EXPECTATION: Shape = Defined(Definition::Expect);

/// The keys at the top of a case, a `trytrace.toml` or a preset.
#[rustfmt::skip]
pub(crate) const SETTINGS: &[(Reach, Key)] = &[
    (Case, key("preset", Text, "A built-in preset, such as \"jax\", or a .toml file.")),
    (Case, key("modes", List(&Text), "The modes that are tests.")),
    (Case, key("mode", Map(&Defined(Definition::Mode)), "What each mode sets.")),
    (Case, key("inject", Flag, "The program passes, and errors are raised in each of its callbacks.")),
    (Program, key("source", Text, "The program, inline.")),
    (Program, key("program", Text, "The program: a file beside the case, or one of `files`.")),
    (Program, key("files", Map(&Text), "More files for the scratch folder, by relative path.")),
    (Program, key("language", AnyOf(&[Names(|| Language::runnable().map(|language| language.name).collect()), Text]), "How to run the program. With a `command`, it may be any file ending, which `source` then gets.")),
    (Program, key("command", Sequence(&Text), "Any argument list, with {program}, {python}, {project} and {bin:NAME} filled in.")),
    (Program, key("args", Sequence(&Text), "The program's arguments.")),
    (Program, key("env", Map(&Text), "Environment variables.")),
    (Program, key("timeout", Text, "How long one run may take, such as \"30s\".")),
    (Program, key("packages", List(&Text), "Requirements, installed once into a cached environment.")),
    (Program, key("fallback-packages", List(&Text), "Installed only if there are no `packages` and the default interpreter lacks `preload`.")),
    (Program, key("features", List(&Text), "The host crate's Cargo features that a Rust case needs.")),
    (Program, key("preload", List(&Text), "Python modules that are imported once for all runs.")),
    (Program, key("switch", Text, "Python code that selects the mode. It runs before `setup`.")),
    (Program, key("setup", Text, "Python code that runs before the program.")),
    (Program, key("capture", Words(&["exception", "stderr", "stdout"]), "Where the trace comes from.")),
    (Program, key("format", AnyOf(&[Text, Table(FORMAT, &["frame"])]), "A text format's name, or its regexes.")),
    (Program, key("pick", Words(&["first", "last"]), "Which of several printed traces is under test.")),
    (Annotation, key("internal", List(&FRAME_PATTERN), "The framework's frames: package names, path globs or frame patterns.")),
    (Annotation, key("runtime", List(&FRAME_PATTERN), "Frames to treat like the language's own. An empty list leaves none.")),
    (Annotation, key("generated", List(&FRAME_PATTERN), "The frames of generated code.")),
    (Annotation, key("stacks", List(&Names(|| StackKind::NAMED.map(|(name, _)| name).into())), "The kinds of stack that the framework prints inside a message.")),
    (Judgement, key("baseline", AnyOf(&[Text, Flag]), "What the audit compares with: the mode with filtering off, or `true` for the error as it was raised.")),
    (Judgement, key("show-runtime", Flag, "Lets patterns and snapshots see runtime frames.")),
    (Judgement, key("allow", List(&FRAME_PATTERN), "Internal frames that may show: frame patterns, \"innermost\" or \"operations\".")),
    (Judgement, key("filter", AnyOf(&[Words(&["tracebackhide", "remove_frames", "quiet_remove_frames", "source_map"]), False]), "A reference filter that trytrace applies itself.")),
    (Judgement, key("note", AnyOf(&[Text, False, Table(NOTE, &["text"])]), "The mode promises one note that holds this text.")),
    (Judgement, key("original", AnyOf(&[Text, False, Table(ORIGINAL, &["type"])]), "The mode promises a cause of this type that holds the unfiltered stack.")),
    (Judgement, key("rewrites", List(&Table(REWRITE, &[])), "What the mode may rightly change.")),
    (Judgement, key("requires", List(&Text), "Platforms, tools and versions, without which the test is skipped.")),
    (Judgement, key("known", List(&Table(KNOWN, &["rule", "why"])), "Accepted findings of the audit.")),
    (Judgement, key("snapshot", Flag, "Whether the test has a snapshot.")),
    (Judgement, key("redact", Map(&Text), "Regexes, and what replaces them in the audit and the snapshot.")),
    (Judgement, key("expect", EXPECTATION, "What the error should look like.")),
];

pub(crate) const FORMAT: &[Key] = &[
    key("frame", Text, "A regex for one frame."),
    key("header", Text, "A regex for the line with the type and the message."),
    key("order", Words(&["outermost-first", "innermost-first"]), "The order of the frames."),
];

pub(crate) const NOTE: &[Key] = &[
    key("text", Text, "A part of the note."),
    key("optional", Flag, "The note may also be missing."),
];

pub(crate) const ORIGINAL: &[Key] = &[
    key("type", Text, "The type of the cause."),
    key("callers", Flag, "Its stack goes on above the place where the error was filtered."),
];

pub(crate) const REWRITE: &[Key] = &[
    key("wrap", Text, "A regex for the new message, whose group `message` is the old one."),
    key("shorten", Text, "A regex for the part of a message that may be left out."),
    key("from", TEXT_PATTERN, "The type that may be replaced; by default, any."),
    key("except", Sequence(&TEXT_PATTERN), "Types that may not be replaced."),
    key("to", TEXT_PATTERN, "The type that replaces it."),
    key("drop", FRAME_PATTERN, "Frames that may be removed, or \"internal-causes\"."),
    key("add", FRAME_PATTERN, "Frames that may be added."),
];

pub(crate) const KNOWN: &[Key] = &[
    key("rule", Names(|| Rule::AUDIT.map(Rule::name).into()), "The rule that is broken."),
    key("why", Text, "Why the finding is accepted."),
    key("frames", Sequence(&FRAME_PATTERN), "The frames that the finding blames."),
    key("modes", Sequence(&Text), "The modes in which it occurs; by default, all."),
    key("entry", Text, "The framework's function that the user called."),
    key("says", Text, "A part of the finding's text."),
];

#[rustfmt::skip]
pub(crate) const EXPECT: &[Key] = &[
    key("type", TEXT_PATTERN, "The plain or the qualified name."),
    key("instance-of", TEXT_PATTERN, "The type or one of its base classes."),
    key("message", TEXT_PATTERN, "A part of the message."),
    key("notes", Sequence(&TEXT_PATTERN), "Every note but the promised one."),
    key("frames", Defined(Definition::Stack), "The whole visible stack, outermost first."),
    key("location", FRAME_PATTERN, "The place that a Rust panic blames."),
    key("absent", List(&FRAME_PATTERN), "Frames that may not appear, runtime frames included."),
    key("cause", AnyOf(&[EXPECTATION, False]), "The error that this one was raised from."),
    key("context", AnyOf(&[EXPECTATION, False]), "The error that was being handled."),
    key("members", AnyOf(&[Sequence(&EXPECTATION), False]), "The errors of a group."),
    key("original", AnyOf(&[EXPECTATION, False]), "The cause that holds the unfiltered stack."),
    key("embedded", AnyOf(&[EXPECTATION, Sequence(&EXPECTATION), False]), "The first stack inside the message, or all of them."),
];

pub(crate) const FRAME: &[Key] = &[
    key("function", TEXT_PATTERN, "The function's name."),
    key("source", TEXT_PATTERN, "The start of the source line."),
    key("file", TEXT_PATTERN, "The end of the path, or a glob."),
    key("line", NUMBER_PATTERN, "The line's number."),
    key("column", NUMBER_PATTERN, "The column's number."),
    key("comment", TEXT_PATTERN, "The comment that ends the line."),
    key("mark", Words(&["converted", "allowlisted", "none"]), "AutoGraph's mark."),
    key("hidden", Flag, "Whether `__tracebackhide__` is set."),
    key("async", Flag, "Whether V8 printed the frame with `async`."),
    key("new", Flag, "Whether V8 printed the frame with `new`."),
    key("printed-source", Flag, "Whether the text showed the source line."),
    key("regex", Text, "A regex for the function, or for \"function: source\"."),
];

/// What an item of `frames` takes beside the keys of a frame.
pub(crate) const STACK_ITEM: &[Key] = &[
    key("times", AnyOf(&[Integer, Text]), "A count, or a range such as \"2..\"."),
    key("any", Sequence(&Defined(Definition::Stack)), "Sequences, one of which has to match."),
];

pub(crate) fn names(keys: &[Key]) -> Vec<&'static str> {
    keys.iter().map(|key| key.name).collect()
}

/// The settings whose reach is `wanted`.
pub(crate) fn settings(wanted: fn(Reach) -> bool) -> Vec<Key> {
    SETTINGS.iter().filter(|(reach, _)| wanted(*reach)).map(|(_, key)| *key).collect()
}

/// Whether `"..."` in the list called `name` stands for the items of the layer below.
pub(crate) fn is_extensible(name: &str) -> bool {
    let mut layered = SETTINGS.iter().map(|(_, key)| key).chain(EXPECT);
    layered.any(|key| key.name == name && matches!(key.shape, List(_)))
}
