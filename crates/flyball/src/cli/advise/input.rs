//! The file that `flyball advise` reads.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use flyball_codec::{Csv, Format, Json, NumberedRecord, ReadError, ReadOptions, Records, decompress};
use flyball_component::Logger;
use flyball_json::Value;

use crate::cli::error::CliError;

#[derive(Clone)]
pub struct Input<'a> {
    /// What the user calls it.
    pub name: &'a Path,
    /// Where it can be read, more than once.
    pub path: &'a Path,
    /// Whether it holds JSON values. Otherwise it is a table.
    pub is_json: bool,
    pub options: ReadOptions,
    pub log: Logger,
}

/// A record, or what is wrong with it, and its `file:line`.
pub struct Row {
    pub value: Result<Value, CliError>,
    pub location: String,
}

impl Input<'_> {
    pub fn rows(&self) -> Result<impl Iterator<Item = Result<Row, CliError>>, CliError> {
        let unreadable = |error: ReadError| with_flags(&error.in_file(self.name.display()));
        let bytes = File::open(self.path)
            .and_then(|file| decompress(file, self.path))
            .map_err(|error| unreadable(error.into()))?;
        let format: &dyn Format = if self.is_json { &Json } else { &Csv };
        let log = self.log.clone();
        let name = self.name.display().to_string();
        let warn = Arc::new(move |warning: &str| log.warn(format_args!("{name}: {warning}")));
        let records = Records::new(format, &self.options, bytes, warn).map_err(unreadable)?;
        Ok(records.map(move |record| {
            let NumberedRecord { line, value } = record.map_err(unreadable)?;
            let location = format!("{}:{line}", self.name.display());
            Ok(Row { value: value.map_err(|error| with_flags(&format!("{location}: {error}"))), location })
        }))
    }

    /// An error in the file as a whole.
    pub fn error(&self, reason: impl std::fmt::Display) -> CliError {
        CliError::Invalid(format!("{}: {reason}", self.name.display()))
    }
}

/// The formats' advice names the settings of a flow, which are flags here.
fn with_flags(reason: &str) -> CliError {
    let reason = reason.replace("`encoding", "`--encoding").replace("`skip_rows: ", "`--skip-rows ");
    CliError::Invalid(reason.replace("`skip_rows", "`--skip-rows"))
}
