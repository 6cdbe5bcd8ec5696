//! The tables hold only whole numbers and text.

use rusqlite::ToSql;
use rusqlite::types::Assign;

#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Number(Option<i64>),
    Text(Option<&'a str>),
}

/// Gives its columns one after the other.
pub(super) struct Row<'a> {
    row: &'a rusqlite::Row<'a>,
    next: usize,
}

macro_rules! cells {
    ($($value:expr),* $(,)?) => { &[$($crate::ledger::cell::Cell::from($value)),*] };
}
pub(super) use cells;

macro_rules! cell_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Cell<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

cell_from!(i64 => Number, Option<i64> => Number, &'a str => Text, Option<&'a str> => Text);

impl ToSql for Cell<'_> {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Number(number) => number.to_sql(assign),
            Self::Text(text) => text.to_sql(assign),
        }
    }
}

impl<'a> Row<'a> {
    pub fn new(row: &'a rusqlite::Row<'a>) -> Self {
        Self { row, next: 0 }
    }

    pub fn optional_number(&mut self) -> Option<i64> {
        self.next += 1;
        self.row.get(self.next - 1).ok()
    }

    pub fn optional_text(&mut self) -> Option<String> {
        self.next += 1;
        self.row.get(self.next - 1).ok()
    }

    pub fn number(&mut self) -> i64 {
        self.optional_number().unwrap_or_default()
    }

    pub fn text(&mut self) -> String {
        self.optional_text().unwrap_or_default()
    }
}
