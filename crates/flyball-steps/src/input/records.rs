use std::path::Path;
use std::sync::Arc;

use flyball_engine::{JobError, Origin, SourceProjection};
use flyball_json::{Projection, Reader, Value};

use super::file::InputFile;
use super::{EncodingLabel, Reading};
use crate::formats::{Delimiter, Format, Parsing, TableInput};
use crate::{Limits, Log};

/// A file that a command reads for itself, outside any flow.
pub struct Records<'a> {
    /// The file, or `-`.
    pub path: &'a Path,
    /// Whether it holds JSON values. Otherwise it is a table.
    pub is_json: bool,
    /// The table's delimiter, if it is not to be worked out.
    pub delimiter: Option<u8>,
    /// Its encoding, if that is not UTF-8.
    pub encoding: Option<EncodingLabel>,
    /// The rows above the table's header, if that is not to be worked out.
    pub skip_rows: Option<usize>,
    /// Where warnings go.
    pub log: Arc<dyn Log>,
}

impl Records<'_> {
    /// Gives `visit` each record, or what is wrong with it, and a way to name its `file:line`.
    pub fn each(
        &self,
        visit: impl FnMut(Result<Value, String>, &dyn Fn() -> String) -> Result<(), String>,
    ) -> Result<(), String> {
        self.each_in(if self.is_json { Format::Json } else { Format::Csv }, visit)
    }

    pub(crate) fn each_in(
        &self,
        format: Format,
        mut visit: impl FnMut(Result<Value, String>, &dyn Fn() -> String) -> Result<(), String>,
    ) -> Result<(), String> {
        let table = TableInput {
            delimiter: self.delimiter.map(Delimiter),
            skip_rows: self.skip_rows,
            ..TableInput::default()
        };
        let reading = Reading {
            format: Some(format),
            encoding: self.encoding.map(|label| label.0),
            parsing: Parsing { table, ..Parsing::default() },
            most_record_bytes: Limits::default().record(),
            with_raw: false,
            with_file_hash: false,
            log: self.log.clone(),
            step: "flyball".into(),
        };
        let (demand, mut json) = (
            SourceProjection { with_json: Projection::all(), without_json: Projection::all() },
            Reader::new(),
        );
        let explain = |unreadable| JobError::from(unreadable).to_string();
        let mut file = InputFile::open(self.path, &reading).map_err(explain)?;
        while let Some(chunk) = file.next_chunk(&demand, usize::MAX).map_err(explain)? {
            for record in 0..chunk.len() as u32 {
                let value =
                    chunk.value(record, &demand.with_json, &mut json).map_err(|failure| failure.to_string());
                visit(value, &|| chunk.place(record))?;
            }
        }
        Ok(())
    }
}
