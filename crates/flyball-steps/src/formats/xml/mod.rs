//! XML. An element is its text, or an object of its `@attributes`, its children and its `#text`.

mod entities;
mod frame;
mod print;
mod read;
mod write;

use std::fmt;
use std::sync::Arc;

use flyball_yaml::ConfigError;
use quick_xml::errors::{Error, IllFormedError};
use quick_xml::events::attributes::AttrError;
use quick_xml::events::{BytesDecl, Event};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::{DecodeError, WRONG_ENCODING};
use crate::context::Context;
pub(super) use frame::Framing;
pub(crate) use print::DECLARATION;
pub(super) use print::Printing;
use write::is_name;

const DEEPEST: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct XmlInput {
    pub record: Option<String>,
    pub lists: Arc<[String]>,
    pub namespaces: Namespaces,
}

#[derive(Clone, Default)]
pub(crate) struct XmlOutput {
    pub root: Option<String>,
    pub record: Option<String>,
    pub namespaces: Namespaces,
}

#[derive(Clone, Default, JsonSchema)]
#[schemars(inline, with = "serde_json::Value", extend("format" = "text or mapping"))]
pub(crate) enum Namespaces {
    #[default]
    AsWritten,
    Stripped,
    /// Each prefix and its URI. The empty prefix stands for none.
    Named(Arc<[(String, String)]>),
}

impl XmlOutput {
    pub fn new(
        root: Option<String>,
        record: Option<String>,
        namespaces: Option<Namespaces>,
        context: &Context,
    ) -> Result<Self, ConfigError> {
        let names = [("root", root.clone()), ("record", record.clone())];
        match names.into_iter().find_map(|(key, name)| Some((key, name.filter(|name| !is_name(name))?))) {
            Some((key, name)) => Err(context.error(
                key,
                format_args!("`{name}` cannot be a name in XML; use letters, digits, `-` and `_`"),
            )),
            None => Ok(Self { root, record, namespaces: namespaces.unwrap_or_default() }),
        }
    }
}

impl<'de> Deserialize<'de> for Namespaces {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::AsWritten)
    }
}

impl<'de> Visitor<'de> for Namespaces {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("`keep`, `strip`, or a mapping of prefixes to URIs")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Self, E> {
        match &*text.to_lowercase() {
            "keep" | "true" => Ok(Self::AsWritten),
            "strip" | "false" => Ok(Self::Stripped),
            _ => Err(E::invalid_value(serde::de::Unexpected::Other(&format!("`{text}`")), &self)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let named: Arc<[(String, String)]> =
            std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>()?;
        match named.iter().find(|(prefix, _)| prefix.contains(':') || !(prefix.is_empty() || is_name(prefix)))
        {
            Some((prefix, _)) => Err(serde::de::Error::custom(format_args!(
                "cannot have the prefix `{prefix}`; write `PREFIX: URI`"
            ))),
            None => Ok(Self::Named(named)),
        }
    }
}

/// The label of the encoding that the document which begins with `start` declares.
pub(crate) fn declared_encoding(start: &[u8]) -> Option<String> {
    let label = |declaration: BytesDecl<'_>| Some(declaration.encoding()?.ok()?.into_owned());
    if let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_reader(start).read_event() {
        label(declaration)
    } else {
        None
    }
}

/// A document whose root has this name and content.
pub(crate) fn document(name: &str, content: &flyball_json::Value) -> Result<Vec<u8>, String> {
    let mut out = Vec::from(DECLARATION);
    write::Writer { out: &mut out, bound: Vec::new(), unbound: Vec::new() }.element(name, content, 0)?;
    out.push(b'\n');
    Ok(out)
}

fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

/// The prefix that an attribute with this name binds. It is empty for the default namespace.
fn bound_prefix(attribute: &str) -> Option<&str> {
    let rest = attribute.strip_prefix("xmlns")?;
    rest.strip_prefix(':').or(rest.is_empty().then_some(""))
}

fn too_deep(offset: usize) -> DecodeError {
    DecodeError::at(offset, format_args!("elements are nested deeper than the limit of {DEEPEST}"))
}

fn check_name(name: &str, offset: usize) -> Result<(), DecodeError> {
    let starts_well = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
    starts_well.then_some(()).ok_or_else(|| {
        DecodeError::at(offset, "no element's name follows this `<`; in text, write it as `&lt;`")
    })
}

fn mismatched(found: &str, open: Option<&str>, offset: usize) -> DecodeError {
    match open {
        Some(open) => DecodeError::at(
            offset,
            format_args!(
                "`</{found}>` stands where `<{open}>` has to be closed; add `</{open}>`, or correct a name"
            ),
        ),
        None => DecodeError::at(offset, format_args!("`</{found}>` closes nothing; remove it")),
    }
}

fn unclosed(open: &str, offset: usize) -> DecodeError {
    DecodeError::at(offset, format_args!("`<{open}>` is never closed; the file may have been cut short"))
}

fn malformed(error: Error, offset: u64) -> DecodeError {
    DecodeError::at(
        offset as usize,
        match error {
            Error::Encoding(_) => format!("this is not valid UTF-8; {WRONG_ENCODING}"),
            Error::IllFormed(IllFormedError::UnclosedReference) => entities::LONE_AMPERSAND.into(),
            Error::IllFormed(error) => error.to_string(),
            Error::Syntax(error) => error.to_string(),
            other => other.to_string(),
        },
    )
}

/// `tag` is the offset of the `<`.
fn bad_attribute(error: AttrError, tag: usize) -> DecodeError {
    match error {
        AttrError::Duplicated(at, _) => {
            DecodeError::at(tag + 1 + at, "this attribute is given twice; remove one")
        }
        AttrError::ExpectedEq(at)
        | AttrError::ExpectedValue(at)
        | AttrError::UnquotedValue(at)
        | AttrError::ExpectedQuote(at, _) => {
            DecodeError::at(tag + 1 + at, "write an attribute as `name=\"value\"`, with the quotes")
        }
    }
}
