use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::pace::Pace;
use crate::{Demand, Encoder, Source, Transform, Waiter, Writer};

/// A position in a job's stages. Messages only move to higher ones.
pub(crate) type StageId = usize;

/// A position in a job's executors.
pub(crate) type ExecutorId = usize;

/// The unit that is placed on a thread. Most steps are one stage; a source or sink is two, so that its
/// I/O stays apart from its computing.
pub(crate) struct Stage {
    pub step: Arc<Tally>,
    pub action: Action,
    /// The stages that read each port. The last port is `error`.
    pub readers: Vec<Vec<StageId>>,
    pub placement: Placement,
    pub pace: Pace,
}

pub(crate) enum Action {
    Pull(Mutex<Box<dyn Source>>, Demand),
    Decode,
    Transform(Box<dyn Transform>),
    Wait(Box<dyn Waiter>),
    Encode(Box<dyn Encoder>),
    /// The writer is taken out when the job ends. `first` says that no encoder comes before it.
    Write {
        writer: Mutex<Option<Box<dyn Writer>>>,
        first: bool,
    },
}

impl Action {
    /// Whether this only computes, and so can be part of a chain of plain calls.
    pub fn computes(&self) -> bool {
        matches!(self, Self::Decode | Self::Transform(_) | Self::Encode(_))
    }
}

pub(crate) enum Placement {
    /// A plain call from the stage upstream. With a gate, one thread at a time.
    Inline { gate: Option<Mutex<()>> },
    /// Behind a queue.
    Queued(Staffing),
}

/// Who works off a queue, and how.
#[derive(Clone, Copy)]
pub(crate) struct Staffing {
    /// None stands for the threads that ran the step upstream.
    pub executor: Option<ExecutorId>,
    /// For an I/O thread that starts messages off: the threads that count as having run it.
    pub stands_for: Option<ExecutorId>,
    /// The most assignments in progress at once.
    pub level: usize,
    /// The most messages in the queue.
    pub capacity: usize,
    pub ordered: bool,
}

/// A step's name and counters, shared by its stages.
#[derive(Default)]
pub(crate) struct Tally {
    pub name: String,
    pub received: AtomicU64,
    pub sent: AtomicU64,
    pub failed: AtomicU64,
    pub in_progress: AtomicUsize,
    pub peak: AtomicUsize,
}

impl Tally {
    pub fn enter(&self) {
        self.peak.fetch_max(self.in_progress.fetch_add(1, Relaxed) + 1, Relaxed);
    }

    pub fn leave(&self, messages: usize) {
        self.in_progress.fetch_sub(1, Relaxed);
        self.received.fetch_add(messages as u64, Relaxed);
    }
}
