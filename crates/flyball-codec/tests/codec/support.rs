use std::io::{self, Cursor, Read};
use std::sync::Arc;

use flyball_codec::{Format, Formats, ReadOptions, Record, Records, Start, WriteOptions, ignore_warnings};
use flyball_json::Value;

pub fn format(name: &str) -> Arc<dyn Format> {
    Formats::default().get(name).unwrap()
}

pub fn json(text: &str) -> Value {
    text.parse().unwrap()
}

/// A file of `records`.
pub fn write(format: &dyn Format, options: &WriteOptions, records: &[Value]) -> Vec<u8> {
    let printer = format.printer(options);
    let mut out = printer.opening(Start { first: records.first(), ..Start::default() }).unwrap();
    for (index, value) in records.iter().enumerate() {
        let mut printed = Vec::new();
        printer.print(Record::new(value), &mut printed).unwrap();
        let skipped = if index == 0 { printer.separator().len() } else { 0 };
        out.extend(&printed[skipped..]);
    }
    out.extend(printer.closing().unwrap());
    out
}

/// Each record or error, after its line.
pub fn read(format: &dyn Format, options: &ReadOptions, bytes: impl Read + Send + 'static) -> Vec<String> {
    let records = Records::new(format, options, bytes, ignore_warnings()).unwrap();
    let describe = |record: Result<flyball_codec::NumberedRecord, flyball_codec::ReadError>| match record {
        Ok(record) => match record.value {
            Ok(value) => format!("{} {value}", record.line),
            Err(error) => format!("{} bad: {error}", record.line),
        },
        Err(error) => error.in_file("input"),
    };
    records.map(describe).collect()
}

pub fn read_bytes(name: &str, options: &ReadOptions, bytes: &[u8]) -> Vec<String> {
    read(&*format(name), options, Cursor::new(bytes.to_vec()))
}

/// Gives its bytes in reads of random sizes, as a pipe may.
pub struct Trickle {
    pub bytes: Cursor<Vec<u8>>,
    pub random: fastrand::Rng,
    pub max_read: usize,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.random.usize(1..=self.max_read).min(buffer.len());
        self.bytes.read(&mut buffer[..size])
    }
}
