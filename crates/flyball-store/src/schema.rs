//! The tables, and the way to them from each earlier format.

/// The format version is the number of these that have been applied. A released one is never changed.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql"), include_str!("format-2.sql")];

pub(crate) const LATEST: i64 = MIGRATIONS.len() as i64;

/// The scripts that lead from `version` to the latest.
pub(crate) fn missing(version: i64) -> Result<&'static [&'static str], String> {
    MIGRATIONS.get(version as usize..).ok_or_else(|| {
        format!("a newer Flyball has written it in format {version}, and this one reads up to {LATEST}; upgrade Flyball")
    })
}

pub(crate) fn for_postgres(script: &str) -> String {
    let spellings = [
        (" AUTOINCREMENT", ""),
        ("INTEGER PRIMARY KEY", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
        ("INTEGER", "BIGINT"),
        (", WITHOUT ROWID", ""),
        (" STRICT", ""),
    ];
    spellings
        .into_iter()
        .fold(script.into(), |script: String, (sqlite, postgres)| script.replace(sqlite, postgres))
}
