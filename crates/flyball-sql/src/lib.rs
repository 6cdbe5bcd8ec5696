//! SQLite, PostgreSQL and MySQL behind one small API that keeps every digit.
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

mod address;
mod connection;
mod cursor;
mod database;
mod error;
mod held;
mod mysql;
mod pool;
mod postgres;
mod rows;
mod session;
mod sink;
mod sqlite;
mod text;
mod transaction;
mod values;
mod write;

pub use address::Address;
pub use cursor::{Cursor, Lookback};
pub use database::Database;
pub use error::{Error, Kind};
pub use rows::Rows;
pub use session::Session;
pub use transaction::Transaction;
pub use write::Table;

/// How long a lock is waited for.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

/// How many prepared statements a connection keeps.
const CACHED_STATEMENTS: usize = 128;
