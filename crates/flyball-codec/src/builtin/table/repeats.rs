//! A header that comes again further down, as in files that were joined.

use super::{Doubt, Doubts};

const BYTE_ORDER_MARK: &str = "\u{FEFF}";

/// Warns of rows that have the header's names, in any letter case and order.
#[derive(Default)]
pub(in crate::builtin) struct RepeatCheck {
    /// The header's, which are 0 if there is none.
    length: usize,
    checksum: u8,
    names: Vec<String>,
}

impl RepeatCheck {
    pub fn new(header: &[u8], split: impl FnOnce(&[u8]) -> Vec<String>) -> Self {
        Self { length: header.len(), checksum: checksum(header), names: folded(&split(header)) }
    }

    /// `row` is not blank. Hardly any has to be `split` into its cells.
    #[inline]
    pub fn see(&self, row: &[u8], line: u64, doubts: &Doubts, split: impl FnOnce(&[u8]) -> Vec<String>) {
        let row = row.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(row);
        if row.len() == self.length && checksum(row) == self.checksum {
            self.compare(&split(row), line, doubts);
        }
    }

    #[cold]
    fn compare(&self, cells: &[String], line: u64, doubts: &Doubts) {
        if self.length == 0 || !has_same_names(cells, &self.names) {
            return;
        }
        if folded(cells) == self.names {
            doubts.warn(Doubt::RepeatedHeader, || format!(
                "line {line} repeats the header, and is read as a row; drop it with a `filter`, or set `header: false` if both are data"
            ));
        } else {
            doubts.warn(Doubt::ReorderedHeader, || format!(
                "line {line} has the header's names in another order, so the cells below it are read under the wrong names; split the file there, or set `header: false` if both are data"
            ));
        }
    }
}

pub(super) fn has_same_names(one: &[String], other: &[String]) -> bool {
    let [one, other] = [one, other].map(|cells| {
        let mut names = folded(cells);
        names.sort();
        names
    });
    one == other
}

fn folded(cells: &[String]) -> Vec<String> {
    cells.iter().map(|cell| cell.trim_start_matches(BYTE_ORDER_MARK).trim().to_lowercase()).collect()
}

/// It depends neither on the order of the bytes nor on the case of Latin letters.
#[inline]
fn checksum(row: &[u8]) -> u8 {
    row.iter().fold(0, |sum, byte| sum.wrapping_add(byte | 0x20))
}
