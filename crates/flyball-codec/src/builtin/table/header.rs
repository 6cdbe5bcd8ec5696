//! Finds the header among a table's first rows.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::Range;

use super::columns::is_same_name;
use super::title;
pub(in crate::builtin) use super::title::Confidence;
use crate::options::ReadOptions;

pub(in crate::builtin) const MAX_ROWS: usize = 64;
pub(in crate::builtin) const MAX_TITLE_ROWS: usize = 16;

/// A row that is not blank.
#[derive(Default)]
pub(in crate::builtin) struct Row {
    /// Trimmed. Empty if the row's quotes are wrong.
    pub cells: Vec<String>,
    pub bytes: Range<usize>,
    /// The line ends before the row's own.
    pub line_ends: u64,
    pub after_gap: bool,
    /// Whether it has delimiters, and a space after each.
    pub is_spaced: bool,
}

/// The position of the header, and how sure that is.
pub(in crate::builtin) fn choose(
    rows: &[Row],
    options: &ReadOptions,
    at_end: bool,
) -> Option<(usize, Confidence)> {
    let rows_above = |limit| if options.skip_rows.is_some() { 0 } else { limit };
    let has_names = |&at: &usize| {
        options.columns.iter().all(|(name, _)| rows[at].cells.iter().any(|cell| is_same_name(cell, name)))
    };
    let named = (0..rows.len().min(rows_above(MAX_ROWS) + 1))
        .filter(|_| !options.columns.is_empty())
        .filter(has_names);
    if let Some(at) = named.min_by_key(|&at| Reverse(rows[at].filled())) {
        return Some((at, Confidence::Named));
    }
    let confidence = |at| if at == 0 { Confidence::Yes } else { title::above(rows, at, at_end) };
    let headers = (0..rows.len().min(rows_above(MAX_TITLE_ROWS) + 1)).map(|at| (at, confidence(at)));
    headers
        .filter(|&(_, confidence)| confidence > Confidence::No)
        .min_by_key(|&(at, _)| Reverse((rows[at].extent(), rows[at].filled())))
}

pub(in crate::builtin) fn title_warning(line: u64) -> String {
    format!("took line {line} as the header and what is above it as a title; `skip_rows` overrides this")
}

/// Names a column without a name, or with one that is taken, after its position.
pub(in crate::builtin) fn distinct_names(cells: &[String]) -> Vec<String> {
    let written: HashSet<_> = cells.iter().collect();
    let mut taken = HashSet::new();
    let name = |(position, cell): (usize, &String)| {
        if !cell.is_empty() && taken.insert(cell.clone()) {
            return cell.clone();
        }
        let mut name = format!("{}_{}", if cell.is_empty() { "column" } else { cell }, position + 1);
        while written.contains(&name) || !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    cells.iter().enumerate().map(name).collect()
}

impl Row {
    /// The number of cells, without empty ones at the end.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    pub fn fits(&self, width: usize) -> bool {
        (self.extent()..=self.cells.len()).contains(&width)
    }

    /// Whether a pair of quotes or brackets has been split between cells.
    pub fn is_torn(&self) -> bool {
        let count = |cell: &String, sign| cell.matches(sign).count();
        let odd = |cell: &&String| count(cell, '"') % 2 == 1 || count(cell, '(') != count(cell, ')');
        self.cells.iter().filter(odd).count() >= 2
    }
}
