//! JSON values laid out in any way. The items of a top-level list are the records.

use std::sync::Arc;

use flyball_json::{Object, SyntaxError, Value};
use memchr::memchr2;

use crate::error::{DecodeError, EncodeError};
use crate::format::{
    Capabilities, DecodeContext, Decoder, Format, Frame, Framer, Printer, Record, Start, Warn,
};
use crate::options::{ReadOptions, WriteOptions};
use crate::position::count_line_ends;

/// The format `json`. A file is a list of records, or values one after another. A body is one value.
pub struct Json;

impl Format for Json {
    fn name(&self) -> &str {
        "json"
    }

    fn extensions(&self) -> &[&str] {
        &["json"]
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            cannot_append: Some("a JSON list cannot be appended to; use `jsonl`"),
            ..Capabilities::default()
        }
    }

    fn framer(&self, _options: &ReadOptions, _warn: Warn) -> Box<dyn Framer> {
        Box::<JsonFramer>::default()
    }

    fn printer(&self, _options: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(Self)
    }

    fn is_one_value(&self, _options: &ReadOptions) -> bool {
        true
    }

    fn decode_text(
        &self,
        text: &str,
        _options: &ReadOptions,
        _warn: Warn,
    ) -> Result<Vec<Value>, DecodeError> {
        let value = text.parse().map_err(|error| format!("this is not valid JSON: {error}"))?;
        Ok(vec![value])
    }

    fn encode_value(
        &self,
        value: &Value,
        _meta: &dyn Fn() -> Object,
        _options: &WriteOptions,
    ) -> Result<Vec<u8>, EncodeError> {
        Ok(value.to_string().into_bytes())
    }
}

#[derive(Default)]
struct JsonFramer {
    state: State,
    scan: Scan,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Top,
    BeforeItem,
    AfterItem,
}

/// How far the search for the end of a value has come. It only counts brackets; the decoder checks the rest.
#[derive(Default)]
struct Scan {
    at: usize,
    depth: usize,
    in_string: bool,
}

impl Framer for JsonFramer {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let spaces = unread.len() - unread.trim_ascii_start().len();
        if spaces > 0 {
            return Ok(Some(Frame::skip(spaces, count_line_ends(&unread[..spaces]))));
        }
        self.state = match (self.state, unread.first()) {
            (State::BeforeItem | State::AfterItem, None) if at_end => {
                return Err("the list has no closing `]`; the file may have been cut short".into());
            }
            (_, None) => return Ok(None),
            (State::Top, Some(b'[')) | (State::AfterItem, Some(b',')) => State::BeforeItem,
            (State::BeforeItem | State::AfterItem, Some(b']')) => State::Top,
            (State::AfterItem, _) => return Err("expected `,` or `]` after an item of the list".into()),
            _ => return Ok(self.value(unread, at_end)),
        };
        Ok(Some(Frame::skip(1, 0)))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        Arc::new(Json)
    }
}

impl JsonFramer {
    fn value(&mut self, unread: &[u8], at_end: bool) -> Option<Frame> {
        let end = self.scan.end_of_value(unread);
        let length = end.or(at_end.then_some(unread.len()))?;
        self.scan = Scan::default();
        // A value that the file ends in fails by itself, and is enough of an explanation.
        let is_cut_short = end.is_none() && matches!(unread[0], b'{' | b'[' | b'"');
        self.state = if self.state == State::Top || is_cut_short { State::Top } else { State::AfterItem };
        Some(Frame { record: Some(length), length, line_ends: count_line_ends(&unread[..length]) })
    }
}

impl Scan {
    fn end_of_value(&mut self, bytes: &[u8]) -> Option<usize> {
        while self.at < bytes.len() {
            if self.in_string {
                let Some(found) = memchr2(b'"', b'\\', &bytes[self.at..]) else {
                    self.at = bytes.len();
                    break;
                };
                self.at += found + 1;
                if bytes[self.at - 1] == b'\\' {
                    // The escaped byte may not have arrived yet.
                    self.at += 1;
                } else {
                    self.in_string = false;
                    if self.depth == 0 {
                        return Some(self.at);
                    }
                }
                continue;
            }
            match (bytes[self.at], self.depth) {
                (b',' | b']' | b'}' | b' ' | b'\n' | b'\r' | b'\t', 0) => return Some(self.at.max(1)),
                (b']' | b'}', 1) => return Some(self.at + 1),
                (b']' | b'}', _) => self.depth -= 1,
                (b'[' | b'{', _) => self.depth += 1,
                (byte, _) => self.in_string = byte == b'"',
            }
            self.at += 1;
        }
        None
    }
}

impl Decoder for Json {
    fn decode(&self, record: &str, context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        let value = context.json.read(record, context.projection);
        value.map_err(|error| explain(record, context.line, &error).into())
    }

    fn is_json(&self) -> bool {
        true
    }
}

pub(super) fn explain(record: &str, line: u64, error: &SyntaxError) -> String {
    let before = &record[..record.floor_char_boundary(error.offset())];
    let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
    match count_line_ends(before.as_bytes()) {
        0 => format!("not valid JSON at character {column} of the record: {error}"),
        further => format!("not valid JSON at line {}, column {column}: {error}", line + further),
    }
}

impl Printer for Json {
    fn opening(&self, start: Start<'_>) -> Result<Vec<u8>, EncodeError> {
        let reason = "this run adds to its files, and a JSON list cannot be added to; use `jsonl`";
        if start.existing.is_empty() { Ok(b"[".into()) } else { Err(EncodeError::output(reason)) }
    }

    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        out.extend_from_slice(b",\n");
        record.write_json(out)
    }

    fn separator(&self) -> &'static [u8] {
        b","
    }

    fn closing(&self) -> Result<Vec<u8>, EncodeError> {
        Ok(b"\n]\n".into())
    }

    fn copies_json(&self) -> bool {
        true
    }
}
