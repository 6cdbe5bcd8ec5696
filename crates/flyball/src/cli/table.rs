//! Lists for people.

use flyball_json::Value;

use crate::cli::log::text;

/// A heading, and a line for each of `rows` with its fields that have these `keys`.
pub fn table(rows: &[Value], keys: &[&str]) -> String {
    let cells = rows.iter().map(|row| Vec::from_iter(keys.iter().map(|key| text(row, key))));
    let rows = Vec::from_iter([keys.iter().map(|key| key.to_uppercase()).collect()].into_iter().chain(cells));
    let widths = Vec::from_iter(
        (0..keys.len())
            .map(|column| rows.iter().map(|row| row[column].chars().count() + 2).max().unwrap_or(0)),
    );
    let line = |row: &Vec<String>| {
        String::from_iter(row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")))
    };
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}
