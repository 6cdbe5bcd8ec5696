//! The messages that a source has had from a server that numbers them, such as JetStream.
//!
//! They are acknowledged after the checkpoint that has them. A crash in between makes the server deliver them again, and
//! this tells that they are repeats. So such a source can go back to a checkpoint, if no other process shares its messages.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

use crate::state::{StateHandle, from_row, to_row};

const ROW: &str = "receipts";
/// A server that crashes may lose acknowledgements, so this many ranges are kept even if it has them.
const KEPT_RANGES: usize = 64;
const MADE_TOLERANCE_MICROS: u64 = 5_000_000;

/// Where a message stands among those of its server.
#[derive(Clone)]
pub struct Sequence {
    /// Ends with its number. Those before that are of messages that this source never gets.
    pub numbers: Range<u64>,
    /// When the server has stored it, on any scale.
    pub time: u64,
}

/// Those of one source. They are kept only in a run that goes back to checkpoints.
pub struct Receipts {
    state: StateHandle,
    /// None until it is first needed.
    stored: Arc<Mutex<Option<StoredReceipts>>>,
}

/// The stored format, in the row `receipts`.
#[derive(Default, Serialize, Deserialize)]
struct StoredReceipts {
    subscription: String,
    made_micros: i64,
    numbers: RangeSet<u64>,
    latest_time: u64,
    /// Whether another process has had messages of the subscription.
    is_shared: bool,
}

impl Receipts {
    /// Keeps them in `state`.
    pub fn new(state: StateHandle) -> Arc<Self> {
        let stored = Arc::<Mutex<Option<StoredReceipts>>>::default();
        let shared = stored.clone();
        state.on_barrier(move |state| {
            if let Some(stored) = &*shared.lock() {
                state.put(ROW.into(), &to_row(stored));
            }
        });
        Arc::new(Self { state, stored })
    }

    /// Forgets them all if the server's subscription has been made anew, since it is then meant to deliver its messages
    /// again. A server may report a slightly other time of its making after a restart, or from another node.
    pub fn follow(&self, subscription: &str, made_micros: i64, has_delivered: bool) {
        self.with(|stored| {
            let tolerance = if has_delivered { MADE_TOLERANCE_MICROS } else { 0 };
            if stored.subscription != subscription || stored.made_micros.abs_diff(made_micros) > tolerance {
                *stored = StoredReceipts { subscription: subscription.into(), ..StoredReceipts::default() };
            }
            stored.made_micros = made_micros;
        });
    }

    /// Says that another process has had some of the messages.
    pub fn note_sharing(&self) {
        self.with(|stored| stored.is_shared = true);
    }

    /// Those of `numbers` that have not entered the flow. None unless it has had messages, and no other process any.
    pub fn missing(&self, numbers: Range<u64>) -> Option<Vec<Range<u64>>> {
        let is_alone = |stored: &StoredReceipts| !stored.is_shared && !stored.numbers.is_empty();
        self.with(|stored| is_alone(stored).then(|| stored.numbers.gaps(&numbers).collect()))?
    }

    /// Says that the server has the acknowledgements of all messages up to this number.
    pub fn confirm(&self, number: u64) {
        self.with(|stored| {
            let mut confirmed = stored.numbers.iter().rev().filter(|range| range.end <= number);
            if let Some(end) = confirmed.nth(KEPT_RANGES).map(|range| range.end) {
                stored.numbers.remove(0..end);
            }
        });
    }

    pub(super) fn are_kept(&self) -> bool {
        self.state.run().rewinds()
    }

    /// Whether the message with this sequence has entered the flow before.
    pub(super) fn is_repeat(&self, sequence: &Sequence) -> bool {
        let is_repeat = |stored: &mut StoredReceipts| {
            sequence.time <= stored.latest_time && stored.numbers.contains(&(sequence.numbers.end - 1))
        };
        self.with(is_repeat).unwrap_or(false)
    }

    pub(super) fn add(&self, sequences: impl Iterator<Item = Sequence>) {
        self.with(|stored| {
            for Sequence { numbers, time } in sequences {
                // A server that has lost its latest messages gives their numbers to new ones.
                if time > stored.latest_time
                    && stored.numbers.last().is_some_and(|last| last.end > numbers.start)
                {
                    stored.numbers.remove(numbers.start..u64::MAX);
                }
                stored.latest_time = stored.latest_time.max(time);
                stored.numbers.insert(numbers);
            }
        });
    }

    /// Without a row that can be read, messages only come twice.
    fn with<T>(&self, action: impl FnOnce(&mut StoredReceipts) -> T) -> Option<T> {
        let restore = || self.state.take_saved().get(ROW).and_then(from_row).unwrap_or_default();
        self.are_kept().then(|| action(self.stored.lock().get_or_insert_with(restore)))
    }
}
