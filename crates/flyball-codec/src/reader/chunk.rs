//! Neighbouring records of one stream, as text. A chunk owns all that decoding them needs.

use std::sync::Arc;

use flyball_json::{Projection, Reader, Value};

use super::text::ChunkText;
use crate::error::{DecodeError, WRONG_ENCODING};
use crate::format::{DecodeContext, Decoder};
use crate::options::EncodingLabel;
use crate::position::column_after;

/// Records that have been cut but not decoded. Methods take a record's position in the chunk.
pub struct Chunk {
    pub(super) text: ChunkText,
    pub(super) spans: Vec<Span>,
    pub(super) first_index: u64,
    /// The characters before the text on its first line.
    pub(super) first_column: usize,
    pub(super) decoder: Arc<dyn Decoder>,
    pub(super) transcoded_from: Option<EncodingLabel>,
}

pub(super) struct Span {
    pub start: usize,
    pub end: usize,
    pub line: u64,
}

impl Chunk {
    /// The number of its records, which is at least one.
    #[inline]
    pub fn record_count(&self) -> usize {
        self.spans.len()
    }

    /// The number of records before it in the stream.
    #[inline]
    pub fn first_index(&self) -> u64 {
        self.first_index
    }

    /// The line that a record starts on, from 1.
    #[inline]
    pub fn line(&self, record: usize) -> u64 {
        self.spans[record].line
    }

    /// The bytes of a record.
    #[inline]
    pub fn bytes(&self, record: usize) -> &[u8] {
        let span = &self.spans[record];
        &self.text.as_bytes()[span.start..span.end]
    }

    /// The text of a record, if it is valid UTF-8.
    #[inline(always)]
    pub fn text(&self, record: usize) -> Option<&str> {
        let span = &self.spans[record];
        match self.text.as_str() {
            Some(text) => text.get(span.start..span.end),
            None => str::from_utf8(self.bytes(record)).ok(),
        }
    }

    /// The value of a record, with at least the fields in `projection`.
    #[inline]
    pub fn decode(
        &self,
        record: usize,
        projection: &Projection,
        json: &mut Reader,
    ) -> Result<Value, DecodeError> {
        let mut value = Value::Null;
        self.decode_into(record, projection, json, &mut value).map(|()| value)
    }

    /// The same, straight into a `place` that is null.
    #[inline(always)]
    pub fn decode_into(
        &self,
        record: usize,
        projection: &Projection,
        json: &mut Reader,
        place: &mut Value,
    ) -> Result<(), DecodeError> {
        let Some(text) = self.text(record) else { return Err(not_valid_in("UTF-8")) };
        if let Some(encoding) = self.transcoded_from
            && text.contains(char::REPLACEMENT_CHARACTER)
        {
            return Err(not_valid_in(encoding.name()));
        }
        let surroundings = self.text.as_str().unwrap_or_default();
        let mut context = DecodeContext { line: self.line(record), projection, json, surroundings };
        self.decoder.decode_into(text, &mut context, place).map_err(|error| self.locate(error, record))
    }

    /// The decoder of its records.
    pub fn decoder(&self) -> &dyn Decoder {
        &*self.decoder
    }

    /// The memory that it holds, in bytes.
    pub fn weight(&self) -> usize {
        self.text.weight() + size_of_val(&*self.spans)
    }

    #[cold]
    fn locate(&self, error: DecodeError, record: usize) -> DecodeError {
        let before = &self.text.as_bytes()[..self.spans[record].start];
        error.locate(self.bytes(record), self.line(record), || column_after(before, self.first_column))
    }
}

#[cold]
fn not_valid_in(encoding: &str) -> DecodeError {
    format!("the record is not valid {encoding}; {WRONG_ENCODING}").into()
}
