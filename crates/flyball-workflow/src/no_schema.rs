//! What stands in for `schema` in a build without the feature `json-schema`, whose library is slow to compile.

use flyball_json::Value;

/// A JSON Schema, of which this build can have none.
pub enum Schema {}

impl Schema {
    /// The error names the missing feature.
    pub fn new(_document: &Value) -> Result<Self, String> {
        Err("this build leaves out JSON Schema; build with the default features, or add `--features json-schema`".into())
    }

    /// It cannot be called.
    pub fn check(&self, _value: &Value) -> Result<(), String> {
        match *self {}
    }
}
