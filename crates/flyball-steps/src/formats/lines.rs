//! One string to a line.

use std::sync::Arc;

use flyball_engine::{Failure, Message, Origin};
use flyball_json::{Needs, Reader, Style, Value};

use super::rows::Rows;
use super::{Cut, Decoder, Flaw, Framer, Printer, unwritable};

pub(super) struct Lines;

#[derive(Default)]
pub(super) struct Framing(Rows);

impl Framer for Framing {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, Flaw> {
        Ok(self.0.cut(unread, at_end))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        Arc::new(Lines)
    }
}

impl Decoder for Lines {
    fn decode(&self, record: &str, _line: u64, _needs: &Needs, _json: &mut Reader) -> Result<Value, Flaw> {
        Ok(record.into())
    }
}

impl Printer for Lines {
    fn print(&self, message: &Message, _origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), Failure> {
        match message.value() {
            Value::String(text) => out.extend_from_slice(text.as_bytes()),
            other => flyball_json::write(other, Style::AsRead, out).map_err(unwritable)?,
        }
        out.push(b'\n');
        Ok(())
    }
}
