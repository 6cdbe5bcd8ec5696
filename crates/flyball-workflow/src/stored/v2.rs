//! Version 2 adds a form for large instances, so that a turn writes only what it has changed. Small ones keep the form
//! of version 1. Every name here is in users' databases.

use std::borrow::Cow;
use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{v1, v3};

/// The parts of a journal are numbered from here, far above those that hold values.
pub(crate) const FIRST_JOURNAL_PART: u64 = 1 << 62;

/// The column `instances.state`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    /// The part `first` is a [`v1::Instance`], and each after it, up to `last`, is a [`Change`].
    Journal { first: u64, last: u64 },
}

/// What one turn has changed. An instance that ends is always written whole.
#[derive(Serialize, Deserialize)]
pub(crate) struct Change<'a> {
    pub context: v1::Data<'a>,
    /// Those that are new or have changed.
    pub branches: Vec<ChangedBranch<'a>>,
    pub removed_branches: Vec<u64>,
    pub run_queue: QueueChange,
    pub serial: u64,
    pub marks: Cow<'a, VecDeque<(i64, u64)>>,
    /// The numbers of the parts that hold its new values.
    pub parts: Vec<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo_log: Option<v3::UndoChange<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ChangedBranch<'a> {
    pub id: u64,
    pub branch: v1::Branch<'a>,
    pub continued: Vec<ContinuedFrame>,
}

/// A `fork` or `listen` that was stored before. Its lists have only what has been added since.
#[derive(Serialize, Deserialize)]
pub(crate) struct ContinuedFrame {
    pub depth: usize,
    /// For a fork, where each of the added outputs belongs.
    pub positions: Vec<usize>,
}

/// The queue is now `front`, then its earlier items from `kept.0` to before `kept.1`, then `back`.
#[derive(Serialize, Deserialize)]
pub(crate) struct QueueChange {
    pub front: Vec<u64>,
    pub kept: (usize, usize),
    pub back: Vec<u64>,
}

impl State {
    /// Whether the column has this form, and not that of version 1.
    pub fn is_form_of(state: &str) -> bool {
        state.starts_with(r#"{"journal":"#)
    }
}

impl<'a> Change<'a> {
    /// None if it does not fit `instance`.
    pub fn apply(self, instance: &mut v1::Instance<'a>) -> Option<()> {
        instance.context = self.context;
        instance.serial = self.serial;
        instance.marks = self.marks;
        instance.parts.to_mut().extend(self.parts);
        if let Some(change) = self.undo_log {
            change.apply(instance.undo_log.get_or_insert_default());
        }
        self.run_queue.apply(instance.line.to_mut())?;
        for id in self.removed_branches {
            instance.branches.remove(&id);
        }
        for ChangedBranch { id, mut branch, continued } in self.branches {
            let mut earlier = instance.branches.remove(&id);
            for frame in continued {
                let earlier = &mut earlier.as_mut()?.frames.get_mut(frame.depth)?.progress;
                frame.join(earlier, &mut branch.frames.get_mut(frame.depth)?.progress)?;
            }
            instance.branches.insert(id, branch);
        }
        Some(())
    }
}

impl ContinuedFrame {
    /// Completes the lists of `later` with those of `earlier`.
    fn join<'a>(&self, earlier: &mut v1::Progress<'a>, later: &mut v1::Progress<'a>) -> Option<()> {
        match (earlier, later) {
            (v1::Progress::Fork(earlier), v1::Progress::Fork(later)) => {
                for (&position, output) in self.positions.iter().zip(later.drain(..)) {
                    *earlier.get_mut(position)? = output;
                }
                std::mem::swap(earlier, later);
            }
            (v1::Progress::Listen(earlier), v1::Progress::Listen(later)) => {
                earlier.events.append(&mut later.events);
                earlier.outputs.append(&mut later.outputs);
                std::mem::swap(&mut earlier.events, &mut later.events);
                std::mem::swap(&mut earlier.outputs, &mut later.outputs);
            }
            _ => return None,
        }
        Some(())
    }
}

impl QueueChange {
    fn apply(self, queue: &mut VecDeque<u64>) -> Option<()> {
        let (start, end) = self.kept;
        if start > end || end > queue.len() {
            return None;
        }
        queue.truncate(end);
        queue.drain(..start);
        for id in self.front.into_iter().rev() {
            queue.push_front(id);
        }
        queue.extend(self.back);
        Some(())
    }
}
