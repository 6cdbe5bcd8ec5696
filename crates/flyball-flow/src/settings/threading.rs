use std::num::NonZeroUsize;
use std::str::FromStr;

use flyball_engine::{Model, Preference};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_THREADS: usize = 4096;
pub(crate) const MODELS: [&str; 4] = ["manual", "dedicated", "dynamic", "automatic"];

/// The `threading` of a flow or of a settings file.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub struct ThreadingSettings {
    /// The threading model.
    #[schemars(with = "Option<String>", extend("enum" = MODELS))]
    pub model: Option<Model>,
    /// The number of pool threads to start with.
    #[schemars(with = "Option<NonZeroUsize>")]
    pub threads: Option<ThreadCount>,
    /// Whether levels may change while a job runs.
    pub elastic: Option<bool>,
}

/// A number of threads that a pool can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct ThreadCount(pub NonZeroUsize);

impl From<ThreadingSettings> for Preference {
    fn from(ThreadingSettings { model, threads, elastic }: ThreadingSettings) -> Self {
        Self { model, threads: threads.map(|count| count.0), elastic }
    }
}

impl FromStr for ThreadCount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let count = text.parse().ok().filter(|count: &NonZeroUsize| count.get() <= MAX_THREADS);
        count.map(Self).ok_or_else(|| format!("must be a whole number from 1 to {MAX_THREADS}, not `{text}`"))
    }
}

impl TryFrom<String> for ThreadCount {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
