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
    let printer = flyball_codec::printer_for(format, options);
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

/// A setting, from its text.
pub fn setting<T: serde::de::DeserializeOwned>(text: &str) -> Option<T> {
    Some(serde_json::from_value(text.into()).unwrap())
}

pub fn with(change: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    change(&mut options);
    options
}

/// The records, with `'` for each `"`, and the warnings. They must be the same if the bytes come one by one.
pub fn read_with_warnings(
    name: &str,
    options: &ReadOptions,
    bytes: impl AsRef<[u8]>,
) -> (String, Vec<String>) {
    let (sender, warnings) = std::sync::mpsc::channel();
    let warn = Arc::new(move |text: &str| sender.send(text.to_string()).unwrap());
    let bytes = Cursor::new(bytes.as_ref().to_vec());
    let trickle = Trickle { bytes: bytes.clone(), random: fastrand::Rng::with_seed(0), max_read: 1 };
    assert_eq!(read(&*format(name), options, trickle), read(&*format(name), options, bytes.clone()));
    let mut records = Vec::new();
    for record in Records::new(&*format(name), options, bytes, warn).unwrap() {
        records.push(match record.map(|record| record.value) {
            Ok(Ok(value)) => value.to_string().replace('"', "'"),
            Ok(Err(error)) => format!("bad: {error}"),
            Err(error) => format!("stop: {error}"),
        });
    }
    (records.join(" "), warnings.try_iter().collect())
}

/// The records of an input that gives no warning.
pub fn read_quietly(name: &str, options: &ReadOptions, bytes: impl AsRef<[u8]>) -> String {
    let (records, warnings) = read_with_warnings(name, options, bytes);
    assert_eq!(warnings, [""; 0], "{records}");
    records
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
