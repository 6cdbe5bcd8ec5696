//! One value as an element.

use flyball_json::{Object, Value};

use super::syntax::{MAX_DEPTH, bound_prefix};
use crate::error::EncodeError;
use crate::options::is_xml_name;

/// Appends elements, and takes note of the prefixes that they use without binding them.
pub(super) struct ElementWriter<'a, 'o> {
    pub out: &'o mut Vec<u8>,
    pub bound: Vec<&'a str>,
    pub unbound: Vec<&'a str>,
}

/// `keeps_lines` leaves line breaks and tabs as they are, which a reader would change in an attribute or at the edges.
pub(super) fn escape(text: &str, keeps_lines: bool, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    let mut plain = 0;
    for (at, sign) in text.char_indices().filter(|&(_, sign)| sign <= '>' || sign >= '\u{FFFE}') {
        let escaped = match sign {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            '\r' => "&#13;",
            '\n' | '\t' | '"' if keeps_lines => continue,
            '"' => "&quot;",
            '\n' => "&#10;",
            '\t' => "&#9;",
            '\0'..' ' | '\u{FFFE}' | '\u{FFFF}' => {
                return Err(EncodeError::Record(format!(
                    "XML cannot hold the character U+{:04X}; remove it with `gsub`",
                    u32::from(sign)
                )));
            }
            _ => continue,
        };
        out.extend([&text[plain..at], escaped].iter().flat_map(|part| part.bytes()));
        plain = at + 1;
    }
    out.extend_from_slice(&text.as_bytes()[plain..]);
    Ok(())
}

pub(super) fn attribute(name: &str, value: &str, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    out.extend([" ", name, "=\""].iter().flat_map(|part| part.bytes()));
    escape(value, false, out)?;
    out.push(b'"');
    Ok(())
}

impl<'a> ElementWriter<'a, '_> {
    /// A list is an element for each item.
    pub fn element(&mut self, name: &'a str, value: &'a Value, depth: usize) -> Result<(), EncodeError> {
        let Value::Array(items) = value else { return self.single(name, value, depth) };
        items.iter().try_for_each(|item| self.single(name, item, depth))
    }

    fn single(&mut self, name: &'a str, value: &'a Value, depth: usize) -> Result<(), EncodeError> {
        if depth == MAX_DEPTH {
            return Err(EncodeError::Record(format!(
                "the message is nested deeper than the limit of {MAX_DEPTH}"
            )));
        }
        let bound_outside = self.bound.len();
        let fields = if let Value::Object(fields) = value { Some(fields) } else { None };
        let attributes = || {
            fields
                .into_iter()
                .flat_map(Object::iter)
                .filter_map(|(key, value)| Some((key.strip_prefix('@')?, value)))
        };
        self.bound.extend(attributes().filter_map(|(name, _)| bound_prefix(name)));
        self.check(name)?;
        self.out.push(b'<');
        self.out.extend_from_slice(name.as_bytes());
        for (name, value) in attributes().filter(|(_, value)| !matches!(value, Value::Null)) {
            self.check(name)?;
            attribute(name, &scalar(name, value)?, self.out)?;
        }
        self.out.push(b'>');
        let content = self.out.len();
        match fields {
            Some(fields) => self.children(fields, depth)?,
            None => self.text(name, value, false)?,
        }
        if self.out.len() == content {
            self.out.insert(content - 1, b'/');
        } else {
            self.out.extend(["</", name, ">"].iter().flat_map(|part| part.bytes()));
        }
        self.bound.truncate(bound_outside);
        Ok(())
    }

    fn children(&mut self, fields: &'a Object, depth: usize) -> Result<(), EncodeError> {
        let children = fields.iter().filter(|(key, _)| !key.starts_with('@'));
        let is_mixed = children.clone().count() > 1;
        for (key, value) in children {
            match key.as_str() {
                "#text" => self.text(key, value, is_mixed)?,
                name => self.element(name, value, depth + 1)?,
            }
        }
        Ok(())
    }

    fn text(&mut self, name: &str, value: &Value, is_mixed: bool) -> Result<(), EncodeError> {
        let text = scalar(name, value)?;
        let has_edges = text.trim_ascii().len() < text.len();
        // Beside elements, a reader takes plain white space at the edges for layout.
        if is_mixed && has_edges {
            self.out.extend_from_slice(b"<![CDATA[]]>");
        }
        escape(&text, !has_edges, self.out)
    }

    fn check(&mut self, name: &'a str) -> Result<(), EncodeError> {
        if !is_xml_name(name) {
            return Err(EncodeError::Record(format!("`{name}` cannot be a name in XML; rename the field")));
        }
        let Some((prefix, _)) = name.split_once(':') else { return Ok(()) };
        let is_known = ["xml", "xmlns"].contains(&prefix)
            || self.bound.contains(&prefix)
            || self.unbound.contains(&prefix);
        if !is_known {
            self.unbound.push(prefix);
        }
        Ok(())
    }
}

fn scalar<'v>(name: &str, value: &'v Value) -> Result<std::borrow::Cow<'v, str>, EncodeError> {
    match value {
        Value::Null => Ok("".into()),
        Value::Array(_) | Value::Object(_) => Err(EncodeError::Record(format!(
            "XML has no place for the {} in `{name}`; put its items in fields, or use `tojson`",
            value.type_name()
        ))),
        other => Ok(other.to_text()),
    }
}
