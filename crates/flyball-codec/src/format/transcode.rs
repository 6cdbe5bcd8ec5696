//! Printing in another encoding than UTF-8.

use std::sync::Arc;

use flyball_json::Value;

use super::{Format, Printer, Record, Start};
use crate::error::EncodeError;
use crate::options::{OutputEncoding, WriteOptions};

const BYTE_ORDER_MARK: char = '\u{FEFF}';

/// A printer for one output in `format`, which writes the `encoding` of `options`.
pub fn printer_for(format: &dyn Format, options: &WriteOptions) -> Arc<dyn Printer> {
    let inner = format.printer(options);
    match &options.encoding {
        Some(encoding) if format.capabilities().binary.is_none() => {
            Arc::new(TranscodingPrinter { inner, encoding: encoding.clone() })
        }
        _ => inner,
    }
}

struct TranscodingPrinter {
    inner: Arc<dyn Printer>,
    encoding: OutputEncoding,
}

impl TranscodingPrinter {
    /// For text that belongs to no one record.
    fn encode_frame(&self, text: &str) -> Result<Vec<u8>, EncodeError> {
        Ok(self.encoding.encode(text).map_err(EncodeError::output)?.into_owned())
    }

    fn check_existing(&self, existing: &[u8]) -> Result<(), EncodeError> {
        let name = self.encoding.name();
        if !existing.is_empty() && !self.encoding.can_be_appended_to() {
            return Err(EncodeError::Output(format!("{name} cannot be appended to; set another `encoding`")));
        }
        let is_unicode = existing.starts_with(b"\xFF\xFE")
            || existing.starts_with(b"\xFE\xFF")
            || (!existing.is_ascii() && str::from_utf8(existing).is_ok());
        if is_unicode && !self.encoding.is_utf8() {
            return Err(EncodeError::Output(format!(
                "it is in Unicode, so {name} cannot be appended to it; remove `encoding`, or write another file"
            )));
        }
        Ok(())
    }
}

impl Printer for TranscodingPrinter {
    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let start = out.len();
        self.inner.print(record, out)?;
        let printed = out.split_off(start);
        out.extend_from_slice(&self.encoding.encode(&String::from_utf8_lossy(&printed))?);
        Ok(())
    }

    fn opening(&self, start: Start<'_>) -> Result<Vec<u8>, EncodeError> {
        self.check_existing(start.existing)?;
        let existing = self.encoding.decode(start.existing);
        let opening = self.inner.opening(Start { existing: existing.as_bytes(), ..start })?;
        let opening = String::from_utf8_lossy(&opening);
        let mut text = opening.trim_start_matches(BYTE_ORDER_MARK).to_string();
        let keeps_mark = self.encoding.is_utf8() && text.len() < opening.len();
        if keeps_mark || (self.encoding.has_byte_order_mark() && existing.is_empty()) {
            text.insert(0, BYTE_ORDER_MARK);
        }
        self.encode_frame(&text)
    }

    fn separator(&self) -> &'static [u8] {
        let separator = self.inner.separator();
        match self.encode_frame(&String::from_utf8_lossy(separator)) {
            // It is asked for once for each file, and is a few bytes.
            Ok(encoded) if encoded != separator => encoded.leak(),
            _ => separator,
        }
    }

    fn closing(&self) -> Result<Vec<u8>, EncodeError> {
        self.encode_frame(&String::from_utf8_lossy(&self.inner.closing()?))
    }

    fn is_stateless(&self) -> bool {
        self.inner.is_stateless()
    }

    fn snapshot(&self) -> Option<Value> {
        self.inner.snapshot()
    }

    fn restore(&self, snapshot: &Value) {
        self.inner.restore(snapshot);
    }

    fn copies_json(&self) -> bool {
        self.inner.copies_json()
    }
}
