//! The names of a table's columns, from the rows of its header or from their positions.

use std::collections::HashSet;

use super::header::Row;
use crate::options::ReadOptions;

/// Names a column without a name, or with one that is taken, after its position.
pub(in crate::builtin) fn distinct(cells: &[String]) -> Vec<String> {
    let written: HashSet<_> = cells.iter().collect();
    let mut taken = HashSet::new();
    let name = |(position, cell): (usize, &String)| {
        if !cell.is_empty() && taken.insert(cell.clone()) {
            return cell.clone();
        }
        let mut name = format!("{}_{}", if cell.is_empty() { "column" } else { cell }, position + 1);
        while written.contains(&name) || !taken.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    cells.iter().enumerate().map(name).collect()
}

/// For a table without a header: those of `columns`, and then positions from 1.
pub(in crate::builtin) fn by_position(options: &ReadOptions, width: usize) -> Vec<String> {
    let mut names = Vec::from_iter(options.columns.iter().map(|(name, _)| name.to_string()));
    names.extend((names.len() + 1..=width).map(|position| position.to_string()));
    names
}

/// The cells of each column of a header's `rows`, with spaces between them.
pub(in crate::builtin) fn joined(rows: &[Row]) -> Vec<String> {
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let cell = |row: usize, column: usize| rows[row].cells.get(column).map_or("", String::as_str);
    let mut names = Vec::new();
    let mut left: Vec<&str> = Vec::new();
    for column in 0..width {
        let mut parts = Vec::from_iter((0..rows.len()).map(|row| cell(row, column)));
        // Text has no merged cells: a name over a group of columns is saved in the first, and the others are empty.
        let first_own = parts.iter().position(|part| !part.is_empty()).unwrap_or(0);
        let is_in_group = !rows[0].has_merges && left.iter().skip(first_own).any(|part| !part.is_empty());
        if is_in_group {
            parts[..first_own].copy_from_slice(&left[..first_own]);
        }
        left.clone_from(&parts);
        parts.retain(|part| !part.is_empty());
        parts.dedup();
        names.push(parts.join(" "));
    }
    names
}
