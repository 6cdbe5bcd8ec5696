//! Adds up the capabilities that the steps of a flow declare.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use flyball_component::buffer::Log;
use flyball_component::{
    Capabilities, CommitKind, FlowResource, InputVersions, PositionKind, Progress, SourceEnd,
};
use flyball_yaml::ConfigError;

#[derive(Default)]
pub(super) struct Declarations {
    has_endless_source: bool,
    follows_producers: bool,
    has_producer: bool,
    pub replayable_sources: usize,
    /// How many of those have a position that outlasts the run, and how many leave it to their server.
    pub lasting_positions: usize,
    pub acknowledged_positions: usize,
    pub input_versions: Vec<InputVersions>,
    pub has_unversioned_input: bool,
    pub progress: Progress,
    pub writes_files: bool,
    pub commits_at_end: bool,
    pub appends: bool,
    /// The step that reads it.
    pub standard_input: Option<String>,
    pub writes_standard_output: bool,
    /// The files that have inner steps, and the fingerprint of each.
    pub included_files: BTreeMap<String, String>,
    pub input_files: Vec<PathBuf>,
    /// The step that writes each.
    pub output_files: HashMap<PathBuf, String>,
    /// Those of them that a run which starts afresh begins anew.
    pub replaced_files: Vec<PathBuf>,
    pub errors_if_unbounded: Vec<ConfigError>,
    pub errors_if_finite: Vec<ConfigError>,
    pub buffers: Vec<Arc<Log>>,
    pub resources: Vec<Arc<dyn FlowResource>>,
}

/// A step wants what only one can have.
#[derive(Debug, thiserror::Error)]
pub(super) enum Conflict {
    #[error("`{0}` already reads standard input; name that step as the `input` of each reader")]
    StandardInput(String),
    #[error("`{0}` already writes this file; give one step a list of inputs, or use two files")]
    OutputFile(String),
}

impl Declarations {
    pub fn add(&mut self, step: &str, is_source: bool, capabilities: Capabilities) -> Result<(), Conflict> {
        self.has_endless_source |= capabilities.end == SourceEnd::Never;
        self.follows_producers |= capabilities.end == SourceEnd::WithProducers;
        self.has_producer |= capabilities.is_producer;
        self.replayable_sources += usize::from(capabilities.is_replayable);
        if capabilities.is_replayable {
            self.lasting_positions += usize::from(capabilities.position != PositionKind::OfRun);
            self.acknowledged_positions += usize::from(capabilities.position == PositionKind::Acknowledged);
        }
        self.input_versions.extend(capabilities.input_versions);
        self.has_unversioned_input |= capabilities.has_unversioned_input;
        if is_source {
            self.progress.add_source(capabilities.progress.unwrap_or_default());
        }
        self.writes_files |= capabilities.commit != CommitKind::Immediate;
        self.commits_at_end |= capabilities.commit == CommitKind::AtEnd;
        self.appends |= capabilities.appends;
        self.writes_standard_output |= capabilities.writes_standard_output;
        self.input_files.extend(capabilities.input_files);
        let replaces = capabilities.commit != CommitKind::Immediate && !capabilities.appends;
        self.replaced_files.extend(capabilities.output_file.clone().filter(|_| replaces));
        self.errors_if_unbounded.extend(capabilities.error_if_unbounded);
        self.errors_if_finite.extend(capabilities.error_if_finite);

        // A step with an error is built again to find its others, so it may meet itself here.
        let is_other = |owner: &String| owner != step;
        if capabilities.reads_standard_input
            && let Some(other) = self.standard_input.replace(step.into()).filter(is_other)
        {
            return Err(Conflict::StandardInput(other));
        }
        if let Some(file) = capabilities.output_file
            && let Some(other) = self.output_files.insert(file, step.into()).filter(is_other)
        {
            return Err(Conflict::OutputFile(other));
        }
        Ok(())
    }

    pub fn add_resource(&mut self, resource: Arc<dyn FlowResource>) {
        if !self.resources.iter().any(|known| Arc::ptr_eq(known, &resource)) {
            self.resources.push(resource);
        }
    }

    pub fn is_unbounded(&self) -> bool {
        self.has_endless_source || (self.follows_producers && !self.has_producer)
    }
}
