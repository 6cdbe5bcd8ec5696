//! JSON values laid out in any way. The items of a top-level list, or of the one that `record` names, are the records.

mod frame;

use std::sync::Arc;

use flyball_json::{Object, SyntaxError, Value};

use crate::error::{DecodeError, EncodeError};
use crate::format::{
    Capabilities, DecodeContext, Decoder, Format, Framer, Printer, Record, Start, Warn, decode_frames,
};
use crate::options::{ReadOptions, WriteOptions};
use crate::position::count_line_ends;
use frame::JsonFramer;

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
            settings: &["record"],
            cannot_append: Some("a JSON list cannot be appended to; use `jsonl`"),
            ..Capabilities::default()
        }
    }

    fn framer(&self, options: &ReadOptions, warn: Warn) -> Box<dyn Framer> {
        Box::new(JsonFramer::new(options, warn))
    }

    fn printer(&self, _options: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(Self)
    }

    fn is_one_value(&self, options: &ReadOptions) -> bool {
        options.record.is_none()
    }

    fn decode_text(&self, text: &str, options: &ReadOptions, warn: Warn) -> Result<Vec<Value>, DecodeError> {
        if options.record.is_some() {
            return decode_frames(&mut JsonFramer::new(options, warn), text);
        }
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

impl Decoder for Json {
    fn decode(&self, record: &str, context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        let value = context.json.read_part(context.surroundings, record, context.projection);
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
