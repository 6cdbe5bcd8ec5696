use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::handover::Handover;
use crate::level::Level;
use crate::pace::Pace;
use crate::tally::Tally;
use crate::{Demand, Encoder, Gate, Rank, Source, Transform, Waiter, Writer};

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
    /// The most assignments in progress at once. An inline stage shares its caller's.
    pub level: Arc<Level>,
    pub entry: Option<Entry>,
    /// Present if the runtime may take its queue away and give it back.
    pub handover: Option<Handover>,
    pub occupies_thread: bool,
    /// Whether the messages that come here can be had again and have been in no call, so that a job which
    /// is told to stop need not start on them.
    pub may_shed: bool,
}

impl Stage {
    pub fn new(step: Arc<Tally>, action: Action, placement: Placement, level: Arc<Level>) -> Self {
        let (readers, pace) = (vec![Vec::new(); 2], Pace::new());
        Self {
            step,
            action,
            readers,
            placement,
            pace,
            level,
            entry: None,
            handover: None,
            occupies_thread: false,
            may_shed: true,
        }
    }

    /// Whether each assignment is one message, which may stay for long.
    pub fn takes_one_at_a_time(&self) -> bool {
        self.entry.is_some() || matches!(self.action, Action::Wait(_))
    }
}

/// A queued stage and the inline stages that it calls.
pub(crate) fn called_by(station: StageId, stages: &[Stage]) -> BTreeSet<StageId> {
    let (mut called, mut unvisited) = (BTreeSet::from([station]), vec![station]);
    while let Some(caller) = unvisited.pop() {
        let is_inline = |&&reader: &&StageId| matches!(stages[reader].placement, Placement::Inline { .. });
        unvisited.extend(
            stages[caller]
                .readers
                .iter()
                .flatten()
                .filter(is_inline)
                .filter(|&&reader| called.insert(reader)),
        );
    }
    called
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
    /// The most messages in the queue.
    pub capacity: usize,
    pub ordered: bool,
}

/// The way into a pool that has rules for its queue.
pub(crate) struct Entry {
    pub pool: String,
    pub gate: Arc<Gate>,
    pub rank: Option<Arc<dyn Rank>>,
}
