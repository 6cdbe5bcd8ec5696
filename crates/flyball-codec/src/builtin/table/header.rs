//! Finds the header among a table's first rows.

use std::cmp::Reverse;
use std::ops::Range;

use super::columns::is_same_name;
use super::names;
use super::repeats::has_same_names;
pub(in crate::builtin) use super::title::Confidence;
use super::title::{self, is_number, is_year};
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
    /// Whether its format says which cells are merged, so that an empty one is just empty.
    pub has_merges: bool,
}

/// The positions of the header's rows, and how sure that is. For a table that has a header.
pub(in crate::builtin) fn choose(
    rows: &[Row],
    options: &ReadOptions,
    at_end: bool,
) -> Option<(Range<usize>, Confidence)> {
    match options.header_rows {
        Some(count @ 2..) => choose_several(rows, count, options, at_end),
        _ => choose_one(rows, options, at_end).map(|(at, confidence)| (at..at + 1, confidence)),
    }
}

/// The upper rows of such a header look like a title, so only `columns` or a blank row can show that there is one.
fn choose_several(
    rows: &[Row],
    count: usize,
    options: &ReadOptions,
    at_end: bool,
) -> Option<(Range<usize>, Confidence)> {
    if rows.is_empty() || (rows.len() <= MAX_TITLE_ROWS && !at_end) {
        return None;
    }
    let starting_at = |start: usize| {
        start..start + 1 + rows[start + 1..].iter().take(count - 1).take_while(|row| !row.after_gap).count()
    };
    let starts = 0..if options.skip_rows.is_some() { 1 } else { rows.len() };
    let has_names = |range: &Range<usize>| has_columns(&names::joined(&rows[range.clone()]), options);
    if let Some(range) = starts.clone().map(starting_at).find(has_names) {
        return Some((range, Confidence::Named));
    }
    let after_title = starts.take_while(|&start| start == 0 || rows[start - 1].has_one_text());
    let start = after_title.filter(|&start| rows[start].after_gap).last().unwrap_or(0);
    Some((starting_at(start), Confidence::Yes))
}

fn has_columns(names: &[String], options: &ReadOptions) -> bool {
    let is_there = |name: &str| names.iter().any(|cell| is_same_name(cell, name));
    !options.columns.is_empty() && options.columns.iter().all(|(name, _)| is_there(name))
}

fn choose_one(rows: &[Row], options: &ReadOptions, at_end: bool) -> Option<(usize, Confidence)> {
    let rows_above = |limit| if options.skip_rows.is_some() { 0 } else { limit };
    let named =
        (0..rows.len().min(rows_above(MAX_ROWS) + 1)).filter(|&at| has_columns(&rows[at].cells, options));
    if let Some(at) = named.min_by_key(|&at| Reverse(rows[at].filled())) {
        return Some((at, Confidence::Named));
    }
    let confidence = |at| if at == 0 { Confidence::Yes } else { title::above(rows, at, at_end) };
    let headers = (0..rows.len().min(rows_above(MAX_TITLE_ROWS) + 1)).map(|at| (at, confidence(at)));
    headers
        .filter(|&(_, confidence)| confidence > Confidence::No)
        .min_by_key(|&(at, _)| Reverse((rows[at].extent(), rows[at].filled())))
}

/// What may be wrong with taking the rows in `range` as the header.
pub(in crate::builtin) fn warnings(
    rows: &[Row],
    range: Range<usize>,
    confidence: Confidence,
    options: &ReadOptions,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if confidence == Confidence::Named {
        return warnings;
    }
    let first = &rows[range.start];
    let line = first.line_ends + 1;
    if range.start > 0 {
        warnings.push(format!(
            "took line {line} as the header and what is above it as a title; `skip_rows` overrides this"
        ));
    }
    if range.len() > 1 && options.skip_rows.is_none() && first.has_one_text() && !first.cells[0].is_empty() {
        warnings.push(format!("took line {line} as a part of the header, although it looks like a title; `skip_rows` overrides this"));
    }
    if options.header.is_some() || options.header_rows.is_some() {
        return warnings;
    }
    let below = &rows[range.end..];
    // A header that comes again gets a warning of its own.
    let repeat = below.iter().position(|row| has_same_names(&row.cells, &first.cells));
    let below = &below[..repeat.unwrap_or(below.len())];
    if let Some(other) = header_after_gap(first, below).filter(|_| options.skip_rows.is_none()) {
        warnings.push(format!(
            "took line {line} as the header, although line {other} looks like it; set `skip_rows: {}`, or `skip_rows: {}` if that is data",
            other - 1,
            line - 1
        ));
    } else if looks_like_data(first, below) {
        warnings.push(format!("took line {line} as the header, although it looks like data; set `header: false`, or `header: true` if it is the header"));
    } else if looks_like_upper_row(first, below) {
        warnings.push(format!("took only line {line} as the header, although the next looks like a part of it; set `header_rows: 2`, or `header_rows: 1` if that is data"));
    }
    warnings
}

/// The line of a row that follows the last blank one and looks like the header, with a preamble above it.
fn header_after_gap(header: &Row, below: &[Row]) -> Option<u64> {
    let at = below.iter().take(MAX_TITLE_ROWS).rposition(|row| row.after_gap)?;
    let (preamble, [row, rest @ ..]) = below.split_at(at) else { return None };
    let has_names = row.filled() > 1 && !row.cells.iter().any(|cell| is_number(cell) && !is_year(cell));
    let is_label = |row: &Row| row.cells.first().is_some_and(|cell| cell.ends_with(':'));
    let has_labels = is_label(header) && preamble.iter().all(is_label) && !is_label(row);
    let is_table_above = preamble.len() > 1 && names_numbers(header, preamble);
    let is_header = has_labels || (names_numbers(row, rest) && !is_table_above);
    (has_names && is_header && !rest.iter().any(|row| row.after_gap)).then_some(row.line_ends + 1)
}

/// Whether `rows` have cells in `column`, and all of them pass the `test`.
fn all_in(rows: &[Row], column: usize, test: impl Fn(&str) -> bool) -> bool {
    let mut cells =
        rows.iter().filter_map(|row| row.cells.get(column)).filter(|cell| !cell.is_empty()).peekable();
    cells.peek().is_some() && cells.all(|cell| test(cell))
}

fn names_numbers(row: &Row, below: &[Row]) -> bool {
    let is_name = |cell: &str| !cell.is_empty() && !is_number(cell);
    row.cells.iter().enumerate().any(|(column, cell)| is_name(cell) && all_in(below, column, is_number))
}

/// Whether a name is like the cells below it, and none stands over numbers.
fn looks_like_data(header: &Row, below: &[Row]) -> bool {
    let shape = |cell: &str| cell.replace(|sign: char| sign.is_ascii_digit(), "0");
    let is_like_cells = |(column, name): (usize, &String)| {
        if is_number(name) && is_year(name) {
            all_in(below, column, is_year)
        } else if is_number(name) {
            below.is_empty()
                || below.iter().any(|row| row.cells.get(column).is_some_and(|cell| is_number(cell)))
        } else if name.contains('@') {
            all_in(below, column, |cell| cell.contains('@'))
        } else if name.bytes().filter(u8::is_ascii_digit).count() > 2 {
            all_in(below, column, |cell| shape(cell) == shape(name))
        } else {
            !name.is_empty() && below.iter().any(|row| row.cells.get(column) == Some(name))
        }
    };
    header.cells.iter().enumerate().any(is_like_cells) && !names_numbers(header, below)
}

/// Whether names are missing or repeated, and the next row has names for columns of numbers.
fn looks_like_upper_row(header: &Row, below: &[Row]) -> bool {
    let [next, rest @ ..] = below else { return false };
    let names = &header.cells[..next.extent().min(header.cells.len())];
    let has_groups = names.windows(2).any(|pair| pair[1].is_empty() || pair[0] == pair[1]);
    has_groups && !next.cells.iter().any(|cell| is_number(cell)) && names_numbers(next, rest)
}

impl Row {
    /// The number of cells, without empty ones at the end.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Whether it has one cell, or one that is merged.
    fn has_one_text(&self) -> bool {
        let mut texts = self.cells.iter().filter(|cell| !cell.is_empty());
        texts.next().is_some_and(|first| texts.all(|text| text == first))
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
