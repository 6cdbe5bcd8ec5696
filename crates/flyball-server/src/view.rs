//! What the API and the console say of jobs. The doc comments are a part of the OpenAPI description.

use flyball_engine::{Layer, Threading};
use flyball_flow::GraphView;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A job.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Job)]
pub(crate) struct JobView {
    pub id: String,
    /// The name of its flow or workflow.
    pub name: String,
    pub kind: Kind,
    pub status: Status,
    pub threading: ThreadingView,
    /// Why `automatic` has chosen as it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// In RFC 3339.
    pub submitted: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
    /// Why it has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How often it has been started again after a failure, since it was submitted.
    pub restarts: u64,
    /// Its latest failure, even if it has got over that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// When it is started again, while it is `restarting`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_restart: Option<String>,
    /// Names the message, if the same one has failed the job several times in a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// Why it gets nothing done, though it is `running`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stalled: Option<String>,
    /// Present if `flyball apply` has made it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub applied: bool,
    /// The server that has it or its first replica, if servers share their state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// Present if it has `replicas`, and servers share their state. The job's counts are those of all together.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub replicas: Vec<ReplicaView>,
    /// The file that its failed messages go to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letter: Option<String>,
    /// How many of its letters that file has now.
    pub dead_letters: u64,
    /// The step that holds it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bottleneck: Option<String>,
    /// Why that step does no more, and what to set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// In the order of the file, with those inside others last. They count from the job's last start.
    pub steps: Vec<StepView>,
    /// For each of those that is inside no other, whether it is a source.
    #[serde(skip)]
    pub outer_steps: Vec<bool>,
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Replica)]
pub(crate) struct ReplicaView {
    /// From 1.
    pub number: usize,
    /// Absent while it waits for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    pub status: Status,
    pub restarts: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Flow,
    /// A flow that reads its dead letters.
    Replay,
    /// One instance, which has the job's id.
    Workflow,
    /// A workflow with a `schedule`.
    Schedule,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Running,
    /// It has failed, and will be started again.
    Restarting,
    Finished,
    Failed,
    Cancelled,
}

#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Threading)]
pub(crate) struct ThreadingView {
    /// The model that was asked for.
    pub model: String,
    /// The model in use.
    pub chosen: String,
    pub threads: usize,
    pub elastic: bool,
    /// Where `model` came from: `submission`, `flow`, `config` or `default`.
    pub source: String,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = Step)]
pub(crate) struct StepView {
    pub name: String,
    /// The messages that it has dealt with, which those in progress are not.
    pub received: u64,
    pub sent: u64,
    pub failed: u64,
    pub peak_concurrency: usize,
    /// The most messages that may be in progress now.
    pub level: usize,
    pub running: usize,
    pub queued: usize,
    /// Messages in the last second.
    pub rate: f32,
    /// The time that its messages have been in progress, added up.
    pub busy_seconds: f64,
}

impl Status {
    pub const ALL: [Self; 5] =
        [Self::Running, Self::Restarting, Self::Finished, Self::Failed, Self::Cancelled];

    /// Whether the job has yet to end.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Restarting)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Restarting => "restarting",
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl JobView {
    /// One that starts now.
    pub fn new(id: &str, name: &str, kind: Kind, threading: &Threading) -> Self {
        let Threading { model, chosen, threads, elastic, source, reason, .. } = *threading;
        let source = match source {
            Layer::Submission => "submission",
            Layer::Flow => "flow",
            Layer::Config => "config",
            Layer::Default => "default",
        };
        Self {
            id: id.into(),
            name: name.into(),
            kind,
            status: Status::Running,
            threading: ThreadingView {
                model: model.to_string(),
                chosen: chosen.to_string(),
                threads,
                elastic,
                source: source.into(),
            },
            reason: (model != chosen).then(|| reason.into()),
            submitted: now(),
            ended: None,
            error: None,
            restarts: 0,
            last_error: None,
            next_restart: None,
            cause: None,
            stalled: None,
            applied: false,
            server: None,
            replicas: Vec::new(),
            dead_letter: None,
            dead_letters: 0,
            bottleneck: None,
            advice: None,
            steps: Vec::new(),
            outer_steps: Vec::new(),
        }
    }

    #[must_use]
    pub fn with_graph(self, graph: &[GraphView]) -> Self {
        Self { outer_steps: graph.iter().map(|node| node.inputs.is_empty()).collect(), ..self }
    }

    pub fn set_status(&mut self, status: Status, error: Option<String>) {
        self.status = status;
        self.error = error;
        self.ended = (!status.is_active()).then(now);
        self.next_restart = None;
        self.stalled = None;
    }
}

fn now() -> String {
    format_time(jiff::Timestamp::now())
}

pub(crate) fn format_time(time: jiff::Timestamp) -> String {
    format!("{time:.3}")
}
