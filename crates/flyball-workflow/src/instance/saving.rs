//! Turns an instance into its stored form, which borrows from it.
//!
//! A large value is a part of its own, which is written once, so that a loop over a long list does not write that
//! list again for each item. A large instance has a [journal](super::journal), whose entries are parts too.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Display;

use super::data::{Data, MAX_BYTES};
use super::journal::Journal;
use super::state::{Branch, BranchId, Frame, Listening, Next, Progress, StrategyProgress};
use super::{Instance, Note};
use crate::Problem;
use crate::definition::Then;
use crate::stored::{Json, to_json, v1, v2, v3};

const MAX_INLINE_BYTES: usize = 8 << 10;

/// What has to be written for an instance.
pub struct Saved {
    /// All but its parts.
    pub state: String,
    /// Parts to add, by number.
    pub new_parts: Vec<(u64, String)>,
    /// Parts to remove.
    pub old_parts: Vec<u64>,
    /// About how much memory all its parts take.
    pub part_bytes: usize,
    /// If only a change is written, the branches in it. The others wait for what they did before.
    pub changed_branches: Option<Vec<u64>>,
}

/// How much of the lists of a `fork` or `listen` is written.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    Unsaved,
}

/// The large values that one save has come upon for the first time.
#[derive(Default)]
struct NewValues {
    parts: Vec<(u64, String)>,
    bytes: usize,
}

impl Instance {
    /// Fails if its data is too large or too deep to be stored. The instance must then be dropped.
    pub fn save(&mut self) -> Result<Saved, Problem> {
        match self.journal.take() {
            Some(journal) if self.ending.is_none() && !journal.needs_snapshot() => self.save_change(journal),
            journal => self.save_whole(journal),
        }
    }

    fn save_whole(&mut self, old_journal: Option<Journal>) -> Result<Saved, Problem> {
        self.agenda = None;
        let mut all = vec![&self.input, &self.context];
        if let Some(Ok(data) | Err(data)) = &self.ending {
            all.push(data);
        }
        for branch in self.branches.values() {
            branch.collect_data(Extent::Whole, &mut all);
        }
        self.undo_log.collect_data(&mut all);
        let mut new_parts = NewValues::among(&all, &mut self.serial)?.parts;
        let mut parts = BTreeSet::new();
        let mut part_bytes = 0;
        for data in all {
            if let Some(part) = data.part()
                && parts.insert(part)
            {
                part_bytes += data.size();
            }
        }
        let mut old_parts: Vec<_> = self.parts.difference(&parts).copied().collect();
        old_parts.extend(old_journal.iter().flat_map(Journal::parts));
        self.parts = parts;
        self.undo_log.mark_saved();

        let mut state = serde_json::to_string(&self.to_stored()).map_err(unsavable)?;
        if state.len() > MAX_INLINE_BYTES {
            let first = old_journal.map_or(v2::FIRST_JOURNAL_PART, |journal| journal.last + 1);
            let journal = Journal {
                first,
                last: first,
                snapshot_bytes: state.len(),
                value_bytes: part_bytes,
                ..Journal::default()
            };
            new_parts.push((first, state));
            state = journal.to_state()?;
            part_bytes = journal.bytes();
            self.start_journal(journal);
        }
        Ok(Saved { state, new_parts, old_parts, part_bytes, changed_branches: None })
    }

    fn save_change(&mut self, mut journal: Journal) -> Result<Saved, Problem> {
        let (changed, removed_branches): (Vec<_>, Vec<_>) =
            journal.changed_branches.iter().partition(|id| self.branches.contains_key(id));
        let mut all = vec![&self.context];
        for id in &changed {
            self.branches[id].collect_data(Extent::Unsaved, &mut all);
        }
        self.undo_log.collect_changed_data(&mut all);
        let values = NewValues::among(&all, &mut self.serial)?;
        let change = v2::Change {
            context: self.context.to_stored(),
            branches: changed.iter().map(|id| self.branches[id].to_change(*id)).collect(),
            removed_branches,
            run_queue: self.run_queue.to_change(),
            serial: self.serial,
            marks: Cow::Borrowed(&self.taken_up_to),
            parts: values.parts.iter().map(|&(number, _)| number).collect(),
            undo_log: self.undo_log.to_change(),
        };
        let json = serde_json::to_string(&change).map_err(unsavable)?;
        self.parts.extend(change.parts);

        for id in &changed {
            self.branch(*id).mark_saved();
        }
        self.run_queue.mark_saved();
        self.undo_log.mark_saved();
        journal.changed_branches.clear();
        journal.changed_waits.clear();
        journal.last += 1;
        let mut new_parts = values.parts;
        new_parts.push((journal.last, json));
        journal.change_bytes += new_parts.iter().map(|(_, json)| json.len()).sum::<usize>();
        journal.value_bytes += values.bytes;
        let state = journal.to_state()?;
        let part_bytes = journal.bytes();
        self.journal = Some(journal);
        Ok(Saved { state, new_parts, old_parts: Vec::new(), part_bytes, changed_branches: Some(changed) })
    }

    fn to_stored(&self) -> v1::Instance<'_> {
        v1::Instance {
            id: Cow::Borrowed(&self.id),
            seed: self.seed,
            started: self.started,
            input: self.input.to_stored(),
            context: self.context.to_stored(),
            branches: self
                .branches
                .iter()
                .map(|(&id, branch)| (id, branch.to_stored(Extent::Whole)))
                .collect(),
            line: Cow::Borrowed(&*self.run_queue),
            serial: self.serial,
            marks: Cow::Borrowed(&self.taken_up_to),
            parts: Cow::Borrowed(&self.parts),
            ending: self.ending.as_ref().map(|ending| match ending {
                Ok(output) => v1::Ending::Ok(output.to_stored()),
                Err(fault) => v1::Ending::Err(fault.to_stored()),
            }),
            undo_log: self.undo_log.to_stored(),
        }
    }
}

impl NewValues {
    /// Numbers the parts from after `serial`, which it moves on.
    fn among(all: &[&Data], serial: &mut u64) -> Result<Self, Problem> {
        let mut new = Self::default();
        for data in all {
            if data.part().is_none() && data.weight(MAX_INLINE_BYTES) > MAX_INLINE_BYTES {
                new.bytes += data.size();
                if new.bytes > MAX_BYTES {
                    return Err(unsavable(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)));
                }
                *serial += 1;
                data.set_part(*serial);
                new.parts.push((*serial, to_json(data).map_err(unsavable)?));
            }
        }
        Ok(new)
    }
}

impl Journal {
    fn to_state(&self) -> Result<String, Problem> {
        serde_json::to_string(&v2::State::Journal { first: self.first, last: self.last }).map_err(unsavable)
    }
}

fn unsavable(reason: impl Display) -> Problem {
    Problem::new("runtime", 413, format_args!("the data cannot be stored: {reason}"))
}

impl Data {
    pub(super) fn to_stored(&self) -> v1::Data<'_> {
        match self.part() {
            Some(number) => v1::Data::Part(number),
            None => v1::Data::Is(Json(Cow::Borrowed(&**self))),
        }
    }
}

impl Branch {
    fn collect_data<'a>(&'a self, extent: Extent, all: &mut Vec<&'a Data>) {
        self.next.collect_data(all);
        for frame in &self.frames {
            frame.collect_data(extent, all);
        }
    }

    fn to_stored(&self, extent: Extent) -> v1::Branch<'_> {
        v1::Branch {
            parent: self.parent,
            frames: self.frames.iter().map(|frame| frame.to_stored(extent)).collect(),
            next: self.next.to_stored(),
        }
    }

    fn to_change(&self, id: BranchId) -> v2::ChangedBranch<'_> {
        let mut continued = Vec::new();
        for (depth, frame) in self.frames.iter().enumerate() {
            let positions = match &frame.progress {
                Progress::Fork { unsaved: Some(positions), .. } => positions.clone(),
                Progress::Listen(listening) if listening.saved.is_some() => Vec::new(),
                _ => continue,
            };
            continued.push(v2::ContinuedFrame { depth, positions });
        }
        v2::ChangedBranch { id, branch: self.to_stored(Extent::Unsaved), continued }
    }
}

impl Extent {
    fn of_fork<'a>(self, outputs: &'a [Option<Data>], unsaved: Option<&[usize]>) -> Vec<Option<&'a Data>> {
        match unsaved {
            Some(positions) if self == Self::Unsaved => {
                positions.iter().map(|&position| outputs[position].as_ref()).collect()
            }
            _ => outputs.iter().map(Option::as_ref).collect(),
        }
    }

    /// Its events and its outputs.
    fn of_listen(self, listening: &Listening) -> (&[Data], &[Data]) {
        let (events, outputs) = listening.saved.filter(|_| self == Self::Unsaved).unwrap_or_default();
        (&listening.events[events..], &listening.outputs[outputs..])
    }
}

impl Frame {
    fn collect_data<'a>(&'a self, extent: Extent, all: &mut Vec<&'a Data>) {
        all.push(&self.raw_input);
        all.extend(&self.transformed_input);
        match &self.progress {
            Progress::For { items: data, .. } | Progress::Caught(data) => all.push(data),
            Progress::Fork { outputs, unsaved, .. } => {
                all.extend(extent.of_fork(outputs, unsaved.as_deref()).into_iter().flatten());
            }
            Progress::Listen(listening) => {
                let (events, outputs) = extent.of_listen(listening);
                all.extend(&listening.item);
                all.extend(events);
                all.extend(outputs);
            }
            Progress::Undoing { caught, .. } => all.extend(caught),
            Progress::None | Progress::Do(_) | Progress::Try { .. } => {}
        }
    }

    fn to_stored(&self, extent: Extent) -> v1::Frame<'_> {
        v1::Frame {
            task: self.task,
            key: self.key,
            entered: self.entered,
            started: self.started,
            raw_input: self.raw_input.to_stored(),
            shaped_input: self.transformed_input.as_ref().map(Data::to_stored),
            timeout: self.timeout.map(|timeout| v1::Timeout { at: timeout.at, length: timeout.length }),
            progress: self.progress.to_stored(extent),
        }
    }
}

impl Progress {
    fn to_stored(&self, extent: Extent) -> v1::Progress<'_> {
        match self {
            Self::None => v1::Progress::None,
            Self::Do(position) => v1::Progress::Do(*position),
            Self::For { items, index } => v1::Progress::For { items: items.to_stored(), index: *index },
            Self::Fork { outputs, unsaved, .. } => {
                let outputs = extent.of_fork(outputs, unsaved.as_deref());
                v1::Progress::Fork(outputs.into_iter().map(|output| output.map(Data::to_stored)).collect())
            }
            Self::Try { retries } => v1::Progress::Try { retries: *retries },
            Self::Caught(error) => v1::Progress::Caught(error.to_stored()),
            Self::Listen(listening) => v1::Progress::Listen(Box::new(listening.to_stored(extent))),
            Self::Undoing { caught, current } => v1::Progress::Undoing(v3::Undoing {
                caught: caught.as_ref().map(Data::to_stored),
                current: *current,
            }),
        }
    }
}

impl Listening {
    fn to_stored(&self, extent: Extent) -> v1::Listening<'_> {
        let (events, outputs) = extent.of_listen(self);
        v1::Listening {
            to: self.to.to_stored(),
            until: self.until.as_ref().map(StrategyProgress::to_stored),
            cursor: self.cursor,
            count: self.count,
            item: self.item.as_ref().map(Data::to_stored),
            events: events.iter().map(Data::to_stored).collect(),
            outputs: outputs.iter().map(Data::to_stored).collect(),
        }
    }
}

impl StrategyProgress {
    fn to_stored(&self) -> v1::StrategyProgress<'_> {
        v1::StrategyProgress {
            is_met: Cow::Borrowed(&self.is_met),
            expected: Cow::Borrowed(&self.expected),
            learned: Cow::Borrowed(&self.learned),
        }
    }
}

impl Next {
    fn collect_data<'a>(&'a self, all: &mut Vec<&'a Data>) {
        match self {
            Self::Enter { input: data, .. }
            | Self::Return { output: data, .. }
            | Self::Finish { output: data, .. }
            | Self::Fail(data) => all.push(data),
            Self::Await { context, answer, .. } => {
                all.push(context);
                if let Some((_, next)) = answer {
                    next.collect_data(all);
                }
            }
            Self::Wake | Self::Sleep { .. } | Self::Listen { .. } | Self::Join => {}
        }
    }

    fn to_stored(&self) -> v1::Next<'_> {
        match self {
            Self::Enter { task, key, input } => {
                v1::Next::Enter { task: *task, key: *key, input: input.to_stored() }
            }
            Self::Return { output, then } => {
                v1::Next::Return { output: output.to_stored(), then: (*then).into() }
            }
            Self::Finish { output, then } => {
                v1::Next::Finish { output: output.to_stored(), then: then.map(Into::into) }
            }
            Self::Fail(problem) => v1::Next::Fail(problem.to_stored()),
            Self::Wake => v1::Next::Wake,
            Self::Sleep { until, serial } => v1::Next::Sleep { until: *until, serial: *serial },
            Self::Listen { serial } => v1::Next::Listen { serial: *serial },
            Self::Await { serial, context, answer } => v1::Next::Await {
                serial: *serial,
                context: context.to_stored(),
                answer: answer.as_ref().map(|(time, next)| (*time, Box::new(next.to_stored()))),
            },
            Self::Join => v1::Next::Join,
        }
    }
}

impl From<Then> for v1::Then {
    fn from(then: Then) -> Self {
        match then {
            Then::Continue => Self::Continue,
            Then::Exit => Self::Exit,
            Then::End => Self::End,
            Then::Goto(position) => Self::Goto(position),
        }
    }
}

impl From<Note> for v1::Note {
    fn from(note: Note) -> Self {
        match note {
            Note::Started => Self::Started,
            Note::Skipped => Self::Skipped,
            Note::Completed => Self::Completed,
            Note::Faulted => Self::Faulted,
            Note::Retried => Self::Retried,
            Note::Cancelled => Self::Cancelled,
            Note::Resumed => Self::Resumed,
            Note::Undoing => Self::Undoing,
            Note::Undone => Self::Undone,
        }
    }
}
