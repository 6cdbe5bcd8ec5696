//! The verb `read_file`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use flyball_codec::{
    ColumnTypes, DateOrder, DecimalMark, Delimiter, EncodingLabel, Marker, Namespaces, ReadOptions,
    ShortRows, TextList,
};
use flyball_component::paths::resolved;
use flyball_component::settings::Duration;
use flyball_component::state::StateKind;
use flyball_component::{BuildContext, Built, Capabilities, Component, FormatName, Gauge, Role, SourceEnd};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::format_choice::FormatChoice;
use super::input::{
    DirectoryWatcher, DropFolder, FileSource, InputConfig, can_be_reread, fingerprints, is_glob,
};
use super::own_files::OwnFiles;

const DEFAULT_SETTLE: std::time::Duration = std::time::Duration::from_secs(2);

/// A source of the records in files or on standard input.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadFile {
    /// A file, a glob such as `in/**/*.csv`, or `-` for standard input. A glob's files are read in the order
    /// of their names.
    path: String,
    /// `jsonl`, `json`, `csv`, `tsv`, `xml`, `xlsx`, `rushti` or `lines`. Default: by each file's extension.
    format: Option<FormatName>,
    /// A label such as `windows-1252` or `utf-16le`. Default: what an XML file declares, or UTF-8. A byte order mark overrides it.
    #[schemars(with = "Option<String>")]
    encoding: Option<EncodingLabel>,
    /// For tables, the character or characters between cells. Default: whichever of `,` `;` tab and `|` fits.
    delimiter: Option<Delimiter>,
    /// For tables, the character around a cell, or `none` if quotes are text. Default: `"`.
    quote: Option<Marker>,
    /// For tables, the character that makes text of a quote, a delimiter or a line end after it, such as `\`.
    escape: Option<Marker>,
    /// For tables, the first character of lines to leave out, such as `'#'`.
    comment: Option<Marker>,
    /// For tables, `false` if there is no header. Keys are then the names in `columns`, in order, or `"1"`, `"2"` and so on.
    header: Option<bool>,
    /// For tables, the number of rows that are joined into names, as in `Q1 qty`. Default: 1.
    header_rows: Option<usize>,
    /// For tables, the texts that mean null, such as `[NULL, n/a]`.
    #[serde(default)]
    nulls: TextList,
    /// For tables, `pad` to read cells that are missing at the end of a row as null. Default: `fail`.
    short_rows: Option<ShortRows>,
    /// For tables, the number of rows above the header. Default: a title is recognised and skipped.
    skip_rows: Option<usize>,
    /// For tables, names and their [types](files.md#typed-columns): `string`, `integer`, `decimal`, `boolean` or `date`.
    columns: Option<ColumnTypes>,
    /// For typed columns, `point` or `comma`. Default: as the table's other numbers show.
    decimal_mark: Option<DecimalMark>,
    /// For typed columns, `dmy`, `mdy` or `ymd`. Default: as the table's other dates show.
    date_order: Option<DateOrder>,
    /// For typed columns, the first of the hundred years that two digits can stand for. Default: 1969.
    earliest_year: Option<u16>,
    /// For workbooks, the sheet's name, or its number from 1. Default: the first that is visible and has cells, and the names in `columns`.
    sheet: Option<String>,
    /// For [XML](files.md#xml), the local name of the elements whose content is a message. Default: the document is one message.
    /// For [JSON](files.md#a-list-inside-json), the key of the list whose items are the messages, or the list of keys that lead to it.
    record: Option<TextList>,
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

impl Component for ReadFile {
    const NAME: &'static str = "read_file";
    const ROLE: Role = Role::Source;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = FormatChoice::new(self.format.as_ref(), context)?;
        let pattern = self.pattern();
        self.check_pattern(&pattern, &format, context)?;

        let gauge = Arc::new(Gauge::default());
        let is_replayable = can_be_reread(&pattern);
        let mut capabilities = Capabilities {
            end: if self.watch { SourceEnd::Never } else { SourceEnd::WithInput },
            is_replayable,
            may_lose: (!is_replayable).then_some("it reads a pipe, which cannot be read again"),
            progress: Some(gauge.clone()),
            reads_standard_input: pattern == "-",
            input_files: vec![resolved(pattern.as_ref())],
            ..Capabilities::default()
        };
        if capabilities.is_replayable {
            let pattern = pattern.clone();
            capabilities.input_versions = Some(Box::new(move || fingerprints(&pattern)));
        }

        let drop_folder = self.watch.then(|| {
            let settle = self.settle.map_or(DEFAULT_SETTLE, |settle| settle.0);
            DropFolder::new(settle, context.services().shared.get_or_insert_with(DirectoryWatcher::default))
        });
        let state = context.state_for(StateKind::Position, Some(("path", &pattern)));
        let record = self.record.unwrap_or_default();
        let options = ReadOptions {
            encoding: self.encoding,
            max_record_bytes: context.services().limits.record(),
            delimiter: self.delimiter,
            quote: self.quote,
            escape: self.escape,
            comment: self.comment,
            header: self.header,
            header_rows: self.header_rows,
            nulls: self.nulls.all(),
            short_rows: self.short_rows.unwrap_or_default(),
            earliest_year: self.earliest_year,
            skip_rows: self.skip_rows,
            columns: self.columns.unwrap_or_default(),
            decimal_mark: self.decimal_mark,
            date_order: self.date_order,
            sheet: self.sheet,
            record: record.last(),
            record_parents: record.before_last(),
            lists: self.lists.into(),
            namespaces: self.namespaces.unwrap_or_default(),
        };
        options.check().map_err(|error| context.setting_error(error))?;
        let own_files = OwnFiles::of(context);
        if self.watch {
            own_files.add_watched(&pattern, self.done_dir.as_deref());
        }
        let config = InputConfig {
            pattern,
            done_dir: self.done_dir,
            format,
            options,
            flow: context.flow.info.clone(),
            own_files,
            log: context.log(),
            unused_columns_warning: Once::new(),
        };
        Ok(Built::source(FileSource::new(config, drop_folder, gauge, state)).with(capabilities))
    }
}

impl ReadFile {
    /// `path`, or the glob for all files in it if it is a drop folder.
    fn pattern(&self) -> String {
        if self.watch && (self.path.ends_with('/') || Path::new(&self.path).is_dir()) {
            format!("{}/*", glob::Pattern::escape(self.path.trim_end_matches('/')))
        } else {
            self.path.clone()
        }
    }

    fn check_pattern(
        &self,
        pattern: &str,
        format: &FormatChoice,
        context: &BuildContext<'_>,
    ) -> Result<(), ConfigError> {
        if (self.watch || self.done_dir.is_some()) && !can_be_reread(pattern) {
            return Err(
                context.error("path", "`watch` and `done_dir` are for files; name some, as in `in/*.csv`")
            );
        }
        if pattern == "-" && context.services().is_server {
            return Err(context.error("path", "a job has no standard input; name a file, or use `read_http`"));
        }
        // The files of a glob may be in several formats.
        if is_glob(pattern) {
            return Ok(());
        }
        let format = format.of(pattern.as_ref()).map_err(|error| context.error("path", error))?;
        context.check_format_settings(&*format)
    }
}
