//! The boundary to a program's own code: its types, and its panics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use flyball_json::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Error;

/// A message as the verb `name` wants it.
pub(super) fn from_value<T: DeserializeOwned>(name: &str, value: &Value) -> Result<T, Error> {
    serde_json::from_str(&value.to_string())
        .map_err(|error| Error::permanent(format_args!("`{name}` cannot take this message: {error}")))
}

/// What the verb `name` has made, as a value.
pub(super) fn to_value(name: &str, result: &impl Serialize) -> Result<Value, Error> {
    let unusable = |error: &dyn std::fmt::Display| {
        Error::permanent(format_args!("the result of `{name}` cannot be used: {error}"))
    };
    let json = serde_json::to_string(result).map_err(|error| unusable(&error))?;
    json.parse().map_err(|error| unusable(&error))
}

/// Calls code of the verb `name`, whose panic must not take a thread of the runtime with it.
pub(super) fn guarded<T>(name: &str, call: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err(Error::permanent(format_args!("`{name}` has panicked"))))
}
