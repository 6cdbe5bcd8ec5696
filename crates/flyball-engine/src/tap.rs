//! Samples of what a step sends. A step takes only those that a reader has asked for, so a slow reader costs it nothing.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use flyball_json::Value;
use parking_lot::Mutex;

use crate::tally::Tally;
use crate::{Message, Origin};

/// The most that a tap takes in one burst.
const MAX_SAMPLES: usize = 200;
/// A tap takes no more once those that wait weigh this much.
const MAX_BYTES: usize = 4 << 20;

/// Listens to one step until it is dropped.
pub struct Tap {
    step: Arc<Tally>,
    cup: Arc<Mutex<Cup>>,
}

#[derive(Default)]
struct Cup {
    samples: Vec<Value>,
    bytes: usize,
    wanted: usize,
}

/// The taps on one step.
#[derive(Default)]
pub(crate) struct Taps {
    is_wanted: AtomicBool,
    cups: Mutex<Vec<Weak<Mutex<Cup>>>>,
}

impl Tap {
    pub(crate) fn open(step: Arc<Tally>) -> Self {
        let tap = Self { step, cup: Arc::default() };
        let mut cups = tap.step.taps.cups.lock();
        cups.retain(|cup| cup.strong_count() > 0);
        cups.push(Arc::downgrade(&tap.cup));
        drop(cups);
        tap.take(MAX_SAMPLES);
        tap
    }

    /// The samples since the last call. The step may then give `more`, besides those that it has not used up.
    pub fn take(&self, more: usize) -> Vec<Value> {
        let _cups = self.step.taps.cups.lock();
        let mut cup = self.cup.lock();
        (cup.wanted, cup.bytes) = ((cup.wanted + more).min(MAX_SAMPLES), 0);
        self.step.taps.is_wanted.store(true, Relaxed);
        std::mem::take(&mut cup.samples)
    }
}

impl Taps {
    #[inline]
    pub fn is_wanted(&self) -> bool {
        self.is_wanted.load(Relaxed)
    }

    /// Says whether any tap wants more.
    #[cold]
    pub fn offer(&self, message: &Message, origin: &dyn Origin) -> bool {
        let (sample, cups) = (message.whole(origin), self.cups.lock());
        let mut is_wanted = false;
        for cup in cups.iter().filter_map(Weak::upgrade) {
            let mut cup = cup.lock();
            if cup.has_room() {
                (cup.wanted, cup.bytes) = (cup.wanted - 1, cup.bytes + sample.weight(MAX_BYTES));
                cup.samples.push(Value::clone(&sample));
            }
            is_wanted |= cup.has_room();
        }
        self.is_wanted.store(is_wanted, Relaxed);
        is_wanted
    }
}

impl Cup {
    fn has_room(&self) -> bool {
        self.wanted > 0 && self.bytes < MAX_BYTES
    }
}
