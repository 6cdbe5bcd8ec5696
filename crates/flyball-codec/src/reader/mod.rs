//! Reads a stream in chunks of whole records.
//!
//! The records before an error are always given first, and none is larger than the limit.

mod chunk;
mod encoding_check;
mod records;
mod text;

use std::io::{ErrorKind, Read};

use bytesize::ByteSize;

use crate::error::{DecodeError, ReadError};
use crate::format::{Format, Framer, TextStream, Warn};
use crate::options::ReadOptions;
use crate::position::column_after;
pub use chunk::Chunk;
use chunk::Span;
pub use records::{NumberedRecord, Records};
use text::{ChunkText, SpareBuffers};

/// A chunk should fit in a core's cache beside the values that are made of it.
const BLOCK_BYTES: usize = 128 << 10;
const MAX_CHUNK_RECORDS: usize = 4096;

/// Cuts a stream into [`Chunk`]s, without decoding their records.
pub struct RecordReader {
    input: TextStream,
    framer: Box<dyn Framer>,
    /// The text that has been read but not cut is `buffer[start..end]`.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    spares: SpareBuffers,
    has_read: bool,
    at_end: bool,
    line: u64,
    /// The characters before `start` on its line.
    column: usize,
    records_read: u64,
    max_record_bytes: usize,
}

impl RecordReader {
    /// Waits for the first of `bytes`, which show their encoding.
    pub fn new(
        format: &dyn Format,
        options: &ReadOptions,
        bytes: impl Read + Send + 'static,
        warn: Warn,
    ) -> Result<Self, ReadError> {
        let encoding = options.encoding.filter(|_| format.capabilities().binary.is_none());
        let bytes = encoding_check::checked(Box::new(bytes), encoding, &warn);
        Ok(Self {
            input: format.open_text(bytes, options, &warn)?,
            framer: format.framer(options, warn),
            buffer: Vec::new(),
            start: 0,
            end: 0,
            spares: SpareBuffers::default(),
            has_read: false,
            at_end: false,
            line: 1,
            column: 0,
            records_read: 0,
            max_record_bytes: options.max_record_bytes,
        })
    }

    /// The next records, at least one and at most `limit`. It waits for more text only if there are none.
    pub fn next_chunk(&mut self, limit: usize) -> Result<Option<Chunk>, ReadError> {
        loop {
            let chunk_start = self.start;
            let first_column = self.column;
            let mut spans = Vec::new();
            let outcome = self.cut_records(&mut spans, limit.clamp(1, MAX_CHUNK_RECORDS));
            self.column = column_after(&self.buffer[chunk_start..self.start], first_column);
            if !spans.is_empty() {
                let first_index = self.records_read;
                self.records_read += spans.len() as u64;
                return Ok(Some(Chunk {
                    text: self.take_text(chunk_start),
                    spans,
                    first_index,
                    first_column,
                    decoder: self.framer.decoder(),
                    transcoded_from: self.input.transcoded_from,
                }));
            }
            if let Err(error) = outcome {
                let error = error.locate(&self.buffer[self.start..self.end], self.line, || self.column);
                return Err(ReadError::Invalid { line: self.line, error });
            }
            if self.at_end {
                return Ok(None);
            }
            self.read_more()?;
        }
    }

    /// The number of records in all chunks so far.
    pub fn records_read(&self) -> u64 {
        self.records_read
    }

    /// Goes on to the record with this index. The others are cut but not decoded, which works for every format,
    /// encoding and compression.
    pub fn skip_to(&mut self, index: u64) -> Result<(), ReadError> {
        while self.records_read < index {
            if self.next_chunk((index - self.records_read) as usize)?.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// An error does not move `start`, so it comes again once the records before it have been given.
    fn cut_records(&mut self, spans: &mut Vec<Span>, limit: usize) -> Result<(), DecodeError> {
        let chunk_start = self.start;
        while spans.len() < limit {
            let unread = &self.buffer[self.start..self.end];
            let Some(frame) = self.framer.cut(unread, self.at_end)? else {
                return self.check_size(unread.len());
            };
            if let Some(length) = frame.record {
                self.check_size(length)?;
                let start = self.start - chunk_start;
                spans.push(Span { start, end: start + length, line: self.line });
            }
            self.start += frame.length;
            self.line += frame.line_ends;
        }
        Ok(())
    }

    /// The text that has been cut, from `chunk_start` on. If that is most of the buffer, the rest is copied in its place.
    fn take_text(&mut self, chunk_start: usize) -> ChunkText {
        let range = chunk_start..self.start;
        if self.buffer.capacity() != BLOCK_BYTES || range.len() < BLOCK_BYTES * 3 / 4 {
            return ChunkText::copied(&self.buffer[range]);
        }
        let full = std::mem::replace(&mut self.buffer, self.spares.take());
        self.buffer.resize(BLOCK_BYTES, 0);
        let rest = &full[self.start..self.end];
        self.buffer[..rest.len()].copy_from_slice(rest);
        self.start = 0;
        self.end = rest.len();
        ChunkText::borrowed(full, range, &self.spares)
    }

    #[inline]
    fn check_size(&self, record_bytes: usize) -> Result<(), DecodeError> {
        if record_bytes > self.max_record_bytes { Err(too_large(self.max_record_bytes)) } else { Ok(()) }
    }

    fn read_more(&mut self) -> Result<(), ReadError> {
        self.make_room();
        let count = loop {
            match self.input.text.read(&mut self.buffer[self.end..]) {
                Ok(count) => break count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(ReadError::Io { line: self.line, error }),
            }
        };
        self.end += count;
        self.at_end = count == 0;
        if !self.has_read {
            self.has_read = true;
            check_is_text(&self.buffer[..count])
                .map_err(|error| ReadError::Invalid { line: self.line, error })?;
        }
        Ok(())
    }

    /// Moves the unread text to the front, with room for at least half a block after it.
    fn make_room(&mut self) {
        let has_moved = self.start > 0;
        if has_moved {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        let length = if self.end <= BLOCK_BYTES / 2 { BLOCK_BYTES } else { self.end + BLOCK_BYTES };
        self.buffer.resize(length, 0);
        if has_moved {
            self.buffer.shrink_to(length);
        }
    }
}

#[cold]
fn too_large(limit: usize) -> DecodeError {
    let limit = ByteSize(limit as u64);
    format!("the record is larger than the limit of {limit}; check `format`, or raise `limits.record`").into()
}

/// Recognises the usual kinds of binary file by their first bytes.
fn check_is_text(start: &[u8]) -> Result<(), DecodeError> {
    let reason = match &start[..start.len().min(4)] {
        [0x1F, 0x8B, ..] | [0x28, 0xB5, 0x2F, 0xFD] => {
            "this is compressed; give it a name that ends in `.gz` or `.zst`, or unpack it"
        }
        b"PK\x03\x04" => "this is a zip archive or a workbook; unpack it, or set `format: xlsx`",
        magic if magic.contains(&0) => {
            "this is not UTF-8 text; if it is UTF-16, set `encoding` to `utf-16le` or `utf-16be`"
        }
        _ => return Ok(()),
    };
    Err(reason.into())
}
