//! Which threading model a job runs under, and why.

use std::fmt;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

/// The rule that decides which thread runs which input port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Model {
    /// The thread that ran the step upstream, as a plain call.
    Manual,
    /// A thread of its own for each port.
    Dedicated,
    /// Any thread of the pool.
    Dynamic,
    /// `manual` or `dynamic`, picked at the start.
    Automatic,
}

impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What one layer of settings says about threading.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Preference {
    /// The model.
    pub model: Option<Model>,
    /// The number of pool threads to start with.
    pub threads: Option<NonZeroUsize>,
    /// Whether concurrency limits and pool sizes may change while the job runs.
    pub elastic: Option<bool>,
}

impl Preference {
    /// Each setting from this layer if it has it, else from `weaker`.
    #[must_use]
    pub fn or(self, weaker: Self) -> Self {
        Self {
            model: self.model.or(weaker.model),
            threads: self.threads.or(weaker.threads),
            elastic: self.elastic.or(weaker.elastic),
        }
    }
}

/// All layers, strongest first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Preferences {
    /// Flags and overlay.
    pub submission: Preference,
    /// The flow file.
    pub flow: Preference,
    /// The settings file.
    pub config: Preference,
}

/// The layer that a job's model came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    /// Flags or overlay.
    Submission,
    /// The flow file.
    Flow,
    /// The settings file.
    Config,
    /// None of them.
    Default,
}

/// The threading that a job runs under.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Threading {
    /// The model that was asked for.
    pub model: Model,
    /// The model in use, which is never `automatic`.
    pub chosen: Model,
    /// The number of pool threads.
    pub threads: usize,
    /// Whether concurrency limits and pool sizes may change while the job runs.
    pub elastic: bool,
    /// Where `model` came from.
    pub source: Layer,
    /// Why `automatic` picks what it does.
    #[serde(skip)]
    pub reason: &'static str,
    /// What `automatic` picks.
    #[serde(skip)]
    automatic: Model,
}

impl fmt::Display for Threading {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} threading", self.chosen)?;
        if self.chosen == Model::Dynamic {
            let plural = if self.threads == 1 { "" } else { "s" };
            write!(formatter, " on {} thread{plural}", self.threads)?;
        }
        if self.model == Model::Automatic {
            write!(formatter, ", because {}", self.reason)?;
        }
        Ok(())
    }
}

impl Threading {
    /// Decides for a machine with `cpus` available, and a graph that [`waits`](crate::Graph::waits) or not.
    pub fn decide(preferences: Preferences, cpus: NonZeroUsize, waits: bool) -> Self {
        let Preferences { submission, flow, config } = preferences;
        let layers = [(submission, Layer::Submission), (flow, Layer::Flow), (config, Layer::Config)];
        let (model, source) = layers
            .into_iter()
            .find_map(|(preference, layer)| Some((preference.model?, layer)))
            .unwrap_or((Model::Automatic, Layer::Default));
        let (automatic, reason) = match (cpus.get(), waits) {
            (1, false) => (Model::Manual, "one CPU is available and no step waits"),
            (1, true) => (Model::Dynamic, "a step waits, and waits can overlap even on one CPU"),
            _ => (Model::Dynamic, "several CPUs are available"),
        };
        let merged = submission.or(flow).or(config);
        Self {
            model,
            chosen: if model == Model::Automatic { automatic } else { model },
            threads: merged.threads.unwrap_or(cpus).get(),
            elastic: merged.elastic.unwrap_or(true),
            source,
            reason,
            automatic,
        }
    }

    /// What becomes of a step's `own` model. A submitted model replaces it.
    pub(crate) fn for_step(&self, own: Option<Model>) -> Option<Model> {
        if self.source == Layer::Submission {
            return None;
        }
        match own? {
            Model::Automatic => Some(self.automatic),
            own => Some(own),
        }
    }
}
