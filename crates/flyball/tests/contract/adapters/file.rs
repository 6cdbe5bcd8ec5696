//! `read_file` on a drop folder, and `write_file`, in one format and compression.
//!
//! The libraries pack and unpack. A flow of its own converts the format, which other tests compare with other programs.

use std::fs;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use flyball_json::Value;

use crate::adapter::{Ability, Adapter, Channel, Check, Server, Sink, Source, refuse_with};
use crate::message::{Message, from_lines, to_lines};
use crate::test_dir::{PRINT, TestDir, steps};

pub struct File {
    /// The two extensions, such as `csv` and `.gz`.
    format: &'static str,
    compression: &'static str,
    dropped: AtomicUsize,
}

impl File {
    pub fn with_each_compression(format: &'static str) -> [Self; 3] {
        ["", ".gz", ".zst"].map(|compression| Self::new(format, compression))
    }

    fn new(format: &'static str, compression: &'static str) -> Self {
        Self { format, compression, dropped: AtomicUsize::new(0) }
    }

    fn extension(&self) -> String {
        format!("{}{}", self.format, self.compression)
    }

    fn settings(&self) -> &'static str {
        if self.format == "xml" { "record: row" } else { "" }
    }

    fn reader(&self, settings: &str) -> Vec<String> {
        let mut steps = vec![format!("read_file: {{{settings}, {}}}", self.settings())];
        if self.format == "txt" {
            steps.push("map: fromjson".into());
        }
        steps
    }

    fn writer(&self, folder: &str) -> String {
        format!("write_file: {{path: '{folder}/data.{}', {}}}", self.extension(), self.settings())
    }

    fn encode(&self, messages: &[Message]) -> Vec<u8> {
        let lines = to_lines(messages);
        if ["jsonl", "txt"].contains(&self.format) {
            return lines.into_bytes();
        }
        let dir = TestDir::new();
        let writer = Self::new(self.format, "").writer("out");
        dir.put("in.jsonl", lines).run(&steps(&["read_file: in.jsonl", &writer]), &[]).ok();
        fs::read(dir.path(&format!("out/data.{}", self.format))).unwrap()
    }

    fn decode(&self, bytes: Vec<u8>) -> Vec<Message> {
        if ["jsonl", "txt"].contains(&self.format) {
            return from_lines(&String::from_utf8(bytes).unwrap());
        }
        let name = format!("in.{}", self.format);
        let reader = self.reader(&format!("path: {name}"));
        from_lines(&TestDir::new().put(&name, bytes).run(&steps(&[&reader[0], PRINT]), &[]).ok())
    }

    fn pack(&self, bytes: Vec<u8>) -> Vec<u8> {
        match self.compression {
            ".gz" => {
                let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(&bytes).unwrap();
                encoder.finish().unwrap()
            }
            ".zst" => zstd::encode_all(&bytes[..], 1).unwrap(),
            _ => bytes,
        }
    }

    fn unpack(&self, bytes: Vec<u8>) -> Vec<u8> {
        match self.compression {
            ".gz" => {
                let mut unpacked = Vec::new();
                MultiGzDecoder::new(&bytes[..]).read_to_end(&mut unpacked).unwrap();
                unpacked
            }
            ".zst" => zstd::decode_all(&bytes[..]).unwrap(),
            _ => bytes,
        }
    }

    fn converted(&self, message: Message) -> Message {
        Message {
            n: message.n,
            note: self.converted_field(message.note),
            data: self.converted_field(message.data),
        }
    }

    fn converted_field(&self, json: String) -> String {
        let value: Value = json.parse().unwrap();
        let converted = match (self.format, &value) {
            ("csv" | "tsv", Value::Null) => "".into(),
            ("csv" | "tsv", _) => as_text(&value),
            ("xlsx", Value::String(text)) if text.is_empty() => Value::Null,
            ("xlsx", Value::Number(_)) if json.len() > 15 => as_text(&value),
            ("xlsx", Value::Array(_) | Value::Object(_)) => as_text(&value),
            ("xml", _) => as_xml(&value),
            _ => value,
        };
        converted.to_string()
    }
}

fn as_text(value: &Value) -> Value {
    Value::from(&*value.to_text())
}

/// In XML all scalars are text, and what is empty is null.
fn as_xml(value: &Value) -> Value {
    if ["null", "\"\"", "[]", "{}"].contains(&&*value.to_string()) {
        return Value::Null;
    }
    match value {
        Value::Array(items) => Value::Array(items.iter().map(as_xml).collect()),
        Value::Object(fields) => {
            Value::Object(fields.iter().map(|(key, value)| (key.clone(), as_xml(value))).collect())
        }
        scalar => as_text(scalar),
    }
}

impl Adapter for File {
    const VERBS: &[&str] = &["read_file", "write_file"];

    fn variant(&self) -> &str {
        self.compression
    }

    fn as_source(&self) -> Ability<'_, dyn Source> {
        Ok(self)
    }

    fn as_sink(&self) -> Ability<'_, dyn Sink> {
        Ok(self)
    }

    fn as_server(&self) -> Ability<'_, dyn Server> {
        Err("files have no server")
    }

    fn exemption(&self, check: Check) -> Option<&'static str> {
        let is_workbook = self.format == "xlsx";
        match check {
            Check::OversizedMessage if !is_workbook => Some("only a workbook's cells have a limit"),
            Check::KilledEndlessWriter | Check::ChangedSink if is_workbook => {
                Some("a workbook needs a flow that ends")
            }
            Check::Backlog if is_workbook => Some("a workbook is read whole, up to `limits.record`"),
            Check::Backlog if self.extension() != "jsonl" => {
                Some("it takes too long in a debug build, and the reader of chunks is that of `jsonl`")
            }
            _ => None,
        }
    }
}

impl Source for File {
    fn source(&self, channel: &Channel) -> Vec<String> {
        fs::create_dir_all(channel.sandbox.dir.path(&channel.name())).unwrap();
        self.reader(&format!("path: {}, watch: true, settle: 10ms", channel.name()))
    }

    fn put(&self, channel: &Channel, messages: &[Message]) {
        let dir = &channel.sandbox.dir;
        let number = self.dropped.fetch_add(1, Ordering::Relaxed);
        let name = format!("{}/{number}.{}", channel.name(), self.extension());
        let partial = format!("{name}.part");
        dir.put(&partial, self.pack(self.encode(messages)));
        fs::rename(dir.path(&partial), dir.path(&name)).unwrap();
    }

    fn is_read_exactly_once(&self) -> bool {
        true
    }

    fn as_read(&self, message: Message) -> Message {
        self.converted(message)
    }
}

impl Sink for File {
    fn sink(&self, channel: &Channel) -> String {
        self.writer(&channel.name())
    }

    fn exactly_once_sink(&self, channel: &Channel) -> Option<String> {
        Some(self.sink(channel))
    }

    fn refusing_sink(&self, channel: &Channel) -> String {
        channel.sandbox.dir.put("no_folder", "");
        self.writer(&refuse_with("no_folder", &channel.name()))
    }

    fn stored(&self, channel: &Channel) -> Vec<Message> {
        let path = channel.sandbox.dir.path(&format!("{}/data.{}", channel.name(), self.extension()));
        self.decode(self.unpack(fs::read(path).unwrap()))
    }

    fn as_stored(&self, message: Message) -> Message {
        self.converted(message)
    }
}
