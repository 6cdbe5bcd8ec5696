//! The branches of an instance, and the tasks in progress on them. `stored` has the form in which they are kept.

use std::collections::BTreeMap;

use flyball_json::Array;

use super::data::Data;
use crate::Time;
use crate::definition::{TaskId, Then};

/// Branches are numbered as they start, and the workflow's own is 0.
pub(super) type BranchId = u64;

pub(super) struct Branch {
    /// The branch whose fork has started it, and its position there.
    pub parent: Option<(BranchId, usize)>,
    /// The tasks in progress, outermost first.
    pub frames: Vec<Frame>,
    pub next: Next,
}

pub(super) struct Frame {
    pub task: TaskId,
    /// Tells this visit of the task from all others, but not from a retry of itself.
    pub key: u64,
    /// How many tasks it has entered, or in a workflow with undos also jumped over.
    pub entered: u64,
    pub started: Time,
    pub raw_input: Data,
    pub transformed_input: Option<Data>,
    pub timeout: Option<Timeout>,
    pub progress: Progress,
}

#[derive(Clone, Copy)]
pub(super) struct Timeout {
    pub at: Time,
    pub length: Time,
}

pub(super) enum Progress {
    None,
    Do(usize),
    For {
        items: Data,
        index: usize,
    },
    Fork {
        outputs: Vec<Option<Data>>,
        unfinished: usize,
        /// If the journal has this fork, the positions of the outputs that it lacks.
        unsaved: Option<Vec<usize>>,
    },
    Try {
        retries: u32,
    },
    Caught(Data),
    Listen(Box<Listening>),
    /// A `try` before its `catch`, the whole workflow before its end, or an extra frame of a task that finishes the
    /// undos that it has cancelled.
    Undoing {
        /// The error for the `catch`.
        caught: Option<Data>,
        /// The key of the entry whose undo is in progress.
        current: Option<u64>,
    },
}

pub(super) struct Listening {
    pub to: StrategyProgress,
    pub until: Option<StrategyProgress>,
    /// Events up to this number have been taken or found not to match.
    pub cursor: u64,
    pub count: usize,
    /// The event that `foreach` is at.
    pub item: Option<Data>,
    /// What has been read of each event, if that is needed.
    pub events: Vec<Data>,
    /// What `foreach` has made of each.
    pub outputs: Vec<Data>,
    /// The first so many of `events`, as `until` has last seen them.
    pub event_list: Array,
    /// If the journal has this task, how many of `events` and of `outputs` it has.
    pub saved: Option<(usize, usize)>,
}

/// How far one strategy has come.
pub(super) struct StrategyProgress {
    pub is_met: Vec<bool>,
    /// For each filter, the values that `expect` has given, by the correlations' names.
    pub expected: Vec<BTreeMap<String, String>>,
    /// The values of the other correlations, from the first event that had them.
    pub learned: BTreeMap<String, String>,
}

/// What a branch does or waits for next.
#[derive(Clone)]
pub(super) enum Next {
    Enter {
        task: TaskId,
        key: u64,
        input: Data,
    },
    /// A task that the innermost one has entered is over.
    Return {
        output: Data,
        then: Then,
    },
    /// The innermost task has its raw output, and maybe a `then` in place of its own.
    Finish {
        output: Data,
        then: Option<Then>,
    },
    Fail(Data),
    Wake,
    Sleep {
        until: Time,
        serial: u64,
    },
    Listen {
        serial: u64,
    },
    /// For a call or another workflow. `context` is as it was, so that a call is the same when it is made again.
    Await {
        serial: u64,
        context: Data,
        answer: Option<(Time, Box<Next>)>,
    },
    Join,
}

impl Branch {
    /// Goes back to before its innermost task.
    pub fn enter_again(&mut self) {
        let frame = self.frames.pop().expect("the branch is in a task");
        self.next = Next::Enter { task: frame.task, key: frame.key, input: frame.raw_input };
    }
}

impl Frame {
    pub fn input(&self) -> &Data {
        self.transformed_input.as_ref().unwrap_or(&self.raw_input)
    }

    /// The step into one of the task's own tasks.
    pub fn enter(&mut self, task: TaskId, input: Data) -> Next {
        self.entered += 1;
        Next::Enter { task, key: derive_key(self.key, self.entered), input }
    }
}

pub(super) fn derive_key(key: u64, number: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&number.to_le_bytes(), key)
}

impl Next {
    pub fn finish(output: impl Into<Data>) -> Self {
        Self::Finish { output: output.into(), then: None }
    }

    /// The serial number of the call or workflow that it awaits.
    pub fn awaited(&self) -> Option<u64> {
        if let Self::Await { serial, .. } = self { Some(*serial) } else { None }
    }

    pub fn is_wait(&self) -> bool {
        matches!(self, Self::Sleep { .. } | Self::Listen { .. } | Self::Await { .. } | Self::Join)
    }
}
