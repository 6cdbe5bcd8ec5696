//! The tables, and the migrations that lead to them from each earlier format.
//!
//! The format version is the number of migrations that have been applied. A released migration is never changed.

use crate::error::{DriverError, ErrorKind};

const MIGRATIONS: &[&str] = &[
    include_str!("format-1.sql"),
    include_str!("format-2.sql"),
    include_str!("format-3.sql"),
    include_str!("format-4.sql"),
];

pub(crate) const LATEST: i64 = MIGRATIONS.len() as i64;

/// The earliest format that has all the tables that readers use, so that it can be read as it is.
pub(crate) const READABLE: i64 = 2;

/// The scripts that lead from `version` to `target`, if it is below that.
pub(crate) fn migrations(version: i64, target: i64) -> Result<&'static [&'static str], DriverError> {
    let end = version.max(target).min(LATEST);
    MIGRATIONS.get(version as usize..end as usize).ok_or_else(|| {
        let cause = format!(
            "a newer Flyball has written it in format {version}, and this one reads up to {LATEST}; upgrade Flyball"
        );
        DriverError::new(ErrorKind::NewerFormat, cause)
    })
}

/// Translates a migration from SQLite's dialect.
#[cfg(feature = "postgres")]
pub(crate) fn for_postgres(script: &str) -> String {
    script
        .replace(" AUTOINCREMENT", "")
        .replace("INTEGER PRIMARY KEY", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
        .replace("INTEGER", "BIGINT")
        .replace(", WITHOUT ROWID", "")
        .replace(" STRICT", "")
}
