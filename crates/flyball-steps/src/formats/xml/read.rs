//! One record's value.

use std::borrow::Cow;
use std::sync::Arc;

use flyball_json::{Object, Projection, Reader, Text, Value};
use quick_xml::events::{BytesStart, Event};

use super::entities::{Budget, Entities};
use super::{
    DEEPEST, Namespaces, XmlInput, bad_attribute, bound_prefix, check_name, local, malformed, mismatched,
    too_deep, unclosed,
};
use crate::formats::{DecodeError, Decoder};

#[derive(Clone)]
pub(super) struct Reading {
    pub settings: XmlInput,
    /// The prefixes that the elements around the record bind, outermost first, with their URIs.
    pub bindings: Vec<(String, String)>,
    pub entities: Arc<Entities>,
}

/// An element that is open.
struct Element<'a> {
    written: &'a str,
    fields: Object,
    has_children: bool,
    /// Where its text begins in that of all open elements.
    text_start: usize,
    /// Whether some of that is from CDATA or a reference, so that its white space is meant.
    is_exact: bool,
    bindings_outside: usize,
}

struct Builder<'a> {
    reading: &'a Reading,
    record: &'a str,
    open: Vec<Element<'a>>,
    text: String,
    /// Those inside the record, if the settings need them.
    bindings: Vec<(String, String)>,
    budget: Budget,
}

impl Decoder for Reading {
    fn decode(
        &self,
        record: &str,
        _line: u64,
        _needs: &Projection,
        _json: &mut Reader,
    ) -> Result<Value, DecodeError> {
        let (open, text, budget) =
            (Vec::with_capacity(8), String::with_capacity(128), Budget::of_record(record.len()));
        Builder { reading: self, record, open, text, bindings: Vec::new(), budget }.build()
    }

    fn describe(&self, meta: &mut Object) {
        let bindings = self.bindings.iter().map(|(prefix, uri)| {
            (self.settings.namespaces.prefix_of(uri).unwrap_or(prefix), uri.as_str().into())
        });
        if !self.bindings.is_empty() {
            meta.insert("namespaces".into(), Object::from_iter(bindings).into());
        }
    }
}

impl Namespaces {
    fn prefix_of(&self, uri: &str) -> Option<&str> {
        let Self::Named(named) = self else { return None };
        named.iter().find(|(_, known)| known == uri).map(|(prefix, _)| &**prefix)
    }
}

fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_whitespace())
}

/// Text on lines of its own has been laid out by whoever wrote the file.
fn without_layout(text: &str) -> &str {
    let has_break = |mut bytes: &mut dyn Iterator<Item = u8>| {
        (&mut bytes).take_while(u8::is_ascii_whitespace).any(|byte| byte == b'\n')
    };
    if has_break(&mut text.bytes()) && has_break(&mut text.bytes().rev()) { text.trim_ascii() } else { text }
}

impl<'a> Builder<'a> {
    fn build(mut self) -> Result<Value, DecodeError> {
        let mut reader = quick_xml::Reader::from_str(self.record);
        reader.config_mut().check_end_names = false;
        loop {
            let offset = reader.buffer_position() as usize;
            let closed = match reader
                .read_event()
                .map_err(|error| malformed(error, reader.error_position()))?
            {
                Event::Start(tag) => self.enter(&tag, offset).map(|()| None)?,
                Event::Empty(tag) => {
                    self.enter(&tag, offset).and_then(|()| self.leave(tag.name().0, offset))?
                }
                Event::End(tag) => self.leave(tag.name().0, offset)?,
                Event::Text(text) => self.add_text(&text, false),
                Event::CData(text) => self.add_text(&text, true),
                Event::GeneralRef(name) => {
                    self.reading
                        .entities
                        .resolve(&name, &mut self.text, &mut self.budget)
                        .map_err(|reason| DecodeError::at(offset, reason))?;
                    self.add_text("", true)
                }
                Event::Eof => return Err(unclosed(self.open.last().map_or("", |open| open.written), offset)),
                Event::Comment(_) | Event::PI(_) | Event::Decl(_) | Event::DocType(_) => None,
            };
            if let Some(record) = closed {
                return Ok(record);
            }
        }
    }

    #[inline]
    fn add_text(&mut self, text: &str, is_exact: bool) -> Option<Value> {
        self.open.last_mut()?.is_exact |= is_exact;
        match text.as_bytes().contains(&b'\r') {
            true => self.text.push_str(&text.replace("\r\n", "\n").replace('\r', "\n")),
            false => self.text.push_str(text),
        }
        None
    }

    #[inline]
    fn enter(&mut self, tag: &BytesStart<'_>, offset: usize) -> Result<(), DecodeError> {
        let written = &self.record[offset + 1..][..tag.name().0.len()];
        check_name(written, offset)?;
        if self.open.len() == DEEPEST {
            return Err(too_deep(offset));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.has_children = true;
            if !parent.is_exact && is_blank(&self.text[parent.text_start..]) {
                self.text.truncate(parent.text_start);
            }
        }
        let bindings_outside = self.bindings.len();
        let fields = if tag.len() == written.len() { Object::new() } else { self.attributes(tag, offset)? };
        self.open.push(Element {
            written,
            fields,
            has_children: false,
            text_start: self.text.len(),
            is_exact: false,
            bindings_outside,
        });
        Ok(())
    }

    fn attributes(&mut self, tag: &BytesStart<'_>, offset: usize) -> Result<Object, DecodeError> {
        let namespaces = &self.reading.settings.namespaces;
        if matches!(namespaces, Namespaces::Named(_)) {
            let binding = |attribute: quick_xml::events::attributes::Attribute<'_>| {
                Some((bound_prefix(attribute.key.0)?.into(), attribute.value.into()))
            };
            self.bindings
                .extend(tag.attributes().with_checks(false).map_while(Result::ok).filter_map(binding));
        }
        let mut fields = Object::new();
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| bad_attribute(error, offset))?;
            let is_dropped = matches!(namespaces, Namespaces::Stripped)
                || namespaces.prefix_of(&attribute.value).is_some();
            if is_dropped && bound_prefix(attribute.key.0).is_some() {
                continue;
            }
            let (mut key, count) = (Text::from("@"), fields.len());
            key.push_str(&if attribute.key.0.contains(':') {
                self.name(attribute.key.0)
            } else {
                attribute.key.0.into()
            });
            fields.insert(
                key,
                self.attribute_value(&attribute.value).map_err(|reason| DecodeError::at(offset, reason))?,
            );
            if fields.len() == count {
                return Err(DecodeError::at(
                    offset,
                    format_args!(
                        "two attributes come to the name of `{}`; remove one, or keep `namespaces`",
                        attribute.key.0
                    ),
                ));
            }
        }
        Ok(fields)
    }

    fn attribute_value(&mut self, written: &str) -> Result<Value, String> {
        if !written.bytes().any(|byte| byte == b'&' || byte == b'<' || byte < b' ') {
            return Ok(written.into());
        } else if written.contains('<') {
            return Err("an attribute has a `<`; close its quotes, or write it as `&lt;`".into());
        }
        let (spaced, mut value) =
            (written.replace("\r\n", " ").replace(['\r', '\n', '\t'], " "), String::new());
        self.reading.entities.unescape(&spaced, &mut value, &mut self.budget).map(|()| value.into())
    }

    /// The name that the settings give one that is `written` so.
    #[inline]
    fn name<'w>(&self, written: &'w str) -> Cow<'w, str> {
        match &self.reading.settings.namespaces {
            Namespaces::AsWritten => written.into(),
            Namespaces::Stripped => local(written).into(),
            named => {
                let (prefix, name) = written.split_once(':').unwrap_or(("", written));
                let bound =
                    self.reading.bindings.iter().chain(&self.bindings).rfind(|(bound, _)| bound == prefix);
                match bound.and_then(|(_, uri)| named.prefix_of(uri)) {
                    Some("") => name.into(),
                    Some(prefix) => format!("{prefix}:{name}").into(),
                    None => written.into(),
                }
            }
        }
    }

    /// Gives the record, if this is its end.
    #[inline]
    fn leave(&mut self, name: &str, offset: usize) -> Result<Option<Value>, DecodeError> {
        let Element { written, mut fields, has_children, text_start, is_exact, bindings_outside } =
            self.open.pop().ok_or_else(|| mismatched(name, None, offset))?;
        if written != name {
            return Err(mismatched(name, Some(written), offset));
        }
        let text = &self.text[text_start..];
        let text = if is_exact {
            text
        } else if has_children {
            text.trim_ascii()
        } else {
            without_layout(text)
        };
        let value = match (fields.is_empty(), text.is_empty()) {
            (true, true) => Value::Null,
            (true, false) => text.into(),
            (false, true) => fields.into(),
            (false, false) => {
                fields.push_distinct("#text".into(), text.into());
                fields.into()
            }
        };
        let (key, XmlInput { record, lists, .. }) =
            (Text::from(&*self.name(written)), &self.reading.settings);
        self.text.truncate(text_start);
        self.bindings.truncate(bindings_outside);
        let Some(parent) = self.open.last_mut() else {
            return Ok(Some(if record.is_some() { value } else { Object::from_iter([(key, value)]).into() }));
        };
        match parent.fields.get_mut(&key) {
            Some(Value::Array(siblings)) => siblings.push(value),
            Some(sibling) => *sibling = Value::Array([std::mem::take(sibling), value].into_iter().collect()),
            None if lists.iter().any(|listed| **listed == *key || listed == local(written)) => {
                parent.fields.push_distinct(key, Value::Array([value].into_iter().collect()))
            }
            None => parent.fields.push_distinct(key, value),
        }
        Ok(None)
    }
}
