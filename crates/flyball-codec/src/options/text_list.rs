//! The settings `record` and `nulls` of an input.

use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};

/// One text, or a list of them. In a list, `NULL` is a text too.
#[derive(Clone, Default)]
pub struct TextList(Vec<String>);

impl TextList {
    /// All of them.
    pub fn all(&self) -> Arc<[String]> {
        self.0.as_slice().into()
    }

    /// The last of them.
    pub fn last(&self) -> Option<String> {
        self.0.last().cloned()
    }

    /// The others.
    pub fn before_last(&self) -> Arc<[String]> {
        self.0[..self.0.len().saturating_sub(1)].into()
    }
}

impl JsonSchema for TextList {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "TextList".into()
    }

    fn json_schema(_generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]})
    }
}

impl<'de> Deserialize<'de> for TextList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor)
    }
}

struct ListVisitor;

impl<'de> Visitor<'de> for ListVisitor {
    type Value = TextList;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a text, or a list of them")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<TextList, E> {
        Ok(TextList(vec![name.into()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<TextList, A::Error> {
        let mut texts = Vec::new();
        while let Some(Item(text)) = items.next_element()? {
            texts.push(text);
        }
        Ok(TextList(texts))
    }
}

struct Item(String);

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An identifier is given as it is written, whatever else it could mean.
        Ok(Self(deserializer.deserialize_identifier(ListVisitor)?.0.concat()))
    }
}
