//! The keys at the top of a flow file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use flyball_component::settings::Compiler;
use flyball_json::{Object, Value};
use flyball_yaml::{ConfigError, Node, Verbatim};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::settings::ThreadingSettings;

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
    /// Each is one verb and the keys that all steps share.
    #[serde(rename = "steps")]
    #[schemars(with = "Option<Vec<String>>")]
    _steps: Option<IgnoredAny>,
}

impl FlowFile {
    pub fn read(root: &Node, compiler: &Compiler) -> Result<Self, ConfigError> {
        if root.entries().is_none() {
            return Err(root.error("a flow is a mapping; put its list of steps under `steps:`"));
        }
        let file: Self = root.read("a flow", compiler)?;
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
