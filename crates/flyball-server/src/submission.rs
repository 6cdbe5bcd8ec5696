//! The body of a request that starts a job. Its doc comments are a part of the OpenAPI description.

use std::collections::BTreeMap;

use flyball_engine::{Model, Preference};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// A flow or workflow to run as a job.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[schema(example = json!({"file": "count.yaml", "files": {"count.yaml": "steps: [generate: 3, log: '${ . }']"}}))]
#[serde(deny_unknown_fields)]
pub struct Submission {
    /// Its path among `files`.
    pub file: String,
    /// The text of that file and of those that it refers to, by their paths.
    pub files: BTreeMap<String, String>,
    /// The job's id. A job that has it is replaced. An instance of the same workflow that has it goes on, and another
    /// definition or input is refused. Default: a new one.
    pub id: Option<String>,
    /// For a flow, what `--set` would give.
    #[serde(default)]
    pub params: BTreeMap<String, String>,
    /// For a workflow, its input. Default: `{}`.
    #[schema(value_type = Option<serde_json::Value>)]
    pub input: Option<Box<RawValue>>,
    /// What goes before the threading of the flow and of the server.
    #[serde(default)]
    #[schema(value_type = ThreadingOverride)]
    pub threading: Preference,
}

/// Describes [`Preference`].
#[derive(ToSchema)]
#[schema(as = Override)]
#[expect(dead_code, reason = "only its schema is used")]
struct ThreadingOverride {
    #[schema(value_type = Option<String>, pattern = "^(manual|dedicated|dynamic|automatic)$")]
    model: Option<Model>,
    #[schema(minimum = 1, maximum = 4096)]
    threads: Option<usize>,
    elastic: Option<bool>,
}
