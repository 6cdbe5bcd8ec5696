//! The JSON that is saved for task graphs. This is a stored format: add only fields that have a default.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::graph::{GroupId, TaskId};

/// One message's latest run through a step.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunHeader {
    /// That of the flow's run.
    pub id: String,
    /// The message's `$meta.id`.
    pub message: String,
    /// In microseconds since 1970, as all times here.
    pub started: i64,
    pub ended: Option<i64>,
    /// Whether all tasks have succeeded.
    pub is_complete: bool,
    /// The checkpoints that the flow went on from, if they may lead to this message again.
    pub lineage: Option<String>,
    /// The limit at the end.
    pub max_parallel: usize,
}

/// A value that is kept for each run.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Row {
    Plan(Plan),
    Task(TaskRecord),
}

/// The graph.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// As JSON.
    pub ids: Vec<Box<RawValue>>,
    pub groups: Vec<Vec<TaskId>>,
    pub needs: Vec<Option<GroupId>>,
}

/// A task that has ended.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TaskRecord {
    /// Its id as text.
    pub id: Box<str>,
    /// Changes with the task.
    pub hash: u64,
    pub status: Status,
    /// Any time that it has waited for locks counts as if it had come before this.
    pub started: i64,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub lock_seconds: f64,
    /// The hashes of their names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locks: Vec<u64>,
    /// Its result, or its error, as JSON text.
    pub outcome: Box<str>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Succeeded,
    Failed,
    Skipped,
}

/// The seconds that tasks have taken when they last succeeded, by id, latest first.
pub(crate) type Durations = Vec<(Box<str>, f64)>;

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}

fn is_zero(seconds: &f64) -> bool {
    *seconds == 0.0
}
