//! Neighbouring records of one stream, as text. A chunk owns all that decoding them needs.

use std::sync::Arc;

use flyball_json::{Projection, Reader, Value};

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

/// One check of the whole is much quicker than one for each record, and nearly always passes.
pub(super) enum ChunkText {
    Utf8(Box<str>),
    PartlyInvalid(Box<[u8]>),
}

pub(super) struct Span {
    pub start: usize,
    pub end: usize,
    pub line: u64,
}

impl ChunkText {
    pub fn new(bytes: &[u8]) -> Self {
        match simdutf8::basic::from_utf8(bytes) {
            Ok(text) => Self::Utf8(text.into()),
            Err(_) => Self::PartlyInvalid(bytes.into()),
        }
    }

    #[inline]
    fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Utf8(text) => text.as_bytes(),
            Self::PartlyInvalid(bytes) => bytes,
        }
    }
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
        match &self.text {
            ChunkText::Utf8(text) => text.get(span.start..span.end),
            ChunkText::PartlyInvalid(bytes) => str::from_utf8(&bytes[span.start..span.end]).ok(),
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
        let Some(text) = self.text(record) else { return Err(not_valid_in("UTF-8")) };
        if let Some(encoding) = self.transcoded_from
            && text.contains(char::REPLACEMENT_CHARACTER)
        {
            return Err(not_valid_in(encoding.name()));
        }
        let mut context = DecodeContext { line: self.line(record), projection, json };
        self.decoder.decode(text, &mut context).map_err(|error| self.locate(error, record))
    }

    /// The decoder of its records.
    pub fn decoder(&self) -> &dyn Decoder {
        &*self.decoder
    }

    /// The memory that it holds, in bytes.
    pub fn weight(&self) -> usize {
        self.text.as_bytes().len() + size_of_val(&*self.spans)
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
