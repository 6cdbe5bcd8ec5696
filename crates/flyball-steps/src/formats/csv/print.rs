use std::sync::OnceLock;

use flyball_engine::{Failure, Halt, Message, Origin, WriteError};
use flyball_json::{Object, Style, Text, Value};

use super::{TableInput, TableOutput, heading};
use crate::formats::{Printer, unwritable};

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

pub(in crate::formats) struct Printing {
    settings: TableOutput,
    usual_delimiter: u8,
    layout: OnceLock<Layout>,
}

struct Layout {
    /// None for a table of lists or scalars, which has no header.
    columns: Vec<Text>,
    delimiter: u8,
    line_end: &'static [u8],
    for_spreadsheet: bool,
}

impl Printing {
    pub fn new(settings: TableOutput, usual_delimiter: u8) -> Self {
        Self { settings, usual_delimiter, layout: OnceLock::new() }
    }

    fn new_layout(&self, first: Option<&Value>) -> Result<Layout, Failure> {
        let columns = match (&self.settings.columns, first) {
            (Some(names), _) => names.iter().map(|name| name.as_str().into()).collect(),
            (None, Some(Value::Object(fields))) if fields.is_empty() => {
                return Err(unwritable("the first row has no fields to make a header of; set `columns`"));
            }
            (None, Some(Value::Object(fields))) => fields.keys().cloned().collect(),
            (None, _) => Vec::new(),
        };
        let TableOutput { delimiter, for_spreadsheet, .. } = self.settings;
        let delimiter = delimiter.map_or(self.usual_delimiter, |delimiter| delimiter.0);
        Ok(Layout {
            columns,
            delimiter,
            line_end: if for_spreadsheet { b"\r\n" } else { b"\n" },
            for_spreadsheet,
        })
    }

    fn existing_layout(&self, existing: &[u8]) -> Result<Option<Layout>, String> {
        let existing = existing.strip_prefix(BYTE_ORDER_MARK).unwrap_or(existing);
        let settings = TableInput { delimiter: self.settings.delimiter, skip_rows: None };
        let Some(mut heading) = heading::find(existing, true, settings, self.usual_delimiter)? else {
            return Ok(None);
        };
        heading.names.truncate(heading.required);
        let sorted = |names: &[String]| names.iter().cloned().collect::<std::collections::BTreeSet<_>>();
        if self.settings.columns.as_ref().is_some_and(|columns| sorted(columns) != sorted(&heading.names)) {
            return Err(format!("its columns are `{}`; make `columns` the same", heading.names.join("`, `")));
        }
        Ok(Some(Layout {
            columns: heading.names.into_iter().map(Into::into).collect(),
            delimiter: heading.dialect.delimiter,
            line_end: if existing[heading.length..].starts_with(b"\r\n") { b"\r\n" } else { b"\n" },
            for_spreadsheet: self.settings.for_spreadsheet,
        }))
    }
}

impl Printer for Printing {
    fn opening(&self, existing: &[u8], first: Option<&Value>) -> Result<Vec<u8>, WriteError> {
        let mut out = Vec::new();
        if let Some(layout) = self.existing_layout(existing).map_err(Halt::Broken)? {
            self.layout.get_or_init(|| layout);
            return Ok(out);
        }
        let layout = self.new_layout(first)?;
        if layout.for_spreadsheet && existing.is_empty() {
            out.extend_from_slice(BYTE_ORDER_MARK);
        }
        if !layout.columns.is_empty() {
            let names: Vec<Value> = layout.columns.iter().cloned().map(Into::into).collect();
            layout.row(names.iter(), &mut out)?;
        }
        self.layout.get_or_init(|| layout);
        Ok(out)
    }

    fn print(&self, message: &Message, _origin: &dyn Origin, out: &mut Vec<u8>) -> Result<(), Failure> {
        let layout = self.layout.get().ok_or_else(|| unwritable("the header is not known yet"))?;
        let cells = match message.value() {
            Value::Object(fields) => return layout.object(fields, self.settings.columns.is_some(), out),
            Value::Array(items) => &**items,
            scalar => std::slice::from_ref(scalar),
        };
        if !layout.columns.is_empty() && cells.len() != layout.columns.len() {
            let (kind, width) = (message.value().type_name(), layout.columns.len());
            return Err(unwritable(format_args!(
                "this {kind} is not a row; send an object, or a list of {width} cells"
            )));
        }
        layout.row(cells.iter(), out)
    }
}

impl Layout {
    fn object(&self, fields: &Object, may_drop_fields: bool, out: &mut Vec<u8>) -> Result<(), Failure> {
        let mut found = 0;
        let cells = self.columns.iter().enumerate().map(|(position, column)| {
            let in_place =
                (position < fields.len()).then(|| fields.at(position)).filter(|(key, _)| *key == column);
            let cell = in_place.map(|(_, value)| value).or_else(|| fields.get(column)).or_else(|| {
                let is_meant = |key: &Text| {
                    may_drop_fields && key.trim().eq_ignore_ascii_case(column) && !self.columns.contains(key)
                };
                fields.iter().find(|(key, _)| is_meant(key)).map(|(_, value)| value)
            });
            found += usize::from(cell.is_some());
            cell.unwrap_or(&Value::Null)
        });
        self.row(cells, out)?;
        if found < fields.len()
            && !may_drop_fields
            && let Some(extra) = fields.keys().find(|key| !self.columns.contains(key))
        {
            return Err(unwritable(format_args!(
                "the table has no column `{extra}`; list all fields to write in `columns`"
            )));
        }
        Ok(())
    }

    fn row<'a>(&self, cells: impl Iterator<Item = &'a Value>, out: &mut Vec<u8>) -> Result<(), Failure> {
        let start = out.len();
        for (position, cell) in cells.enumerate() {
            if position > 0 {
                out.push(self.delimiter);
            }
            self.cell(cell, out)?;
        }
        // Readers skip a blank row, but not one that starts with a quoted cell.
        if out[start..].iter().all(|&byte| byte == self.delimiter || byte.is_ascii_whitespace()) {
            let first = out[start..].iter().take_while(|&&byte| byte != self.delimiter).count();
            out.insert(start + first, b'"');
            out.insert(start, b'"');
        }
        out.extend_from_slice(self.line_end);
        Ok(())
    }

    #[inline]
    fn cell(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), Failure> {
        let start = out.len();
        match value {
            Value::Null => {}
            Value::String(text) => {
                out.extend((self.for_spreadsheet && could_be_formula(text)).then_some(b'\''));
                out.extend_from_slice(text.as_bytes());
            }
            other => flyball_json::write(other, Style::AsRead, out).map_err(unwritable)?,
        }
        if out[start..].iter().any(|&byte| byte == self.delimiter || matches!(byte, b'"' | b'\n' | b'\r')) {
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
