//! Reads a stream record by record, on one thread.

use std::io::Read;

use flyball_json::{Projection, Reader, Value};

use super::RecordReader;
use crate::error::{DecodeError, ReadError};
use crate::format::{Format, Warn};
use crate::options::ReadOptions;

/// An iterator over the records of a stream. It ends after the first [`ReadError`], but goes on past a bad record.
pub struct Records {
    /// None once the stream has ended.
    reader: Option<RecordReader>,
    json: Reader,
    decoded: std::vec::IntoIter<NumberedRecord>,
}

/// A record and where it is.
#[derive(Debug)]
pub struct NumberedRecord {
    /// The line that it starts on, from 1.
    pub line: u64,
    /// Its value, or what is wrong with it.
    pub value: Result<Value, DecodeError>,
}

impl Records {
    /// Waits for the first of `bytes`, which show their encoding.
    pub fn new(
        format: &dyn Format,
        options: &ReadOptions,
        bytes: impl Read + Send + 'static,
        warn: Warn,
    ) -> Result<Self, ReadError> {
        let reader = RecordReader::new(format, options, bytes, warn)?;
        Ok(Self { reader: Some(reader), json: Reader::new(), decoded: Default::default() })
    }
}

impl Iterator for Records {
    type Item = Result<NumberedRecord, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(record) = self.decoded.next() {
            return Some(Ok(record));
        }
        let mut reader = self.reader.take()?;
        let chunk = match reader.next_chunk(usize::MAX) {
            Ok(chunk) => chunk?,
            Err(error) => return Some(Err(error)),
        };
        self.reader = Some(reader);
        let all_fields = Projection::all();
        let decode = |record| NumberedRecord {
            line: chunk.line(record),
            value: chunk.decode(record, &all_fields, &mut self.json),
        };
        self.decoded = Vec::from_iter((0..chunk.record_count()).map(decode)).into_iter();
        self.decoded.next().map(Ok)
    }
}
