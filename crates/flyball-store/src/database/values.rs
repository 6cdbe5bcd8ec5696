//! The parameters and rows of statements. The tables hold only whole numbers and text.

#[derive(Clone, Copy, Debug)]
pub(crate) enum Param<'a> {
    Number(Option<i64>),
    Text(Option<&'a str>),
}

/// Gives its columns one after the other.
pub(crate) struct Row<'a> {
    columns: &'a dyn Columns,
    next: usize,
}

/// A driver's row.
pub(super) trait Columns {
    fn number(&self, position: usize) -> Option<i64>;

    fn text(&self, position: usize) -> Option<String>;
}

/// PostgreSQL's text cannot hold the character 0, which JSON has escaped and only a name could have.
pub(crate) fn as_stored(text: &str) -> String {
    text.replace('\0', "\\u0000")
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::database::Param::from($value)),*] };
}
pub(crate) use params;

macro_rules! param_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Param<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

param_from!(i64 => Number, Option<i64> => Number, &'a str => Text, Option<&'a str> => Text);

impl<'a> Row<'a> {
    pub(super) fn new(columns: &'a dyn Columns) -> Self {
        Self { columns, next: 0 }
    }

    pub fn optional_number(&mut self) -> Option<i64> {
        self.next += 1;
        self.columns.number(self.next - 1)
    }

    pub fn optional_text(&mut self) -> Option<String> {
        self.next += 1;
        self.columns.text(self.next - 1)
    }

    pub fn number(&mut self) -> i64 {
        self.optional_number().unwrap_or_default()
    }

    pub fn text(&mut self) -> String {
        self.optional_text().unwrap_or_default()
    }
}
