//! Records to values and back.
//!
//! Reading has two halves. A [`Framer`] finds where records end, which is quick and must be done in order.
//! A [`Decoder`] gives each its value, on any thread.

mod csv;
mod json;
mod jsonl;
mod lines;
mod rows;

use std::path::Path;
use std::sync::Arc;

use flyball_engine::{Failure, Message, Origin, WriteError};
use flyball_json::{Needs, Reader, Value};
use flyball_yaml::Mistake;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::context::Context;
pub(crate) use csv::{Delimiter, TableInput, TableOutput};

pub(crate) const WRONG_ENCODING: &str =
    "set `encoding` to the one that the file was saved in, such as `windows-1252`";

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline, with = "String")]
pub(crate) enum Format {
    Jsonl,
    Json,
    Csv,
    Tsv,
    Lines,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

pub(crate) trait Framer: Send {
    /// Cuts the next piece off the front of `unread`, or gives none if it has to see more. The next call
    /// then gets the same bytes and more. An error ends the file, and asking again repeats it.
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, String>;

    /// The decoder for the records that have been cut.
    fn decoder(&self) -> Arc<dyn Decoder>;
}

pub(crate) struct Cut {
    /// The length of the record that the piece starts with, if it is not just to be skipped.
    pub record: Option<usize>,
    pub length: usize,
    pub line_ends: u64,
}

pub(crate) trait Decoder: Send + Sync {
    /// The needed parts of a record that starts on `line`, or what is wrong with it.
    fn decode(&self, record: &str, line: u64, needs: &Needs, json: &mut Reader) -> Result<Value, String>;

    /// Whether a record's text is the JSON of its value.
    fn is_json(&self) -> bool {
        false
    }
}

/// Prints the records of one file.
pub(crate) trait Printer: Send + Sync {
    /// What comes before the first record. `existing` is the start of the file that is added to.
    fn opening(&self, _existing: &[u8], _first: Option<&Value>) -> Result<Vec<u8>, WriteError> {
        Ok(Vec::new())
    }

    /// Appends the separator and a record. A printer that learns from its opening fails until then.
    fn print(&self, message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), Failure>;

    /// What stands between records, and so is taken off the first.
    fn separator(&self) -> &'static [u8] {
        b""
    }

    fn closing(&self) -> &'static [u8] {
        b""
    }

    /// Whether it copies the JSON text of messages that no step has changed.
    fn copies_json(&self) -> bool {
        false
    }
}

impl Format {
    /// The format that the extension of `path` stands for.
    pub fn of(path: &Path) -> Result<Self, String> {
        let inner = if Compression::of(path).is_some() { &path.with_extension("") } else { path };
        match extension(inner).as_deref() {
            None | Some("jsonl" | "ndjson" | "jsonlines") => Ok(Self::Jsonl),
            Some("json") => Ok(Self::Json),
            Some("csv") => Ok(Self::Csv),
            Some("tsv" | "tab") => Ok(Self::Tsv),
            Some("txt" | "log" | "lines") => Ok(Self::Lines),
            Some(other) => Err(format!(
                "`.{other}` names no known format; set `format` to `jsonl`, `json`, `csv`, `tsv` or `lines`"
            )),
        }
    }

    /// Refuses the settings that are `given` but only mean something for tables.
    pub fn check_table_settings(self, given: &[(&str, bool)], context: &Context) -> Result<(), Mistake> {
        match given.iter().find(|(_, given)| *given && !matches!(self, Self::Csv | Self::Tsv)) {
            Some((key, _)) => {
                Err(context
                    .mistake(key, format_args!("`{key}` is for tables; remove it, or set `format: csv`")))
            }
            None => Ok(()),
        }
    }

    pub fn framer(self, table: TableInput, warn: impl Fn(&str) + Send + 'static) -> Box<dyn Framer> {
        match self {
            Self::Jsonl => Box::<jsonl::Framing>::default(),
            Self::Json => Box::<json::Framing>::default(),
            Self::Csv => Box::new(csv::Framing::new(table, b',', Box::new(warn))),
            Self::Tsv => Box::new(csv::Framing::new(table, b'\t', Box::new(warn))),
            Self::Lines => Box::<lines::Framing>::default(),
        }
    }

    pub fn printer(self, table: &TableOutput) -> Arc<dyn Printer> {
        match self {
            Self::Jsonl => Arc::new(jsonl::Jsonl),
            Self::Json => Arc::new(json::Json),
            Self::Csv => Arc::new(csv::Printing::new(table.clone(), b',')),
            Self::Tsv => Arc::new(csv::Printing::new(table.clone(), b'\t')),
            Self::Lines => Arc::new(lines::Lines),
        }
    }
}

impl Compression {
    pub fn of(path: &Path) -> Option<Self> {
        match extension(path)?.as_str() {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

impl Cut {
    fn skip(length: usize, line_ends: u64) -> Self {
        Self { record: None, length, line_ends }
    }
}

fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_string_lossy().to_lowercase())
}

fn line_ends(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

pub(crate) fn unwritable(reason: impl std::fmt::Display) -> Failure {
    Failure::new("encode", 422, reason)
}
