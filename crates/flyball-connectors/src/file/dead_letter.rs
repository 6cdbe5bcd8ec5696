//! The writer of a flow's `dead_letter` file.

use std::path::Path;
use std::sync::Arc;

use flyball_codec::{Jsonl, WriteOptions};
use flyball_component::paths::{is_pipe_or_device, is_standard_output, resolved};
use flyball_component::state::{StateDeclaration, StateKind};
use flyball_component::{BuildContext, Built, Capabilities};
use flyball_yaml::ConfigError;

use super::format_choice::FormatChoice;
use super::output::{self, Mode, OutputConfig};

pub(super) fn build(path: &Path, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
    if path.as_os_str().is_empty() {
        return Err(context.error("dead_letter", "`dead_letter` is empty; name a file"));
    }
    let state = context.flow.state.declare(StateDeclaration {
        step: "dead_letter".into(),
        is_named: false,
        verb: "write_file".into(),
        kind: StateKind::Output,
        description: format!("write_file: {}", path.display()),
        identity: vec![("path".into(), path.display().to_string())],
    });
    let format = FormatChoice::Given(Arc::new(Jsonl));
    let config = OutputConfig::new(format, WriteOptions::default(), Mode::DeadLetters, state, context);
    let capabilities = Capabilities {
        output_file: (!is_pipe_or_device(path)).then(|| resolved(path)),
        writes_standard_output: is_standard_output(path),
        ..Capabilities::default()
    };
    Ok(Built::new(output::to_one_file(path.into(), Arc::new(Jsonl), config)).with(capabilities))
}
