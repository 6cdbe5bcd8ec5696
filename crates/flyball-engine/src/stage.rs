use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::handover::Handover;
use crate::level::Level;
use crate::pace::Pace;
use crate::plan::Plan;
use crate::tally::Tally;
use crate::{
    AsyncOperator, BatchWriter, Encoder, Executor, Gate, LockNames, Permits, Rank, Source, SourceProjection,
    StatefulOperator, Transform, WaitKind, Writer,
};

/// A position in a job's stages. Messages only move to higher ones.
pub(crate) type StageId = usize;

/// A position in a job's executors.
pub(crate) type ExecutorId = usize;

/// Stands for the threads that a unit has been given.
pub(crate) const CALLER: ExecutorId = usize::MAX;

/// The port from a split straight to its join.
pub(crate) const HEAD_PORT: usize = 1;

/// The most bytes of results that a join or a unit keeps for one message.
pub(crate) const MAX_GATHERED: usize = 1 << 30;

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
    pub is_shared_source: bool,
    pub locks: Option<Box<dyn LockNames>>,
    /// Present if `level` is taken together with the locks, or is shared by all units.
    pub places: Option<Arc<Permits>>,
    pub inside: Option<Arc<Inside>>,
    /// Its own id, if it is a split that has a join.
    pub split: Option<StageId>,
    /// False for the half of a join that only waits.
    pub is_counted: bool,
}

/// The steps inside a step.
pub(crate) struct Inside {
    pub plan: Plan,
    /// None stands for the threads of the step itself.
    pub pool: Option<Arc<dyn Executor>>,
    pub is_pool_named: bool,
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
            is_shared_source: false,
            locks: None,
            places: None,
            inside: None,
            split: None,
            is_counted: true,
        }
    }

    /// Whether each assignment is one message, which may stay for long.
    pub fn takes_one_at_a_time(&self) -> bool {
        self.entry.is_some() || self.locks.is_some() || matches!(self.action, Action::Wait(_))
    }

    /// Whether it is a keeper that has something to release.
    pub fn is_due(&self) -> bool {
        matches!(&self.action, Action::Keep { keeper, .. } if keeper.try_lock().is_some_and(|keeper| keeper.is_due()))
    }

    /// Whether messages are admitted past its level, so that one whose locks are free can go first.
    pub fn looks_ahead(&self) -> bool {
        self.places.is_some() && self.takes_one_at_a_time()
    }
}

/// These stages and all that are inside them.
pub(crate) fn with_inner(stages: &[Stage]) -> Vec<&Stage> {
    let inner =
        stages.iter().flat_map(|stage| &stage.inside).flat_map(|inside| with_inner(&inside.plan.stages));
    stages.iter().chain(inner).collect()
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
    Pull(Mutex<Box<dyn Source>>, SourceProjection),
    Decode,
    Transform(Box<dyn Transform>),
    Wait(Box<dyn AsyncOperator>),
    Keep {
        keeper: Mutex<Box<dyn StatefulOperator>>,
        is_inner: bool,
    },
    Encode(Box<dyn Encoder>),
    /// The writer is taken out when the job ends. `first` says that no encoder comes before it.
    Write {
        writer: Mutex<Option<SinkWriter>>,
        first: bool,
        /// All units write to it, so it is the job that finishes it.
        is_inner: bool,
        appetite: usize,
    },
    /// Keeps the results of a unit.
    Gather,
}

/// The writer of either kind of sink.
pub(crate) enum SinkWriter {
    Stream(Box<dyn Writer>),
    Batch(Box<dyn BatchWriter>),
}

impl SinkWriter {
    /// None for a batch writer, which holds nothing back and so has nothing to finish, save or commit.
    pub fn as_stream(&mut self) -> Option<&mut dyn Writer> {
        match self {
            Self::Stream(writer) => Some(&mut **writer),
            Self::Batch(_) => None,
        }
    }
}

impl Action {
    /// Whether this only computes, and so can be part of a chain of plain calls.
    pub fn computes(&self) -> bool {
        matches!(self, Self::Decode | Self::Transform(_) | Self::Encode(_))
    }

    pub fn wait(&self) -> Option<WaitKind> {
        if let Self::Wait(waiter) = self { Some(waiter.wait()) } else { None }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.wait(), Some(WaitKind::Call { .. }))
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
