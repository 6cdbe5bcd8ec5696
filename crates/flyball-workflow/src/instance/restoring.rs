//! Turns the stored form of an instance back into the working one. All uses of one part share one value.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use flyball_json::{Array, Value};

use super::data::Data;
use super::journal::Journal;
use super::state::{Branch, Frame, Listening, Next, Progress, StrategyProgress, Timeout};
use super::undo_log::{UndoEntry, UndoLog};
use super::{Instance, Note, index_awaiting};
use crate::definition::Then;
use crate::stored::{v1, v2, v3};

/// The large values of an instance, by number.
#[derive(Default)]
struct Parts(BTreeMap<u64, Data>);

#[derive(Debug, thiserror::Error)]
#[error("a part is missing")]
struct MissingPart;

/// Why an instance cannot be restored.
#[derive(Debug, thiserror::Error)]
pub enum RestoreError<E> {
    /// What is stored cannot be read.
    #[error("an instance is damaged: {0}")]
    Damaged(String),
    /// Its parts could not be fetched.
    #[error("{0}")]
    Parts(E),
}

impl Instance {
    /// The reverse of [`Self::save`]. `parts` is only called if there are any.
    pub fn restore<E>(
        state: &str,
        parts: impl FnOnce() -> Result<Vec<(u64, String)>, E>,
    ) -> Result<Self, RestoreError<E>> {
        if v2::State::is_form_of(state) {
            let v2::State::Journal { first, last } = serde_json::from_str(state).map_err(damaged)?;
            let parts = parts().map_err(RestoreError::Parts)?;
            return Self::replay(first, last, &BTreeMap::from_iter(parts));
        }
        let stored: v1::Instance<'_> = serde_json::from_str(state).map_err(damaged)?;
        let parts =
            if stored.parts.is_empty() { Vec::new() } else { parts().map_err(RestoreError::Parts)? };
        Parts::parse(&BTreeMap::from_iter(parts))?.instance(stored).map_err(damaged)
    }

    fn replay<E>(first: u64, last: u64, parts: &BTreeMap<u64, String>) -> Result<Self, RestoreError<E>> {
        let part = |number| parts.get(&number).ok_or_else(|| damaged::<E>(MissingPart));
        let snapshot = part(first)?;
        let mut stored: v1::Instance<'_> = serde_json::from_str(snapshot).map_err(damaged)?;
        let mut journal = Journal { first, last, snapshot_bytes: snapshot.len(), ..Journal::default() };
        for number in journal.parts().skip(1) {
            let json = part(number)?;
            let change: v2::Change<'_> = serde_json::from_str(json).map_err(damaged)?;
            journal.change_bytes += json.len();
            for &value in &change.parts {
                journal.change_bytes += part(value)?.len();
            }
            change.apply(&mut stored).ok_or_else(|| damaged("a change does not fit what comes before it"))?;
        }
        let values = Parts::parse(parts)?;
        journal.value_bytes = values.0.values().map(Data::size).sum();
        let mut instance = values.instance(stored).map_err(damaged)?;
        instance.start_journal(journal);
        Ok(instance)
    }
}

fn damaged<E>(reason: impl Display) -> RestoreError<E> {
    RestoreError::Damaged(reason.to_string())
}

impl Parts {
    fn parse<E>(parts: &BTreeMap<u64, String>) -> Result<Self, RestoreError<E>> {
        let mut values = BTreeMap::new();
        for (&number, json) in parts.range(..v2::FIRST_JOURNAL_PART) {
            values.insert(number, Data::from_part(number, json.parse::<Value>().map_err(damaged)?));
        }
        Ok(Self(values))
    }

    fn instance(&self, stored: v1::Instance<'_>) -> Result<Instance, MissingPart> {
        let mut branches = BTreeMap::new();
        for (id, branch) in stored.branches {
            branches.insert(id, self.branch(branch)?);
        }
        let forked = branches.iter().filter_map(|(&id, branch)| Some((branch.parent?.0, id))).collect();
        Ok(Instance {
            forked,
            awaiting: index_awaiting(&branches),
            id: stored.id.into_owned(),
            seed: stored.seed,
            started: stored.started,
            input: self.data(stored.input)?,
            context: self.data(stored.context)?,
            branches,
            open_calls: BTreeSet::new(),
            journal: None,
            agenda: None,
            run_queue: stored.line.into_owned().into(),
            serial: stored.serial,
            taken_up_to: stored.marks.into_owned(),
            parts: stored.parts.into_owned(),
            undo_log: self.undo_log(stored.undo_log.unwrap_or_default())?,
            ending: match stored.ending {
                None => None,
                Some(v1::Ending::Ok(output)) => Some(Ok(self.data(output)?)),
                Some(v1::Ending::Err(fault)) => Some(Err(self.data(fault)?)),
            },
        })
    }

    fn undo_log(&self, stored: v3::UndoLog<'_>) -> Result<UndoLog, MissingPart> {
        let mut entries = BTreeMap::new();
        for (position, entry) in stored.entries {
            let entry = UndoEntry {
                task: entry.task,
                undo: entry.undo,
                key: entry.key,
                input: self.data(entry.input)?,
                variables: self.optional_data(entry.variables)?,
                tries: entry.tries.into_owned(),
                is_child: entry.is_child,
            };
            entries.insert(position, entry);
        }
        let mut log = UndoLog::new(entries, stored.undone.into_owned());
        log.is_kept = stored.is_kept;
        log.termination = self.optional_data(stored.termination)?;
        Ok(log)
    }

    fn data(&self, stored: v1::Data<'_>) -> Result<Data, MissingPart> {
        match stored {
            v1::Data::Is(json) => Ok(json.0.into_owned().into()),
            v1::Data::Part(number) => self.0.get(&number).cloned().ok_or(MissingPart),
        }
    }

    fn optional_data(&self, stored: Option<v1::Data<'_>>) -> Result<Option<Data>, MissingPart> {
        stored.map(|data| self.data(data)).transpose()
    }

    fn data_list(&self, stored: Vec<v1::Data<'_>>) -> Result<Vec<Data>, MissingPart> {
        stored.into_iter().map(|data| self.data(data)).collect()
    }

    fn branch(&self, stored: v1::Branch<'_>) -> Result<Branch, MissingPart> {
        Ok(Branch {
            parent: stored.parent,
            frames: stored.frames.into_iter().map(|frame| self.frame(frame)).collect::<Result<_, _>>()?,
            next: self.next(stored.next)?,
        })
    }

    fn frame(&self, stored: v1::Frame<'_>) -> Result<Frame, MissingPart> {
        Ok(Frame {
            task: stored.task,
            key: stored.key,
            entered: stored.entered,
            started: stored.started,
            raw_input: self.data(stored.raw_input)?,
            transformed_input: self.optional_data(stored.shaped_input)?,
            timeout: stored.timeout.map(|timeout| Timeout { at: timeout.at, length: timeout.length }),
            progress: self.progress(stored.progress)?,
        })
    }

    fn progress(&self, stored: v1::Progress<'_>) -> Result<Progress, MissingPart> {
        Ok(match stored {
            v1::Progress::None => Progress::None,
            v1::Progress::Do(position) => Progress::Do(position),
            v1::Progress::For { items, index } => Progress::For { items: self.data(items)?, index },
            v1::Progress::Fork(outputs) => {
                let outputs = outputs.into_iter().map(|output| self.optional_data(output));
                let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
                Progress::Fork {
                    unfinished: outputs.iter().filter(|output| output.is_none()).count(),
                    outputs,
                    unsaved: None,
                }
            }
            v1::Progress::Try { retries } => Progress::Try { retries },
            v1::Progress::Caught(error) => Progress::Caught(self.data(error)?),
            v1::Progress::Listen(listening) => Progress::Listen(Box::new(self.listening(*listening)?)),
            v1::Progress::Undoing(v3::Undoing { caught, current }) => {
                Progress::Undoing { caught: self.optional_data(caught)?, current }
            }
        })
    }

    fn listening(&self, stored: v1::Listening<'_>) -> Result<Listening, MissingPart> {
        Ok(Listening {
            to: stored.to.into(),
            until: stored.until.map(Into::into),
            cursor: stored.cursor,
            count: stored.count,
            item: self.optional_data(stored.item)?,
            events: self.data_list(stored.events)?,
            outputs: self.data_list(stored.outputs)?,
            event_list: Array::new(),
            saved: None,
        })
    }

    fn next(&self, stored: v1::Next<'_>) -> Result<Next, MissingPart> {
        Ok(match stored {
            v1::Next::Enter { task, key, input } => Next::Enter { task, key, input: self.data(input)? },
            v1::Next::Return { output, then } => {
                Next::Return { output: self.data(output)?, then: then.into() }
            }
            v1::Next::Finish { output, then } => {
                Next::Finish { output: self.data(output)?, then: then.map(Into::into) }
            }
            v1::Next::Fail(problem) => Next::Fail(self.data(problem)?),
            v1::Next::Wake => Next::Wake,
            v1::Next::Sleep { until, serial } => Next::Sleep { until, serial },
            v1::Next::Listen { serial } => Next::Listen { serial },
            v1::Next::Await { serial, context, answer } => Next::Await {
                serial,
                context: self.data(context)?,
                answer: match answer {
                    Some((time, next)) => Some((time, Box::new(self.next(*next)?))),
                    None => None,
                },
            },
            v1::Next::Join => Next::Join,
        })
    }
}

impl From<v1::StrategyProgress<'_>> for StrategyProgress {
    fn from(stored: v1::StrategyProgress<'_>) -> Self {
        Self {
            is_met: stored.is_met.into_owned(),
            expected: stored.expected.into_owned(),
            learned: stored.learned.into_owned(),
        }
    }
}

impl From<v1::Then> for Then {
    fn from(stored: v1::Then) -> Self {
        match stored {
            v1::Then::Continue => Self::Continue,
            v1::Then::Exit => Self::Exit,
            v1::Then::End => Self::End,
            v1::Then::Goto(position) => Self::Goto(position),
        }
    }
}

impl From<v1::Note> for Note {
    fn from(stored: v1::Note) -> Self {
        match stored {
            v1::Note::Started => Self::Started,
            v1::Note::Skipped => Self::Skipped,
            v1::Note::Completed => Self::Completed,
            v1::Note::Faulted => Self::Faulted,
            v1::Note::Retried => Self::Retried,
            v1::Note::Cancelled => Self::Cancelled,
            v1::Note::Resumed => Self::Resumed,
            v1::Note::Undoing => Self::Undoing,
            v1::Note::Undone => Self::Undone,
        }
    }
}
