//! Works out a table's delimiter and header from its first rows.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::TableInput;
use super::cells::Dialect;
use crate::formats::WRONG_ENCODING;
use crate::formats::rows::Rows;

/// On a tie the first wins: a comma is the likeliest to be part of the text.
const DELIMITERS: [u8; 4] = *b"\t;|,";
const SAMPLE_ROWS: usize = 64;
const SAMPLE_BYTES: usize = 1 << 20;
const MOST_TITLE_ROWS: usize = 16;

pub(super) struct Heading {
    pub dialect: Dialect,
    /// Distinct, and none is empty.
    pub names: Vec<String>,
    /// The bytes up to the end of the header, without its line end.
    pub length: usize,
    pub line_ends: u64,
    pub title_rows: usize,
}

/// A row that is not blank.
struct Row {
    /// Empty if the row's quotes are wrong.
    cells: Vec<String>,
    bytes: std::ops::Range<usize>,
    line_ends: u64,
    after_gap: bool,
}

/// The sample as one delimiter splits it.
struct Candidate {
    delimiter: u8,
    rows: Vec<Row>,
    header: usize,
}

/// Gives none if `text` has no rows, or if more may come and those so far do not settle it.
pub(super) fn find(text: &[u8], at_end: bool, settings: TableInput, usual: u8) -> Result<Option<Heading>, String> {
    let (declared, start) = match text {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter @ 1..128, b'\r' | b'\n', ..] => (Some(*delimiter), 5),
        _ => (None, 0),
    };
    let given = settings.delimiter.map(|delimiter| delimiter.0).or(declared);
    let delimiters = given.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let candidates = delimiters.iter().filter_map(|&delimiter| {
        let rows = sample(text, start, at_end, delimiter);
        let most_titles = if settings.skip_rows.is_some() { 0 } else { MOST_TITLE_ROWS };
        let headers = (0..rows.len().min(most_titles + 1)).filter(|&at| at == 0 || follows_title(&rows, at, at_end));
        let header = headers.min_by_key(|&at| Reverse(rows[at].extent()))?;
        Some(Candidate { delimiter, rows, header })
    });
    match candidates.min_by_key(|candidate| Reverse(candidate.merit(usual))) {
        Some(best) if at_end || best.fitting() > 0 || best.rows.len() > MOST_TITLE_ROWS => best.heading(text).map(Some),
        _ => Ok(None),
    }
}

fn sample(text: &[u8], mut at: usize, at_end: bool, delimiter: u8) -> Vec<Row> {
    let (dialect, mut cutter) = (Dialect { delimiter, spaced: false }, Rows::of_table(delimiter));
    let (mut rows, mut line_ends, mut after_gap) = (Vec::new(), 0, false);
    while rows.len() < SAMPLE_ROWS
        && (at < SAMPLE_BYTES || rows.len() <= MOST_TITLE_ROWS)
        && let Some(cut) = cutter.cut(&text[at..], at_end)
    {
        let bytes = at..at + cut.record.unwrap_or(0);
        (at, line_ends) = (at + cut.length, line_ends + cut.line_ends);
        let is_blank = dialect.is_blank(&text[bytes.clone()]);
        if !is_blank {
            let row = String::from_utf8_lossy(&text[bytes.clone()]);
            let cells: Result<_, _> = dialect.cells(&row).map(|cell| cell.map(|cell| cell.trim().into())).collect();
            rows.push(Row { cells: cells.unwrap_or_default(), bytes, line_ends: line_ends - 1, after_gap });
        }
        after_gap = is_blank;
    }
    rows
}

/// Whether the row `at` looks like a header, the rows above it like a title, and those below it like its data.
fn follows_title(rows: &[Row], at: usize, at_end: bool) -> bool {
    let (above, header, below) = (&rows[..at], &rows[at], &rows[at + 1..]);
    let width = header.extent();
    let is_title = |row: &Row| row.extent() < width && (header.after_gap || row.filled() * 2 <= width);
    let is_number = |cell: &String| cell.contains(|sign: char| sign.is_ascii_digit()) && !cell.contains(char::is_alphabetic);
    let has_names = header.filled() * 2 > width && (header.after_gap || !header.cells.iter().any(is_number));
    let has_data = match below.len() {
        0 => !at_end || header.after_gap || width > 2,
        count => below.iter().filter(|row| row.fits(width)).count() * 2 > count,
    };
    above.iter().all(is_title) && has_names && has_data
}

impl Row {
    /// The number of cells, without empty ones at the end.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn fits(&self, width: usize) -> bool {
        (self.extent()..=self.cells.len()).contains(&width)
    }
}

impl Candidate {
    fn fitting(&self) -> usize {
        let width = self.rows[self.header].extent();
        self.rows[self.header + 1..].iter().filter(|row| row.fits(width)).count()
    }

    fn merit(&self, usual: u8) -> impl Ord + use<> {
        let (header, is_usual) = (&self.rows[self.header], self.delimiter == usual);
        let splits = header.cells.len() > 1;
        let share = (1000 * self.fitting()).checked_div(self.rows.len() - self.header - 1).unwrap_or(1000);
        (splits && is_usual && usual == b'\t', splits, share, Reverse(self.header), header.extent(), !splits && is_usual)
    }

    fn heading(&self, text: &[u8]) -> Result<Heading, String> {
        let header = &self.rows[self.header];
        let row = str::from_utf8(&text[header.bytes.clone()])
            .map_err(|_| format!("the header is not valid UTF-8; {WRONG_ENCODING}"))?;
        let mut dialect = Dialect { delimiter: self.delimiter, spaced: false };
        if let Some(Err(reason)) = dialect.cells(row).find(Result::is_err) {
            return Err(format!("in the header, {reason}"));
        }
        let pieces: Vec<_> = row.split(char::from(self.delimiter)).skip(1).collect();
        dialect.spaced = !pieces.is_empty() && pieces.iter().all(|piece| piece.starts_with(' '));
        let names = distinct_names(&header.cells[..header.extent()]);
        Ok(Heading { dialect, names, length: header.bytes.end, line_ends: header.line_ends, title_rows: self.header })
    }
}

/// Names a column without a name, or with one that is taken, after its position.
fn distinct_names(cells: &[String]) -> Vec<String> {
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
