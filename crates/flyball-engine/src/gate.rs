use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

/// Bounds the messages that a pool runs or queues, for all steps and jobs that name it.
///
/// The pool's own bound will not do: a worker must never block on it, and it would count a thread as busy
/// while that thread hands in its result and is given the next message.
pub struct Gate {
    places: usize,
    rejects: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    taken: usize,
    rejected: u64,
    /// Bounded by the levels of the steps.
    line: VecDeque<Box<dyn FnOnce(Place) + Send>>,
}

/// One message's place. Dropping it lets the next one in.
pub(crate) struct Place(Arc<Gate>);

impl Gate {
    /// When all `places` are taken, a message waits its turn, or fails if the gate `rejects`.
    pub fn new(places: usize, rejects: bool) -> Arc<Self> {
        Arc::new(Self { places, rejects, state: Mutex::default() })
    }

    /// The most messages that one step has to offer at once for the pool's rules to decide.
    pub(crate) fn level(&self) -> usize {
        self.places.saturating_add(self.rejects.into())
    }

    pub(crate) fn rejected(&self) -> u64 {
        self.state.lock().rejected
    }

    /// Calls `start` once there is a place for `work`, or hands `work` back.
    pub(crate) fn enter<W: Send + 'static>(self: &Arc<Self>, work: W, start: fn(W, Place)) -> Result<(), W> {
        let mut state = self.state.lock();
        if state.taken < self.places {
            state.taken += 1;
            drop(state);
            start(work, Place(self.clone()));
        } else if self.rejects {
            state.rejected += 1;
            return Err(work);
        } else {
            state.line.push_back(Box::new(move |place| start(work, place)));
        }
        Ok(())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        let next = state.line.pop_front();
        state.taken -= usize::from(next.is_none());
        drop(state);
        next.into_iter().for_each(|start| start(Self(self.0.clone())));
    }
}
