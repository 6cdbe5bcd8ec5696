//! Tells a title above the header from a header above rows that are too long.

use super::header::Row;

/// How sure it is that the rows above one are a title.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::builtin) enum Confidence {
    No,
    /// The shape fits, but nothing else speaks for it.
    Perhaps,
    Yes,
    /// The row has all the names of `columns`.
    Named,
}

pub(super) fn above(rows: &[Row], at: usize, at_end: bool) -> Confidence {
    let above = &rows[..at];
    let header = &rows[at];
    let below = &rows[at + 1..];
    let width = header.extent();
    let is_narrow = |row: &Row| row.extent() < width && (header.after_gap || row.filled() * 2 <= width);
    let has_data = match below.len() {
        0 => !at_end || header.after_gap || width > 2,
        count => below.iter().filter(|row| row.fits(width)).count() * 2 > count,
    };
    // A few names that each stand over a group of columns.
    let is_grouping = |row: &Row| row.extent() == width && (2..=width / 2).contains(&row.filled());
    if !(above.iter().all(|row| is_narrow(row) || is_grouping(row))
        && has_data
        && header.filled() * 2 > width)
    {
        return Confidence::No;
    }
    let has_names = header.cells.iter().all(|cell| !is_number(cell) || is_year(cell));
    let holds_numbers = |column| {
        !below.is_empty()
            && below.iter().all(|row| row.cells.get(column).is_some_and(|cell: &String| is_number(cell)))
    };
    let names_numbers = (0..width).any(holds_numbers);
    if above.iter().any(is_grouping) && !(header.filled() == width && has_names && names_numbers) {
        return Confidence::No;
    }
    // `Smith, John` is more likely one value than two names.
    let is_prose = |row: &Row| {
        row.filled() == 1
            && (row.cells.len() > 1 || width > 2 || (row.cells[0].contains(' ') && !header.is_spaced))
    };
    let is_label = |row: &Row| row.cells.first().is_some_and(|cell| cell.ends_with(':'));
    let reads_as_title = above.iter().all(|row| is_prose(row) || is_label(row));
    if header.after_gap || (has_names && (names_numbers || reads_as_title)) {
        Confidence::Yes
    } else {
        Confidence::Perhaps
    }
}

pub(super) fn is_number(cell: &str) -> bool {
    cell.contains(|sign: char| sign.is_ascii_digit()) && !cell.contains(char::is_alphabetic)
}

pub(super) fn is_year(cell: &str) -> bool {
    cell.len() == 4 && (cell.starts_with("19") || cell.starts_with("20"))
}
