//! Works out a table's delimiter and header from its first rows.

use std::cmp::Reverse;

use super::cells::Dialect;
use super::sample;
use crate::formats::table::header::{
    self, MAX_ROWS, MAX_TITLE_ROWS, Row, Verdict, distinct_names, title_warning,
};
use crate::formats::{TableInput, WRONG_ENCODING};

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
    verdict: Verdict,
}

/// Gives none if `text` has no rows, or if more may come and those so far do not settle it.
pub(super) fn find(
    text: &[u8],
    at_end: bool,
    settings: &TableInput,
    usual: u8,
) -> Result<Option<Heading>, String> {
    let (declared, start) = match text {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter @ 1..128, b'\r' | b'\n', ..] => {
            (Some(*delimiter), 5)
        }
        _ => (None, 0),
    };
    let given = settings.delimiter.map(|delimiter| delimiter.0).or(declared);
    let delimiters = given.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let candidate = |&delimiter| {
        let rows = sample::take(text, start, at_end, delimiter);
        let (header, verdict) = header::choose(&rows, settings, at_end)?;
        Some(Candidate { delimiter, rows, header, verdict })
    };
    let mut candidates: Vec<_> = delimiters.iter().filter_map(candidate).collect();
    candidates.sort_by_cached_key(|candidate| Reverse((candidate.merit(usual), candidate.likelihood(usual))));
    // The names of `columns` may yet come.
    let is_settled = |best: &&Candidate| match settings.columns.is_empty() || best.verdict == Verdict::Named {
        true => best.fitting() > 0 || best.rows.len() > MAX_TITLE_ROWS,
        false => best.rows.len() == MAX_ROWS || text.len() > sample::MAX_BYTES,
    };
    let Some(best) = candidates.first().filter(|best| at_end || is_settled(best)) else {
        return Ok(None);
    };
    let rival = candidates.get(1).filter(|rival| rival.splits() && rival.merit(usual) == best.merit(usual));
    best.heading(text, rival).map(Some)
}

impl Candidate {
    fn header(&self) -> &Row {
        &self.rows[self.header]
    }

    fn splits(&self) -> bool {
        self.header().cells.len() > 1 && !self.header().is_torn()
    }

    fn fitting(&self) -> usize {
        let (least, most) = (self.header().extent(), self.header().cells.len());
        self.rows[self.header + 1..].iter().filter(|row| row.fits(least) || row.fits(most)).count()
    }

    /// How well it explains the rows.
    fn merit(&self, usual: u8) -> impl Ord + use<> {
        let share = (1000 * self.fitting()).checked_div(self.rows.len() - self.header - 1).unwrap_or(1000);
        let is_declared = self.splits() && self.delimiter == usual && usual == b'\t';
        (
            self.verdict == Verdict::Named,
            is_declared,
            self.splits(),
            !self.header().is_torn(),
            share,
            Reverse(self.header),
        )
    }

    /// Decides between equals. A comma with a space after it, as in `price, net`, is likely to be text.
    fn likelihood(&self, usual: u8) -> bool {
        if self.splits() {
            self.delimiter != b',' || !self.header().is_spaced
        } else {
            self.delimiter == usual
        }
    }

    fn heading(&self, text: &[u8], rival: Option<&Self>) -> Result<Heading, String> {
        let (header, line) = (self.header(), self.header().line_ends + 1);
        if self.verdict == Verdict::Perhaps {
            return Err(format!(
                "split at {:?}, line {line} and those below have more cells than the first; if the header is line {line}, set `skip_rows: {}`, and otherwise `skip_rows: 0` and the right `delimiter`",
                char::from(self.delimiter),
                line - 1
            ));
        }
        let row = str::from_utf8(&text[header.bytes.clone()])
            .map_err(|_| format!("the header is not valid UTF-8; {WRONG_ENCODING}"))?;
        let dialect = Dialect { delimiter: self.delimiter, spaced: header.is_spaced };
        if let Some(Err(reason)) = dialect.cells(row).find(Result::is_err) {
            return Err(format!("in the header, {reason}"));
        }
        let title = (self.header > 0 && self.verdict != Verdict::Named).then(|| title_warning(line));
        let tie = rival.map(|rival| {
            let [taken, other] = [self.delimiter, rival.delimiter].map(char::from);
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
