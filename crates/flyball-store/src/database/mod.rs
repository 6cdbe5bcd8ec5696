//! One connection to either database. Statements are written once, with `?1` for their values.

mod postgres;
mod sqlite;

use std::fmt;
use std::path::PathBuf;

use flyball_sql::Address;

use crate::Error;
pub(crate) use postgres::{LEASE, NOW, Postgres};
use sqlite::Sqlite;

type Refusal = Box<dyn std::error::Error>;

/// Where the state is.
#[derive(Clone)]
pub(crate) enum Place {
    Temporary,
    File(PathBuf),
    Postgres(Address),
}

pub(crate) struct Database {
    place: Place,
    driver: Driver,
}

enum Driver {
    Sqlite(Sqlite),
    Postgres(Box<Postgres>),
}

/// The tables hold only whole numbers and text.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cell<'a> {
    Number(Option<i64>),
    Text(Option<&'a str>),
}

/// Gives its columns one after the other.
pub(crate) struct Row<'a> {
    columns: &'a dyn Columns,
    next: usize,
}

trait Columns {
    fn number(&self, position: usize) -> Option<i64>;

    fn text(&self, position: usize) -> Option<String>;
}

macro_rules! cells {
    ($($value:expr),* $(,)?) => { &[$($crate::database::Cell::from($value)),*] };
}
pub(crate) use cells;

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

impl Row<'_> {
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

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Temporary => formatter.write_str("the temporary folder"),
            Self::File(path) => path.display().fmt(formatter),
            Self::Postgres(address) => address.fmt(formatter),
        }
    }
}

impl Database {
    /// Also brings the tables to the latest format.
    pub fn open(place: &Place) -> Result<Self, Error> {
        let driver = match place {
            Place::Temporary => Sqlite::open(None).map(Driver::Sqlite),
            Place::File(path) => Sqlite::open(Some(path)).map(Driver::Sqlite),
            Place::Postgres(address) => Postgres::open(address).map(|server| Driver::Postgres(server.into())),
        };
        Ok(Self { driver: driver.map_err(|refusal| Error::about(place, refusal))?, place: place.clone() })
    }

    pub fn postgres(&self) -> Option<&Postgres> {
        if let Driver::Postgres(server) = &self.driver { Some(server) } else { None }
    }

    /// With `is_exclusive`, waits until no other such transaction is open. On SQLite they all are.
    pub fn begin(&self, node: i64, is_exclusive: bool) -> Result<(), Error> {
        self.checked(match &self.driver {
            Driver::Sqlite(file) => file.begin(),
            Driver::Postgres(server) => server.begin(node, is_exclusive),
        })
    }

    /// With `is_news`, others notice it in their [`Self::version`].
    pub fn commit(&self, is_news: bool) -> Result<(), Error> {
        self.checked(match &self.driver {
            Driver::Sqlite(file) => file.run("COMMIT", &[]).map(drop),
            Driver::Postgres(server) => server.commit(is_news),
        })
    }

    /// Changes when another connection commits news.
    pub fn version(&self) -> Result<Option<i64>, Error> {
        self.number(
            if self.postgres().is_some() {
                "SELECT last_value + is_called::int FROM commits"
            } else {
                "PRAGMA data_version"
            },
            &[],
        )
    }

    /// Gives the number of rows that it has changed.
    pub fn run(&self, sql: &str, cells: &[Cell<'_>]) -> Result<usize, Error> {
        self.checked(match &self.driver {
            Driver::Sqlite(file) => file.run(sql, cells),
            Driver::Postgres(server) => server.run(sql, cells),
        })
    }

    /// Gives the `number` of the new row, unless it was there already.
    pub fn insert(&self, sql: &str, cells: &[Cell<'_>]) -> Result<Option<i64>, Error> {
        match &self.driver {
            Driver::Sqlite(file) => Ok((self.run(sql, cells)? > 0).then(|| file.last_number())),
            Driver::Postgres(_) => self.number(&format!("{sql} RETURNING number"), cells),
        }
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        cells: &[Cell<'_>],
        read: impl Fn(&mut Row<'_>) -> T,
    ) -> Result<Vec<T>, Error> {
        let read = |columns: &dyn Columns| read(&mut Row { columns, next: 0 });
        self.checked(match &self.driver {
            Driver::Sqlite(file) => file.rows(sql, cells, read),
            Driver::Postgres(server) => server.rows(sql, cells, read),
        })
    }

    /// The first value of the first row, unless there is none or it is null.
    pub fn number(&self, sql: &str, cells: &[Cell<'_>]) -> Result<Option<i64>, Error> {
        Ok(self.rows(sql, cells, |row| row.optional_number())?.into_iter().next().flatten())
    }

    fn checked<T>(&self, result: Result<T, Refusal>) -> Result<T, Error> {
        result.map_err(|refusal| Error::about(&self.place, refusal))
    }
}
