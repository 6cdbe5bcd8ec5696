//! One connection to either database. Statements are written once, with `?1` for their parameters.

#[cfg(feature = "postgres")]
mod backend;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
mod values;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{DriverError, Error, ErrorKind};
use crate::outage::Outages;
use crate::schema;
#[cfg(feature = "postgres")]
use postgres::Postgres;
use sqlite::Sqlite;
use values::Columns;
pub(crate) use values::{Param, Row, as_stored, params};

/// A node that has not renewed its lease for this long has lost all that it held.
pub(crate) const NODE_LEASE: Duration = Duration::from_secs(10);
/// The time of a PostgreSQL server, since the nodes' clocks may differ.
pub(crate) const NOW: &str = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint";
/// The advisory lock of an exclusive transaction. Other versions take it too, so its name never changes.
pub(crate) const EXCLUSIVE_LOCK: &str =
    "pg_advisory_xact_lock(hashtext('flyball ledger'), hashtext(current_schema()))";

/// Where the state is.
#[derive(Clone)]
pub(crate) enum Location {
    Temporary,
    File(PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(flyball_sql::Address),
}

pub(crate) struct Database {
    location: Location,
    driver: Driver,
}

enum Driver {
    Sqlite(Sqlite),
    #[cfg(feature = "postgres")]
    Postgres(Box<Postgres>),
}

/// Makes the same call on whichever driver there is, and puts the location into its error.
macro_rules! call {
    ($database:ident.$method:ident($($argument:expr),*)) => {{
        let result = match &$database.driver {
            Driver::Sqlite(driver) => driver.$method($($argument),*),
            #[cfg(feature = "postgres")]
            Driver::Postgres(driver) => driver.$method($($argument),*),
        };
        result.map_err(|error| error.at(&$database.location))
    }};
}

impl Location {
    /// Whether it is a server, which the processes of a cluster share.
    pub fn is_shared(&self) -> bool {
        !matches!(self, Self::Temporary | Self::File(_))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Temporary => formatter.write_str("the temporary folder"),
            Self::File(path) => path.display().fmt(formatter),
            #[cfg(feature = "postgres")]
            Self::Postgres(address) => address.fmt(formatter),
        }
    }
}

impl Driver {
    fn open(location: &Location, format: i64) -> Result<Self, DriverError> {
        Ok(match location {
            Location::Temporary => Self::Sqlite(Sqlite::open(None, format)?),
            Location::File(path) => Self::Sqlite(Sqlite::open(Some(path), format)?),
            #[cfg(feature = "postgres")]
            Location::Postgres(address) => {
                Self::Postgres(Box::new(Postgres::open(address, format, &|| false)?))
            }
        })
    }
}

impl Database {
    /// Also brings the tables to the latest format.
    pub fn open(location: &Location) -> Result<Self, Error> {
        Self::open_at_least(location, schema::LATEST)
    }

    /// Brings the tables to `format`, unless they have a later one.
    pub fn open_at_least(location: &Location, format: i64) -> Result<Self, Error> {
        let driver = Driver::open(location, format).map_err(|error| error.at(location))?;
        Ok(Self { location: location.clone(), driver })
    }

    /// Replaces the session with a new one. The address may now lead to another server.
    #[cfg_attr(not(feature = "postgres"), expect(unused_variables, reason = "a file has no outages"))]
    pub fn reconnect(&mut self, outages: &Outages) -> Result<(), Error> {
        match &mut self.driver {
            Driver::Sqlite(_) => Ok(()),
            #[cfg(feature = "postgres")]
            Driver::Postgres(driver) => {
                driver.reconnect(&|| outages.should_give_up()).map_err(|error| error.at(&self.location))
            }
        }
    }

    pub fn error(&self, kind: ErrorKind, cause: impl fmt::Display) -> Error {
        Error::at(&self.location, kind, cause)
    }

    pub fn is_shared(&self) -> bool {
        self.location.is_shared()
    }

    /// Opens a transaction, unless `node` has lost its lease.
    pub fn begin(&self, node: i64) -> Result<(), Error> {
        call!(self.begin(node))
    }

    /// Like [`Self::begin`], but waits until no other exclusive transaction is open.
    pub fn begin_exclusive(&self, node: i64) -> Result<(), Error> {
        call!(self.begin_exclusive(node))
    }

    pub fn commit(&self) -> Result<(), Error> {
        call!(self.commit())
    }

    /// Like [`Self::commit`], and other connections see it in their [`Self::data_version`].
    pub fn commit_and_notify(&self) -> Result<(), Error> {
        call!(self.commit_and_notify())
    }

    /// Runs `sql` and then [`Self::commit_and_notify`], in one round trip.
    pub fn commit_and_notify_after(&self, sql: &str) -> Result<(), Error> {
        match &self.driver {
            Driver::Sqlite(_) => self.execute(sql, &[]).and_then(|_| self.commit_and_notify()),
            #[cfg(feature = "postgres")]
            Driver::Postgres(driver) => {
                driver.commit_and_notify_after(sql).map_err(|error| error.at(&self.location))
            }
        }
    }

    /// For a PostgreSQL session whose other commits do not wait for the disk.
    pub fn commit_durably(&self) -> Result<(), Error> {
        self.execute("SET LOCAL synchronous_commit TO DEFAULT", &[])?;
        self.commit()
    }

    /// Changes when another connection calls [`Self::commit_and_notify`], and maybe at other times.
    pub fn data_version(&self) -> Result<Option<i64>, Error> {
        let sql = if self.is_shared() {
            "SELECT last_value + is_called::int FROM commits"
        } else {
            "PRAGMA data_version"
        };
        self.number(sql, &[])
    }

    /// Gives the number of rows that it has changed.
    pub fn execute(&self, sql: &str, params: &[Param<'_>]) -> Result<usize, Error> {
        call!(self.execute(sql, params))
    }

    /// Gives the `number` of the new row, unless it was there already.
    pub fn insert(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<i64>, Error> {
        call!(self.insert(sql, params))
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: &[Param<'_>],
        read: impl Fn(&mut Row<'_>) -> T,
    ) -> Result<Vec<T>, Error> {
        let read = |columns: &dyn Columns| read(&mut Row::new(columns));
        call!(self.rows(sql, params, read))
    }

    /// The first value of the first row, unless there is none or it is null.
    pub fn number(&self, sql: &str, params: &[Param<'_>]) -> Result<Option<i64>, Error> {
        let rows = self.rows(sql, params, |row| row.optional_number())?;
        Ok(rows.first().copied().flatten())
    }
}
