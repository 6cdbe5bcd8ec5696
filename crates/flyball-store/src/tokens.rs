//! Named tokens. Only their hashes are stored.

use crate::Error;
use crate::database::{Row, params};
use crate::writer::StoreWriter;

/// The tokens of all servers on one state. Its methods block.
#[derive(Clone)]
pub struct TokenStore(StoreWriter);

/// What is known of a token. Its times are microseconds since 1970.
#[derive(Clone)]
#[allow(missing_docs, reason = "the names say it")]
pub struct StoredToken {
    pub name: String,
    pub role: String,
    pub created: i64,
    pub expires: Option<i64>,
}

impl TokenStore {
    pub(crate) fn new(writer: StoreWriter) -> Self {
        Self(writer)
    }

    /// Adds a token. False if another has its name.
    pub fn add(&self, token: StoredToken, hash: String) -> Result<bool, Error> {
        self.0.run_blocking(move |database| {
            let StoredToken { name, role, created, expires } = &token;
            let sql = "INSERT INTO tokens VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING";
            database.execute(sql, params![&**name, &*hash, &**role, *created, *expires])?;
            // The count of rows would be wrong if this ran a second time, after an outage.
            Ok(database.number("SELECT created FROM tokens WHERE hash = ?1", params![&*hash])?.is_some())
        })
    }

    /// The token with this hash, even if it has expired.
    pub fn find(&self, hash: String) -> Result<Option<StoredToken>, Error> {
        self.0.run_blocking(move |database| {
            let sql = "SELECT name, role, created, expires FROM tokens WHERE hash = ?1";
            Ok(database.rows(sql, params![&*hash], read)?.pop())
        })
    }

    /// All of them, oldest first.
    pub fn list(&self) -> Result<Vec<StoredToken>, Error> {
        self.0.run_blocking(|database| {
            database.rows("SELECT name, role, created, expires FROM tokens ORDER BY created", &[], read)
        })
    }

    /// Removes a token, if there is one with this name.
    pub fn remove(&self, name: String) -> Result<(), Error> {
        self.0.run_blocking(move |database| {
            database.execute("DELETE FROM tokens WHERE name = ?1", params![&*name]).map(drop)
        })
    }
}

fn read(row: &mut Row<'_>) -> StoredToken {
    StoredToken { name: row.text(), role: row.text(), created: row.number(), expires: row.optional_number() }
}
