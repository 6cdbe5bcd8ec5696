use std::path::Path;

use flyball_steps::{Limits, ThreadingSettings};
use flyball_yaml::{Document, Invalid};
use serde::Deserialize;

use crate::log::LogSettings;

/// The file that `--config` names.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub threading: ThreadingSettings,
    pub limits: Limits,
    pub log: LogSettings,
}

impl Settings {
    pub fn load(path: &Path) -> Result<Self, Invalid> {
        let document = Document::open(path)?;
        let root = document.root();
        let settings = match root.entries() {
            Some(_) => root.read("the settings file", &flyball_steps::environment()),
            None => Err(root.mistake("settings are a mapping, as in `threading: {model: dynamic}`")),
        };
        settings.map_err(|mistake| document.explain(&mistake))
    }
}
