//! SQLite, PostgreSQL and MySQL behind one small API that keeps every digit.
//!
//! SQLite is always there. The other two have the cargo features `postgres` and `mysql`.
//!
//! Futures need a tokio runtime and may be dropped at any point: the statement is then cancelled and its
//! transaction rolled back. Nothing is retried here; an error's [`Kind`] says whether that is safe.
//!
//! ```
//! use flyball_sql::Database;
//!
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let session = Database::new("sqlite::memory:".parse()?).session();
//! let rows = session.query("select $1 + 1 as next", vec![41_i64.into()], 1 << 20).await?;
//! assert_eq!(rows[0].to_string(), r#"{"next":42}"#);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(
    not(all(feature = "postgres", feature = "mysql")),
    allow(dead_code, unused_imports, reason = "shared modules have parts that only one driver uses")
)]

mod address;
mod commits;
mod connection;
mod cursor;
mod database;
mod error;
#[cfg(feature = "mysql")]
mod mysql;
mod options;
mod original;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod rows;
#[cfg(any(feature = "postgres", feature = "mysql"))]
mod server;
mod session;
mod sink;
mod sqlite;
mod table;
mod text;
mod values;
mod write;

pub use address::Address;
pub use commits::{Committer, Unusable, WriterIdentity};
pub use cursor::{Cursor, Lookback};
pub use database::Database;
pub use error::{Error, Kind};
pub use original::{attach_originals, take_originals};
pub use rows::Rows;
pub use session::{Session, Transaction};
pub use table::Table;
pub use write::Messages;

/// How long a lock is waited for.
const LOCK_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);

/// How many prepared statements a connection keeps.
const CACHED_STATEMENTS: usize = 128;
