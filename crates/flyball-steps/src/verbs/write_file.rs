use std::path::PathBuf;

use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::checkpoint::StateHandle;
use crate::context::{Claim, Context};
use crate::formats::xml::{Namespaces, XmlOutput};
use crate::formats::{Delimiter, Format, Printing, TableOutput};
use crate::output::{self, Mode, PathPattern, Writing};
use crate::settings::Template;

/// Writes messages to a file or to standard output, and passes each on once it is written. The file appears
/// when the run has succeeded, unless the flow has no end.
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteFile {
    /// A file, or `-` for standard output. With `out/${ .country }.csv`, each message chooses its file.
    /// Missing folders are made.
    path: Template,
    /// `jsonl`, `json`, `csv`, `tsv`, `xml`, `xlsx` or `lines`. Default: by the file's extension.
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
    /// would run as a formula. A workbook needs none of that.
    #[serde(default)]
    for_spreadsheet: bool,
    /// For workbooks, the sheet's name. Default: `Sheet1`.
    sheet: Option<String>,
    /// For [XML](files.md#writing-xml), the element around all messages. Default: none around a lone message with one field, and otherwise `records`.
    root: Option<String>,
    /// For XML, the element whose content each message is. Default: the name of its only field, or `record`.
    record: Option<String>,
    /// For XML, a mapping of prefixes to the URIs that the root binds them to. `''` is the default namespace.
    namespaces: Option<Namespaces>,
}

impl Verb for WriteFile {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let pattern = context.compiler.pattern(&self.path.0)?;
        let fixed = pattern.fixed().map(PathBuf::from);
        if matches!(pattern.constant(), Some(flyball_json::Value::Null)) || fixed == Some(PathBuf::new()) {
            return Err(context.error("path", "`path` is empty; name a file, or `-` for standard output"));
        }
        if self.columns.as_ref().is_some_and(Vec::is_empty) {
            return Err(context.error("columns", "`columns` is empty; name the fields to write"));
        }
        if let Some(Err(error)) = self.sheet.as_deref().map(rust_xlsxwriter::utility::check_sheet_name) {
            return Err(context.error("sheet", error));
        }
        let Self { columns, delimiter, for_spreadsheet, sheet, .. } = self;
        let (table, xml) = (
            TableOutput { columns, delimiter, for_spreadsheet, sheet },
            XmlOutput::new(self.root, self.record, self.namespaces, context)?,
        );
        let printing = Printing { table, xml, has_many_files: fixed.is_none() };
        let locker =
            StateHandle::new(&context.checkpoints, &format!("write_file: {}", self.path.0.text()), false);
        let mode = match self.append {
            true => Mode::Append,
            false if context.is_replay && !fixed.as_deref().is_some_and(output::is_shared) => Mode::Amend,
            false => Mode::Replace,
        };
        let writing = Writing::new(self.format, mode, printing, context.outputs.clone(), locker);
        let pattern = PathPattern::new(pattern);
        if let Some(path) = fixed.clone().or_else(|| pattern.example()) {
            let format = writing.format_of(&path).map_err(|reason| context.error("path", reason))?;
            format.check_settings(context)?;
            if format == Format::Xlsx {
                context.checkpoints.needs.lock().has_workbooks = true;
                context.unless_finite.push(context.error("path", output::WORKBOOK_NEEDS_END));
            }
        }
        if !fixed.as_deref().is_some_and(output::is_shared) {
            context.outputs.expect_files();
            context.checkpoints.needs.lock().has_files = true;
            context.checkpoints.needs.lock().is_cumulative |= self.append;
            fixed.iter().try_for_each(|path| context.claim(Claim::OutputFile(output::resolved(path))))?;
        }
        match fixed {
            Some(path) => output::to_one_file(path, writing).map_err(|reason| context.error("path", reason)),
            None => Ok(output::to_many_files(pattern, writing)),
        }
    }
}
