//! Messages as a document. One message with one field is the document itself; any others go inside a root.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_json::Value;
use parking_lot::Mutex;

use super::write::{ElementWriter, attribute};
use crate::error::EncodeError;
use crate::format::{Printer, Record, Start};
use crate::options::WriteOptions;

pub(super) const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";

pub(in crate::builtin) struct XmlPrinter {
    options: WriteOptions,
    shape: Mutex<Shape>,
    /// Whether `shape` is `Records`, which it then stays.
    has_root: AtomicBool,
}

#[derive(Default)]
enum Shape {
    #[default]
    Unknown,
    Records,
    /// The first message is kept back until it is known whether another follows.
    Undecided(Option<String>),
    /// The file has to be whole at once, so it can have only this.
    Alone(Option<String>),
}

/// The name and value of the only field, if that makes one element.
fn only_element(value: &Value) -> Option<(&str, &Value)> {
    let Value::Object(fields) = value else { return None };
    let (name, content) = (fields.len() == 1).then(|| fields.at(0))?;
    (!name.starts_with(['@', '#']) && !matches!(content, Value::Array(_))).then_some((name, content))
}

impl XmlPrinter {
    pub fn new(options: WriteOptions) -> Self {
        Self { options, shape: Mutex::default(), has_root: false.into() }
    }

    fn root(&self) -> &str {
        self.options.root.as_deref().unwrap_or("records")
    }

    fn open_root(&self, shape: &mut Shape, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        out.extend(format!("<{}", self.root()).bytes());
        for (prefix, uri) in self.options.namespaces.named() {
            bind(prefix, uri, out)?;
        }
        out.extend_from_slice(b">\n");
        *shape = Shape::Records;
        self.has_root.store(true, Relaxed);
        Ok(())
    }

    /// Unless it is `inside_root`, it binds the prefixes of the settings itself.
    fn element(&self, record: Record<'_>, inside_root: bool, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let (name, content) = match (&self.options.record, record.value) {
            (Some(name), value) => (name.as_str(), value),
            (None, value) => only_element(value).unwrap_or(("record", value)),
        };
        if matches!(content, Value::Array(_)) {
            return Err(EncodeError::record("a list is not one element; `split` it, or put it in a field"));
        }
        let named = self.options.namespaces.named();
        let after_name = out.len() + 1 + name.len();
        let bound = named.iter().map(|(prefix, _)| prefix.as_str()).collect();
        let mut writer = ElementWriter { out, bound, unbound: Vec::new() };
        writer.element(name, content, 0)?;
        let unbound = writer.unbound;
        let mut bindings = Vec::new();
        let binds_itself = |prefix: &str| content.field(&format!("@{}", xmlns_attribute(prefix))).is_some();
        for (prefix, uri) in named {
            if !inside_root && !binds_itself(prefix) {
                bind(prefix, uri, &mut bindings)?;
            }
        }
        for prefix in unbound {
            let meta = Value::from((record.meta)());
            let uri = meta.field("namespaces").and_then(|known| known.field(prefix)?.as_str());
            let unknown = || {
                EncodeError::record(format_args!(
                    "the prefix `{prefix}` stands for no namespace; add `namespaces: {{{prefix}: URI}}`"
                ))
            };
            bind(prefix, uri.ok_or_else(unknown)?, &mut bindings)?;
        }
        out.splice(after_name..after_name, bindings);
        out.push(b'\n');
        Ok(())
    }

    fn document(&self, record: Record<'_>) -> Result<String, EncodeError> {
        let mut text = Vec::new();
        self.element(record, false, &mut text)?;
        Ok(String::from_utf8_lossy(&text).into())
    }
}

fn xmlns_attribute(prefix: &str) -> String {
    if prefix.is_empty() { "xmlns".into() } else { format!("xmlns:{prefix}") }
}

fn bind(prefix: &str, uri: &str, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    attribute(&xmlns_attribute(prefix), uri, out)
}

impl Printer for XmlPrinter {
    fn opening(&self, Start { existing, first, is_in_place }: Start<'_>) -> Result<Vec<u8>, EncodeError> {
        let mut shape = self.shape.lock();
        let encoding = self.options.encoding.as_ref().map_or("UTF-8", |encoding| encoding.name());
        let declaration = DECLARATION.replace("UTF-8", encoding);
        let mut out = Vec::from(declaration.as_bytes());
        let may_be_alone = self.options.root.is_none()
            && self.options.record.is_none()
            && first.and_then(only_element).is_some();
        match existing.strip_prefix(declaration.as_bytes()).unwrap_or(existing) {
            _ if !matches!(*shape, Shape::Unknown) => {}
            [] if may_be_alone => {
                *shape = if is_in_place { Shape::Alone(None) } else { Shape::Undecided(None) }
            }
            [] => self.open_root(&mut shape, &mut out)?,
            written if may_be_alone => *shape = Shape::Alone(Some(String::from_utf8_lossy(written).into())),
            _ => {
                return Err(EncodeError::output(
                    "this run adds to its files, and an XML document cannot be added to; write a file for each message",
                ));
            }
        }
        Ok(out.split_off(if existing.is_empty() { 0 } else { declaration.len() }))
    }

    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        if self.has_root.load(Relaxed) {
            return self.element(record, true, out);
        }
        let mut shape = self.shape.lock();
        let text = self.document(record)?;
        // It may be kept back, and has to fail while it is still its own message.
        if let Some(encoding) = &self.options.encoding {
            encoding.encode(&text)?;
        }
        match &mut *shape {
            Shape::Undecided(kept @ None) => *kept = Some(text),
            Shape::Undecided(Some(first)) => {
                let both = [first.as_str(), &text].concat();
                self.open_root(&mut shape, out)?;
                out.extend(both.bytes());
            }
            Shape::Alone(written @ None) => out.extend(written.insert(text).bytes()),
            // It has been delivered again.
            Shape::Alone(Some(written)) if *written == text => {}
            _ => {
                return Err(EncodeError::record(
                    "the file already is another document; give each message its own `path`, or set `root`",
                ));
            }
        }
        Ok(())
    }

    fn closing(&self) -> Result<Vec<u8>, EncodeError> {
        Ok(match &*self.shape.lock() {
            Shape::Records => format!("</{}>\n", self.root()).into(),
            Shape::Undecided(Some(only)) => only.clone().into(),
            Shape::Undecided(None) | Shape::Alone(None) => format!("<{}/>\n", self.root()).into(),
            Shape::Alone(Some(_)) | Shape::Unknown => Vec::new(),
        })
    }

    fn is_stateless(&self) -> bool {
        self.has_root.load(Relaxed)
    }

    /// Checkpoints keep this, so its form must not change.
    fn snapshot(&self) -> Option<Value> {
        let pair = |shape: &str, text: &Option<String>| {
            Value::Array(
                [shape.into(), text.as_deref().map_or(Value::Null, Into::into)].into_iter().collect(),
            )
        };
        Some(match &*self.shape.lock() {
            Shape::Undecided(text) => pair("undecided", text),
            Shape::Alone(text) => pair("alone", text),
            Shape::Records | Shape::Unknown => pair("records", &None),
        })
    }

    fn restore(&self, snapshot: &Value) {
        let [shape, text] = snapshot.items() else { return };
        let text = text.as_str().map(String::from);
        *self.shape.lock() = match shape.as_str() {
            Some("undecided") => Shape::Undecided(text),
            Some("alone") => Shape::Alone(text),
            _ => Shape::Records,
        };
        self.has_root.store(shape.as_str() == Some("records"), Relaxed);
    }
}
