//! What `apply` sends and gets. The doc comments are a part of the OpenAPI description.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// The jobs of a folder.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    /// All of them, whether or not they have changed.
    pub jobs: Vec<AppliedJob>,
    /// Whether applied jobs that are not among them are removed.
    #[serde(default)]
    pub prune: bool,
    /// Whether to say only what would change.
    #[serde(default)]
    pub dry_run: bool,
}

/// A flow, or a workflow with a `schedule`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AppliedJob {
    /// The job's id.
    pub id: String,
    /// Its path among `files`.
    pub file: String,
    /// The text of that file and of those that it refers to, by their paths.
    pub files: BTreeMap<String, String>,
    /// What replaces the defaults of a flow's parameters. A `${ }` in them is worked out by the server, at each start.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, serde_json::Value>)]
    pub params: BTreeMap<String, Box<RawValue>>,
}

/// What has become of each job, by its id.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct DeploymentReport {
    /// Those that were not there.
    pub created: Vec<String>,
    /// Those that have been replaced.
    pub changed: Vec<String>,
    /// Those that have been left alone.
    pub unchanged: Vec<String>,
    /// Those that have been pruned.
    pub removed: Vec<String>,
    /// Those that `prune` would remove.
    pub kept: Vec<String>,
    /// Those that are as they were, each with the reason.
    pub failed: BTreeMap<String, String>,
    /// For each job that differs, a unified diff.
    pub differences: BTreeMap<String, String>,
}
