//! What a verb builds, and what it declares about that.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use flyball_engine::{AsyncOperator, Source, Transform, Work};
use flyball_yaml::ConfigError;

use crate::progress::Gauge;
use crate::state::LogPosition;

/// A step that is ready to be wired.
pub struct Built {
    /// What it does.
    pub work: Work,
    /// What the runtime may rely on.
    pub capabilities: Capabilities,
    /// The names of its output ports, if it does not have just the one unnamed port.
    pub ports: Vec<String>,
    /// Messages that it sends later.
    pub side_output: Option<SideOutput>,
    /// What has to be acquired before the flow starts.
    pub resource: Option<Arc<dyn FlowResource>>,
}

/// What the runtime may rely on. It never looks at a verb's name, or at the text of a file.
#[derive(Default)]
pub struct Capabilities {
    /// For a source, when it ends.
    pub end: SourceEnd,
    /// For a source, whether it saves its position in checkpoints and can go back to one.
    pub is_replayable: bool,
    /// For a replayable source, what tells whether its input has changed since a checkpoint.
    pub input_versions: Option<InputVersions>,
    /// For a replayable source, whether its input can change with nothing to tell that.
    pub has_unversioned_input: bool,
    /// For a replayable source, where its position is kept from one run to the next.
    pub position: PositionKind,
    /// For a sink that writes exactly once, what it learns of the log that the runtime puts in front of it.
    pub exactly_once: Option<Arc<LogPosition>>,
    /// For a source or a sink, why a crash can lose its messages, if it can. It is a clause about "it".
    pub may_lose: Option<&'static str>,
    /// Whether it tells the sender of a message that it is done, whatever the steps after it have yet to do.
    pub answers_source: bool,
    /// For a source that knows how much it has, how far it has come.
    pub progress: Option<Arc<Gauge>>,
    /// Whether it leads to the messages of the sources that end [with their producers](SourceEnd::WithProducers).
    pub is_producer: bool,
    /// For a sink, when its output becomes final.
    pub commit: CommitKind,
    /// For a sink, whether a second run over the same input would double its output.
    pub appends: bool,
    /// For a sink, whether it writes at once even inside a transaction, as a log does.
    pub ignores_transactions: bool,
    /// Whether it applies the step's `retry` and `timeout` itself, as the runtime of batch sinks does.
    pub applies_retry: bool,
    /// Whether it reads standard input, which only one step can.
    pub reads_standard_input: bool,
    /// Whether it writes to standard output.
    pub writes_standard_output: bool,
    /// The [resolved](crate::paths::resolved) files that it reads, which no report may overwrite.
    pub input_files: Vec<PathBuf>,
    /// The resolved file that it writes, which no other step may.
    pub output_file: Option<PathBuf>,
    /// Why it cannot be in a flow with no end, if it cannot.
    pub error_if_unbounded: Option<ConfigError>,
    /// The same for a flow that ends.
    pub error_if_finite: Option<ConfigError>,
}

/// Gives the name of each of a source's inputs, and a text that changes whenever that input does.
pub type InputVersions = Box<dyn Fn() -> BTreeMap<String, String> + Send + Sync>;

/// When a source ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SourceEnd {
    /// With its input.
    #[default]
    WithInput,
    /// Only when the flow is stopped.
    Never,
    /// With the flow's [producers](Capabilities::is_producer), and never if it has none.
    WithProducers,
}

/// Where the position of a replayable source is kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PositionKind {
    /// In the checkpoint, so a run that starts afresh reads all input again.
    #[default]
    OfRun,
    /// In the store, where it outlasts the run, as a cursor does.
    Lasting,
    /// By its server, which hears what is done. It needs checkpoints only if another step does.
    Acknowledged,
}

/// When a sink's output becomes final.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CommitKind {
    /// As soon as it is written.
    #[default]
    Immediate,
    /// It goes to files, which can be cut back to a checkpoint.
    Checkpointed,
    /// It goes to files but stays in memory until the end, so no checkpoint could hold it.
    AtEnd,
}

/// What a step does to the parts of a split message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// They stay parts.
    #[default]
    Keep,
    /// It makes parts.
    Split,
    /// It gathers the parts of the innermost split.
    Join,
    /// What it sends is no longer a part of one message.
    Regroup,
}

/// Messages that a step sends later, in no message's lineage. They come from a source of their own.
pub struct SideOutput {
    /// That source.
    pub source: Box<dyn Source>,
    /// The port that they leave by. Either this or `main_port` has no name.
    pub port: Option<&'static str>,
    /// The port of the step's other messages.
    pub main_port: Option<&'static str>,
}

/// Something that a flow has to itself while it runs. Several steps may name the same one; it is acquired once.
pub trait FlowResource: Send + Sync {
    /// Called before the flow starts. An error keeps it from starting.
    fn acquire(&self) -> Result<(), flyball_store::Error>;

    /// Called when the flow has ended.
    fn release(&self);
}

impl Built {
    /// A step with one port that declares nothing special.
    pub fn new(work: Work) -> Self {
        Self {
            work,
            capabilities: Capabilities::default(),
            ports: Vec::new(),
            side_output: None,
            resource: None,
        }
    }

    /// A step that brings messages in.
    pub fn source(source: impl Source + 'static) -> Self {
        Self::new(Work::Source(Box::new(source)))
    }

    /// A step that computes.
    pub fn transform(transform: impl Transform + 'static) -> Self {
        Self::new(Work::Transform(Box::new(transform)))
    }

    /// A step whose messages wait. The runtime adds `retry`, `timeout`, `repeat` and `once`.
    pub fn async_operator(operator: impl AsyncOperator + 'static) -> Self {
        Self::new(Work::Async(Box::new(operator)))
    }

    /// The same step, which [may lose](Capabilities::may_lose) messages if there is a `reason`.
    #[must_use]
    pub fn losing_if(mut self, reason: Option<&'static str>) -> Self {
        self.capabilities.may_lose = reason;
        self
    }

    /// The same step with these capabilities.
    #[must_use]
    pub fn with(self, capabilities: Capabilities) -> Self {
        Self { capabilities, ..self }
    }
}
