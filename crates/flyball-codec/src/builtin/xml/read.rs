//! One record's value.

use std::borrow::Cow;
use std::sync::Arc;

use flyball_json::{Array, Object, Projection, Text, Value};
use quick_xml::events::attributes::Attributes;

use super::entities::{Budget, Entities};
use super::syntax::{
    MAX_DEPTH, bad_attribute, bound_prefix, check_name, error_at, local_name, mismatched, too_deep, unclosed,
};
use super::tokens::{Tag, Token, Tokens};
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
    /// What is needed of it, if anything.
    projection: Option<&'a Projection>,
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
    projection: &'a Projection,
    open: Vec<Element<'a>>,
    text: String,
    /// Those inside the record, if the settings need them.
    bindings: Vec<(String, String)>,
    budget: Budget,
}

impl Decoder for XmlDecoder {
    fn decode(&self, record: &str, context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        let builder = Builder {
            decoder: self,
            record,
            projection: context.projection,
            open: Vec::with_capacity(8),
            text: String::new(),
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
#[inline]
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
        let mut tokens = Tokens::new(self.record);
        loop {
            let offset = tokens.offset;
            let closed = match tokens.next()? {
                Token::Start(tag) => {
                    self.begin_child(tag.name, offset)?;
                    let may_be_leaf = tag.content.len() == tag.name.len() && !self.open.is_empty();
                    if may_be_leaf && tag.is_empty {
                        self.add_leaf(tag.name, "");
                        continue;
                    }
                    if may_be_leaf && let Some(text) = tokens.text_until_end_of(tag.name) {
                        self.add_leaf(tag.name, text);
                        continue;
                    }
                    self.enter(tag, offset)?;
                    if !tag.is_empty {
                        continue;
                    }
                    tag.name
                }
                Token::End(name) => name,
                Token::Text(text) => {
                    self.add_text(text, false);
                    continue;
                }
                Token::CData(text) => {
                    self.add_text(text, true);
                    continue;
                }
                Token::Reference(name) => {
                    self.decoder
                        .entities
                        .resolve(name, &mut self.text, &mut self.budget)
                        .map_err(|reason| error_at(offset, reason))?;
                    self.add_text("", true);
                    continue;
                }
                Token::Other => continue,
                Token::EndOfRecord => {
                    return Err(unclosed(self.open.last().map_or("", |open| open.written), offset));
                }
            };
            if let Some(record) = self.leave(closed, offset)? {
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

    #[inline(always)]
    fn begin_child(&mut self, written: &str, offset: usize) -> Result<(), DecodeError> {
        check_name(written, offset)?;
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep(offset));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.has_children = true;
            if self.text.len() > parent.text_start
                && !parent.is_exact
                && is_blank(&self.text[parent.text_start..])
            {
                self.text.truncate(parent.text_start);
            }
        }
        Ok(())
    }

    /// Adds an element that has neither attributes nor children, as most have.
    #[inline(always)]
    fn add_leaf(&mut self, written: &str, text: &str) {
        let name = self.name(written);
        if self.projection_of_child(&name).is_none() {
            return;
        }
        let record = self.record;
        self.add_to_parent(written, &name, || match without_layout(text) {
            "" => Value::Null,
            text => Text::from_part(record, text).into(),
        });
    }

    #[inline]
    fn enter(&mut self, tag: Tag<'a>, offset: usize) -> Result<(), DecodeError> {
        let bindings_outside = self.bindings.len();
        let has_attributes = tag.content.len() > tag.name.len();
        let fields = if has_attributes { self.attributes(tag, offset)? } else { Object::new() };
        self.open.push(Element {
            written: tag.name,
            projection: self.projection_of_child(&self.name(tag.name)),
            fields,
            has_children: false,
            text_start: self.text.len(),
            is_exact: false,
            bindings_outside,
        });
        Ok(())
    }

    /// What is needed of an element with this name, at this place.
    #[inline(always)]
    fn projection_of_child(&self, name: &str) -> Option<&'a Projection> {
        static ALL: Projection = Projection::all();
        let parent = match self.open.last() {
            Some(parent) => parent.projection?,
            None if self.decoder.options.record.is_some() => return Some(self.projection),
            None => self.projection,
        };
        let inside = parent.of_field(name)?;
        // Only its later siblings show whether it is an item of a list.
        Some(if inside.of_items().is_some() { &ALL } else { inside })
    }

    fn attributes(&mut self, tag: Tag<'_>, offset: usize) -> Result<Object, DecodeError> {
        let attributes = || {
            let mut attributes = Attributes::new(tag.content, tag.name.len());
            attributes.with_checks(false);
            attributes
        };
        let namespaces = &self.decoder.options.namespaces;
        if matches!(namespaces, Namespaces::Named(_)) {
            for attribute in attributes().map_while(Result::ok) {
                if let Some(prefix) = bound_prefix(attribute.key.0) {
                    self.bindings.push((prefix.into(), attribute.value.into()));
                }
            }
        }
        let mut fields = Object::with_capacity(4);
        for attribute in attributes() {
            let attribute = attribute.map_err(|error| bad_attribute(error, offset))?;
            let is_dropped = matches!(namespaces, Namespaces::Stripped)
                || namespaces.prefix_of(&attribute.value).is_some();
            if is_dropped && bound_prefix(attribute.key.0).is_some() {
                continue;
            }
            let count = fields.len();
            let mut key = Text::from("@");
            key.push_str(&if attribute.key.0.bytes().any(|byte| byte == b':') {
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
            return Ok(Text::from_part(self.record, written).into());
        } else if written.contains('<') {
            return Err("an attribute has a `<`; close its quotes, or write it as `&lt;`".into());
        }
        let spaced = written.replace("\r\n", " ").replace(['\r', '\n', '\t'], " ");
        let mut value = String::new();
        self.decoder.entities.unescape(&spaced, &mut value, &mut self.budget)?;
        Ok(value.into())
    }

    /// The name that the settings give one that is `written` so.
    #[inline(always)]
    fn name<'w>(&self, written: &'w str) -> Cow<'w, str> {
        match &self.decoder.options.namespaces {
            Namespaces::AsWritten => written.into(),
            Namespaces::Stripped => local_name(written).into(),
            named => self.name_by_uri(written, named),
        }
    }

    fn name_by_uri<'w>(&self, written: &'w str, namespaces: &Namespaces) -> Cow<'w, str> {
        let (prefix, name) = written.split_once(':').unwrap_or(("", written));
        let bound = self.decoder.bindings.iter().chain(&self.bindings).rfind(|(bound, _)| bound == prefix);
        match bound.and_then(|(_, uri)| namespaces.prefix_of(uri)) {
            Some("") => name.into(),
            Some(prefix) => format!("{prefix}:{name}").into(),
            None => written.into(),
        }
    }

    /// Gives the record, if this is its end.
    #[inline]
    fn leave(&mut self, name: &str, offset: usize) -> Result<Option<Value>, DecodeError> {
        let Element { written, projection, mut fields, has_children, text_start, is_exact, bindings_outside } =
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
        let value = match (fields.is_empty() && !has_children, text.is_empty()) {
            _ if projection.is_none() => Value::Null,
            (true, true) => Value::Null,
            (true, false) => text.into(),
            (false, true) => fields.into(),
            (false, false) => {
                fields.push_distinct("#text".into(), text.into());
                fields.into()
            }
        };
        let name = self.name(written);
        self.text.truncate(text_start);
        self.bindings.truncate(bindings_outside);
        if self.open.is_empty() {
            let is_content = self.decoder.options.record.is_some();
            return Ok(Some(if is_content { value } else { Object::from_iter([(&*name, value)]).into() }));
        }
        if projection.is_some() {
            self.add_to_parent(written, &name, || value);
        }
        Ok(None)
    }

    #[inline(always)]
    fn add_to_parent(&mut self, written: &str, name: &str, value: impl FnOnce() -> Value) {
        let Some(parent) = self.open.last_mut() else { return };
        let key = Text::from_part(self.record, name);
        let is_listed = |listed: &String| listed == name || listed == local_name(written);
        match parent.fields.get_mut(&key) {
            Some(Value::Array(siblings)) => siblings.push(value()),
            Some(sibling) => {
                let mut siblings = Array::with_capacity(4);
                siblings.extend([std::mem::take(sibling), value()]);
                *sibling = siblings.into();
            }
            None if self.decoder.options.lists.iter().any(is_listed) => {
                parent.fields.push_distinct(key, Array::from_iter([value()]).into())
            }
            None => parent.fields.push_distinct_with(|| (key, value())),
        }
    }
}
