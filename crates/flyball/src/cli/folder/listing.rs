//! Which files of a folder may be flows and workflows.

use std::path::{Path, PathBuf};

use flyball_yaml::{Document, Files, InvalidFile, closest};
use glob::Pattern;
use walkdir::{DirEntry, WalkDir};

use super::environment::ENVIRONMENTS;
use crate::cli::error::CliError;

/// A file with one of these is taken for a flow or a workflow, so that a misspelled key is an error.
const TELLING_KEYS: [&str; 8] =
    ["steps", "flow", "params", "dead_letter", "restart", "replicas", "do", "schedule"];
const IGNORE_FILE: &str = ".flyballignore";

#[derive(Default)]
pub(super) struct Listing {
    pub documents: Vec<PathBuf>,
    pub tests: Vec<PathBuf>,
}

impl Listing {
    /// The YAML and JSON files at any depth, except hidden and ignored ones, and the environments.
    pub fn of(root: &Path) -> Result<Self, CliError> {
        let start = if root.as_os_str().is_empty() { Path::new(".") } else { root };
        let patterns = ignore_patterns(&root.join(IGNORE_FILE))?;
        let is_wanted = |entry: &DirEntry| {
            let inner = entry.path().strip_prefix(start).unwrap_or(entry.path());
            let is_ignored = patterns.iter().any(|pattern| pattern.matches_path(inner));
            let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
            entry.depth() == 0
                || !(is_hidden || is_ignored || (entry.depth() == 1 && entry.file_name() == ENVIRONMENTS))
        };
        let mut listing = Self::default();
        for entry in
            WalkDir::new(start).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
        {
            let entry =
                entry.map_err(|error| CliError::Invalid(format!("the folder cannot be read: {error}")))?;
            let path = root.join(entry.path().strip_prefix(start).unwrap_or(entry.path()));
            if !entry.file_type().is_file()
                || !["yaml", "yml", "json"].iter().any(|name| has_extension(&path, name))
            {
                continue;
            }
            if has_extension(&path.with_extension(""), "test") {
                listing.tests.push(path)
            } else {
                listing.documents.push(path)
            }
        }
        Ok(listing)
    }
}

fn ignore_patterns(file: &Path) -> Result<Vec<Pattern>, CliError> {
    let text = if file.exists() { Files::default().peek(file)? } else { String::new() };
    let lines =
        (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let pattern = |(number, line): (usize, &str)| {
        Pattern::new(line.trim_start_matches("./").trim_matches('/')).map_err(|error| {
            CliError::Invalid(format!("{}:{number}: {error}; write a path, maybe with `*`", file.display()))
        })
    };
    lines.map(pattern).collect()
}

fn has_extension(path: &Path, name: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(name))
}

/// Whether the file is meant to be a flow or a workflow.
pub(super) fn is_runnable(path: &Path) -> Result<bool, InvalidFile> {
    let is_json = has_extension(path, "json");
    let document = match Document::open(path) {
        Ok(document) => document,
        // Data is often JSON, and need not be one small document.
        Err(_) if is_json && !mentions_steps(path) => return Ok(false),
        Err(error) => return Err(error),
    };
    let mut keys = document.root().entries().unwrap_or_default().iter().map(|(key, _)| key.text());
    let is_flow_key = |key: &str| match is_json {
        true => key == "steps",
        false => TELLING_KEYS.contains(&key) || closest(key, ["steps", "document"]).is_some(),
    };
    Ok(flyball_workflow::is_workflow(&document) || keys.any(is_flow_key))
}

fn mentions_steps(path: &Path) -> bool {
    Files::default().peek(path).is_ok_and(|text| text.contains("\"steps\"") || text.contains("\"document\""))
}
