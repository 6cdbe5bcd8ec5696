//! The setting `columns` of a table that is read.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use flyball_json::Text;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

// Doc comments here would show in the schema of flow files.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum ColumnType {
    String,
    Integer,
    Decimal,
    Boolean,
    Date,
}

/// The names of columns with their types, in the order in which they were written.
#[derive(Clone, Default, JsonSchema)]
#[schemars(inline, description = "The setting as it is written.")]
pub struct ColumnTypes(#[schemars(with = "BTreeMap<String, ColumnType>")] Arc<[(Text, ColumnType)]>);

impl Deref for ColumnTypes {
    type Target = [(Text, ColumnType)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<Name: Into<Text>> FromIterator<(Name, ColumnType)> for ColumnTypes {
    fn from_iter<I: IntoIterator<Item = (Name, ColumnType)>>(columns: I) -> Self {
        Self(columns.into_iter().map(|(name, kind)| (name.into(), kind)).collect())
    }
}

impl<'de> Deserialize<'de> for ColumnTypes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ColumnsVisitor)
    }
}

struct ColumnsVisitor;

impl<'de> Visitor<'de> for ColumnsVisitor {
    type Value = ColumnTypes;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<ColumnTypes, A::Error> {
        let mut columns = Vec::new();
        while let Some(column) = entries.next_entry::<String, ColumnType>()? {
            columns.push(column);
        }
        Ok(columns.into_iter().collect())
    }
}
