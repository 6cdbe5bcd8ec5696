//! Runs a framer or a printer over all of a body at once.

use flyball_json::{Object, Projection, Reader, Value};

use super::{DecodeContext, Framer, Printer, Record, Start};
use crate::error::{DecodeError, EncodeError};
use crate::position::column_after;

pub(crate) fn decode_frames(framer: &mut dyn Framer, text: &str) -> Result<Vec<Value>, DecodeError> {
    let bytes = text.as_bytes();
    let mut context =
        DecodeContext { line: 1, projection: &Projection::all(), json: &mut Reader::new(), surroundings: "" };
    let mut records = Vec::new();
    let mut start = 0;
    loop {
        let line = context.line;
        let locate = |error: DecodeError| {
            if error.has_offset() {
                error.locate(&bytes[start..], line, || column_after(&bytes[..start], 0))
            } else {
                DecodeError::new(format_args!("line {line} of the text: {error}"))
            }
        };
        let Some(frame) = framer.cut(&bytes[start..], true).map_err(locate)? else { return Ok(records) };
        if let Some(length) = frame.record {
            let record = &text[start..start + length];
            records.push(framer.decoder().decode(record, &mut context).map_err(locate)?);
        }
        start += frame.length;
        context.line += frame.line_ends;
    }
}

/// Each item of a list is a record.
pub(crate) fn print_all(
    printer: &dyn Printer,
    value: &Value,
    meta: &dyn Fn() -> Object,
) -> Result<Vec<u8>, EncodeError> {
    let records = match value {
        Value::Array(items) => &**items,
        one => std::slice::from_ref(one),
    };
    let mut out = printer.opening(Start { first: records.first(), ..Start::default() })?;
    for (index, value) in records.iter().enumerate() {
        let start = out.len();
        printer.print(Record { value, json: None, meta }, &mut out)?;
        if index == 0 {
            out.drain(start..start + printer.separator().len());
        }
    }
    out.append(&mut printer.closing()?);
    Ok(out)
}
