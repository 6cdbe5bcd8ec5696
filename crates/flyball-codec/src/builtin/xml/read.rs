//! One record's value.

use std::borrow::Cow;
use std::sync::Arc;

use flyball_json::{Object, Text, Value};
use quick_xml::events::{BytesStart, Event};

use super::entities::{Budget, Entities};
use super::syntax::{
    MAX_DEPTH, bad_attribute, bound_prefix, check_name, error_at, local_name, malformed, mismatched,
    too_deep, unclosed,
};
use crate::error::DecodeError;
use crate::format::{DecodeContext, Decoder};
use crate::options::{Namespaces, ReadOptions};

#[derive(Clone)]
pub(super) struct XmlDecoder {
    pub options: ReadOptions,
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
    decoder: &'a XmlDecoder,
    record: &'a str,
    open: Vec<Element<'a>>,
    text: String,
    /// Those inside the record, if the settings need them.
    bindings: Vec<(String, String)>,
    budget: Budget,
}

impl Decoder for XmlDecoder {
    fn decode(&self, record: &str, _context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        let builder = Builder {
            decoder: self,
            record,
            open: Vec::with_capacity(8),
            text: String::with_capacity(128),
            bindings: Vec::new(),
            budget: Budget::of_record(record.len()),
        };
        builder.build()
    }

    fn describe(&self, meta: &mut Object) {
        let bindings = self.bindings.iter().map(|(prefix, uri)| {
            (self.options.namespaces.prefix_of(uri).unwrap_or(prefix), uri.as_str().into())
        });
        if !self.bindings.is_empty() {
            meta.insert("namespaces".into(), Object::from_iter(bindings).into());
        }
    }
}

fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_whitespace())
}

/// Text on lines of its own has been laid out by whoever wrote the file.
fn without_layout(text: &str) -> &str {
    if starts_with_line_break(text.bytes()) && starts_with_line_break(text.bytes().rev()) {
        text.trim_ascii()
    } else {
        text
    }
}

fn starts_with_line_break(bytes: impl Iterator<Item = u8>) -> bool {
    bytes.take_while(u8::is_ascii_whitespace).any(|byte| byte == b'\n')
}

impl<'a> Builder<'a> {
    fn build(mut self) -> Result<Value, DecodeError> {
        let mut reader = quick_xml::Reader::from_str(self.record);
        reader.config_mut().check_end_names = false;
        loop {
            let offset = reader.buffer_position() as usize;
            let event = reader.read_event().map_err(|error| malformed(error, reader.error_position()))?;
            let closed = match event {
                Event::Start(tag) => {
                    self.enter(&tag, offset)?;
                    None
                }
                Event::Empty(tag) => {
                    self.enter(&tag, offset)?;
                    self.leave(tag.name().0, offset)?
                }
                Event::End(tag) => self.leave(tag.name().0, offset)?,
                Event::Text(text) => {
                    self.add_text(&text, false);
                    None
                }
                Event::CData(text) => {
                    self.add_text(&text, true);
                    None
                }
                Event::GeneralRef(name) => {
                    self.decoder
                        .entities
                        .resolve(&name, &mut self.text, &mut self.budget)
                        .map_err(|reason| error_at(offset, reason))?;
                    self.add_text("", true);
                    None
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
    fn add_text(&mut self, text: &str, is_exact: bool) {
        let Some(element) = self.open.last_mut() else { return };
        element.is_exact |= is_exact;
        if text.as_bytes().contains(&b'\r') {
            self.text.push_str(&text.replace("\r\n", "\n").replace('\r', "\n"));
        } else {
            self.text.push_str(text);
        }
    }

    #[inline]
    fn enter(&mut self, tag: &BytesStart<'_>, offset: usize) -> Result<(), DecodeError> {
        let written = &self.record[offset + 1..][..tag.name().0.len()];
        check_name(written, offset)?;
        if self.open.len() == MAX_DEPTH {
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
        let namespaces = &self.decoder.options.namespaces;
        if matches!(namespaces, Namespaces::Named(_)) {
            for attribute in tag.attributes().with_checks(false).map_while(Result::ok) {
                if let Some(prefix) = bound_prefix(attribute.key.0) {
                    self.bindings.push((prefix.into(), attribute.value.into()));
                }
            }
        }
        let mut fields = Object::new();
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| bad_attribute(error, offset))?;
            let is_dropped = matches!(namespaces, Namespaces::Stripped)
                || namespaces.prefix_of(&attribute.value).is_some();
            if is_dropped && bound_prefix(attribute.key.0).is_some() {
                continue;
            }
            let count = fields.len();
            let mut key = Text::from("@");
            key.push_str(&if attribute.key.0.contains(':') {
                self.name(attribute.key.0)
            } else {
                attribute.key.0.into()
            });
            fields.insert(
                key,
                self.attribute_value(&attribute.value).map_err(|reason| error_at(offset, reason))?,
            );
            if fields.len() == count {
                return Err(error_at(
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
        let spaced = written.replace("\r\n", " ").replace(['\r', '\n', '\t'], " ");
        let mut value = String::new();
        self.decoder.entities.unescape(&spaced, &mut value, &mut self.budget)?;
        Ok(value.into())
    }

    /// The name that the settings give one that is `written` so.
    #[inline]
    fn name<'w>(&self, written: &'w str) -> Cow<'w, str> {
        match &self.decoder.options.namespaces {
            Namespaces::AsWritten => written.into(),
            Namespaces::Stripped => local_name(written).into(),
            named => {
                let (prefix, name) = written.split_once(':').unwrap_or(("", written));
                let bound =
                    self.decoder.bindings.iter().chain(&self.bindings).rfind(|(bound, _)| bound == prefix);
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
        let key = Text::from(&*self.name(written));
        let ReadOptions { record, lists, .. } = &self.decoder.options;
        self.text.truncate(text_start);
        self.bindings.truncate(bindings_outside);
        let Some(parent) = self.open.last_mut() else {
            return Ok(Some(if record.is_some() { value } else { Object::from_iter([(key, value)]).into() }));
        };
        match parent.fields.get_mut(&key) {
            Some(Value::Array(siblings)) => siblings.push(value),
            Some(sibling) => *sibling = Value::Array([std::mem::take(sibling), value].into_iter().collect()),
            None if lists.iter().any(|listed| **listed == *key || listed == local_name(written)) => {
                parent.fields.push_distinct(key, Value::Array([value].into_iter().collect()))
            }
            None => parent.fields.push_distinct(key, value),
        }
        Ok(None)
    }
}
