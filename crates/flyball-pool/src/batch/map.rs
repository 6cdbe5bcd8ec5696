//! The parallel map, which runs batches on a pool and joins their results in order.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use super::{Batching, Splitter};
use crate::{Pool, Scope};

struct Mapping<'a, T, R, F> {
    tasks: &'a [T],
    work: F,
    has_panicked: AtomicBool,
    state: Mutex<State<R>>,
}

struct State<R> {
    splitter: Splitter,
    /// Each batch's first task and its results.
    results: Vec<(usize, Vec<R>)>,
}

impl Pool {
    /// Calls `work` for each task on the pool's threads, in batches that size themselves, and gives the
    /// results in order.
    ///
    /// ```
    /// # let pool = flyball_pool::Pool::builder().build()?.start();
    /// assert_eq!(pool.map(&["to", "be", "priced"], |word| word.len()), [2, 2, 6]);
    /// # Ok::<(), flyball_pool::BuildError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// Like [`map_batches`](Self::map_batches).
    pub fn map<T: Sync, R: Send>(&self, tasks: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        self.map_batches(tasks, Batching::auto(), |batch| batch.iter().map(&work).collect())
    }

    /// Calls `work` for each batch of `tasks`, and joins what it gives in order. Each batch queues behind the
    /// pool's other work. Calls nest as [`scope`](Self::scope)s do.
    ///
    /// ```
    /// use flyball_pool::batch::Batching;
    ///
    /// let pool = flyball_pool::Pool::builder().threads(3).build()?.start();
    /// let sizes = pool.map_batches(&[(); 10], Batching::queue(), |batch| vec![batch.len()]);
    /// assert_eq!(sizes, [4, 3, 3]);
    /// # Ok::<(), flyball_pool::BuildError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `work` does. No further batch starts, and those that are running end first.
    pub fn map_batches<T: Sync, R: Send>(
        &self,
        tasks: &[T],
        batching: Batching,
        work: impl Fn(&[T]) -> Vec<R> + Sync,
    ) -> Vec<R> {
        let splitter = batching.split(tasks.len(), self.threads());
        if splitter.in_caller() {
            return splitter.flat_map(|batch| work(&tasks[batch])).collect();
        }
        let state = Mutex::new(State { splitter, results: Vec::new() });
        let mapping = Mapping { tasks, work, has_panicked: false.into(), state };
        self.scope(|scope| {
            for _ in 0..self.threads().min(tasks.len()) {
                mapping.queue_batch(scope);
            }
        });
        let mut results = mapping.state.into_inner().unwrap_or_else(PoisonError::into_inner).results;
        results.sort_unstable_by_key(|&(first, _)| first);
        let mut joined = Vec::with_capacity(results.iter().map(|(_, batch)| batch.len()).sum());
        for (_, batch) in results {
            joined.extend(batch);
        }
        joined
    }
}

impl<T: Sync, R: Send, F: Fn(&[T]) -> Vec<R> + Sync> Mapping<'_, T, R, F> {
    /// The batch is cut only when a thread starts on it, so a thread that is busy elsewhere holds none up.
    fn queue_batch<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        scope.spawn(move || {
            let state = || self.state.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(batch) = state().splitter.next() else { return };
            if self.has_panicked.load(Relaxed) {
                return;
            }
            let started = Instant::now();
            let results =
                crate::unwind::catch(|| (self.work)(&self.tasks[batch.clone()])).unwrap_or_else(|panic| {
                    self.has_panicked.store(true, Relaxed);
                    std::panic::resume_unwind(panic)
                });
            let elapsed = started.elapsed();
            let mut state = state();
            state.splitter.finished(batch.len(), elapsed);
            state.results.push((batch.start, results));
            drop(state);
            self.queue_batch(scope);
        });
    }
}
