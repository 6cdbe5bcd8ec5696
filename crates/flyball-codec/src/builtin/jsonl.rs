//! One JSON value to a line.

use std::sync::Arc;

use flyball_json::Value;

use super::json::explain;
use crate::error::{DecodeError, EncodeError};
use crate::format::{DecodeContext, Decoder, Format, Framer, LineFramer, Printer, Record, Warn};
use crate::options::{ReadOptions, WriteOptions};

/// The format `jsonl`: each line that is not blank is a JSON value.
pub struct Jsonl;

impl Format for Jsonl {
    fn name(&self) -> &str {
        "jsonl"
    }

    fn extensions(&self) -> &[&str] {
        &["jsonl", "ndjson", "jsonlines"]
    }

    fn framer(&self, _options: &ReadOptions, _warn: Warn) -> Box<dyn Framer> {
        Box::new(LineFramer::new(Self).skip_blank_lines())
    }

    fn printer(&self, _options: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(Self)
    }
}

impl Decoder for Jsonl {
    fn decode(&self, record: &str, context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        let mut value = Value::Null;
        self.decode_into(record, context, &mut value).map(|()| value)
    }

    fn decode_into(
        &self,
        record: &str,
        context: &mut DecodeContext<'_>,
        place: &mut Value,
    ) -> Result<(), DecodeError> {
        let line = context.line;
        let read = context.json.read_part_into(context.surroundings, record, context.projection, place);
        read.map_err(|error| (explain(record, line, &error) + advice(record, line)).into())
    }

    fn is_json(&self) -> bool {
        true
    }
}

/// Names the format that a line which is not JSON seems to be in.
fn advice(record: &str, line: u64) -> &'static str {
    let starts_like_json = record.trim_start().starts_with(['{', '[']);
    if !starts_like_json && line == 1 && record.contains([',', ';', '\t']) {
        "; if this is a table, set `format: csv`"
    } else if record.trim_end().ends_with(['{', '[', ',']) {
        "; if values are spread over lines, set `format: json`"
    } else {
        ""
    }
}

impl Printer for Jsonl {
    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        record.write_json(out)?;
        out.push(b'\n');
        Ok(())
    }

    fn copies_json(&self) -> bool {
        true
    }
}
