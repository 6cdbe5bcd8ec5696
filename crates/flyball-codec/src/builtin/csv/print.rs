//! Records as the rows of delimited text. The header, once known, never changes.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use flyball_json::{Style, Value};

use super::cells::Dialect;
use super::heading;
use crate::builtin::table::Header;
use crate::error::EncodeError;
use crate::format::{Printer, Record, Start};
use crate::options::{DecimalMark, Delimiter, ReadOptions, WriteOptions};

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

pub(in crate::builtin) struct CsvPrinter {
    options: WriteOptions,
    default_delimiter: u8,
    layout: OnceLock<Layout>,
}

struct Layout {
    header: Header,
    dialect: Dialect,
    has_decimal_comma: bool,
    line_end: &'static [u8],
    for_spreadsheet: bool,
}

impl CsvPrinter {
    pub fn new(options: WriteOptions, default_delimiter: u8) -> Self {
        Self { options, default_delimiter, layout: OnceLock::new() }
    }

    fn new_layout(&self, first: Option<&Value>) -> Result<Layout, EncodeError> {
        let WriteOptions { delimiter, for_spreadsheet, .. } = self.options;
        let delimiter = delimiter.unwrap_or(Delimiter::ascii(self.default_delimiter));
        Ok(Layout {
            header: Header::new(&self.options, first)?,
            dialect: Dialect::new(delimiter, &ReadOptions::default()),
            has_decimal_comma: self.options.decimal_mark == Some(DecimalMark::Comma),
            line_end: if for_spreadsheet { b"\r\n" } else { b"\n" },
            for_spreadsheet,
        })
    }

    fn existing_layout(&self, existing: &[u8], first: Option<&Value>) -> Result<Option<Layout>, EncodeError> {
        let existing = existing.strip_prefix(BYTE_ORDER_MARK).unwrap_or(existing);
        let options = ReadOptions { delimiter: self.options.delimiter, ..ReadOptions::default() };
        let heading = heading::find(existing, true, &options, self.default_delimiter);
        let Some(mut heading) = heading.map_err(EncodeError::output)? else {
            return Ok(None);
        };
        heading.names.truncate(heading.required);
        if let (Some(delimiter), [name], Some(Value::Object(fields))) =
            (self.options.delimiter, &heading.names[..], first)
            && name.contains(['\t', ',', ';', '|'])
            && !fields.keys().any(|key| key.trim().eq_ignore_ascii_case(name))
        {
            return Err(EncodeError::Output(format!(
                "its header `{name}` has no {delimiter:?}; remove `delimiter`, or write another file"
            )));
        }
        let sorted = |names: &[String]| names.iter().cloned().collect::<BTreeSet<_>>();
        if self.options.columns.as_ref().is_some_and(|columns| sorted(columns) != sorted(&heading.names)) {
            let names = heading.names.join("`, `");
            return Err(EncodeError::Output(format!("its columns are `{names}`; make `columns` the same")));
        }
        Ok(Some(Layout {
            header: Header {
                names: heading.names.into_iter().map(Into::into).collect(),
                may_drop_fields: self.options.columns.is_some(),
            },
            dialect: heading.dialect,
            has_decimal_comma: self.options.decimal_mark == Some(DecimalMark::Comma),
            line_end: if existing[heading.length..].starts_with(b"\r\n") { b"\r\n" } else { b"\n" },
            for_spreadsheet: self.options.for_spreadsheet,
        }))
    }
}

impl Printer for CsvPrinter {
    fn opening(&self, Start { existing, first, .. }: Start<'_>) -> Result<Vec<u8>, EncodeError> {
        let mut out = Vec::new();
        if let Some(layout) = self.existing_layout(existing, first)? {
            self.layout.get_or_init(|| layout);
            return Ok(out);
        }
        let layout = self.new_layout(first)?;
        if layout.for_spreadsheet && existing.is_empty() {
            out.extend_from_slice(BYTE_ORDER_MARK);
        }
        if let Some(names) = layout.header.row() {
            layout.row(&names, &mut out)?;
        }
        self.layout.get_or_init(|| layout);
        Ok(out)
    }

    fn print(&self, record: Record<'_>, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let layout = self.layout.get().ok_or_else(|| EncodeError::record("the header is not known yet"))?;
        layout.row(record.value, out)
    }
}

impl Layout {
    fn row(&self, row: &Value, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let start = out.len();
        let delimiter = &self.dialect.delimiter;
        self.header.each_cell(row, |position, cell| {
            match delimiter.as_byte() {
                _ if position == 0 => {}
                Some(byte) => out.push(byte),
                None => out.extend_from_slice(delimiter.as_bytes()),
            }
            self.cell(cell, out)
        })?;
        // Readers skip a blank row, but not one that starts with a quoted cell.
        if self.dialect.is_blank(&out[start..]) {
            let first = out[start..].iter().take_while(|&&byte| byte != delimiter.first()).count();
            out.insert(start + first, b'"');
            out.insert(start, b'"');
        }
        out.extend_from_slice(self.line_end);
        Ok(())
    }

    #[inline]
    fn cell(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        let start = out.len();
        match value {
            Value::Null => {}
            Value::String(text) => {
                if self.for_spreadsheet && could_be_formula(text) {
                    out.push(b'\'');
                }
                out.extend_from_slice(text.as_bytes());
            }
            other => flyball_json::write(other, Style::AsRead, out).map_err(EncodeError::record)?,
        }
        if self.has_decimal_comma
            && matches!(value, Value::Number(_))
            && let Some(point) = out[start..].iter_mut().find(|byte| **byte == b'.')
        {
            *point = b',';
        }
        // A part of a long delimiter could make a whole one with what follows the cell.
        let delimiter = self.dialect.delimiter.first();
        let is_special = |&byte: &u8| byte == delimiter || matches!(byte, b'"' | b'\n' | b'\r');
        // Readers drop a byte order mark that starts a row.
        if out[start..].iter().any(is_special) || out[start..].starts_with(BYTE_ORDER_MARK) {
            let bare = out.split_off(start);
            out.push(b'"');
            for byte in bare {
                out.extend(std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
            }
            out.push(b'"');
        }
        Ok(())
    }
}

fn could_be_formula(text: &str) -> bool {
    let is_number =
        text.starts_with('-') && text[1..].bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','));
    !is_number && (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']))
}
