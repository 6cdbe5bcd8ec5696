//! Validation of values against a JSON Schema.

use flyball_json::Value;
use jsonschema::Validator;

const MAX_QUOTED_BYTES: usize = 300;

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
    serde_json::from_str(&value.to_string()).map_err(|error| format!("it cannot be checked: {error}"))
}
