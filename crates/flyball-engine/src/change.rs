//! The changes that the runtime makes to its own settings, and the observer that hears of them.

use std::fmt;

use serde::Serialize;

/// Something that the runtime has changed while running, and why.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The step or pool.
    pub name: String,
    /// What it changed.
    pub setting: Setting,
    /// The value before.
    pub from: usize,
    /// The value now.
    pub to: usize,
    /// A short phrase for operators.
    pub reason: String,
}

/// What a [`Change`] is a change of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Setting {
    /// A step's messages in progress.
    Concurrency,
    /// A pool's threads.
    Threads,
    /// Whether a step's messages wait for a thread of the pool (1) or are taken on by their sender (0).
    Queue,
    /// The calls a second that a step keeps to. Zero is no limit.
    Rate,
    /// The most messages that a sink writes at once.
    #[serde(rename = "batch_size")]
    BatchSize,
}

/// Hears what the runtime has to tell the operator. It is called on any thread and must be quick.
pub trait Observer: Send + Sync {
    /// Something is wrong with the pool or thread `name`.
    fn warn(&self, _name: &str, _warning: &str) {}

    /// The runtime has changed a setting.
    fn changed(&self, _change: Change) {}
}

impl Observer for () {}

impl Change {
    pub(crate) fn of_rate(name: &str, from: usize, to: usize) -> Self {
        let reason = match to {
            0 => "pacing no longer helps",
            _ if from > 0 && to > from => "trying a higher rate",
            _ => "the service limits the rate",
        };
        Self { name: name.into(), setting: Setting::Rate, from, to, reason: reason.into() }
    }

    pub(crate) fn from_controller(
        name: &str,
        setting: Setting,
        decision: flyball_pool::control::Change,
    ) -> Self {
        Self {
            name: name.into(),
            setting,
            from: decision.from,
            to: decision.to,
            reason: decision.reason.to_string(),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, reason, .. } = self;
        match self.setting {
            Setting::Concurrency => write!(formatter, "concurrency from {from} to {to}: {reason}"),
            Setting::Threads => write!(formatter, "threads from {from} to {to}: {reason}"),
            Setting::Queue if *to == 0 => write!(formatter, "no queue: {reason}"),
            Setting::Queue => write!(formatter, "a queue again: {reason}"),
            Setting::BatchSize => write!(formatter, "batch size from {from} to {to}: {reason}"),
            Setting::Rate if *to == 0 => write!(formatter, "no limit on the rate: {reason}"),
            Setting::Rate => write!(formatter, "about {to} calls a second: {reason}"),
        }
    }
}
