//! The settings of formats. A format uses those that its capabilities name, and ignores the others.

mod columns;
mod currency;
mod date_order;
mod decimal_mark;
mod delimiter;
mod encoding;
mod namespaces;
mod output_encoding;
mod text_list;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::SettingError;
pub use columns::{ColumnType, ColumnTypes};
pub use date_order::DateOrder;
pub use decimal_mark::DecimalMark;
pub use delimiter::{Delimiter, Marker};
pub use encoding::EncodingLabel;
pub use namespaces::Namespaces;
pub(crate) use namespaces::is_xml_name;
pub use output_encoding::OutputEncoding;
pub use text_list::TextList;

/// The default of [`ReadOptions::max_record_bytes`].
pub const DEFAULT_MAX_RECORD_BYTES: usize = 256 << 20;

const MAX_HEADER_ROWS: usize = 16;

// Doc comments here would show in the schema of flow files.
#[allow(missing_docs)]
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum ShortRows {
    #[default]
    Fail,
    Pad,
}

/// How to read. What is not set is worked out from the input.
#[derive(Clone)]
pub struct ReadOptions {
    /// The encoding of the text. A byte order mark overrides it.
    pub encoding: Option<EncodingLabel>,
    /// The size of the largest record in a stream, or of a workbook.
    pub max_record_bytes: usize,
    /// For tables, the text between cells.
    pub delimiter: Option<Delimiter>,
    /// For tables, the character around a cell. Default: `"`.
    pub quote: Option<Marker>,
    /// For tables, the character that makes text of a quote, a delimiter or a line end after it.
    pub escape: Option<Marker>,
    /// For tables, the first character of lines that are left out.
    pub comment: Option<Marker>,
    /// For tables, whether there is a header. Default: there is, with a warning if it looks like data.
    pub header: Option<bool>,
    /// For tables, the number of rows that are joined into names.
    pub header_rows: Option<usize>,
    /// For tables, the texts that mean null.
    pub nulls: Arc<[String]>,
    /// For tables, what becomes of a row that lacks cells at its end.
    pub short_rows: ShortRows,
    /// For tables, the number of rows above the header.
    pub skip_rows: Option<usize>,
    /// For tables, the columns that have a type.
    pub columns: ColumnTypes,
    /// For typed columns, how numbers are spelled.
    pub decimal_mark: Option<DecimalMark>,
    /// For typed columns, how dates are spelled.
    pub date_order: Option<DateOrder>,
    /// For typed columns, the first of the hundred years that two digits can stand for.
    pub earliest_year: Option<u16>,
    /// For workbooks, the sheet's name, or its number from 1.
    pub sheet: Option<String>,
    /// For XML, the local name of the elements that are records. Without it, the document is one.
    /// For JSON, the key of the list of records.
    pub record: Option<String>,
    /// For JSON, the keys that lead to the object which has `record`.
    pub record_parents: Arc<[String]>,
    /// For XML, the elements that are a list even if there is only one.
    pub lists: Arc<[String]>,
    /// For XML, what becomes of prefixes.
    pub namespaces: Namespaces,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            encoding: None,
            max_record_bytes: DEFAULT_MAX_RECORD_BYTES,
            delimiter: None,
            quote: None,
            escape: None,
            comment: None,
            header: None,
            header_rows: None,
            nulls: Arc::default(),
            short_rows: ShortRows::Fail,
            earliest_year: None,
            record_parents: Arc::default(),
            skip_rows: None,
            columns: ColumnTypes::default(),
            decimal_mark: None,
            date_order: None,
            sheet: None,
            record: None,
            lists: Arc::default(),
            namespaces: Namespaces::default(),
        }
    }
}

impl ReadOptions {
    /// Refuses settings that contradict each other.
    pub fn check(&self) -> Result<(), SettingError> {
        let refuse = |key, reason: &str| Err(SettingError { key, message: format!("`{key}` {reason}") });
        if self.header_rows.is_some_and(|rows| !(1..=MAX_HEADER_ROWS).contains(&rows)) {
            let reason =
                format!("must be from 1 to {MAX_HEADER_ROWS}; for a table without one, set `header: false`");
            return refuse("header_rows", &reason);
        }
        if self.header_rows.is_some() && !self.has_header() {
            return refuse("header_rows", "needs a header; remove it, or `header: false`");
        }
        if self.earliest_year.is_some_and(|year| !(1000..=9900).contains(&year)) {
            return refuse("earliest_year", "must have four digits, as in `1930`");
        }
        for (key, marker) in [("quote", self.quote), ("escape", self.escape), ("comment", self.comment)] {
            if let (Some(Marker(Some(byte))), Some(delimiter)) = (marker, self.delimiter)
                && delimiter.as_bytes().contains(&byte)
            {
                return refuse(key, "is a part of `delimiter`; give each its own character");
            }
        }
        Ok(())
    }

    pub(crate) fn has_header(&self) -> bool {
        self.header != Some(false)
    }
}

/// How to write.
#[derive(Clone, Default)]
pub struct WriteOptions {
    /// For tables, the fields to write. Default: those of the first record.
    pub columns: Option<Vec<String>>,
    /// For tables, the text between cells.
    pub delimiter: Option<Delimiter>,
    /// For tables, what stands before the fraction of a number.
    pub decimal_mark: Option<DecimalMark>,
    /// The encoding of the text, which [`printer_for`](crate::printer_for) applies. Default: UTF-8.
    pub encoding: Option<OutputEncoding>,
    /// For tables, adds a byte order mark, ends rows with CRLF, and defuses formulas.
    pub for_spreadsheet: bool,
    /// For workbooks, the sheet's name.
    pub sheet: Option<String>,
    /// For XML, the element around all records.
    pub root: Option<String>,
    /// For XML, the element whose content each record is.
    pub record: Option<String>,
    /// For XML, the prefixes that the root binds.
    pub namespaces: Namespaces,
    /// Whether many outputs are open at once, so that a printer should hold no temporary file open.
    pub is_one_of_many: bool,
}

impl WriteOptions {
    /// Refuses settings that a format with these `settings` has only for reading.
    pub fn check_against(&self, settings: &[&str]) -> Result<(), SettingError> {
        if self.record.is_some() && !settings.contains(&"root") && settings.contains(&"record") {
            let message = "`record` is for XML; remove it, or set `format: xml`".into();
            return Err(SettingError { key: "record", message });
        }
        Ok(())
    }

    /// Refuses names that a sheet or an element cannot have.
    pub fn check(&self) -> Result<(), SettingError> {
        #[cfg(feature = "xlsx")]
        if let Some(Err(error)) = self.sheet.as_deref().map(rust_xlsxwriter::utility::check_sheet_name) {
            return Err(SettingError { key: "sheet", message: error.to_string() });
        }
        for (key, name) in [("root", &self.root), ("record", &self.record)] {
            if let Some(name) = name
                && !is_xml_name(name)
            {
                let message = format!("`{name}` cannot be a name in XML; use letters, digits, `-` and `_`");
                return Err(SettingError { key, message });
            }
        }
        Ok(())
    }
}
