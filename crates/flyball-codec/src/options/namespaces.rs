//! The setting `namespaces` of XML.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Unexpected, Visitor};

/// What becomes of the prefixes of XML names.
#[derive(Clone, Default, JsonSchema)]
#[schemars(inline, with = "serde_json::Value", description = "", extend("format" = "text or mapping"))]
pub enum Namespaces {
    /// They stay.
    #[default]
    AsWritten,
    /// They are dropped.
    Stripped,
    /// Each prefix and its URI. The empty prefix stands for none.
    Named(Arc<[(String, String)]>),
}

impl Namespaces {
    /// Each prefix that the setting names, and its URI.
    pub(crate) fn named(&self) -> &[(String, String)] {
        match self {
            Self::Named(named) => named,
            Self::AsWritten | Self::Stripped => &[],
        }
    }

    pub(crate) fn prefix_of(&self, uri: &str) -> Option<&str> {
        self.named().iter().find(|(_, known)| known == uri).map(|(prefix, _)| prefix.as_str())
    }
}

/// Whether an element or an attribute can have this name, with or without a prefix.
pub(crate) fn is_xml_name(name: &str) -> bool {
    match name.split_once(':') {
        Some((prefix, local)) => is_name_part(prefix) && is_name_part(local),
        None => is_name_part(name),
    }
}

fn is_name_part(part: &str) -> bool {
    let is_letter = |sign: char| sign.is_alphabetic() && !"ªµº".contains(sign) || sign == '_';
    part.starts_with(is_letter)
        && part.chars().all(|sign| is_letter(sign) || sign.is_ascii_digit() || "-.·".contains(sign))
}

impl<'de> Deserialize<'de> for Namespaces {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NamespacesVisitor)
    }
}

struct NamespacesVisitor;

impl<'de> Visitor<'de> for NamespacesVisitor {
    type Value = Namespaces;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("`keep`, `strip`, or a mapping of prefixes to URIs")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Namespaces, E> {
        match text.to_lowercase().as_str() {
            "keep" | "true" => Ok(Namespaces::AsWritten),
            "strip" | "false" => Ok(Namespaces::Stripped),
            _ => Err(E::invalid_value(Unexpected::Other(&format!("`{text}`")), &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Namespaces, A::Error> {
        let mut named = Vec::new();
        while let Some(entry) = entries.next_entry::<String, String>()? {
            named.push(entry);
        }
        for (prefix, _) in &named {
            if !prefix.is_empty() && !is_name_part(prefix) {
                return Err(Error::custom(format_args!(
                    "cannot have the prefix `{prefix}`; write `PREFIX: URI`"
                )));
            }
        }
        Ok(Namespaces::Named(named.into()))
    }
}
