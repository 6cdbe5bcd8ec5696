//! XML. An element is its text, or an object of its `@attributes`, its children and its `#text`.

mod entities;
mod frame;
mod print;
mod read;
mod syntax;
mod tokens;
mod write;

use std::io;
use std::sync::Arc;

use flyball_json::{Object, Value};
use quick_xml::events::Event;

use crate::error::EncodeError;
use crate::format::{
    ByteStream, Capabilities, Format, Framer, Printer, TextStream, Warn, print_all, with_whole_start,
};
use crate::options::{EncodingLabel, ReadOptions, WriteOptions};
use print::DECLARATION;
use write::ElementWriter;

pub(super) struct Xml;

impl Format for Xml {
    fn name(&self) -> &str {
        "xml"
    }

    fn extensions(&self) -> &[&str] {
        &["xml"]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            settings: &["record", "root", "lists", "namespaces"],
            cannot_append: Some("a document or a workbook cannot be appended to; use `jsonl` or `csv`"),
            ..Capabilities::default()
        }
    }

    fn open_text(&self, bytes: ByteStream, options: &ReadOptions, _warn: &Warn) -> io::Result<TextStream> {
        TextStream::transcode(with_whole_start(bytes, is_partial_declaration)?, |start| {
            match options.encoding {
                Some(given) => Ok(Some(given)),
                None => declared_encoding(start),
            }
        })
    }

    fn framer(&self, options: &ReadOptions, warn: Warn) -> Box<dyn Framer> {
        Box::new(frame::XmlFramer::new(options.clone(), warn))
    }

    fn printer(&self, options: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(print::XmlPrinter::new(options.clone()))
    }

    fn is_one_value(&self, options: &ReadOptions) -> bool {
        options.record.is_none()
    }

    /// Text in a message has no encoding to declare.
    fn encode_value(
        &self,
        value: &Value,
        meta: &dyn Fn() -> Object,
        options: &WriteOptions,
    ) -> Result<Vec<u8>, EncodeError> {
        let document = print_all(&*self.printer(options), value, meta)?;
        let root = document.strip_prefix(DECLARATION.as_bytes()).unwrap_or(&document);
        Ok(root.trim_ascii_end().to_vec())
    }
}

fn is_partial_declaration(start: &[u8]) -> bool {
    b"<?xml".starts_with(start) || (start.starts_with(b"<?xml") && !start.contains(&b'>'))
}

/// The encoding that the document which begins with `start` declares.
fn declared_encoding(start: &[u8]) -> io::Result<Option<EncodingLabel>> {
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_reader(start).read_event() else {
        return Ok(None);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(None) };
    let EncodingLabel(encoding) =
        label.parse().map_err(|reason| io::Error::other(format!("its `encoding` {reason}")))?;
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    Ok(Some(EncodingLabel(encoding.output_encoding())))
}

/// A document whose root has this name and content.
pub fn document(name: &str, content: &Value) -> Result<Vec<u8>, EncodeError> {
    let mut out = Vec::from(DECLARATION);
    ElementWriter { out: &mut out, bound: Vec::new(), unbound: Vec::new() }.element(name, content, 0)?;
    out.push(b'\n');
    Ok(out)
}
