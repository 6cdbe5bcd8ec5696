use std::path::PathBuf;

use flyball_engine::Work;
use flyball_yaml::Mistake;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::checkpoint::Locker;
use crate::context::{Claim, Context};
use crate::formats::{Delimiter, Format, TableOutput};
use crate::output::{self, Mode, PathPattern, Writing};
use crate::settings::Template;

/// Writes messages to a file or to standard output, and passes each on once it is written. The file appears
/// when the run has succeeded, unless the flow has no end.
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteFile {
    /// A file, or `-` for standard output. With `out/${ .country }.csv`, each message chooses its file.
    /// Missing folders are made.
    path: Template,
    /// `jsonl`, `json`, `csv`, `tsv` or `lines`. Default: by the file's extension.
    format: Option<Format>,
    /// Adds to the file if it exists. A table keeps its header and delimiter. Default: the file is replaced.
    #[serde(default)]
    append: bool,
    /// For tables, the fields to write. Default: those of the first message, and a later message with
    /// another field fails.
    columns: Option<Vec<String>>,
    /// For tables, the character between cells. Default: `,` for `csv` and tab for `tsv`.
    delimiter: Option<Delimiter>,
    /// For tables, adds a byte order mark, ends rows with CRLF, and puts `'` before text that a spreadsheet
    /// would run as a formula.
    #[serde(default)]
    for_spreadsheet: bool,
}

impl Verb for WriteFile {
    fn build(self, context: &mut Context) -> Result<Work, Mistake> {
        let pattern = context.compiler.pattern(&self.path.0)?;
        let fixed = pattern.fixed().map(PathBuf::from);
        if matches!(pattern.constant(), Some(flyball_json::Value::Null)) || fixed == Some(PathBuf::new()) {
            return Err(context.mistake("path", "`path` is empty; name a file, or `-` for standard output"));
        }
        if self.columns.as_ref().is_some_and(Vec::is_empty) {
            return Err(context.mistake("columns", "`columns` is empty; name the fields to write"));
        }
        let given = [
            ("columns", self.columns.is_some()),
            ("delimiter", self.delimiter.is_some()),
            ("for_spreadsheet", self.for_spreadsheet),
        ];
        let table = TableOutput {
            columns: self.columns,
            delimiter: self.delimiter,
            for_spreadsheet: self.for_spreadsheet,
        };
        let locker = Locker::new(&context.checkpoints, &format!("write_file: {}", self.path.0.text()), false);
        let mode = match self.append {
            true => Mode::Append,
            false if context.is_replay && !fixed.as_deref().is_some_and(output::is_shared) => Mode::Amend,
            false => Mode::Replace,
        };
        let writing = Writing::new(self.format, mode, table, context.outputs.clone(), locker);
        let pattern = PathPattern::new(pattern);
        if let Some(path) = fixed.clone().or_else(|| pattern.example()) {
            let format = writing.format_of(&path).map_err(|reason| context.mistake("path", reason))?;
            format.check_table_settings(&given, context)?;
        }
        if !fixed.as_deref().is_some_and(output::is_shared) {
            context.outputs.expect_files();
            context.checkpoints.needs.lock().has_files = true;
            context.checkpoints.needs.lock().is_cumulative |= self.append;
            fixed.iter().try_for_each(|path| context.claim(Claim::OutputFile(output::resolved(path))))?;
        }
        match fixed {
            Some(path) => {
                output::to_one_file(path, writing).map_err(|reason| context.mistake("path", reason))
            }
            None => Ok(output::to_many_files(pattern, writing)),
        }
    }
}
