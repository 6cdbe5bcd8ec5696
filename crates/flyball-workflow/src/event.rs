//! CloudEvents. An [`Event`] always has a `type`, a `source` and an `id`.

use flyball_json::{Object, Value};

use crate::{Time, format_time};

const REQUIRED: [&str; 3] = ["type", "source", "id"];

/// A CloudEvent in its JSON form.
#[derive(Clone, Debug)]
pub struct Event(Value);

impl Event {
    /// Checks `value`. The error continues a sentence that starts with "the event".
    pub fn new(value: Value) -> Result<Self, String> {
        if !matches!(value, Value::Object(_)) {
            return Err(format!(
                "must be an object with `type`, `source` and `id`, not {}",
                value.type_name()
            ));
        }
        for key in REQUIRED {
            match value.field(key).map(Value::as_str) {
                None => return Err(format!("has no `{key}`; a CloudEvent needs `type`, `source` and `id`")),
                Some(None | Some("")) => return Err(format!("needs text as its `{key}`")),
                Some(Some(text)) if text.contains('\0') => {
                    return Err(format!("has a NUL character in its `{key}`"));
                }
                Some(Some(_)) => {}
            }
        }
        match value.field("specversion").map(Value::to_text) {
            Some(version) if version != "1.0" => {
                Err(format!("must have the `specversion` 1.0, not {version}"))
            }
            _ => Ok(Self(value)),
        }
    }

    /// An event with these attributes, and with the given `source`, `id` and time unless they have their own.
    pub fn with_defaults(attributes: &Object, source: &str, id: &str, now: Time) -> Result<Self, String> {
        let time = format_time(now);
        let defaults = [("specversion", "1.0"), ("id", id), ("source", source), ("time", &time)];
        let mut fields: Object = defaults.into_iter().map(|(key, text)| (key, text.into())).collect();
        for (key, value) in attributes.iter() {
            match value {
                Value::Null => {}
                Value::Number(_) if matches!(key.as_str(), "id" | "subject") => {
                    fields.insert(key.clone(), value.to_string().into());
                }
                _ => fields.insert(key.clone(), value.clone()),
            }
        }
        Self::new(fields.into())
    }

    /// Its `type`.
    pub fn kind(&self) -> &str {
        self.attribute("type")
    }

    /// Events with the same identity are one event that was sent again.
    pub fn identity(&self) -> String {
        let id = self.attribute("id");
        let source = self.attribute("source");
        format!("{} {id} {source}", id.len())
    }

    /// All of it.
    pub fn envelope(&self) -> &Value {
        &self.0
    }

    pub(crate) fn data(&self) -> Value {
        self.0.field("data").or(self.0.field("data_base64")).cloned().unwrap_or_default()
    }

    fn attribute(&self, key: &str) -> &str {
        self.0.field(key).and_then(Value::as_str).unwrap_or_default()
    }
}
