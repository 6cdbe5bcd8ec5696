//! Writing: an opening, the records with separators between them, and a closing.

use flyball_json::{Object, Style, Value};

use crate::error::EncodeError;

/// Prints the records of one output.
pub trait Printer: Send + Sync {
    /// Appends the separator and a record. The caller discards what was appended before an error.
    /// A printer that learns from its opening fails until then.
    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError>;

    /// What comes before the first record.
    fn opening(&self, _start: Start<'_>) -> Result<Vec<u8>, EncodeError> {
        Ok(Vec::new())
    }

    /// What stands between records, and so is taken off the first.
    fn separator(&self) -> &'static [u8] {
        b""
    }

    /// What comes after the last record.
    fn closing(&self) -> Result<Vec<u8>, EncodeError> {
        Ok(Vec::new())
    }

    /// Whether any thread may print, in any order. Otherwise only the output's writer does.
    fn is_stateless(&self) -> bool {
        true
    }

    /// What a checkpoint has to keep, if that is more than the first record's fields.
    fn snapshot(&self) -> Option<Value> {
        None
    }

    /// Called before the opening of an output that goes on from a checkpoint.
    fn restore(&self, _snapshot: &Value) {}

    /// Whether it prints with [`Record::write_json`]. Records that have their JSON text may then lack fields in their value.
    fn copies_json(&self) -> bool {
        false
    }
}

/// How an output begins.
#[derive(Clone, Copy, Default)]
pub struct Start<'a> {
    /// The first bytes of the output that is added to. A format that cannot be appended to has to refuse any, since
    /// replays and flows with no end add to their files without being asked to.
    pub existing: &'a [u8],
    /// The first record, if there is one.
    pub first: Option<&'a Value>,
    /// Whether others may read each record as soon as it is written.
    pub is_in_place: bool,
}

/// A record to print.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// Its value.
    pub value: &'a Value,
    /// The JSON that it was read from, if nothing has changed it since.
    pub json: Option<JsonText<'a>>,
    /// Makes its `$meta`, which is slow.
    pub meta: &'a dyn Fn() -> Object,
}

/// Valid JSON, as it was read.
#[derive(Clone, Copy)]
pub struct JsonText<'a> {
    /// The text.
    pub bytes: &'a [u8],
    /// Whether it has no white space between its tokens.
    pub is_compact: bool,
}

impl<'a> Record<'a> {
    /// A record that is only a value.
    #[inline]
    pub fn new(value: &'a Value) -> Self {
        Self { value, json: None, meta: &Object::new }
    }

    /// Appends it as compact JSON.
    #[inline(always)]
    pub fn write_json(&self, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        match self.json {
            Some(JsonText { bytes, is_compact: true }) => out.extend_from_slice(bytes),
            Some(JsonText { bytes, is_compact: false }) => flyball_json::write_compacted(bytes, out),
            None => flyball_json::write(self.value, Style::AsRead, out).map_err(EncodeError::record)?,
        }
        Ok(())
    }
}
