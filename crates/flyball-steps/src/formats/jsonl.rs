//! One JSON value to a line.

use std::sync::Arc;

use flyball_engine::{Message, MessageError, Origin};
use flyball_json::{Projection, Reader, Value};

use super::json::{explain, print_value};
use super::rows::Rows;
use super::{Cut, DecodeError, Decoder, Framer, Printer};

pub(super) struct Jsonl;

#[derive(Default)]
pub(super) struct Framing(Rows);

impl Framer for Framing {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError> {
        let has_text = |&length: &usize| !unread[..length].iter().all(u8::is_ascii_whitespace);
        Ok(self.0.cut(unread, at_end).map(|cut| Cut { record: cut.record.filter(has_text), ..cut }))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        Arc::new(Jsonl)
    }
}

impl Decoder for Jsonl {
    fn decode(
        &self,
        record: &str,
        line: u64,
        needs: &Projection,
        json: &mut Reader,
    ) -> Result<Value, DecodeError> {
        json.read(record, needs).map_err(|error| {
            let is_spread = record.trim_end().ends_with(['{', '[', ',']);
            let advice = match record.trim_start().starts_with(['{', '[']) {
                false if line == 1 && record.contains([',', ';', '\t']) => {
                    "; if this is a table, set `format: csv`"
                }
                _ if is_spread => "; if values are spread over lines, set `format: json`",
                _ => "",
            };
            (explain(record, line, &error) + advice).into()
        })
    }

    fn is_json(&self) -> bool {
        true
    }
}

impl Printer for Jsonl {
    fn print(&self, message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), MessageError> {
        print_value(message, origin, out)?;
        out.push(b'\n');
        Ok(())
    }

    fn copies_json(&self) -> bool {
        true
    }
}
