//! The keys at the top of a flow file.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use flyball_component::settings::{self, Compiler};
use flyball_json::{Object, Value};
use flyball_yaml::{ConfigError, Node, Verbatim};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::settings::{Restart, ThreadingSettings};

const MAX_REPLICAS: usize = 100;
/// The keys of a step that only say how fast it runs.
const TUNING_KEYS: [&str; 7] = ["concurrency", "queue", "buffer", "pool", "threading", "retry", "timeout"];

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct FlowFile {
    /// Its name in reports and state. Default: that of the file.
    pub flow: Option<String>,
    /// The version of this format, which is 1.
    version: Option<u32>,
    /// Names and their defaults, which `--set` changes and expressions see as `$params`.
    #[serde(rename = "params")]
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    _params: Option<IgnoredAny>,
    pub threading: Option<ThreadingSettings>,
    /// Pools of threads, by name.
    #[serde(rename = "pools")]
    #[schemars(with = "Option<BTreeMap<String, crate::settings::PoolSettings>>")]
    _pools: Option<IgnoredAny>,
    /// The file that failed messages go to.
    pub dead_letter: Option<PathBuf>,
    /// On a server, whether it starts again after a failure: `never`, `always` or `{attempts, delay, max_delay}`.
    #[serde(rename = "restart")]
    #[schemars(with = "Option<serde_json::Value>")]
    _restart: Option<IgnoredAny>,
    /// How many of the servers that share their state run it.
    replicas: Option<NonZeroUsize>,
    /// On a server, how long a step may get no message through before that is an alert. Default: `1m`.
    stall_after: Option<settings::Duration>,
    #[serde(skip)]
    pub job: JobSettings,
    /// Each is one verb and the keys that all steps share.
    #[serde(rename = "steps")]
    #[schemars(with = "Option<Vec<String>>")]
    _steps: Option<IgnoredAny>,
}

/// The keys that only a server acts on.
#[derive(Clone, Copy, Default)]
pub struct JobSettings {
    /// The key `restart`.
    pub restart: Option<Restart>,
    /// The key `replicas`.
    pub replicas: Option<usize>,
    /// The key `stall_after`.
    pub stall_after: Option<std::time::Duration>,
}

impl JobSettings {
    /// Those of a workflow, which has `replicas` in the `metadata` of its `document`.
    pub fn of_workflow(root: &Node) -> Result<Self, ConfigError> {
        let node = root.get("document").and_then(|document| document.get("metadata")?.get("replicas"));
        let Some(node) = node else { return Ok(Self::default()) };
        let replicas = check_replicas(node.read("`replicas`", &Verbatim)?, node)?;
        Ok(Self { replicas: Some(replicas), ..Self::default() })
    }
}

fn check_replicas(replicas: NonZeroUsize, place: &Node) -> Result<usize, ConfigError> {
    if replicas.get() > MAX_REPLICAS {
        return Err(place.error(format_args!("`replicas` can be at most {MAX_REPLICAS}")));
    }
    Ok(replicas.get())
}

impl FlowFile {
    pub fn read(root: &Node, compiler: &Compiler) -> Result<Self, ConfigError> {
        if root.entries().is_none() {
            return Err(root.error("a flow is a mapping; put its list of steps under `steps:`"));
        }
        let mut file: Self = root.read("a flow", compiler)?;
        let replicas = file.replicas.map(|count| check_replicas(count, root.get("replicas").unwrap_or(root)));
        file.job = JobSettings {
            restart: root.get("restart").map(|node| Restart::read(node, compiler)).transpose()?,
            replicas: replicas.transpose()?,
            stall_after: file.stall_after.map(|time| time.0),
        };
        match file.version.filter(|&version| version != 1).zip(root.get("version")) {
            Some((version, place)) => {
                Err(place.error(format_args!("this Flyball reads `version: 1`, not {version}")))
            }
            None => Ok(file),
        }
    }
}

/// A hash of all that can change the flow's results. Checkpoints store it, so the way it is made is part of their format.
pub(super) fn fingerprint(root: &Node, params: Object) -> Result<String, ConfigError> {
    let mut text = Value::from(params).to_string();
    for step in root.get("steps").and_then(Node::items).unwrap_or_default() {
        let step = TUNING_KEYS.iter().fold(step.clone(), |step, key| step.without(key));
        text += &step.to_value(&Verbatim)?.to_string();
    }
    Ok(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes())))
}
