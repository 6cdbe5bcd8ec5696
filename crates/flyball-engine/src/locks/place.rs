//! How a run of inner steps gives its place to another while it waits for a lock or a permit.
//!
//! It leaves when all its claims that are granted only enclose ones that wait. Each of its calls has a claim for that reason.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use parking_lot::Mutex;

/// One of a limited number of places to run in.
pub trait Place: Send + Sync {
    /// Hears of the locks that its run asks for.
    fn note_locks(&self, names: &[Arc<str>]);

    /// Hears that a call of its run has found its service overloaded.
    fn note_overload(&self);

    /// Lets another have it, unless it has been left already.
    fn leave(&self);

    /// Asks for it back, unless it has not been left.
    fn request_return(&self);

    /// Ready once it is back.
    fn poll_return(&self, waker: &Waker) -> Poll<()>;
}

/// A place, and what the claims inside it are doing.
pub(super) struct Occupancy {
    pub place: Arc<dyn Place>,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    granted: usize,
    waiting: usize,
    /// The sum, over the claims that wait, of the claims around each.
    enclosing: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Absent,
    Waiting,
    Granted,
}

/// Asks for places back as soon as a lock is free, so that they do not go to new runs first.
pub(super) struct ReturnOnWake {
    pub places: Vec<Arc<dyn Place>>,
    pub waker: Waker,
}

impl Occupancy {
    pub fn new(place: Arc<dyn Place>) -> Self {
        Self { place, counts: Mutex::default() }
    }

    /// For a claim that has `depth` others between itself and the place.
    pub fn change(&self, from: Phase, to: Phase, depth: usize) {
        let mut counts = self.counts.lock();
        counts.granted += usize::from(to == Phase::Granted);
        counts.granted -= usize::from(from == Phase::Granted);
        if to == Phase::Waiting {
            counts.waiting += 1;
            counts.enclosing += depth;
        }
        if from == Phase::Waiting {
            counts.waiting -= 1;
            counts.enclosing -= depth;
        }
        if counts.waiting > 0 && counts.granted <= counts.enclosing && to != Phase::Granted {
            self.place.leave();
        } else {
            self.place.request_return();
        }
    }
}

impl Wake for ReturnOnWake {
    fn wake(self: Arc<Self>) {
        self.places.iter().for_each(|place| place.request_return());
        self.waker.wake_by_ref();
    }
}
