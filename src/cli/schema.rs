//! `trytrace schema`: the JSON Schema of a case file, made from the table of keys.

use serde_json::{Map, Value, json};

use crate::keys::{self, Key, Reach, Shape};

pub(super) fn text() -> String {
    let frame_or = |more: &[Key]| {
        let fields = table(&[keys::FRAME, more].concat(), &[]);
        json!({ "anyOf": [of(&Shape::Text), fields] })
    };
    let mut schema = table(&keys::settings(|_| true), &[]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("trytrace case");
    schema["definitions"] = json!({
        "Mode": table(&keys::settings(|reach| reach != Reach::Case), &[]),
        "Expect": table(keys::EXPECT, &[]),
        "Frame": frame_or(&[]),
        "Stack": { "type": "array", "items": frame_or(keys::STACK_ITEM) },
    });
    format!("{schema:#}\n")
}

fn table(keys: &[Key], required: &[&str]) -> Value {
    let described = keys.iter().map(|key| {
        let mut schema = of(&key.shape);
        schema["description"] = json!(key.description);
        (key.name.to_owned(), schema)
    });
    let properties: Map<String, Value> = described.collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn of(shape: &Shape) -> Value {
    match shape {
        Shape::Text => json!({ "type": "string" }),
        Shape::Integer => json!({ "type": "integer" }),
        Shape::Flag => json!({ "type": "boolean" }),
        Shape::False => json!({ "const": false }),
        Shape::Words(words) => json!({ "enum": words }),
        Shape::Names(names) => json!({ "enum": names() }),
        Shape::List(item) => {
            json!({ "type": "array", "items": { "anyOf": [of(item), { "const": "..." }] } })
        }
        Shape::Sequence(item) => json!({ "type": "array", "items": of(item) }),
        Shape::Map(value) => json!({ "type": "object", "additionalProperties": of(value) }),
        Shape::Table(keys, required) => table(keys, required),
        Shape::AnyOf(shapes) => json!({ "anyOf": shapes.iter().map(of).collect::<Value>() }),
        // Draft 7 ignores whatever stands beside a `$ref`, such as a description.
        Shape::Defined(name) => json!({ "allOf": [{ "$ref": format!("#/definitions/{name:?}") }] }),
    }
}
