//! The interpreter. An instance has one logical thread, which its branches take turns on.

mod agenda;
mod awaiting;
mod callers;
mod data;
mod faults;
mod journal;
mod listening;
mod requests;
mod restoring;
mod run_queue;
mod saving;
mod scope;
mod state;
mod tasks;
mod undo_log;
mod undoing;
mod wakeups;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use flyball_json::{Object, Value};
use serde::{Deserialize, Serialize};

use crate::definition::Task;
use crate::stored::v1;
use crate::{Call, Event, Interest, Problem, Time, Workflow};
use agenda::Agenda;
pub use awaiting::Awaited;
use data::Data;
use journal::Journal;
pub use restoring::RestoreError;
use run_queue::RunQueue;
pub use saving::Saved;
use scope::TaskScope;
use state::{Branch, BranchId, Frame, Next};
use undo_log::UndoLog;

/// A branch that has just been woken may enter this many tasks before a late timeout can interrupt it.
const MIN_TASKS_PER_TURN: u32 = 16;

/// One run of a workflow.
pub struct Instance {
    id: String,
    /// Makes the ids of its events and calls differ from those of other instances.
    seed: u64,
    started: Time,
    input: Data,
    context: Data,
    branches: BTreeMap<BranchId, Branch>,
    /// An index of `branches`: pairs of a branch and one that it has forked.
    forked: BTreeSet<(BranchId, BranchId)>,
    /// An index of `branches` between turns: the branch that awaits each serial number.
    awaiting: BTreeMap<u64, BranchId>,
    /// An index of `branches` after a turn: the serial numbers of the calls that have yet to answer.
    open_calls: BTreeSet<u64>,
    /// The branches that can go on. The first has the turn.
    run_queue: RunQueue,
    /// The last number that was given to a branch, a wait, an event or a part.
    serial: u64,
    /// For recent keys, a number up to which all events with that key have been taken.
    taken_up_to: VecDeque<(i64, u64)>,
    /// The numbers of the stored parts that hold values.
    parts: BTreeSet<u64>,
    /// The output or the fault.
    ending: Option<Result<Data, Data>>,
    undo_log: UndoLog,
    /// Only a large instance has one.
    journal: Option<Journal>,
    /// That of the last turn, kept while the journal is only added to.
    agenda: Option<Agenda>,
}

/// What a turn reads and does. All of it is committed together with the instance, or not at all.
pub trait World {
    /// The first event after the one with that number which has this key, and which the instance has not taken.
    fn next_event(&mut self, interest: &Interest, after: u64) -> Option<ReceivedEvent>;

    /// The events after the one with that number, unless they have more than `limit` keys.
    fn new_events(&mut self, after: u64, limit: usize) -> NewEvents;

    /// Takes note that the instance has used an event.
    fn take(&mut self, arrival: &ReceivedEvent);

    /// Publishes an event.
    fn emit(&mut self, event: &Event);

    /// Starts another workflow. If it is awaited, its ending is for [`Instance::answer`]. Gives the child's serial
    /// number, which is that of an earlier child if it has let that one go on instead.
    fn start(&mut self, child: Child<'_>) -> Result<u64, Problem>;

    /// Starts the [undoer](Instance::undoer) of the [kept](Instance::must_be_kept) instance `id`, as a child with this
    /// serial number whose ending is for [`Instance::answer`]. Says whether there was anything to undo.
    fn undo(&mut self, _serial: u64, _file: &str, id: &str) -> Result<bool, Problem> {
        Err(Problem::new("runtime", 501, format_args!("the workflow `{id}` cannot be undone here")))
    }

    /// Takes note that the [kept](Instance::must_be_kept) instance `id` is no longer needed.
    fn release(&mut self, _id: &str) {}

    /// Makes a call that nothing waits for.
    fn detach(&mut self, call: Call);

    /// Adds to the history.
    fn note(&mut self, task: usize, note: Note, error: Option<&Problem>);

    /// Whether other instances should have a turn.
    fn is_time_up(&mut self) -> bool;
}

/// A workflow that an instance starts.
pub struct Child<'a> {
    /// Tells it from the instance's other children.
    pub serial: u64,
    /// For [`Instance::new`]. It is the same when the task is retried, and so are the ids of the child's calls.
    pub seed: u64,
    /// The file that defines it.
    pub file: &'a str,
    /// Its input.
    pub input: Value,
    /// Whether the instance waits for its ending.
    pub is_awaited: bool,
    /// For [`Instance::of_child`]: whether the instance may have it undone.
    pub is_kept: bool,
    /// The id of the child that an earlier attempt has started. This one takes over what that has to undo.
    pub earlier: Option<&'a str>,
}

/// A stored event.
#[derive(Clone)]
pub struct ReceivedEvent {
    /// Events are numbered from 1 as they are stored.
    pub number: u64,
    /// When it was stored.
    pub time: Time,
    /// Whether this instance has emitted it.
    pub is_own: bool,
    /// The event.
    pub event: Event,
}

/// What has been stored since some event.
#[derive(Default)]
pub struct NewEvents {
    /// The number of the latest event.
    pub last: u64,
    /// Their keys, or none if there are too many.
    pub keys: Option<Vec<i64>>,
}

/// What has happened to a task. It serializes as the history stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "v1::Note", into = "v1::Note")]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Note {
    Started,
    Skipped,
    Completed,
    Faulted,
    Retried,
    Cancelled,
    Resumed,
    Undoing,
    Undone,
}

/// An instance while it is advanced.
struct Turn<'a> {
    instance: &'a mut Instance,
    workflow: &'a Workflow,
    world: &'a mut dyn World,
    now: Time,
    agenda: Agenda,
    /// The wait that an answer has last ended, without that answer.
    answered: Option<Next>,
}

impl Instance {
    /// An instance before its first task. `seed` must be random.
    pub fn new(workflow: &Workflow, id: &str, input: Value, seed: u64, now: Time) -> Self {
        let input = Data::from(input);
        let next = Next::Enter { task: workflow.root, key: seed, input: input.clone() };
        Self {
            id: id.into(),
            seed,
            started: now,
            input,
            context: Value::Object(Object::new()).into(),
            branches: [(0, Branch { parent: None, frames: Vec::new(), next })].into(),
            forked: BTreeSet::new(),
            awaiting: BTreeMap::new(),
            open_calls: BTreeSet::new(),
            run_queue: VecDeque::from([0]).into(),
            serial: 0,
            taken_up_to: VecDeque::new(),
            parts: BTreeSet::new(),
            ending: None,
            undo_log: UndoLog::default(),
            journal: None,
            agenda: None,
        }
    }

    /// Runs until the instance has ended, has to wait, or is out of time. Gives the time at which to call this
    /// again if no event or answer comes first.
    pub fn advance(&mut self, workflow: &Workflow, world: &mut dyn World, now: Time) -> Option<Time> {
        let is_incremental = self.is_incremental();
        let mut agenda = self.agenda.take().unwrap_or_else(|| Agenda::of(self));
        agenda.may_have_new_events = true;
        let mut turn = Turn { instance: self, workflow, world, now, agenda, answered: None };
        let due = turn.run();
        let agenda = turn.agenda;
        if is_incremental {
            self.index_changed_waits(workflow);
        } else {
            self.index_all_waits(workflow);
        }
        if self.journal.is_some() && self.ending.is_none() {
            self.agenda = Some(agenda);
        }
        due
    }

    /// Whether its next turn will look only at what has changed. If so, it was last saved as a
    /// [change](Saved::changed_branches), and its owner need only look at the [changed waits](Self::changed_waits).
    pub fn is_incremental(&self) -> bool {
        self.agenda.is_some()
    }

    /// How many branches it has. Storing it whole takes time in proportion.
    pub fn width(&self) -> usize {
        self.branches.len()
    }

    /// What it was started with.
    pub fn input(&self) -> &Value {
        &self.input
    }

    /// Its output or its fault, once it has one.
    pub fn ending(&self) -> Option<Result<Value, Problem>> {
        match self.ending.as_ref()? {
            Ok(output) => Some(Ok(output.value())),
            Err(fault) => Some(Err(Problem::from_value(fault))),
        }
    }

    /// The branch that has the turn, unless it keeps it while it waits.
    fn running(&self) -> Option<(BranchId, &Next)> {
        let first = *self.run_queue.front()?;
        let next = &self.branches[&first].next;
        if next.is_wait() { None } else { Some((first, next)) }
    }

    /// A branch is nearly always at one end of the queue when it leaves.
    fn leave_run_queue(&mut self, branch: BranchId) {
        if self.run_queue.front() == Some(&branch) {
            self.run_queue.pop_front();
        } else if self.run_queue.back() == Some(&branch) {
            self.run_queue.pop_back();
        } else {
            self.run_queue.retain(|&other| other != branch);
        }
    }

    fn add_branch(&mut self, id: BranchId, branch: Branch) {
        self.forked.extend(branch.parent.map(|(parent, _)| (parent, id)));
        if let Some(journal) = &mut self.journal {
            journal.note_change(id, &branch);
        }
        self.branches.insert(id, branch);
    }

    fn remove_branch(&mut self, id: BranchId) -> Branch {
        let branch = self.branches.remove(&id).expect("only live branches are referred to");
        if let Some((parent, _)) = branch.parent {
            self.forked.remove(&(parent, id));
        }
        if let Some(journal) = &mut self.journal {
            journal.note_change(id, &branch);
        }
        branch
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// For changing it. This is how the journal learns what to write.
    fn branch(&mut self, id: BranchId) -> &mut Branch {
        let branch = self.branches.get_mut(&id).expect("only live branches are referred to");
        if let Some(journal) = &mut self.journal {
            journal.note_change(id, branch);
        }
        branch
    }

    /// The frames around and including `branch`'s frame at `depth`, innermost first.
    fn frames_from(&self, branch: BranchId, depth: usize) -> impl Iterator<Item = (BranchId, usize, &Frame)> {
        let outer = |&(branch, depth): &(BranchId, usize)| match depth.checked_sub(1) {
            Some(depth) => Some((branch, depth)),
            None => self.branches[&branch].parent.map(|(parent, _)| (parent, self.depth(parent))),
        };
        std::iter::successors(Some((branch, depth)), outer)
            .map(|(branch, depth)| (branch, depth, &self.branches[&branch].frames[depth]))
    }

    /// All the frames that `branch` is in, innermost first. It need have none of its own.
    fn frames_around(&self, branch: BranchId) -> impl Iterator<Item = (BranchId, usize, &Frame)> {
        let Branch { parent, frames, .. } = &self.branches[&branch];
        let innermost = if frames.is_empty() { parent.map(|(parent, _)| parent) } else { Some(branch) };
        innermost.into_iter().flat_map(|branch| self.frames_from(branch, self.depth(branch)))
    }

    /// The position of `branch`'s innermost frame.
    fn depth(&self, branch: BranchId) -> usize {
        self.branches[&branch].frames.len() - 1
    }
}

fn index_awaiting(branches: &BTreeMap<BranchId, Branch>) -> BTreeMap<u64, BranchId> {
    branches.iter().filter_map(|(&id, branch)| Some((branch.next.awaited()?, id))).collect()
}

impl<'a> Turn<'a> {
    fn run(&mut self) -> Option<Time> {
        let mut entered = 0;
        while self.instance.ending.is_none() {
            match self.instance.running() {
                Some((_, Next::Enter { .. })) if entered >= MIN_TASKS_PER_TURN && self.world.is_time_up() => {
                    self.interrupt_if_late();
                    return self.instance.ending.is_none().then_some(self.now);
                }
                Some((branch, next)) => {
                    entered += u32::from(matches!(next, Next::Enter { .. }));
                    self.step(branch);
                }
                None if entered > 0 && self.world.is_time_up() => return Some(self.now),
                None => match self.wake_earliest() {
                    Ok(()) => entered = 1,
                    Err(idle) => return idle.until,
                },
            }
        }
        None
    }

    fn set_next(&mut self, branch: BranchId, next: Next) {
        self.agenda.add_wait(branch, &next);
        if let (Some(serial), Some(journal)) = (next.awaited(), &mut self.instance.journal) {
            journal.changed_waits.insert(serial);
            self.instance.awaiting.insert(serial, branch);
        }
        self.instance.branch(branch).next = next;
    }

    fn frame(&mut self, branch: BranchId) -> &mut Frame {
        self.instance.branch(branch).frames.last_mut().expect("the branch is in a task")
    }

    fn task(&mut self, branch: BranchId) -> &'a Task {
        &self.workflow.tasks[self.frame(branch).task]
    }

    /// What the expressions of `branch`'s innermost task see.
    fn scope(&self, branch: BranchId) -> TaskScope<'_> {
        TaskScope::new(self.instance, self.workflow, branch, self.instance.depth(branch))
    }

    fn note(&mut self, task: usize, note: Note) {
        if self.workflow.tasks[task].name.is_some() || task == self.workflow.root {
            self.world.note(task, note, None);
        }
    }
}
