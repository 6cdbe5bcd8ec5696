use std::path::{Path, PathBuf};

use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::Duration;
use crate::checkpoint::StateHandle;
use crate::context::{Claim, Context};
use crate::formats::xml::{Namespaces, XmlInput};
use crate::formats::{DateOrder, DecimalMark, Declared, Delimiter, Format, Parsing, TableInput};
use crate::input::{EncodingLabel, FileSource, Folder, Reading, Watch};
use crate::output::resolved;

const DEFAULT_SETTLE: std::time::Duration = std::time::Duration::from_secs(2);

/// A source of the records in files or on standard input.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadFile {
    /// A file, a glob such as `in/**/*.csv`, or `-` for standard input. A glob's files are read in the order
    /// of their names.
    path: String,
    /// `jsonl`, `json`, `csv`, `tsv`, `xml`, `xlsx` or `lines`. Default: by each file's extension.
    format: Option<Format>,
    /// A label such as `windows-1252` or `utf-16le`. Default: what an XML file declares, or UTF-8. A byte order mark overrides it.
    #[schemars(with = "Option<String>")]
    encoding: Option<EncodingLabel>,
    /// For tables, the character between cells. Default: whichever of `,` `;` tab and `|` fits.
    delimiter: Option<Delimiter>,
    /// For tables, the number of rows above the header. Default: a title is recognised and skipped.
    skip_rows: Option<usize>,
    /// For tables, names and their [types](files.md#typed-columns): `string`, `integer`, `decimal`, `boolean` or `date`.
    columns: Option<Declared>,
    /// For typed columns, `point` or `comma`. Default: as the table's other numbers show.
    decimal_mark: Option<DecimalMark>,
    /// For typed columns, `dmy`, `mdy` or `ymd`. Default: as the table's other dates show.
    date_order: Option<DateOrder>,
    /// For workbooks, the sheet's name, or its number from 1. Default: the first that is visible and has cells, and the names in `columns`.
    sheet: Option<String>,
    /// For [XML](files.md#xml), the local name of the elements whose content is a message. Default: the document is one message.
    record: Option<String>,
    /// For XML, the names of the elements that are a list even if there is only one.
    #[serde(default)]
    lists: Vec<String>,
    /// For XML, `strip` to drop all prefixes, or a mapping of the prefixes that the flow uses to their URIs. Default: `keep`.
    namespaces: Option<Namespaces>,
    /// Goes on looking for files, and reads each once it is complete. `path` can then be a folder. See
    /// [Drop folders](delivery.md#drop-folders).
    #[serde(default)]
    watch: bool,
    /// With `watch`, how long a file must have stayed the same. Default: `2s`.
    settle: Option<Duration>,
    /// The folder that a file is moved to once all its records are done.
    done_dir: Option<PathBuf>,
}

impl Verb for ReadFile {
    fn build(mut self, context: &mut Context) -> Result<Work, ConfigError> {
        if self.watch && (self.path.ends_with('/') || Path::new(&self.path).is_dir()) {
            self.path = format!("{}/*", glob::Pattern::escape(self.path.trim_end_matches('/')));
        }
        if FileSource::can_repeat(&self.path) {
            let mut needs = context.checkpoints.needs.lock();
            needs.rewinding_sources += 1;
            needs.inputs.push(self.path.clone());
        } else if self.watch || self.done_dir.is_some() {
            return Err(
                context.error("path", "`watch` and `done_dir` are for files; name some, as in `in/*.csv`")
            );
        }
        if self.watch {
            context.outputs.expect_no_end();
        }
        if self.path == "-" && context.services.is_server {
            return Err(context.error("path", "a job has no standard input; name a file, or use `read_http`"));
        }
        if self.path == "-" {
            context.claim(Claim::StandardInput)?;
        }
        let is_glob = self.path.contains(['*', '?', '[']);
        let format = match self.format.map_or_else(|| Format::of(self.path.as_ref()), Ok) {
            Err(_) if is_glob => None,
            known => Some(known.map_err(|reason| context.error("path", reason))?),
        };
        format.filter(|_| !is_glob).map_or(Ok(()), |format| format.check_settings(context))?;
        context.inputs.push(resolved(self.path.as_ref()));
        let Self { delimiter, skip_rows, decimal_mark, date_order, sheet, record, .. } = self;
        let table = TableInput {
            delimiter,
            skip_rows,
            columns: Declared::list(self.columns),
            decimal_mark,
            date_order,
            sheet,
        };
        let xml =
            XmlInput { record, lists: self.lists.into(), namespaces: self.namespaces.unwrap_or_default() };
        let reading = Reading {
            format: self.format,
            encoding: self.encoding.map(|label| label.0),
            parsing: Parsing { table, xml },
            most_record_bytes: context.services.limits.record(),
            // These cost time and would swell every dead letter, so only flows that name them get them.
            with_raw: ["raw", "raw_base64"].iter().any(|key| context.document.mentions(key)),
            with_file_hash: context.document.mentions("file_hash"),
            log: context.log.clone(),
            step: context.step.clone(),
        };
        let locker = StateHandle::new(&context.checkpoints, &format!("read_file: {}", self.path), false);
        let watch = self.watch.then(|| {
            Watch::new(
                self.settle.map_or(DEFAULT_SETTLE, |settle| settle.0),
                context.services.lookout.clone(),
            )
        });
        let (folder, gauge) =
            (Folder { pattern: self.path, watch, done_dir: self.done_dir }, context.progress.add_source());
        Ok(Work::Source(Box::new(FileSource::new(folder, reading, gauge, locker, context.outputs.clone()))))
    }
}
