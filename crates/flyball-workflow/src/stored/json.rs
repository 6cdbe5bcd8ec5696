//! A user's value inside stored JSON. It keeps the order of its keys and every digit of its numbers.

use std::borrow::Cow;

use flyball_json::{Style, Value};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

/// Borrowed when it is written, and owned when it is read.
pub(crate) struct Json<'a>(pub Cow<'a, Value>);

/// Fails if `value` is too deep to be read again.
pub(crate) fn to_json(value: &Value) -> serde_json::Result<String> {
    let mut bytes = Vec::new();
    flyball_json::write(value, Style::AsRead, &mut bytes)
        .map_err(<serde_json::Error as ser::Error>::custom)?;
    String::from_utf8(bytes).map_err(ser::Error::custom)
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw = to_json(&self.0).and_then(RawValue::from_string).map_err(ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = <&RawValue>::deserialize(deserializer)?;
        let value = raw.get().parse::<Value>().map_err(de::Error::custom)?;
        Ok(Self(Cow::Owned(value)))
    }
}
