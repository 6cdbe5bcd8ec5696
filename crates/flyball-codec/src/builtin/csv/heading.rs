//! Works out a table's delimiter and header from its first rows.

use std::cmp::Reverse;
use std::ops::Range;

use super::cells::Dialect;
use super::{checks, sample};
use crate::builtin::table::header::{self, Confidence, MAX_ROWS, MAX_TITLE_ROWS, Row};
use crate::builtin::table::names;
use crate::error::{DecodeError, WRONG_ENCODING};
use crate::options::{Delimiter, ReadOptions, ShortRows};

/// On a tie the first wins.
const DELIMITERS: [u8; 4] = *b"\t,;|";

pub(super) struct Heading {
    pub dialect: Dialect,
    /// Distinct, and none is empty.
    pub names: Vec<String>,
    /// How many of them every row must have. The others stand for empty names at the end.
    pub required: usize,
    /// The cells of the shortest of the first rows that has enough.
    pub usual_width: usize,
    /// The bytes up to the end of the header, without its line end.
    pub length: usize,
    /// Where the last row of the header starts.
    pub start: usize,
    pub line_ends: u64,
    /// What was guessed, if it might be wrong.
    pub warnings: Vec<String>,
}

/// One way to read the table.
struct Candidate {
    dialect: Dialect,
    rows: Vec<Row>,
    /// The rows of the header. Without one, the first row stands in for it.
    header: Range<usize>,
    has_header: bool,
    confidence: Confidence,
}

/// Gives none if `text` has no rows, or if more may come and those so far do not settle it.
pub(super) fn find(
    text: &[u8],
    at_end: bool,
    options: &ReadOptions,
    default_delimiter: u8,
) -> Result<Option<Heading>, DecodeError> {
    let (declared, start) = match text {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter @ 1..128, b'\r' | b'\n', ..] => {
            (Some(*delimiter), 5)
        }
        _ => (None, 0),
    };
    let given = options.delimiter.or(declared.map(Delimiter::ascii));
    let delimiters = match given {
        Some(given) => vec![given],
        None => DELIMITERS.map(Delimiter::ascii).into(),
    };
    let default_delimiter = Delimiter::ascii(default_delimiter);
    let candidate = |delimiter| {
        let dialect = Dialect::new(delimiter, options);
        let rows = sample::take(text, start, at_end, &dialect);
        let has_header = options.has_header();
        let (header, confidence) =
            if has_header { header::choose(&rows, options, at_end)? } else { first_row(&rows, options)? };
        Some(Candidate { dialect, rows, header, has_header, confidence })
    };
    let mut candidates: Vec<_> = delimiters.into_iter().filter_map(candidate).collect();
    candidates.sort_by_cached_key(|candidate| {
        Reverse((candidate.score(default_delimiter), candidate.likelihood(default_delimiter)))
    });
    // The names of `columns` may yet come.
    let is_settled = |best: &&Candidate| {
        if options.columns.is_empty() || best.confidence == Confidence::Named {
            best.fitting() > 0 || best.rows.len() > MAX_TITLE_ROWS
        } else {
            best.rows.len() == MAX_ROWS || text.len() > sample::MAX_BYTES
        }
    };
    let Some(best) = candidates.first().filter(|best| at_end || is_settled(best)) else {
        return Ok(None);
    };
    let runner_up = candidates.get(1).filter(|runner_up| {
        runner_up.splits() && runner_up.score(default_delimiter) == best.score(default_delimiter)
    });
    let mut heading =
        if best.has_header { best.heading(text, options)? } else { best.heading_by_position(start, options) };
    heading.warnings.extend(checks::of_header(&best.rows[best.header.start], &best.dialect, options));
    heading.warnings.extend(checks::of_quoted_rows(&best.rows[best.header.start..], text, options));
    heading.warnings.extend(runner_up.map(|runner_up| {
        let [taken, other] = [best.dialect.delimiter, runner_up.dialect.delimiter];
        format!("took {taken:?} as the delimiter, although {other:?} fits too; `delimiter` overrides this")
    }));
    Ok(Some(heading))
}

/// The row that shows the width of a table without a header.
fn first_row(rows: &[Row], options: &ReadOptions) -> Option<(Range<usize>, Confidence)> {
    let at = rows.iter().position(|row| !row.cells.is_empty()).unwrap_or(0);
    let fits_columns = rows.get(at)?.fits(options.columns.len()) && options.columns.len() > 1;
    Some((at..at + 1, if fits_columns { Confidence::Named } else { Confidence::Yes }))
}

fn usual_width(rows: &[Row], required: usize) -> usize {
    rows.iter().map(|row| row.cells.len()).filter(|&width| width >= required).min().unwrap_or(required)
}

impl Candidate {
    fn header(&self) -> &Row {
        &self.rows[self.header.end - 1]
    }

    fn splits(&self) -> bool {
        self.header().cells.len() > 1 && !self.header().is_torn()
    }

    fn fitting(&self) -> usize {
        let min_width = self.header().extent();
        let max_width = self.header().cells.len();
        self.rows[self.header.end..].iter().filter(|row| row.fits(min_width) || row.fits(max_width)).count()
    }

    /// How well it explains the rows.
    fn score(&self, default_delimiter: Delimiter) -> impl Ord + use<> {
        let share = (1000 * self.fitting()).checked_div(self.rows.len() - self.header.end).unwrap_or(1000);
        let is_declared = self.splits()
            && self.dialect.delimiter == default_delimiter
            && default_delimiter.first() == b'\t';
        (
            self.confidence == Confidence::Named,
            is_declared,
            self.splits(),
            !self.header().is_torn(),
            share,
            Reverse(self.header.start),
        )
    }

    /// Decides between equals. A comma with a space after it, as in `price, net`, is likely to be text,
    /// and one in data may be a decimal mark.
    fn likelihood(&self, default_delimiter: Delimiter) -> bool {
        if self.splits() {
            self.dialect.delimiter.first() != b',' || (self.has_header && !self.header().is_spaced)
        } else {
            self.dialect.delimiter == default_delimiter
        }
    }

    fn heading_by_position(&self, start: usize, options: &ReadOptions) -> Heading {
        let mut widest = self.header();
        if options.short_rows == ShortRows::Pad {
            widest = self.rows.iter().max_by_key(|row| row.cells.len()).unwrap_or(widest);
        }
        let required = match options.columns.len() {
            0 => widest.cells.len(),
            declared => declared.max(widest.extent()),
        };
        let is_spaced = self.rows.iter().all(|row| row.is_spaced);
        Heading {
            dialect: Dialect { spaced: is_spaced, ..self.dialect },
            names: names::distinct(&names::by_position(options, widest.cells.len())),
            required,
            usual_width: usual_width(&self.rows, required),
            start,
            length: start,
            line_ends: 0,
            warnings: Vec::new(),
        }
    }

    fn heading(&self, text: &[u8], options: &ReadOptions) -> Result<Heading, DecodeError> {
        let header = self.header();
        let line = header.line_ends + 1;
        if self.confidence == Confidence::Perhaps {
            return Err(format!(
                "split at {:?}, line {line} and those below have more cells than the first; if the header is line {line}, set `skip_rows: {}`, and otherwise `skip_rows: 0` and the right `delimiter`",
                self.dialect.delimiter,
line - 1).into());
        }
        let dialect = Dialect { spaced: header.is_spaced, ..self.dialect };
        let rows = &self.rows[self.header.clone()];
        for row in rows {
            let row = str::from_utf8(&text[row.bytes.clone()])
                .map_err(|_| format!("the header is not valid UTF-8; {WRONG_ENCODING}"))?;
            if let Some(Err(reason)) = dialect.cells(row).find(Result::is_err) {
                return Err(format!("in the header, {reason}").into());
            }
        }
        let joined = Row { cells: names::joined(rows), ..Row::default() };
        // One name and empty ones could be a title that was not recognised, so cells below those must not pass.
        let named = if joined.filled() > 1 { &joined.cells } else { &joined.cells[..joined.extent()] };
        Ok(Heading {
            dialect,
            names: names::distinct(named),
            required: joined.extent(),
            usual_width: usual_width(&self.rows[self.header.end..], joined.extent()),
            start: header.bytes.start,
            length: header.bytes.end,
            line_ends: header.line_ends,
            warnings: header::warnings(&self.rows, self.header.clone(), self.confidence, options),
        })
    }
}
