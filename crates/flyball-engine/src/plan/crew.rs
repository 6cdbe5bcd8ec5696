//! Who runs a queued port, and how many of its assignments at once.

use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::level::Level;
use crate::stage::{Action, Entry};
use crate::{Concurrency, Executor, GENERAL_POOL, Model, PoolChoice, Runtime, Threading, WaitKind};

/// A timer costs nothing to overlap, so this only has to bound memory.
const MAX_TIMERS: usize = 10_000;

const MAX_UNITS: usize = 1000;

/// How a step asks for its input port to be run.
#[derive(Clone)]
pub(super) struct Wishes {
    pub model: Model,
    pub queue: Option<NonZeroUsize>,
    pub concurrency: Concurrency,
    pub ordered: bool,
    pub pool: Option<PoolChoice>,
    /// Inside another step: the pool that units are run on, in place of `general`.
    pub home: Option<Arc<dyn Executor>>,
    pub has_locks: bool,
    /// Whether its level is taken together with its locks, or is shared by all units.
    pub has_places: bool,
}

pub(super) struct Crew {
    /// None stands for the threads that ran the step upstream.
    pub executor: Option<Arc<dyn Executor>>,
    pub entry: Option<Entry>,
    pub level: Arc<Level>,
    pub occupies_thread: bool,
    /// Whether the runtime may take its queue away and give it back.
    pub is_elastic: bool,
}

impl Wishes {
    /// `concurrency` for a step that does not say.
    pub fn usual_concurrency(model: Model, wait: Option<WaitKind>) -> Concurrency {
        let keeps_turns = wait.is_some_and(|wait| wait == WaitKind::Turn || wait.has_effects());
        if model == Model::Dynamic && !keeps_turns {
            Concurrency::Auto
        } else {
            Concurrency::Max(NonZeroUsize::MIN)
        }
    }

    /// The pool for the steps inside a step, if they do not run on its own threads.
    pub fn inner_pool(
        &self,
        wait: Option<WaitKind>,
        threading: &Threading,
        runtime: &dyn Runtime,
    ) -> Option<Arc<dyn Executor>> {
        let Some(WaitKind::Steps { spreads, .. }) = wait else { return None };
        let name = self.pool.as_ref().map(|pool| pool.name.as_str()).or(spreads.then_some(GENERAL_POOL))?;
        Some(runtime.pool(name, threading.threads).executor)
    }

    pub fn crew(
        &self,
        action: &Action,
        threading: &Threading,
        runtime: &dyn Runtime,
        own_thread: impl FnOnce() -> Arc<dyn Executor>,
    ) -> Crew {
        let (mut entry, mut is_elastic) = (None, false);
        let wait = action.wait();
        let inner_pool = self.inner_pool(wait, threading, runtime);
        // A step with steps inside only directs them, which it must be able to do while they fill their pool.
        let own_pool = self.pool.as_ref().filter(|_| inner_pool.is_none());
        let executor = match (own_pool, self.queue, self.model) {
            (Some(PoolChoice { name, rank }), ..) => {
                let pool = runtime.pool(name, threading.threads);
                // Half of a source or sink could not fail a message by the step's `error` port.
                let gate = pool.gate.filter(|_| matches!(action, Action::Transform(_) | Action::Wait(_)));
                entry = gate.map(|gate| Entry { pool: name.clone(), gate, rank: rank.clone() });
                Some(pool.executor)
            }
            (_, Some(_), _) | (.., Model::Dedicated) => Some(own_thread()),
            (.., Model::Manual) => None,
            _ if self.home.is_some() => None,
            _ => {
                is_elastic = threading.elastic;
                Some(runtime.pool(GENERAL_POOL, threading.threads).executor)
            }
        };
        let occupies_thread = self.pool.is_some() && action.is_call();
        let needs_thread = wait.is_none() || occupies_thread;
        let threads = executor.as_ref().or(self.home.as_ref().filter(|_| self.model == Model::Dynamic));
        let fixed = |level| Level::fixed(level, threads);
        let level = match (self.concurrency, &entry, threads) {
            (Concurrency::Max(most), None, Some(pool)) if wait.is_none() => {
                Level::of_pool(pool, 0, most.get())
            }
            (_, _, None) if wait.is_none() => fixed(1),
            (Concurrency::Max(most), ..) => fixed(most.get()),
            (Concurrency::Auto, Some(entry), _) if needs_thread => fixed(entry.gate.level()),
            // A pool that sizes itself has to see that work is waiting.
            (Concurrency::Auto, _, Some(pool)) if needs_thread => {
                Level::of_pool(pool, self.pool.iter().count(), usize::MAX)
            }
            (Concurrency::Auto, ..) => match wait {
                _ if !threading.elastic => fixed(threading.threads),
                Some(WaitKind::Call { most, .. }) => Level::tuned(most, runtime.now(), threads),
                Some(WaitKind::Steps { .. }) => match &inner_pool {
                    Some(pool) => Level::of_pool(pool, 0, usize::MAX),
                    None => Level::tuned(MAX_UNITS, runtime.now(), threads),
                },
                _ => fixed(MAX_TIMERS),
            },
        };
        Crew { executor, entry, level, occupies_thread, is_elastic }
    }
}
