//! The two halves of reading: framing and decoding.

use std::sync::Arc;

use flyball_json::{Object, Projection, Reader, Value};

use super::LineCutter;
use crate::error::DecodeError;

/// Finds where the records of one input end.
pub trait Framer: Send {
    /// Cuts the next frame off the front of `unread`, or gives none if it has to see more. The next call
    /// then gets the same bytes and more. An error ends the input, and asking again repeats it.
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError>;

    /// The decoder for the records that have been cut since the last call. Before that changes, `cut` gives none.
    fn decoder(&mut self) -> Arc<dyn Decoder>;
}

/// A piece of the input: a record with what ends it, or something to skip.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// The length of the record that it starts with, if it has one.
    pub record: Option<usize>,
    /// Its length in bytes.
    pub length: usize,
    /// The number of line ends in it.
    pub line_ends: u64,
}

impl Frame {
    /// A frame without a record.
    #[inline]
    pub fn skip(length: usize, line_ends: u64) -> Self {
        Self { record: None, length, line_ends }
    }

    /// Skips the record if it `is_blank`. The frame was cut from `unread`.
    #[inline]
    pub(crate) fn skip_if(self, unread: &[u8], is_blank: impl FnOnce(&[u8]) -> bool) -> Self {
        Self { record: self.record.filter(|&length| !is_blank(&unread[..length])), ..self }
    }
}

/// Gives records their values, on any thread and in any order.
pub trait Decoder: Send + Sync {
    /// The value of a record. An error fails only that record.
    fn decode(&self, record: &str, context: &mut DecodeContext<'_>) -> Result<Value, DecodeError>;

    /// The same, into a `place` that is null. A decoder that can build the value there saves moving it.
    fn decode_into(
        &self,
        record: &str,
        context: &mut DecodeContext<'_>,
        place: &mut Value,
    ) -> Result<(), DecodeError> {
        *place = self.decode(record, context)?;
        Ok(())
    }

    /// Adds what it knows to a record's `$meta`.
    fn describe(&self, _meta: &mut Object) {}

    /// Whether a record's text is the JSON of its value.
    fn is_json(&self) -> bool {
        false
    }
}

/// What a [`Decoder`] may use besides the record.
pub struct DecodeContext<'a> {
    /// The line that the record starts on, from 1.
    pub line: u64,
    /// The fields that are read later. The others may be left out.
    pub projection: &'a Projection,
    /// A JSON parser that has learned the keys of earlier records.
    pub json: &'a mut Reader,
    /// The text that the record lies in, or an empty one. A parser is quicker if it may look past the record's end.
    pub surroundings: &'a str,
}

/// The framer of a format with a record on each line. Lines end in LF, CRLF or CR.
pub struct LineFramer {
    cutter: LineCutter,
    decoder: Arc<dyn Decoder>,
    skips_blank_lines: bool,
}

impl LineFramer {
    /// Every line is a record for `decoder`.
    pub fn new(decoder: impl Decoder + 'static) -> Self {
        Self { cutter: LineCutter::default(), decoder: Arc::new(decoder), skips_blank_lines: false }
    }

    /// Leaves out lines that have nothing but white space.
    #[must_use]
    pub fn skip_blank_lines(self) -> Self {
        Self { skips_blank_lines: true, ..self }
    }
}

impl Framer for LineFramer {
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Frame>, DecodeError> {
        let is_skipped = |line: &[u8]| self.skips_blank_lines && line.iter().all(u8::is_ascii_whitespace);
        Ok(self.cutter.cut(unread, at_end).map(|frame| frame.skip_if(unread, is_skipped)))
    }

    fn decoder(&mut self) -> Arc<dyn Decoder> {
        self.decoder.clone()
    }
}
