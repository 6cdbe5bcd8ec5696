//! Signs that delimited text needs a setting which it has not been given. They change nothing that is read.

use std::borrow::Cow;

use super::cells::Dialect;
use crate::builtin::table::header::Row;
use crate::builtin::table::{Doubt, Doubts, RepeatCheck};
use crate::options::ReadOptions;

/// What the header shows of a comment, or of another quote or delimiter.
pub(super) fn of_header(header: &Row, dialect: &Dialect, options: &ReadOptions) -> Option<String> {
    let line = header.line_ends + 1;
    let cells = &header.cells[..header.extent()];
    let first = cells.first()?;
    let is_comment = (first.starts_with('#') && first != "#") || first.starts_with("//");
    if is_comment && options.comment.is_none() && options.has_header() {
        return Some(format!(
            "took line {line} as the header, although it looks like a comment; set `comment: '{}'`, or `comment: none` if it is the header",
            &first[..1]
        ));
    }
    let is_in_apostrophes = |cell: &String| cell.len() > 1 && cell.starts_with('\'') && cell.ends_with('\'');
    if options.quote.is_none() && cells.iter().any(is_in_apostrophes) {
        return Some(format!(
            "line {line} has cells in apostrophes, which are kept; if they are quotes, set `quote: \"'\"`"
        ));
    }
    if options.delimiter.is_some() || cells.len() < 2 {
        return None;
    }
    let is_part = |sign: &char| sign.is_ascii_punctuation() && !"'\"()[]{}_.".contains(*sign);
    let all_end_alike = |sign| cells[..cells.len() - 1].iter().all(|cell| cell.ends_with(sign));
    let all_start_alike = |sign| cells[1..].iter().all(|cell| cell.starts_with(sign));
    let before = first.chars().next_back().filter(is_part).filter(|&sign| all_end_alike(sign));
    let after = cells[1].chars().next().filter(is_part).filter(|&sign| all_start_alike(sign));
    let is_doubled = cells.iter().enumerate().all(|(at, cell)| cell.is_empty() == (at % 2 == 1));
    // On one side only, most signs are a part of a name, as in `#` or `share %`.
    let is_one_sided = before.or(after).is_some_and(|sign| "~|^".contains(sign));
    let is_longer =
        (before.is_some() && after.is_some()) || is_one_sided || (is_doubled && options.has_header());
    is_longer.then(|| {
        format!(
            "split line {line} at {:?}, which looks like a part of a longer delimiter; `delimiter` overrides this",
            dialect.delimiter
        )
    })
}

/// Rows that are each one cell with delimiters in it, as when a spreadsheet has saved a table that it did not split.
pub(super) fn of_quoted_rows(rows: &[Row], text: &[u8], options: &ReadOptions) -> Option<String> {
    let [header, _, ..] = rows else { return None };
    let is_one_cell = |row: &Row| row.extent() == 1 && text[row.bytes.start] == b'"';
    if options.quote.is_some() || !rows.iter().all(is_one_cell) {
        return None;
    }
    let is_in_all = |sign: &char| rows.iter().all(|row| row.cells[0].contains(*sign));
    let delimiter = ['\t', ',', ';', '|'].into_iter().find(is_in_all)?;
    Some(format!(
        "line {} and those below are each in quotes as a whole, so they are not split at {delimiter:?}; save the file without those quotes, or set `quote: '\"'` if it has one column",
        header.line_ends + 1
    ))
}

fn split(dialect: &Dialect, row: &[u8]) -> Vec<String> {
    dialect.cells(&String::from_utf8_lossy(row)).flatten().map(Cow::into_owned).collect()
}

/// Looks at each row below the header. All but a few comparisons are left to rows that stand out.
pub(super) struct RowChecks {
    dialect: Dialect,
    repeats: RepeatCheck,
    width: usize,
    may_have_comments: bool,
    may_have_escapes: bool,
    may_have_stray_quotes: bool,
    /// The first line that starts with `#`. If all rows do, as in `#1001`, they are no comments.
    hash_line: Option<u64>,
    has_other_rows: bool,
    doubts: Doubts,
}

impl RowChecks {
    pub fn new(dialect: Dialect, header: &[u8], width: usize, options: &ReadOptions, doubts: Doubts) -> Self {
        Self {
            dialect,
            repeats: RepeatCheck::new(header, |header| split(&dialect, header)),
            width,
            may_have_comments: options.comment.is_none(),
            may_have_escapes: options.escape.is_none(),
            may_have_stray_quotes: options.quote.is_none(),
            hash_line: None,
            has_other_rows: false,
            doubts,
        }
    }

    /// `row` is not blank. It `has_odd_quote` if one is out of place.
    #[inline]
    pub fn see(&mut self, row: &[u8], line: u64, has_odd_quote: bool, has_several_lines: bool) {
        self.repeats.see(row, line, &self.doubts, |row| split(&self.dialect, row));
        if self.may_have_comments && (row[0] == b'#' || !self.has_other_rows) {
            self.check_comment(row, line);
        }
        if has_odd_quote || (has_several_lines && self.has_rows_in_quotes(row)) {
            self.check_quotes(&String::from_utf8_lossy(row), line);
        }
    }

    #[cold]
    fn check_comment(&mut self, row: &[u8], line: u64) {
        if row[0] == b'#' {
            self.hash_line.get_or_insert(line);
        } else {
            self.has_other_rows = true;
        }
        if let Some(line) = self.hash_line.filter(|_| self.has_other_rows || row.starts_with(b"# ")) {
            self.doubts.warn(Doubt::Comment, || format!(
                "line {line} looks like a comment, and is read as a row; set `comment: '#'`, or `comment: none` if it is a row"
            ));
        }
    }

    #[cold]
    fn check_quotes(&self, row: &str, line: u64) {
        if self.doubts.has_warned(Doubt::Quote) {
            return;
        }
        let advice = if self.may_have_escapes && self.reads_better_with_escapes(row) {
            "has a quote after a backslash, and the backslash is read as text; set `escape: '\\'`, or `escape: none` if it is text"
        } else if !self.may_have_stray_quotes {
            return;
        } else if self.has_rows_in_quotes(row.as_bytes()) {
            "opens a quote that takes in lines which look like rows; set `quote: none` if quotes are text, or `quote: '\"'` if this is one cell"
        } else if self.dialect.cells(row).any(|cell| cell.is_ok_and(|cell| has_kept_its_quote(&cell))) {
            "has a cell that goes on after its closing quote, so its quotes are read as text; set `quote: none` if all are, or `quote: '\"'`"
        } else {
            return;
        };
        self.doubts.warn(Doubt::Quote, || format!("line {line} {advice}"));
    }

    fn reads_better_with_escapes(&self, row: &str) -> bool {
        let Some(quote) = self.dialect.quote else { return false };
        let dialect = Dialect { escape: Some(b'\\'), ..self.dialect };
        let mut cells = dialect.cells(row);
        // A backslash before a doubled quote is what JSON in a well quoted cell looks like.
        let is_sound = cells.all(|cell| {
            cell.is_ok_and(|cell| {
                !cell.starts_with(char::from(quote)) || row.contains(&format!("{0}\\{0}", char::from(quote)))
            })
        });
        is_sound && row.as_bytes().windows(2).any(|pair| pair == [b'\\', quote])
    }

    /// Whether the row has several lines, and each of them is as wide as the table.
    fn has_rows_in_quotes(&self, row: &[u8]) -> bool {
        let delimiter = &self.dialect.delimiter;
        let is_wide = |line: &[u8]| {
            let delimiters = match delimiter.as_byte() {
                Some(byte) => memchr::memchr_iter(byte, line).count(),
                None => memchr::memmem::find_iter(line, delimiter.as_bytes()).count(),
            };
            delimiters + 1 >= self.width
        };
        // The last line is the quickest to rule out: it holds only the cells after the quoted one.
        let mut lines = row.rsplit(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
        self.width > 1 && lines.all(is_wide) && row.contains(&b'\n')
    }
}

/// A cell that was quoted well either has no quote in front, or has been copied to undo its doubled ones.
#[expect(clippy::ptr_arg)]
fn has_kept_its_quote(cell: &Cow<'_, str>) -> bool {
    matches!(cell, Cow::Borrowed(text) if text.trim_start().starts_with('"'))
}
