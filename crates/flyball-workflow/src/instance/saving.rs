//! Turns an instance into its stored form, which borrows from it.
//!
//! A large value is a part of its own, which is written once, so that a loop over a long list does not write that
//! list again for each item.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::Display;

use super::data::{Data, MAX_BYTES};
use super::state::{Branch, Frame, Listening, Next, Progress, StrategyProgress};
use super::{Instance, Note};
use crate::Problem;
use crate::definition::Then;
use crate::stored::{Json, to_json, v1};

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
}

impl Instance {
    /// Fails if its data is too large or too deep to be stored.
    pub fn save(&mut self) -> Result<Saved, Problem> {
        let mut parts = BTreeSet::new();
        let mut new_parts = Vec::new();
        let mut serial = self.serial;
        let mut new_bytes = 0;
        let mut part_bytes = 0;
        for data in self.all_data() {
            if data.part().is_none() && data.weight(MAX_INLINE_BYTES) > MAX_INLINE_BYTES {
                new_bytes += data.size();
                if new_bytes > MAX_BYTES {
                    return Err(unsavable(format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20)));
                }
                serial += 1;
                data.set_part(serial);
                new_parts.push((serial, to_json(data).map_err(unsavable)?));
            }
            if let Some(part) = data.part()
                && parts.insert(part)
            {
                part_bytes += data.size();
            }
        }
        let old_parts = self.parts.difference(&parts).copied().collect();
        self.parts = parts;
        self.serial = serial;
        let state = serde_json::to_string(&self.to_stored()).map_err(unsavable)?;
        Ok(Saved { state, new_parts, old_parts, part_bytes })
    }

    fn all_data(&self) -> Vec<&Data> {
        let mut all = vec![&self.input, &self.context];
        if let Some(Ok(data) | Err(data)) = &self.ending {
            all.push(data);
        }
        for branch in self.branches.values() {
            branch.next.collect_data(&mut all);
            for frame in &branch.frames {
                frame.collect_data(&mut all);
            }
        }
        all
    }

    fn to_stored(&self) -> v1::Instance<'_> {
        v1::Instance {
            id: Cow::Borrowed(&self.id),
            seed: self.seed,
            started: self.started,
            input: self.input.to_stored(),
            context: self.context.to_stored(),
            branches: self.branches.iter().map(|(&id, branch)| (id, branch.to_stored())).collect(),
            line: Cow::Borrowed(&self.run_queue),
            serial: self.serial,
            marks: Cow::Borrowed(&self.taken_up_to),
            parts: Cow::Borrowed(&self.parts),
            ending: self.ending.as_ref().map(|ending| match ending {
                Ok(output) => v1::Ending::Ok(output.to_stored()),
                Err(fault) => v1::Ending::Err(fault.to_stored()),
            }),
        }
    }
}

fn unsavable(reason: impl Display) -> Problem {
    Problem::new("runtime", 413, format_args!("the data cannot be stored: {reason}"))
}

impl Data {
    fn to_stored(&self) -> v1::Data<'_> {
        match self.part() {
            Some(number) => v1::Data::Part(number),
            None => v1::Data::Is(Json(Cow::Borrowed(&**self))),
        }
    }
}

impl Branch {
    fn to_stored(&self) -> v1::Branch<'_> {
        v1::Branch {
            parent: self.parent,
            frames: self.frames.iter().map(Frame::to_stored).collect(),
            next: self.next.to_stored(),
        }
    }
}

impl Frame {
    fn collect_data<'a>(&'a self, all: &mut Vec<&'a Data>) {
        all.push(&self.raw_input);
        all.extend(&self.transformed_input);
        match &self.progress {
            Progress::For { items: data, .. } | Progress::Caught(data) => all.push(data),
            Progress::Fork { outputs, .. } => all.extend(outputs.iter().flatten()),
            Progress::Listen(listening) => {
                all.extend(&listening.item);
                all.extend(&listening.events);
                all.extend(&listening.outputs);
            }
            Progress::None | Progress::Do(_) | Progress::Try { .. } => {}
        }
    }

    fn to_stored(&self) -> v1::Frame<'_> {
        v1::Frame {
            task: self.task,
            key: self.key,
            entered: self.entered,
            started: self.started,
            raw_input: self.raw_input.to_stored(),
            shaped_input: self.transformed_input.as_ref().map(Data::to_stored),
            timeout: self.timeout.map(|timeout| v1::Timeout { at: timeout.at, length: timeout.length }),
            progress: self.progress.to_stored(),
        }
    }
}

impl Progress {
    fn to_stored(&self) -> v1::Progress<'_> {
        match self {
            Self::None => v1::Progress::None,
            Self::Do(position) => v1::Progress::Do(*position),
            Self::For { items, index } => v1::Progress::For { items: items.to_stored(), index: *index },
            Self::Fork { outputs, .. } => v1::Progress::Fork(
                outputs.iter().map(|output| output.as_ref().map(Data::to_stored)).collect(),
            ),
            Self::Try { retries } => v1::Progress::Try { retries: *retries },
            Self::Caught(error) => v1::Progress::Caught(error.to_stored()),
            Self::Listen(listening) => v1::Progress::Listen(Box::new(listening.to_stored())),
        }
    }
}

impl Listening {
    fn to_stored(&self) -> v1::Listening<'_> {
        v1::Listening {
            to: self.to.to_stored(),
            until: self.until.as_ref().map(StrategyProgress::to_stored),
            cursor: self.cursor,
            count: self.count,
            item: self.item.as_ref().map(Data::to_stored),
            events: self.events.iter().map(Data::to_stored).collect(),
            outputs: self.outputs.iter().map(Data::to_stored).collect(),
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
        }
    }
}
