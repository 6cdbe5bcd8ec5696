//! One string to a line.

use std::sync::Arc;

use flyball_engine::{Message, MessageError, Origin};
use flyball_json::{Projection, Reader, Style, Value};

use super::rows::Rows;
use super::{Cut, DecodeError, Decoder, Framer, Printer, unwritable};

pub(super) struct Lines;

#[derive(Default)]
pub(super) struct Framing(Rows);

impl Framer for Framing {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError> {
        Ok(self.0.cut(unread, at_end))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        Arc::new(Lines)
    }
}

impl Decoder for Lines {
    fn decode(
        &self,
        record: &str,
        _line: u64,
        _needs: &Projection,
        _json: &mut Reader,
    ) -> Result<Value, DecodeError> {
        Ok(record.into())
    }
}

impl Printer for Lines {
    fn print(&self, message: &Message, _origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), MessageError> {
        match message.value() {
            Value::String(text) => out.extend_from_slice(text.as_bytes()),
            other => flyball_json::write(other, Style::AsRead, out).map_err(unwritable)?,
        }
        out.push(b'\n');
        Ok(())
    }
}
