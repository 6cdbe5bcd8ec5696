use flyball_engine::Work;
use flyball_yaml::Mistake;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::{Claim, Context};
use crate::formats::{Delimiter, Format, TableInput};
use crate::input::{EncodingLabel, FileSource, Reading};
use crate::output::resolved;

/// A source of the records in files or on standard input.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadFile {
    /// A file, a glob such as `in/**/*.csv`, or `-` for standard input. A glob's files are read in the order
    /// of their names.
    path: String,
    /// `jsonl`, `json`, `csv`, `tsv` or `lines`. Default: by each file's extension.
    format: Option<Format>,
    /// A label such as `windows-1252` or `utf-16le`. Default: UTF-8. A byte order mark overrides it.
    #[schemars(with = "Option<String>")]
    encoding: Option<EncodingLabel>,
    /// For tables, the character between cells. Default: whichever of `,` `;` tab and `|` fits.
    delimiter: Option<Delimiter>,
    /// For tables, the number of rows above the header. Default: a title is recognised and skipped.
    skip_rows: Option<usize>,
}

impl Verb for ReadFile {
    fn build(self, context: &mut Context) -> Result<Work, Mistake> {
        if self.path == "-" {
            context.claim(Claim::StandardInput)?;
        }
        let is_glob = self.path.contains(['*', '?', '[']);
        let format = match self.format.map_or_else(|| Format::of(self.path.as_ref()), Ok) {
            Err(_) if is_glob => None,
            known => Some(known.map_err(|reason| context.mistake("path", reason))?),
        };
        if let Some(format) = format.filter(|_| !is_glob) {
            let given = [("delimiter", self.delimiter.is_some()), ("skip_rows", self.skip_rows.is_some())];
            format.check_table_settings(&given, context)?;
        }
        context.inputs.push(resolved(self.path.as_ref()));
        let reading = Reading {
            format: self.format,
            encoding: self.encoding.map(|label| label.0),
            table: TableInput { delimiter: self.delimiter, skip_rows: self.skip_rows },
            most_record_bytes: context.limits.record(),
            // These cost time and would swell every dead letter, so only flows that name them get them.
            with_raw: ["raw", "raw_base64"].iter().any(|key| context.document.mentions(key)),
            with_file_hash: context.document.mentions("file_hash"),
            log: context.log.clone(),
            step: context.step.clone(),
        };
        Ok(Work::Source(Box::new(FileSource::new(self.path, reading, context.progress.add_source()))))
    }
}
