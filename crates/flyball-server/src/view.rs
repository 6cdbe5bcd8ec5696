//! What the API and the console say of jobs. The doc comments are a part of the OpenAPI description.

use flyball_engine::{Layer, Threading};
use serde::Serialize;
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

#[derive(Clone, Serialize, ToSchema)]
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
    pub const ALL: [Self; 4] = [Self::Running, Self::Finished, Self::Failed, Self::Cancelled];

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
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
            dead_letter: None,
            dead_letters: 0,
            bottleneck: None,
            advice: None,
            steps: Vec::new(),
        }
    }

    pub fn set_status(&mut self, status: Status, error: Option<String>) {
        self.status = status;
        self.error = error;
        self.ended = (status != Status::Running).then(now);
    }
}

fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
