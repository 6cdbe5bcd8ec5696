//! The interface that a format implements.
//!
//! Reading has two halves. A [`Framer`] finds where records end, which is quick and must be done in order.
//! A [`Decoder`] gives each its value, on any thread. Writing is done by a [`Printer`].

mod capabilities;
mod line_cutter;
mod print;
mod read;
mod text;
mod transcode;
mod whole;

use std::io;
use std::sync::Arc;

use flyball_json::{Object, Value};

use crate::error::{DecodeError, EncodeError};
use crate::options::{ReadOptions, WriteOptions};
pub use capabilities::Capabilities;
pub(crate) use line_cutter::LineCutter;
pub use print::{JsonText, Printer, Record, Start};
pub use read::{DecodeContext, Decoder, Frame, Framer, LineFramer};
pub(crate) use text::with_whole_start;
pub use text::{ByteStream, TextStream};
pub use transcode::printer_for;
pub(crate) use whole::{decode_frames, print_all};

/// Is told what a format has had to guess, such as a table's delimiter.
pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;

/// A [`Warn`] that tells nobody.
pub fn ignore_warnings() -> Warn {
    Arc::new(|_| {})
}

/// A way to write records as bytes.
///
/// A format with a record on each line needs only this much:
///
/// ```
/// use std::sync::Arc;
/// use flyball_codec::*;
/// use flyball_json::Value;
///
/// /// Lists of words, with spaces between them.
/// struct Words;
///
/// impl Format for Words {
///     fn name(&self) -> &str {
///         "words"
///     }
///     fn framer(&self, _: &ReadOptions, _: Warn) -> Box<dyn Framer> {
///         Box::new(LineFramer::new(Words))
///     }
///     fn printer(&self, _: &WriteOptions) -> Arc<dyn Printer> {
///         Arc::new(Words)
///     }
/// }
///
/// impl Decoder for Words {
///     fn decode(&self, line: &str, _: &mut DecodeContext<'_>) -> Result<Value, DecodeError> {
///         Ok(Value::Array(line.split(' ').map(Value::from).collect()))
///     }
/// }
///
/// impl Printer for Words {
///     fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
///         let words: Vec<_> = record.value.items().iter().map(Value::to_text).collect();
///         out.extend(words.join(" ").bytes());
///         out.push(b'\n');
///         Ok(())
///     }
/// }
///
/// let mut formats = Formats::default();
/// formats.add(Words);
/// let value = decode_body(&*formats.get("words")?, b"a b\nc\n")?;
/// assert_eq!(value.to_string(), r#"[["a","b"],["c"]]"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Format: Send + Sync {
    /// The value of the setting `format` that chooses it.
    fn name(&self) -> &str;

    /// A framer for one input.
    fn framer(&self, options: &ReadOptions, warn: Warn) -> Box<dyn Framer>;

    /// A printer for one output.
    fn printer(&self, options: &WriteOptions) -> Arc<dyn Printer>;

    /// The extensions of its files, in lower case and without the dot.
    fn extensions(&self) -> &[&str] {
        &[]
    }

    /// By default it has no settings, is text, and can be appended to.
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// Turns an input's bytes into the UTF-8 text that the framer gets.
    fn open_text(&self, bytes: ByteStream, options: &ReadOptions, _warn: &Warn) -> io::Result<TextStream> {
        TextStream::transcode(bytes, |_| Ok(options.encoding))
    }

    /// Whether a body is one value, and not a list of records.
    fn is_one_value(&self, _options: &ReadOptions) -> bool {
        false
    }

    /// The records of a body. Override it only if a body is read differently from a file.
    fn decode_text(&self, text: &str, options: &ReadOptions, warn: Warn) -> Result<Vec<Value>, DecodeError> {
        decode_frames(&mut *self.framer(options, warn), text)
    }

    /// The body for a value. Override it only if a body is written differently from a file.
    fn encode_value(
        &self,
        value: &Value,
        meta: &dyn Fn() -> Object,
        options: &WriteOptions,
    ) -> Result<Vec<u8>, EncodeError> {
        print_all(&*self.printer(options), value, meta)
    }
}
