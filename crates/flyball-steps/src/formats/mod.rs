//! Records to values and back.
//!
//! Reading has two halves. A [`Framer`] finds where records end, which is quick and must be done in order.
//! A [`Decoder`] gives each its value, on any thread.

mod csv;
mod json;
mod jsonl;
mod lines;
mod rows;
mod table;
pub(crate) mod xlsx;
pub(crate) mod xml;

use std::path::Path;
use std::sync::Arc;

use flyball_engine::{Message, MessageError, Origin, WriteError};
use flyball_json::{Object, Projection, Reader, Value};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::context::Context;
pub(crate) use table::{DateOrder, Declared, Delimiter, TableInput, TableOutput};
pub use table::{DecimalMark, is_total_label};
use xml::{XmlInput, XmlOutput};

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
    Xml,
    Xlsx,
    Lines,
}

/// The settings of all formats, for reading.
#[derive(Clone, Default)]
pub(crate) struct Parsing {
    pub table: TableInput,
    pub xml: XmlInput,
}

/// The same for writing.
#[derive(Clone, Default)]
pub(crate) struct Printing {
    pub table: TableOutput,
    pub xml: XmlOutput,
    pub has_many_files: bool,
}

/// Hears what has been guessed.
pub(crate) type Warn = Arc<dyn Fn(&str) + Send + Sync>;

/// What is wrong with some text.
pub(crate) struct DecodeError {
    pub reason: String,
    /// The byte that it is at, unless `reason` says where.
    pub offset: Option<usize>,
}

/// How a file begins.
#[derive(Clone, Copy, Default)]
pub(crate) struct Start<'a> {
    /// The start of the file that is added to.
    pub existing: &'a [u8],
    pub first: Option<&'a Value>,
    /// Whether others may read each record as soon as it is written.
    pub is_in_place: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

pub(crate) trait Framer: Send {
    /// Cuts the next piece off the front of `unread`, or gives none if it has to see more. The next call
    /// then gets the same bytes and more. An error ends the file, and asking again repeats it.
    fn cut(&mut self, unread: &[u8], at_end: bool) -> Result<Option<Cut>, DecodeError>;

    /// The decoder for the records that have been cut since the last call. Before that changes, `cut` gives none.
    fn decoder(&mut self) -> Arc<dyn Decoder>;
}

pub(crate) struct Cut {
    /// The length of the record that the piece starts with, if it is not just to be skipped.
    pub record: Option<usize>,
    pub length: usize,
    pub line_ends: u64,
}

pub(crate) trait Decoder: Send + Sync {
    /// The needed parts of a record that starts on `line`, or what is wrong with it.
    fn decode(
        &self,
        record: &str,
        line: u64,
        needs: &Projection,
        json: &mut Reader,
    ) -> Result<Value, DecodeError>;

    /// Adds what it knows to a record's `$meta`.
    fn describe(&self, _meta: &mut Object) {}

    /// Whether a record's text is the JSON of its value.
    fn is_json(&self) -> bool {
        false
    }
}

/// Prints the records of one file.
pub(crate) trait Printer: Send + Sync {
    /// What comes before the first record.
    fn opening(&self, _start: Start<'_>) -> Result<Vec<u8>, WriteError> {
        Ok(Vec::new())
    }

    /// Appends the separator and a record. A printer that learns from its opening fails until then.
    fn print(&self, message: &Message, origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), MessageError>;

    /// What stands between records, and so is taken off the first.
    fn separator(&self) -> &'static [u8] {
        b""
    }

    fn closing(&self) -> Result<Vec<u8>, String> {
        Ok(Vec::new())
    }

    /// Whether any thread may print, in any order. Otherwise only the file's writer does.
    fn is_stateless(&self) -> bool {
        true
    }

    /// What a checkpoint has to keep, if that is more than the first record's fields.
    fn memento(&self) -> Option<Value> {
        None
    }

    /// Called before the opening of a file that goes on from a checkpoint.
    fn restore(&self, _memento: &Value) {}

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
            Some("xml") => Ok(Self::Xml),
            Some("xlsx" | "xlsm") => Ok(Self::Xlsx),
            Some("xls" | "ods") => {
                Err("only workbooks in the format `.xlsx` can be used; save it as that".into())
            }
            Some("txt" | "log" | "lines") => Ok(Self::Lines),
            Some(other) => Err(format!(
                "`.{other}` names no known format; set `format` to `jsonl`, `json`, `csv`, `tsv`, `xml`, `xlsx` or `lines`"
            )),
        }
    }

    /// Refuses the step's settings that only mean something for other formats.
    pub fn check_settings(self, context: &Context) -> Result<(), ConfigError> {
        let (is_text_table, is_table) =
            (matches!(self, Self::Csv | Self::Tsv), matches!(self, Self::Csv | Self::Tsv | Self::Xlsx));
        let groups: [(&[&str], _, _, _); 4] = [
            (
                &["columns", "skip_rows", "decimal_mark", "date_order", "for_spreadsheet"],
                is_table,
                "tables",
                "csv",
            ),
            (&["delimiter"], is_text_table, "tables", "csv"),
            (&["sheet"], self == Self::Xlsx, "workbooks", "xlsx"),
            (&["record", "root", "lists", "namespaces"], self == Self::Xml, "XML", "xml"),
        ];
        let is_given = |key: &&&str| {
            context
                .settings
                .get(key)
                .and_then(|node| node.to_value(&context.compiler).ok())
                .is_some_and(|value| value.is_truthy())
        };
        let misplaced = groups
            .iter()
            .filter(|(_, fits, ..)| !fits)
            .find_map(|(keys, _, what, format)| Some((keys.iter().find(is_given)?, what, format)));
        misplaced.map_or(Ok(()), |(key, what, format)| {
            Err(context
                .error(key, format_args!("`{key}` is for {what}; remove it, or set `format: {format}`")))
        })
    }

    /// Like [`Self::check_settings`], for text in a message.
    pub fn check_is_text(self, context: &Context) -> Result<(), ConfigError> {
        match self {
            Self::Xlsx => {
                Err(context.error("format", "a workbook is not text; use `read_file` or `write_file`"))
            }
            _ => self.check_settings(context),
        }
    }

    pub fn framer(self, Parsing { table, xml }: &Parsing, warn: Warn) -> Box<dyn Framer> {
        match self {
            Self::Jsonl => Box::<jsonl::Framing>::default(),
            Self::Json => Box::<json::Framing>::default(),
            Self::Csv => Box::new(csv::Framing::new(table.clone(), b',', warn)),
            Self::Tsv => Box::new(csv::Framing::new(table.clone(), b'\t', warn)),
            Self::Xml => Box::new(xml::Framing::new(xml.clone(), warn)),
            Self::Xlsx => Box::new(xlsx::Framing::new(table.clone(), warn)),
            Self::Lines => Box::<lines::Framing>::default(),
        }
    }

    pub fn printer(self, Printing { table, xml, has_many_files }: &Printing) -> Arc<dyn Printer> {
        match self {
            Self::Jsonl => Arc::new(jsonl::Jsonl),
            Self::Json => Arc::new(json::Json),
            Self::Csv => Arc::new(csv::Printing::new(table.clone(), b',')),
            Self::Tsv => Arc::new(csv::Printing::new(table.clone(), b'\t')),
            Self::Xml => Arc::new(xml::Printing::new(xml.clone())),
            Self::Xlsx => Arc::new(xlsx::Printing::new(table.clone(), *has_many_files)),
            Self::Lines => Arc::new(lines::Lines),
        }
    }
}

impl DecodeError {
    fn at(offset: usize, reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), offset: Some(offset) }
    }

    /// The reason with its place, in `text` that starts on `line` after `column` characters.
    pub fn explain(self, text: &[u8], line: u64, column: impl FnOnce() -> usize) -> String {
        let Some(before) = self.offset.map(|offset| &text[..offset.min(text.len())]) else {
            return self.reason;
        };
        let (line, column) = (line + line_ends(before), column_after(before, column) + 1);
        format!("not valid XML at line {line}, column {column}: {}", self.reason)
    }
}

impl<T: Into<String>> From<T> for DecodeError {
    fn from(reason: T) -> Self {
        Self { reason: reason.into(), offset: None }
    }
}

/// The characters on the last line of `text`, whose first line has `column` more.
pub(crate) fn column_after(text: &[u8], column: impl FnOnce() -> usize) -> usize {
    let characters = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
    memchr::memrchr(b'\n', text)
        .map_or_else(|| column() + characters(text), |end| characters(&text[end + 1..]))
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

pub(crate) fn unwritable(reason: impl std::fmt::Display) -> MessageError {
    MessageError::new("encode", 422, reason)
}
