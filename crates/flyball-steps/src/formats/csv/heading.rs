//! Works out a table's delimiter and header from its first rows.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::TableInput;
use super::cells::Dialect;
use super::sample::{self, MOST_TITLE_ROWS, Row};
use super::title::{self, Verdict};
use crate::formats::WRONG_ENCODING;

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
    settings: TableInput,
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
        let most_titles = if settings.skip_rows.is_some() { 0 } else { MOST_TITLE_ROWS };
        let verdict = |at| if at == 0 { Verdict::Yes } else { title::above(&rows, at, at_end) };
        let headers = (0..rows.len().min(most_titles + 1))
            .map(|at| (at, verdict(at)))
            .filter(|&(_, verdict)| verdict > Verdict::No);
        let (header, verdict) =
            headers.min_by_key(|&(at, _)| Reverse((rows[at].extent(), rows[at].filled())))?;
        Some(Candidate { delimiter, rows, header, verdict })
    };
    let mut candidates: Vec<_> = delimiters.iter().filter_map(candidate).collect();
    candidates.sort_by_cached_key(|candidate| Reverse((candidate.merit(usual), candidate.likelihood(usual))));
    let Some(best) =
        candidates.first().filter(|best| at_end || best.fitting() > 0 || best.rows.len() > MOST_TITLE_ROWS)
    else {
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
        (is_declared, self.splits(), !self.header().is_torn(), share, Reverse(self.header))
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
        let title = (self.header > 0).then(|| {
            format!(
                "took line {line} as the header and what is above it as a title; `skip_rows` overrides this"
            )
        });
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
