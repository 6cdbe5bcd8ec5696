use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::path::Path;
use std::sync::Arc;

use bytesize::ByteSize;
use encoding_rs::UTF_8;
use flyball_engine::SourceProjection;
use xxhash_rust::xxh3::xxh3_64;

use super::Reading;
use super::chunk::{Chunk, FileFacts, Span};
use super::open::{Bytes, as_utf8, decompressed, hash};
use super::unreadable::Unreadable;
use crate::Level;
use crate::formats::{DecodeError, Format, Framer, Warn, column_after, xlsx};

/// A chunk should fit in a core's cache beside the values that are made of it.
const BLOCK_BYTES: usize = 256 << 10;
const MAX_RECORDS: usize = 4096;

/// One file that is being read.
pub(super) struct InputFile {
    facts: Arc<FileFacts>,
    text: Bytes,
    framer: Box<dyn Framer>,
    /// The text that has been read but not cut is `buffer[start..end]`.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    at_end: bool,
    line: u64,
    /// The characters before `start` on its line.
    column: usize,
    records: u64,
    most_record_bytes: usize,
    /// Shares its position with `text`, before any decompression.
    on_disk: Option<File>,
    reported: u64,
}

impl InputFile {
    pub fn open(path: &Path, reading: &Reading) -> Result<Self, Unreadable> {
        let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
        let format = reading.format.map_or_else(|| Format::of(path), Ok);
        let format = format.map_err(|reason| Unreadable::new(&name, None, reason))?;
        Self::start(path, name.clone(), format, reading).map_err(|error| {
            let advice = if error.kind() == ErrorKind::NotFound {
                "; paths start from the working directory"
            } else {
                ""
            };
            Unreadable::new(&name, None, format_args!("cannot be read: {error}{advice}"))
        })
    }

    fn start(path: &Path, name: String, format: Format, reading: &Reading) -> io::Result<Self> {
        let on_disk = (path != "-").then(|| File::open(path)).transpose()?;
        let bytes = match &on_disk {
            Some(file) => decompressed(file.try_clone()?, path)?,
            None => Box::new(io::stdin()),
        };
        let (log, step, file) = (reading.log.clone(), reading.step.clone(), name.clone());
        let warn: Warn = Arc::new(move |text| log.write(Level::Warn, &step, &format!("{file}: {text}")));
        let (text, encoding) = match format {
            Format::Xlsx => {
                let settings = reading.parsing.table.clone();
                let rows = xlsx::rows_of(bytes, settings, reading.most_record_bytes, warn.clone())?;
                (Box::new(rows) as Bytes, UTF_8)
            }
            _ => as_utf8(bytes, reading.encoding, format == Format::Xml)?,
        };
        let framer = format.framer(&reading.parsing, warn);
        let facts = Arc::new(FileFacts {
            seed: xxh3_64(path.as_os_str().as_encoded_bytes()),
            path: path.display().to_string(),
            hash: (reading.with_file_hash && on_disk.is_some() && path.is_file())
                .then(|| hash(path))
                .transpose()?,
            transcoded_from: (encoding != UTF_8).then_some(encoding),
            with_raw: reading.with_raw,
            readers: Default::default(),
            name,
        });
        Ok(Self {
            facts,
            text,
            framer,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            at_end: false,
            line: 1,
            column: 0,
            records: 0,
            most_record_bytes: reading.most_record_bytes,
            on_disk,
            reported: 0,
        })
    }

    /// The next whole records. It waits for more text only if there are none.
    pub fn next_chunk(
        &mut self,
        demand: &SourceProjection,
        most: usize,
    ) -> Result<Option<Chunk>, Unreadable> {
        loop {
            let (start, mut spans) = (self.start, Vec::new());
            let cutting = self.cut_records(&mut spans, most);
            let column = self.column;
            self.column = column_after(&self.buffer[start..self.start], || column);
            if !spans.is_empty() {
                let (text, first_index) = (&self.buffer[start..self.start], self.records);
                self.records += spans.len() as u64;
                return Ok(Some(Chunk::new(
                    self.facts.clone(),
                    text,
                    spans,
                    (first_index, column),
                    self.framer.decoder(),
                    demand,
                )));
            }
            cutting.map_err(|flaw| {
                self.unreadable(flaw.explain(&self.buffer[self.start..self.end], self.line, || self.column))
            })?;
            if self.at_end {
                return Ok(None);
            }
            self.read_more()?;
        }
    }

    /// How many it has given.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// Goes on to the record with this number. Cutting the others, without decoding them, works for every format,
    /// encoding and compression.
    pub fn skip_to(&mut self, record: u64, demand: &SourceProjection) -> Result<(), Unreadable> {
        while self.records < record && self.next_chunk(demand, (record - self.records) as usize)?.is_some() {}
        Ok(())
    }

    /// The bytes of the file that have been read since this was last asked.
    pub fn advance(&mut self) -> u64 {
        let position = self.on_disk.as_mut().and_then(|file| file.stream_position().ok()).unwrap_or(0);
        position.saturating_sub(std::mem::replace(&mut self.reported, position))
    }

    /// An error does not move `start`, so it comes again once the records before it are on their way.
    fn cut_records(&mut self, spans: &mut Vec<Span>, most: usize) -> Result<(), DecodeError> {
        let first = self.start;
        while spans.len() < most.min(MAX_RECORDS) {
            let unread = &self.buffer[self.start..self.end];
            let cut = self.framer.cut(unread, self.at_end)?;
            if cut.as_ref().map_or(unread.len(), |cut| cut.record.unwrap_or(0)) > self.most_record_bytes {
                let limit = ByteSize(self.most_record_bytes as u64);
                return Err(format!(
                    "the record is larger than the limit of {limit}; check `format`, or raise `limits.record`"
                )
                .into());
            }
            let Some(cut) = cut else { break };
            let start = self.start - first;
            spans.extend(cut.record.map(|length| Span { start, end: start + length, line: self.line }));
            self.start += cut.length;
            self.line += cut.line_ends;
        }
        Ok(())
    }

    fn read_more(&mut self) -> Result<(), Unreadable> {
        let is_first = self.buffer.is_empty();
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            self.buffer.truncate(self.end + BLOCK_BYTES);
            self.buffer.shrink_to(4 * BLOCK_BYTES);
        }
        self.buffer.resize(self.end + BLOCK_BYTES, 0);
        let count = loop {
            match self.text.read(&mut self.buffer[self.end..]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => {
                    break result
                        .map_err(|error| self.unreadable(format_args!("cannot be read: {error}")))?;
                }
            }
        };
        (self.end, self.at_end) = (self.end + count, count == 0);
        let reason = match &self.buffer[..count.min(4)] {
            _ if !is_first => return Ok(()),
            [0x1F, 0x8B, ..] | [0x28, 0xB5, 0x2F, 0xFD] => {
                "this is compressed; give it a name that ends in `.gz` or `.zst`, or unpack it"
            }
            b"PK\x03\x04" => "this is a zip archive or a workbook; unpack it, or set `format: xlsx`",
            start if start.contains(&0) => {
                "this is not UTF-8 text; if it is UTF-16, set `encoding` to `utf-16le` or `utf-16be`"
            }
            _ => return Ok(()),
        };
        Err(self.unreadable(reason))
    }

    fn unreadable(&self, reason: impl Display) -> Unreadable {
        Unreadable::new(&self.facts.name, Some(self.line), reason)
    }
}
