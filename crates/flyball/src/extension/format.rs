use std::sync::Arc;

use flyball_codec::{
    DecodeContext, DecodeError, Decoder, EncodeError, Frame, Framer, LineFramer, Printer, ReadOptions,
    Record, Warn, WriteOptions,
};
use flyball_json::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Error;
use super::convert::{from_value, guarded, to_value};

/// A way to write records as text, for files, requests, brokers, `decode` and `encode` alike.
///
/// Flyball sees to encodings, compression, checkpoints and line numbers, and calls it on many threads at once. Records
/// with nothing but white space are skipped.
pub trait Format: Send + Sync + 'static {
    /// The value of the setting `format` that chooses it.
    const NAME: &str;

    /// The extensions of its files, in lower case and without the dot.
    const EXTENSIONS: &[&str] = &[];

    /// The ASCII character that ends a record. With the default, CRLF and CR are read too.
    const TERMINATOR: u8 = b'\n';

    /// What a record is as a message.
    type Record: Serialize + DeserializeOwned;

    /// Reads the text of one record, without its terminator.
    ///
    /// # Errors
    ///
    /// An error fails this record alone, and is shown with its file and line.
    fn decode(&self, text: &str) -> Result<Self::Record, Error>;

    /// Gives the text of one record, without its terminator.
    ///
    /// # Errors
    ///
    /// An error fails this message alone. So does a text that has the terminator in it.
    fn encode(&self, record: Self::Record) -> Result<String, Error>;
}

pub(crate) struct FormatAdapter<F>(Arc<F>);

/// Cuts records at a terminator that is no line end.
struct TerminatorFramer {
    terminator: u8,
    decoder: Arc<dyn Decoder>,
    /// How many bytes are known to have no terminator.
    scanned: usize,
}

impl<F: Format> FormatAdapter<F> {
    pub fn new(format: F) -> Self {
        const { assert!(F::TERMINATOR.is_ascii(), "a format's terminator has to be ASCII") };
        Self(Arc::new(format))
    }
}

impl<F: Format> flyball_codec::Format for FormatAdapter<F> {
    fn name(&self) -> &str {
        F::NAME
    }

    fn extensions(&self) -> &[&str] {
        F::EXTENSIONS
    }

    fn framer(&self, _options: &ReadOptions, _warn: Warn) -> Box<dyn Framer> {
        let decoder = Self(self.0.clone());
        match F::TERMINATOR {
            b'\n' => Box::new(LineFramer::new(decoder).skip_blank_lines()),
            terminator => Box::new(TerminatorFramer { terminator, decoder: Arc::new(decoder), scanned: 0 }),
        }
    }

    fn printer(&self, _options: &WriteOptions) -> Arc<dyn Printer> {
        Arc::new(Self(self.0.clone()))
    }
}

impl<F: Format> Decoder for FormatAdapter<F> {
    fn decode(&self, text: &str, _context: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
        guarded(F::NAME, || to_value(F::NAME, &self.0.decode(text)?)).map_err(DecodeError::new)
    }
}

impl<F: Format> Printer for FormatAdapter<F> {
    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let text = guarded(F::NAME, || self.0.encode(from_value(F::NAME, record.value)?))
            .map_err(EncodeError::record)?;
        let ends_record = |byte: u8| byte == F::TERMINATOR || (F::TERMINATOR == b'\n' && byte == b'\r');
        if let Some(byte) = text.bytes().find(|&byte| ends_record(byte)) {
            return Err(EncodeError::record(format_args!(
                "a record of `{}` cannot hold {:?}",
                F::NAME,
                char::from(byte)
            )));
        }
        out.extend_from_slice(text.as_bytes());
        out.push(F::TERMINATOR);
        Ok(())
    }
}

impl Framer for TerminatorFramer {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let line_ends = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
        // People put a line break after each terminator.
        let breaks = unread.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        if breaks > 0 {
            return Ok(Some(Frame::skip(breaks, line_ends(&unread[..breaks]))));
        }
        let found = unread[self.scanned..].iter().position(|&byte| byte == self.terminator);
        let (end, length) = match found {
            Some(offset) => (self.scanned + offset, self.scanned + offset + 1),
            None if at_end && !unread.is_empty() => (unread.len(), unread.len()),
            None => {
                self.scanned = unread.len();
                return Ok(None);
            }
        };
        self.scanned = 0;
        let record = &unread[..end];
        Ok(Some(Frame {
            record: (!record.trim_ascii().is_empty()).then_some(end),
            length,
            line_ends: line_ends(record),
        }))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        self.decoder.clone()
    }
}
