//! Works out a table's delimiter and header from its first rows.

use std::cmp::Reverse;

use super::cells::Dialect;
use super::sample;
use crate::builtin::table::header::{
    self, Confidence, MAX_ROWS, MAX_TITLE_ROWS, Row, distinct_names, title_warning,
};
use crate::error::{DecodeError, WRONG_ENCODING};
use crate::options::ReadOptions;

/// On a tie the first wins.
const DELIMITERS: [u8; 4] = *b"\t,;|";

pub(super) struct Heading {
    pub dialect: Dialect,
    /// Distinct, and none is empty.
    pub names: Vec<String>,
    /// How many of them every row must have. The others stand for empty names at the end.
    pub required: usize,
    /// The bytes up to the end of the header, without its line end.
    pub length: usize,
    pub line_ends: u64,
    /// What was guessed, if it might be wrong.
    pub warnings: Vec<String>,
}

/// One way to read the table.
struct Candidate {
    delimiter: u8,
    rows: Vec<Row>,
    header: usize,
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
    let given = options.delimiter.map(|delimiter| delimiter.0).or(declared);
    let delimiters = given.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let candidate = |&delimiter| {
        let rows = sample::take(text, start, at_end, delimiter);
        let (header, confidence) = header::choose(&rows, options, at_end)?;
        Some(Candidate { delimiter, rows, header, confidence })
    };
    let mut candidates: Vec<_> = delimiters.iter().filter_map(candidate).collect();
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
    best.heading(text, runner_up).map(Some)
}

impl Candidate {
    fn header(&self) -> &Row {
        &self.rows[self.header]
    }

    fn splits(&self) -> bool {
        self.header().cells.len() > 1 && !self.header().is_torn()
    }

    fn fitting(&self) -> usize {
        let min_width = self.header().extent();
        let max_width = self.header().cells.len();
        self.rows[self.header + 1..].iter().filter(|row| row.fits(min_width) || row.fits(max_width)).count()
    }

    /// How well it explains the rows.
    fn score(&self, default_delimiter: u8) -> impl Ord + use<> {
        let share = (1000 * self.fitting()).checked_div(self.rows.len() - self.header - 1).unwrap_or(1000);
        let is_declared = self.splits() && self.delimiter == default_delimiter && default_delimiter == b'\t';
        (
            self.confidence == Confidence::Named,
            is_declared,
            self.splits(),
            !self.header().is_torn(),
            share,
            Reverse(self.header),
        )
    }

    /// Decides between equals. A comma with a space after it, as in `price, net`, is likely to be text.
    fn likelihood(&self, default_delimiter: u8) -> bool {
        if self.splits() {
            self.delimiter != b',' || !self.header().is_spaced
        } else {
            self.delimiter == default_delimiter
        }
    }

    fn heading(&self, text: &[u8], runner_up: Option<&Self>) -> Result<Heading, DecodeError> {
        let header = self.header();
        let line = header.line_ends + 1;
        if self.confidence == Confidence::Perhaps {
            return Err(format!(
                "split at {:?}, line {line} and those below have more cells than the first; if the header is line {line}, set `skip_rows: {}`, and otherwise `skip_rows: 0` and the right `delimiter`",
                char::from(self.delimiter),
line - 1).into());
        }
        let row = str::from_utf8(&text[header.bytes.clone()])
            .map_err(|_| format!("the header is not valid UTF-8; {WRONG_ENCODING}"))?;
        let dialect = Dialect { delimiter: self.delimiter, spaced: header.is_spaced };
        if let Some(Err(reason)) = dialect.cells(row).find(Result::is_err) {
            return Err(format!("in the header, {reason}").into());
        }
        let title = (self.header > 0 && self.confidence != Confidence::Named).then(|| title_warning(line));
        let tie = runner_up.map(|runner_up| {
            let [taken, other] = [self.delimiter, runner_up.delimiter].map(char::from);
            format!(
                "took {taken:?} as the delimiter, although {other:?} fits too; `delimiter` overrides this"
            )
        });
        // One name and empty ones could be a title that was not recognised, so cells below those must not pass.
        let named = if header.filled() > 1 { &header.cells } else { &header.cells[..header.extent()] };
        Ok(Heading {
            dialect,
            names: distinct_names(named),
            required: header.extent(),
            length: header.bytes.end,
            line_ends: header.line_ends,
            warnings: title.into_iter().chain(tie).collect(),
        })
    }
}
