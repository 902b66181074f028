//! Keeps the schema's names equal to those that the reader takes.

use std::collections::BTreeSet;

use serde_json::Value;

use super::layers::CASE_KEYS;
use super::program::PROGRAM_KEYS;
use super::settings::{CLASS_KEYS, MODE_KEYS};
use crate::finding::Rule;
use crate::pattern::{EXPECT_KEYS, FRAME_KEYS};

#[track_caller]
fn assert_names(pointer: &str, expected: &[&[&str]]) {
    let schema: Value = serde_json::from_str(super::SCHEMA).unwrap();
    let names: BTreeSet<&str> = match schema.pointer(pointer).unwrap() {
        Value::Object(properties) => properties.keys().map(String::as_str).collect(),
        list => list.as_array().unwrap().iter().filter_map(Value::as_str).collect(),
    };
    assert_eq!(names, expected.concat().into_iter().collect(), "{pointer}");
}

#[test]
fn the_schema_has_every_key_and_no_other() {
    assert_names("/properties", &[CASE_KEYS, PROGRAM_KEYS, CLASS_KEYS, MODE_KEYS]);
    assert_names("/definitions/mode/properties", &[PROGRAM_KEYS, CLASS_KEYS, MODE_KEYS]);
    assert_names("/definitions/expect/properties", &[EXPECT_KEYS]);
    assert_names("/definitions/frame/properties", &[FRAME_KEYS]);
    assert_names(
        "/definitions/mode/properties/known/items/properties/rule/enum",
        &[&Rule::AUDIT.map(Rule::name)],
    );
}
