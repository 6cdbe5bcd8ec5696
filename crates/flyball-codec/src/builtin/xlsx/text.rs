//! Writes a sheet's cells as lines of JSON, and fills the ranges of merged cells. Line 7 is row 7.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use calamine::Dimensions;
use flyball_json::Value;

use super::cell;

const LAST_ROW: u32 = 1 << 20;
const LAST_COLUMN: u32 = 1 << 14;

pub(super) struct SheetText {
    pub text: Vec<u8>,
    /// The row and column of the last cell that was added.
    last: Option<(u32, u32)>,
    /// The cells of that row, which has not been written.
    row: Vec<Value>,
    lines_written: u32,
    /// Those that begin further down, with the next at the end.
    merges: Vec<Dimensions>,
    /// Those that have begun, by their first column, with what fills them.
    open_merges: BTreeMap<u32, (Dimensions, Value)>,
}

impl SheetText {
    pub fn new(mut merges: Vec<Dimensions>) -> Self {
        merges.retain(|merge| merge.end.1 < LAST_COLUMN);
        merges.sort_by_key(|merge| Reverse(merge.start));
        Self {
            text: Vec::new(),
            last: None,
            row: Vec::new(),
            lines_written: 0,
            merges,
            open_merges: BTreeMap::new(),
        }
    }

    /// Cells have to come in order.
    pub fn add(&mut self, (row, column): (u32, u32), value: Value) -> io::Result<()> {
        if Some((row, column)) <= self.last || row >= LAST_ROW || column >= LAST_COLUMN {
            let number = u64::from(row) + 1;
            return Err(io::Error::other(format!(
                "the workbook is damaged: a cell of row {number} is out of place"
            )));
        }
        if self.last.is_some_and(|(last_row, _)| last_row < row) {
            self.end_row()?;
        }
        self.last = Some((row, column));
        self.row.resize(column as usize, Value::Null);
        self.row.push(value);
        Ok(())
    }

    /// Writes the row of the last cell, and says whether there is one. A row with no cell of its own stays empty.
    pub fn end_row(&mut self) -> io::Result<bool> {
        let Some((row, _)) = self.last else { return Ok(false) };
        self.fill_merges(row);
        self.text.extend(std::iter::repeat_n(b'\n', (row - self.lines_written) as usize));
        self.lines_written = row;
        for (column, value) in self.row.drain(..).enumerate() {
            write!(self.text, "{}{value}", if column == 0 { '[' } else { ',' })?;
        }
        self.text.push(b']');
        Ok(true)
    }

    fn fill_merges(&mut self, row: u32) {
        while let Some(merge) = self.merges.pop_if(|merge| merge.start.0 <= row) {
            let value = self.row.get(merge.start.1 as usize).filter(|value| !matches!(value, Value::Null));
            if let Some(value) = value.filter(|_| merge.start.0 == row) {
                self.open_merges.insert(merge.start.1, (merge, cell::merged(value.clone())));
            }
        }
        self.open_merges.retain(|_, (merge, _)| merge.end.0 >= row);
        let mut next_column = 0;
        for (merge, value) in self.open_merges.values() {
            let end = merge.end.1 as usize + 1;
            self.row.resize(self.row.len().max(end), Value::Null);
            for cell in self.row[..end].iter_mut().skip(next_column.max(merge.start.1 as usize)) {
                if matches!(cell, Value::Null) {
                    *cell = value.clone();
                }
            }
            next_column = next_column.max(end);
        }
    }
}
