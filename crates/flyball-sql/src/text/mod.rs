//! The text of queries: just enough of SQL's syntax to find statements and their `$1`.

mod script;
mod statement;
mod tokens;

pub(crate) use script::Script;
pub(crate) use statement::Statement;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
}

impl Dialect {
    pub fn quote(self, name: &str) -> String {
        // SQLite would take an unknown name in double quotes for a string.
        match self {
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            Self::Sqlite | Self::Mysql => format!("`{}`", name.replace('`', "``")),
        }
    }
}
