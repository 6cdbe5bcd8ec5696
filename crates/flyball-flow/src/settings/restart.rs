//! The key `restart`.

use std::time::Duration;

use flyball_component::retry::Retry;
use flyball_component::settings;
use flyball_yaml::{ConfigError, Expand, Node};
use serde::Deserialize;

const DEFAULT_DELAY: Duration = Duration::from_secs(1);
const DEFAULT_MAX_DELAY: Duration = Duration::from_secs(30);

/// Whether and when a server starts a job again that has failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Restart {
    /// The most restarts in a row.
    pub attempts: u32,
    /// The first wait. Each is about twice the last.
    pub delay: Duration,
    /// The longest wait.
    pub max_delay: Duration,
}

#[derive(Deserialize)]
struct RestartSettings {
    attempts: Option<u32>,
    delay: Option<settings::Duration>,
    max_delay: Option<settings::Duration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum RestartWord {
    Never,
    Always,
}

impl Restart {
    /// It never gives up.
    pub const ALWAYS: Self = Self { attempts: u32::MAX, delay: DEFAULT_DELAY, max_delay: DEFAULT_MAX_DELAY };
    /// A failure is final.
    pub const NEVER: Self = Self { attempts: 0, ..Self::ALWAYS };

    pub(crate) fn read(node: &Node, expand: &dyn Expand) -> Result<Self, ConfigError> {
        if node.entries().is_none() {
            return Ok(match node.read("`restart`", expand)? {
                RestartWord::Never => Self::NEVER,
                RestartWord::Always => Self::ALWAYS,
            });
        }
        let RestartSettings { attempts, delay, max_delay } = node.read("`restart`", expand)?;
        let delay = delay.map_or(DEFAULT_DELAY, |delay| delay.0);
        let max_delay = max_delay.map_or(DEFAULT_MAX_DELAY.max(delay), |delay| delay.0);
        Ok(Self { attempts: attempts.unwrap_or(u32::MAX), delay, max_delay })
    }

    /// The wait before the next start, if there is to be one after this many failures in a row.
    pub fn pause_after(&self, failures: u32) -> Option<Duration> {
        Retry::new(self.attempts.saturating_add(1), self.delay, self.max_delay).pause_after(failures)
    }
}
