//! The JSON of the columns `summary` and `submission`.
//!
//! Every name here is in users' databases. A field may be added if it is optional, but none may be renamed or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The column `summary`.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    #[serde(rename = "view")]
    pub job: Job,
    #[serde(rename = "sketch")]
    pub graph: Vec<GraphNode>,
    pub is_anonymous: bool,
    /// Names, never values. The first release did not store them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment_reads: Option<BTreeSet<String>>,
    /// None if it never restarts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
    /// None if it has got over its failures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failures: Option<Failures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Restart {
    pub attempts: u32,
    pub delay_micros: u64,
    pub max_delay_micros: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Failures {
    pub in_a_row: u32,
    pub message: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub id: String,
    pub name: String,
    pub kind: Kind,
    pub status: Status,
    pub threading: Threading,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub submitted: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub restarts: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_restart: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub applied: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letter: Option<String>,
    pub dead_letters: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bottleneck: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    pub steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Flow,
    Replay,
    Workflow,
    Schedule,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Running,
    Restarting,
    Finished,
    Failed,
    Cancelled,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Threading {
    pub model: String,
    pub chosen: String,
    pub threads: usize,
    pub elastic: bool,
    pub source: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    pub name: String,
    pub received: u64,
    pub sent: u64,
    pub failed: u64,
    pub peak_concurrency: usize,
    pub level: usize,
    pub running: usize,
    pub queued: usize,
    pub rate: f32,
    pub busy_seconds: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct GraphNode {
    pub name: String,
    pub verb: String,
    /// The position of each step that it reads, and the port if that has a name.
    pub inputs: Vec<(usize, Option<String>)>,
    pub inner: Vec<GraphNode>,
}

/// The column `submission`.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    #[serde(rename = "order")]
    pub submission: Submission,
    /// The job whose dead letters it replays, and their file.
    pub replays: Option<(String, String)>,
    /// For an applied job, the parameters of its environment, each as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied: Option<BTreeMap<String, String>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Submission {
    pub file: String,
    pub files: BTreeMap<String, String>,
    pub id: Option<String>,
    pub params: BTreeMap<String, String>,
    pub input: Option<Box<RawValue>>,
    pub threading: Preference,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Preference {
    pub model: Option<Model>,
    pub threads: Option<NonZeroUsize>,
    pub elastic: Option<bool>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Model {
    Manual,
    Dedicated,
    Dynamic,
    Automatic,
}
