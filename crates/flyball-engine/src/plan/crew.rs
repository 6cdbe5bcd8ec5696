//! Who runs a queued port, and how many of its assignments at once.

use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::level::Level;
use crate::stage::{Action, Entry};
use crate::{Concurrency, Executor, GENERAL_POOL, Model, PoolChoice, Runtime, Threading, Wait};

/// A timer costs nothing to overlap, so this only has to bound memory.
const MOST_TIMERS: usize = 10_000;

/// How a step asks for its input port to be run.
pub(super) struct Wishes {
    pub model: Model,
    pub queue: Option<NonZeroUsize>,
    pub concurrency: Concurrency,
    pub ordered: bool,
    pub pool: Option<PoolChoice>,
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
    pub fn usual_concurrency(model: Model, wait: Option<Wait>) -> Concurrency {
        let keeps_turns = matches!(wait, Some(Wait::Turn | Wait::Call { has_effects: true, .. }));
        if model == Model::Dynamic && !keeps_turns {
            Concurrency::Auto
        } else {
            Concurrency::Most(NonZeroUsize::MIN)
        }
    }

    pub fn crew(
        &self,
        action: &Action,
        threading: &Threading,
        runtime: &dyn Runtime,
        own_thread: impl FnOnce() -> Arc<dyn Executor>,
    ) -> Crew {
        let (mut entry, mut is_elastic) = (None, false);
        let executor = match (&self.pool, self.queue, self.model) {
            (Some(PoolChoice { name, rank }), ..) => {
                let pool = runtime.pool(name, threading.threads);
                // Half of a source or sink could not fail a message by the step's `error` port.
                let gate = pool.gate.filter(|_| matches!(action, Action::Transform(_) | Action::Wait(_)));
                entry = gate.map(|gate| Entry { pool: name.clone(), gate, rank: rank.clone() });
                Some(pool.executor)
            }
            (_, Some(_), _) | (.., Model::Dedicated) => Some(own_thread()),
            (.., Model::Manual) => None,
            _ => {
                is_elastic = threading.elastic;
                Some(runtime.pool(GENERAL_POOL, threading.threads).executor)
            }
        };
        let wait = if let Action::Wait(waiter) = action { Some(waiter.wait()) } else { None };
        let occupies_thread = self.pool.is_some() && matches!(wait, Some(Wait::Call { .. }));
        let needs_thread = wait.is_none() || occupies_thread;
        let fixed = |level| Level::fixed(level, executor.as_ref());
        let level = match (self.concurrency, &entry, &executor) {
            (Concurrency::Most(most), None, Some(pool)) if wait.is_none() => {
                Level::of_pool(pool, 0, most.get())
            }
            (_, _, None) if wait.is_none() => fixed(1),
            (Concurrency::Most(most), ..) => fixed(most.get()),
            (Concurrency::Auto, Some(entry), _) if needs_thread => fixed(entry.gate.level()),
            // A pool that sizes itself has to see that work is waiting.
            (Concurrency::Auto, _, Some(pool)) if needs_thread => {
                Level::of_pool(pool, self.pool.iter().count(), usize::MAX)
            }
            (Concurrency::Auto, ..) => match wait {
                _ if !threading.elastic => fixed(threading.threads),
                Some(Wait::Call { most, .. }) => Level::tuned(most, runtime.now(), executor.as_ref()),
                _ => fixed(MOST_TIMERS),
            },
        };
        Crew { executor, entry, level, occupies_thread, is_elastic }
    }
}
