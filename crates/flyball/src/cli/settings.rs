use std::path::Path;

use flyball_component::settings::{Limits, environment};
use flyball_flow::{Pools, ThreadingSettings};
use flyball_yaml::{ConfigError, Document, InvalidFile, Node};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::cli::log::LogSettings;
use crate::cli::monitors::MonitorSettings;

/// The file that `--config` names.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub threading: ThreadingSettings,
    #[serde(rename = "pools")]
    _pools: IgnoredAny,
    #[serde(skip)]
    pub declared_pools: Pools,
    pub monitors: MonitorSettings,
    pub limits: Limits,
    pub log: LogSettings,
    /// Only a server reads these two, so no other command needs their secrets.
    #[serde(rename = "alerts")]
    _alerts: IgnoredAny,
    #[serde(rename = "retention")]
    _retention: IgnoredAny,
}

impl Settings {
    pub fn load(path: &Path) -> Result<Self, InvalidFile> {
        let document = Document::open(path)?;
        Self::read(document.root()).map_err(|error| document.explain(&error))
    }

    fn read(root: &Node) -> Result<Self, ConfigError> {
        if root.entries().is_none() {
            return Err(root.error("settings are a mapping, as in `threading: {model: dynamic}`"));
        }
        let mut settings: Self = root.read("the settings file", &environment())?;
        settings.declared_pools = Pools::of_settings(root)?;
        settings.threading.threads = settings.declared_pools.general_threads().or(settings.threading.threads);
        Ok(settings)
    }
}
