//! The verb `write_file`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_codec::{DecimalMark, Delimiter, Format, Namespaces, OutputEncoding, WriteOptions};
use flyball_component::paths::{is_pipe_or_device, is_standard_output, resolved};
use flyball_component::settings::Template;
use flyball_component::state::StateKind;
use flyball_component::{BuildContext, Built, Capabilities, CommitKind, Component, FormatName, Role};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::format_choice::FormatChoice;
use super::output::{self, Mode, OutputConfig, PathPattern, Roll};

/// Writes messages to a file or to standard output, and passes each on once it is written. The file appears
/// when the run has succeeded, unless the flow has no end.
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteFile {
    /// A file, or `-` for standard output. With `out/${ .country }.csv`, each message chooses its file.
    /// Missing folders are made.
    path: Template,
    /// `jsonl`, `json`, `csv`, `tsv`, `xml`, `xlsx` or `lines`. Default: by the file's extension.
    format: Option<FormatName>,
    /// Adds to the file if it exists. A table keeps its header and delimiter. Default: the file is replaced.
    #[serde(default)]
    append: bool,
    /// For a flow with no end, when to [finish a file](delivery.md#rolling-files) and begin the next: at a `size`, `every` so long, or both.
    roll: Option<Roll>,
    /// For tables, the fields to write. Default: those of the first message, and a later message with
    /// another field fails.
    columns: Option<Vec<String>>,
    /// For tables, the character or characters between cells. Default: `,` for `csv` and tab for `tsv`.
    delimiter: Option<Delimiter>,
    /// For tables, `comma` to write numbers as `2,5`. Default: `point`.
    decimal_mark: Option<DecimalMark>,
    /// A label such as `windows-1252` or `utf-16le`. A character that it lacks fails its message. Default: UTF-8.
    encoding: Option<OutputEncoding>,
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

impl Component for WriteFile {
    const NAME: &'static str = "write_file";
    const ROLE: Role = Role::Sink;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = FormatChoice::new(self.format.as_ref(), context)?;
        let pattern = context.compiler.pattern(&self.path.0)?;
        let fixed_path = pattern.fixed().map(PathBuf::from);
        if matches!(pattern.constant(), Some(Value::Null)) || fixed_path == Some(PathBuf::new()) {
            return Err(context.error("path", "`path` is empty; name a file, or `-` for standard output"));
        }
        if self.columns.as_ref().is_some_and(Vec::is_empty) {
            return Err(context.error("columns", "`columns` is empty; name the fields to write"));
        }
        if let Some(roll) = self.roll {
            check_roll(roll, fixed_path.as_deref(), self.append, context)?;
        }
        let options = WriteOptions {
            columns: self.columns,
            delimiter: self.delimiter,
            decimal_mark: self.decimal_mark,
            encoding: self.encoding,
            for_spreadsheet: self.for_spreadsheet,
            sheet: self.sheet,
            root: self.root,
            record: self.record,
            namespaces: self.namespaces.unwrap_or_default(),
            is_one_of_many: fixed_path.is_none(),
        };
        options.check().map_err(|error| context.setting_error(error))?;

        let writes_files = !fixed_path.as_deref().is_some_and(is_pipe_or_device);
        let mode = if self.append {
            Mode::Append
        } else if context.flow.is_replay && writes_files {
            Mode::Amend
        } else {
            Mode::Replace
        };
        // The marks of a series of files are of no use for a single one, and the other way round.
        let identity = format!("{}{}", self.path.0.text(), if self.roll.is_some() { ", rolled" } else { "" });
        let state = context.state_for(StateKind::Output, Some(("path", &identity)));
        let mut config = OutputConfig::new(format, options, mode, state, context);
        config.is_rolled = self.roll.is_some();

        let mut capabilities = Capabilities::default();
        if writes_files {
            capabilities.commit = CommitKind::Checkpointed;
            capabilities.appends = self.append;
            capabilities.output_file = fixed_path.as_deref().map(resolved);
        }
        let built = match fixed_path {
            Some(path) => {
                let format = check_format(&path, &config, &mut capabilities, context)?;
                capabilities.writes_standard_output = is_standard_output(&path);
                match self.roll {
                    None => Built::new(output::to_one_file(path, format, config)),
                    Some(_) if context.flow.is_replay => {
                        Built::new(output::to_one_file(output::replay_file(&path), format, config))
                    }
                    Some(roll) => {
                        let reason = "`roll` is for flows with no end; remove it, since this one's file appears when it has succeeded";
                        capabilities.error_if_finite = Some(context.error("roll", reason));
                        output::to_rolling_files(&path, roll, format, config)
                    }
                }
            }
            None => {
                let pattern = PathPattern::new(pattern);
                if let Some(example) = pattern.example() {
                    check_format(&example, &config, &mut capabilities, context)?;
                }
                Built::new(output::to_many_files(pattern, config))
            }
        };
        Ok(built.with(capabilities))
    }
}

fn check_roll(
    roll: Roll,
    path: Option<&Path>,
    appends: bool,
    context: &BuildContext<'_>,
) -> Result<(), ConfigError> {
    let reason = match path {
        _ if roll.size.is_none() && roll.every.is_none() => "give `roll` a `size`, an `every`, or both",
        _ if roll.every.is_some_and(|every| every.0.is_zero()) => "`every` must be above 0",
        _ if appends => "`roll` begins new files, so remove `append`",
        None => "`roll` needs a `path` that is the same for all messages; use `route` and a step for each",
        Some(path)
            if is_pipe_or_device(path)
                || path.is_dir()
                || path.file_name().is_none()
                || path.to_string_lossy().ends_with('/') =>
        {
            "`roll` needs the path of a file, such as `out/orders.csv`"
        }
        Some(_) => return Ok(()),
    };
    Err(context.error("roll", reason))
}

/// Checks the settings against the format of `path`, and declares what that format needs of the flow.
fn check_format(
    path: &Path,
    config: &OutputConfig,
    capabilities: &mut Capabilities,
    context: &BuildContext<'_>,
) -> Result<Arc<dyn Format>, ConfigError> {
    let format = config.format_of(path).map_err(|error| context.error("path", error))?;
    context.check_format_settings(&*format)?;
    let options = &config.options;
    options.check_against(format.capabilities().settings).map_err(|error| context.setting_error(error))?;
    if let Some(encoding) = &options.encoding {
        if format.capabilities().binary.is_some() {
            return Err(context.error("encoding", "`encoding` is for text; remove it, or set `format: csv`"));
        }
        if !encoding.can_be_appended_to() {
            let reason =
                "UTF-16 cannot be appended to, or written by a flow with no end; set another `encoding`";
            let error = context.error("encoding", reason);
            if capabilities.appends {
                return Err(error);
            }
            capabilities.error_if_unbounded = Some(error);
        }
    }
    if let Some(reason) = format.capabilities().needs_end {
        capabilities.commit = CommitKind::AtEnd;
        capabilities.error_if_unbounded = Some(context.error("path", reason));
    }
    Ok(format)
}
