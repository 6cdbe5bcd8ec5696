//! The rules for how many threads a pool has. They are pure: no clock, no threads.

use std::num::NonZero;
use std::time::Duration;

use crate::BuildError;

/// How long an idle thread of an `auto` pool waits before it asks whether it is worth keeping.
const AUTO_KEEP_ALIVE: Duration = Duration::from_millis(250);

/// How many threads a pool has. Under every rule, a thread starts only when a task needs one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Size(Rule);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Rule {
    #[default]
    Auto,
    AutoUpTo(usize),
    Fixed(usize),
    Elastic {
        core: usize,
        max: usize,
        keep_alive: Duration,
    },
}

impl Size {
    /// One thread for each CPU while tasks compute, and while they block, as many as the
    /// [controller](crate::control) finds best, up to 512. The CPU count respects affinity and cgroup quotas.
    /// The [sizing model](crate::sizing), fed with the pool's recent demand, decides how many idle threads to
    /// keep. This is the default.
    pub const fn auto() -> Self {
        Self(Rule::Auto)
    }

    /// Up to `threads` threads, with idle ones kept as under [`auto`](Self::auto). What a pool has learnt of
    /// its demand survives a [`resize`](crate::Pool::resize) between these two rules, so the owner can move
    /// the limit.
    pub const fn auto_up_to(threads: usize) -> Self {
        Self(Rule::AutoUpTo(threads))
    }

    /// Up to `threads` threads, which stay until the pool is shut down.
    pub const fn fixed(threads: usize) -> Self {
        Self(Rule::Fixed(threads))
    }

    /// The classic rules: up to `core` threads, then tasks queue, and with the queue full, up to `max`
    /// threads. Those above `core` retire once they have been idle for `keep_alive`.
    pub const fn elastic(core: usize, max: usize, keep_alive: Duration) -> Self {
        Self(Rule::Elastic { core, max, keep_alive })
    }

    pub(crate) fn limits(self) -> Result<Limits, BuildError> {
        let (core, max, keep, keep_alive) = match self.0 {
            Rule::Auto => {
                let cpus = std::thread::available_parallelism().map_or(1, NonZero::get);
                (cpus, cpus, 1, AUTO_KEEP_ALIVE)
            }
            Rule::AutoUpTo(threads) => (threads, threads, 1, AUTO_KEEP_ALIVE),
            Rule::Fixed(threads) => (threads, threads, threads, Duration::ZERO),
            Rule::Elastic { core, max, keep_alive } => (core, max, core, keep_alive),
        };
        if core > max {
            Err(BuildError::CoreAboveMax { core, max })
        } else if max == 0 {
            Err(BuildError::NoThreads)
        } else {
            let auto = matches!(self.0, Rule::Auto | Rule::AutoUpTo(_));
            Ok(Limits { core: core.max(1), max, keep, keep_alive, auto, tuned: self.0 == Rule::Auto })
        }
    }
}

/// A checked [`Size`], in the same terms for every rule.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    /// Below this many threads, a task that finds none free starts one.
    pub core: usize,
    pub max: usize,
    /// This many threads never retire.
    pub keep: usize,
    pub keep_alive: Duration,
    /// Whether the sizing model picks the idle threads to keep.
    pub auto: bool,
    /// Whether the pool moves `core` and `max` by itself.
    pub tuned: bool,
}

impl Limits {
    /// Whether a task that finds all of `threads` busy may start another.
    pub fn may_add_thread(&self, threads: usize, queue_overflows: bool) -> bool {
        threads < if queue_overflows { self.max } else { self.core }
    }
}
