//! Validation of values against a JSON Schema.

use flyball_json::{Number, Text, Value};
use jsonschema::Validator;

const MAX_QUOTED_BYTES: usize = 300;
const MAX_DIRECT_DEPTH: usize = 8;

/// A JSON Schema. It never fetches another.
pub struct Schema(Validator);

impl Schema {
    /// The error says what is wrong with `document`.
    pub fn new(document: &Value) -> Result<Self, String> {
        let validator = jsonschema::validator_for(&converted(document)?);
        validator.map(Self).map_err(|error| format!("this is not a valid JSON Schema: {error}"))
    }

    /// The error says where `value` first departs from the schema, and how.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        self.0.validate(&converted(value)?).map_err(|error| {
            let mut reason = error.to_string();
            if reason.len() > MAX_QUOTED_BYTES {
                reason = error.masked().to_string();
            }
            match error.instance_path().as_str() {
                "" => reason,
                path => format!("at {path}, {reason}"),
            }
        })
    }
}

fn converted(value: &Value) -> Result<serde_json::Value, String> {
    converted_at(value, 0).map_err(|error| format!("it cannot be checked: {error}"))
}

fn converted_at(value: &Value, depth: usize) -> serde_json::Result<serde_json::Value> {
    Ok(match value {
        Value::Null => serde_json::Value::Null,
        Value::Bool(truth) => (*truth).into(),
        Value::Number(Number::Int(whole)) => (*whole).into(),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) if depth < MAX_DIRECT_DEPTH => {
            items.iter().map(|item| converted_at(item, depth + 1)).collect::<Result<_, _>>()?
        }
        Value::Object(fields) if depth < MAX_DIRECT_DEPTH => {
            let field =
                |(key, value): (&Text, _)| Ok((key.as_str().to_owned(), converted_at(value, depth + 1)?));
            serde_json::Value::Object(fields.iter().map(field).collect::<serde_json::Result<_>>()?)
        }
        // The parser knows which other numbers are whole, and refuses nesting that is too deep to check.
        _ => serde_json::from_str(&value.to_string())?,
    })
}
