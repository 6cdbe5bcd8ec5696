//! One string to a line.

use std::sync::Arc;

use flyball_json::{Style, Value};

use crate::error::{DecodeError, EncodeError};
use crate::format::{DecodeContext, Decoder, Format, Framer, LineFramer, Printer, Record, Warn};
use crate::options::{ReadOptions, WriteOptions};

/// The format `lines`: each line is a string.
pub struct Lines;

impl Format for Lines {
    fn name(&self) -> &str {
        "lines"
    }

    fn extensions(&self) -> &[&str] {
        &["txt", "log", "lines"]
    }

    fn framer(&self, _options: &ReadOptions, _warn: Warn) -> Box<dyn Framer> {
        Box::new(LineFramer::new(Self))
    }

    fn printer(&self, _options: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(Self)
    }
}

impl Decoder for Lines {
    fn decode(&self, record: &str, _context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        Ok(record.into())
    }
}

impl Printer for Lines {
    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        match record.value {
            Value::String(text) => out.extend_from_slice(text.as_bytes()),
            other => flyball_json::write(other, Style::AsRead, out).map_err(EncodeError::record)?,
        }
        out.push(b'\n');
        Ok(())
    }
}
