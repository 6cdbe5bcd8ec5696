//! What a format puts around the records of a file, which a new file needs again when the old one is taken away.

use std::io::Cursor;

use flyball_codec::{Format, Printer, ReadOptions, RecordReader, Start, WriteOptions, ignore_warnings};
use flyball_json::Value;

#[derive(Default)]
pub(super) struct Frame {
    pub opening: Vec<u8>,
    pub closing: Vec<u8>,
}

impl Frame {
    /// That of a new file with this first record. It is empty if no file can begin with that.
    pub fn new(printer: &dyn Printer, first: Option<&Value>) -> Self {
        let opening = printer.opening(Start { existing: &[], first, is_in_place: true });
        Self { opening: opening.unwrap_or_default(), closing: printer.closing().unwrap_or_default() }
    }

    /// Whether `text` is this and no records.
    pub fn is_all_of(&self, text: &[u8]) -> bool {
        text.strip_prefix(&*self.opening) == Some(&self.closing)
    }
}

/// The lines above the first record of a table that begins with `start`.
pub(super) fn header_of(format: &dyn Format, options: &WriteOptions, start: &[u8]) -> Vec<u8> {
    let options = ReadOptions { delimiter: options.delimiter, ..ReadOptions::default() };
    let first_line = || {
        let bytes = Cursor::new(start.to_vec());
        let mut reader = RecordReader::new(format, &options, bytes, ignore_warnings()).ok()?;
        Some(reader.next_chunk(1).ok()?.map_or(u64::MAX, |chunk| chunk.line(0)))
    };
    let count = first_line().map_or(1, |line| line - 1);
    let lines = start.split_inclusive(|&byte| byte == b'\n').take(count as usize);
    let mut header: Vec<u8> = lines.flatten().copied().collect();
    if !header.ends_with(b"\n") {
        header.push(b'\n');
    }
    header
}
