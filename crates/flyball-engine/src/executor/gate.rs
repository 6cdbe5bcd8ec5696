//! A semaphore in front of a pool whose queue is bounded.
//!
//! It never blocks: work that finds no permit is kept as a callback, or handed back.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

/// Bounds the messages that a pool runs or queues, for all steps and jobs that name it.
///
/// The pool's own bound will not do: a worker must never block on it, and it would count a thread as busy
/// while that thread reports its result and is given the next message.
pub struct PoolGate {
    permits: usize,
    rejects: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    taken: usize,
    rejected: u64,
    /// Bounded by the concurrency limits of the steps.
    waiting: VecDeque<Box<dyn FnOnce(PoolPermit) + Send>>,
}

/// One message's permit. Dropping it lets the next message in.
pub(crate) struct PoolPermit(Arc<PoolGate>);

impl PoolGate {
    /// When all `permits` are taken, a message waits for one, or fails if the gate `rejects`.
    pub fn new(permits: usize, rejects: bool) -> Arc<Self> {
        Arc::new(Self { permits, rejects, state: Mutex::default() })
    }

    /// The most messages that one step has to offer at once for the pool's rules to decide.
    pub(crate) fn useful_concurrency(&self) -> usize {
        self.permits.saturating_add(self.rejects.into())
    }

    pub(crate) fn rejected(&self) -> u64 {
        self.state.lock().rejected
    }

    /// Calls `start` once there is a permit for `work`, or hands `work` back.
    pub(crate) fn enter<W: Send + 'static>(
        self: &Arc<Self>,
        work: W,
        start: fn(W, PoolPermit),
    ) -> Result<(), W> {
        let mut state = self.state.lock();
        if state.taken < self.permits {
            state.taken += 1;
            drop(state);
            start(work, PoolPermit(self.clone()));
        } else if self.rejects {
            state.rejected += 1;
            return Err(work);
        } else {
            state.waiting.push_back(Box::new(move |permit| start(work, permit)));
        }
        Ok(())
    }
}

impl Drop for PoolPermit {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        let Some(start_next) = state.waiting.pop_front() else {
            state.taken -= 1;
            return;
        };
        drop(state);
        start_next(Self(self.0.clone()));
    }
}
