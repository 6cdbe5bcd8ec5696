//! Compensation: noting what can be undone, and undoing it, latest first.
//!
//! An entry leaves the [log](super::undo_log) only when its undo is over. So an undo that is cancelled is done again by
//! the task that goes on, and its calls then have the same ids.

use std::collections::HashMap;

use flyball_json::{Object, Value};

use super::data::Data;
use super::state::{Branch, BranchId, Frame, Next, Progress, derive_key};
use super::undo_log::UndoEntry;
use super::{Child, Instance, Note, Turn};
use crate::definition::{Kind, Task, TaskId, Then};
use crate::expression::Variables;
use crate::{Problem, Time, Workflow};

const MAX_LOGGED_TASKS: usize = 1_000_000;

/// The key with which `undo` is entered for the visit of a task that had `key`.
fn undo_key(key: u64, undo: TaskId) -> u64 {
    derive_key(derive_key(key, 0), undo as u64)
}

impl Frame {
    /// One that only undoes, and then gives `output`.
    fn undoing(task: TaskId, key: u64, started: Time, output: Data) -> Self {
        Self {
            task,
            key,
            entered: 0,
            started,
            raw_input: output,
            transformed_input: None,
            timeout: None,
            progress: Progress::Undoing { caught: None, current: None },
        }
    }

    /// Stands for this visit of a `try`, and for the same visit in each attempt of a `try` around it.
    fn try_id(&self) -> u64 {
        undo_key(self.key, self.task)
    }

    /// If it is undoing, what stands for the entries that it has to undo.
    pub(super) fn undoing_id(&self) -> Option<u64> {
        self.is_undoing().then(|| self.try_id())
    }

    pub(super) fn is_undoing(&self) -> bool {
        matches!(self.progress, Progress::Undoing { .. })
    }
}

impl Task {
    fn undos(&self) -> impl Iterator<Item = TaskId> {
        self.undo.iter().map(|undo| undo.body).chain(self.child_undo)
    }
}

impl Turn<'_> {
    /// `key`, unless the task has been undone under it. A service must not take its next call for a repeat.
    pub(super) fn unused_key(&self, task: &Task, mut key: u64) -> u64 {
        while task.undos().any(|undo| self.instance.undo_log.is_undone(undo_key(key, undo))) {
            key = derive_key(key, u64::MAX);
        }
        key
    }

    /// Refuses a task before it has an effect that could not be undone.
    pub(super) fn check_room_to_log(&self, task: &Task) -> Result<(), Problem> {
        if task.undos().next().is_some() && self.instance.undo_log.size() >= MAX_LOGGED_TASKS {
            let reason = format_args!(
                "an instance can have at most {MAX_LOGGED_TASKS} tasks to undo; give one `compensate` to a whole loop"
            );
            return Err(Problem::new("runtime", 413, reason));
        }
        Ok(())
    }

    /// The entry for the innermost task. There is none inside an undo.
    fn entry(&self, branch: BranchId, undo: TaskId, input: Data) -> Option<UndoEntry> {
        let mut tries = Vec::new();
        for (.., frame) in self.instance.frames_around(branch) {
            match frame.progress {
                Progress::Undoing { .. } => return None,
                Progress::Try { .. } => tries.push(frame.try_id()),
                _ => {}
            }
        }
        let frame = self.scope(branch).frame();
        let key = undo_key(frame.key, undo);
        Some(UndoEntry { task: frame.task, undo, key, input, variables: None, tries, is_child: false })
    }

    /// For the innermost task, when it has done its work. `output` is what has been made of `raw`.
    pub(super) fn log_completed(&mut self, branch: BranchId, raw: &Data, output: &Data) {
        let scope = self.scope(branch);
        let &Frame { task, key, .. } = scope.frame();
        let entry = self.workflow.tasks[task].undo.as_ref().and_then(|undo| {
            let variables = Object::from_iter(undo.variables.iter().map(|name| (&**name, scope.get(name))));
            let variables = (!variables.is_empty()).then(|| Value::from(variables).into());
            Some(UndoEntry { variables, ..self.entry(branch, undo.body, output.clone())? })
        });
        self.instance.log_child_end(self.workflow, task, key);
        let Some(entry) = entry else { return };
        // An earlier attempt may have done something else in this place, which needs an undo of its own.
        let is_repeated = |earlier: &UndoEntry| {
            earlier.variables.as_deref() == entry.variables.as_deref()
                && (*earlier.input == **output || *earlier.input == **raw)
        };
        let log = &mut self.instance.undo_log;
        if !log.get(entry.key).is_none_or(is_repeated) {
            log.set_aside(entry.key);
        }
        log.push(entry);
    }

    /// Starts the workflow of the innermost task, and gives its serial number. It is logged from its start, since it
    /// may have something to undo however it ends.
    pub(super) fn start_child(&mut self, branch: BranchId, child: Child<'_>) -> Result<u64, Problem> {
        let entry = self.task(branch).child_undo.and_then(|undo| self.entry(branch, undo, Data::default()));
        let Some(entry) = entry else { return self.world.start(child) };
        let earlier = self.instance.undo_log.get(entry.key).and_then(UndoEntry::child);
        let serial = self.world.start(Child { is_kept: true, earlier, ..child })?;
        let id = Value::from(format!("{}~{serial}", self.instance.id));
        self.instance.undo_log.push(UndoEntry { input: id.into(), is_child: true, ..entry });
        Ok(serial)
    }

    /// Undoes what the innermost task, a `try`, has done, and then enters its `catch`.
    pub(super) fn undo_and_catch(&mut self, branch: BranchId, error: Data) -> Next {
        self.frame(branch).progress = Progress::Undoing { caught: Some(error), current: None };
        self.undo_next(branch)
    }

    /// Has the innermost task take over from the cancelled tasks that were `undoing` inside it, and says whether any
    /// has left something. If so, the branch undoes that when it wakes, and then retries or finishes with `output`.
    pub(super) fn take_over_undos(&mut self, branch: BranchId, undoing: &[u64], output: Data) -> bool {
        let &mut Frame { task, key, .. } = self.frame(branch);
        let frame = Frame::undoing(task, derive_key(key, u64::MAX - 2), self.now, output);
        for &id in undoing {
            self.instance.undo_log.hand_over(id, frame.try_id());
        }
        let has_undos = self.instance.undo_log.latest(Some(frame.try_id())).is_some();
        if has_undos {
            self.instance.branch(branch).frames.push(frame);
        }
        has_undos
    }

    /// Cancels all that is inside `branch`'s task at `depth`, and finishes that once no undo is left half done.
    pub(super) fn finish_early(&mut self, branch: BranchId, depth: usize, output: Data) {
        let undoing = self.unwind_to(branch, depth, Next::finish(output.clone()), true);
        if !undoing.is_empty() {
            self.frame(branch).progress = Progress::None;
            if self.take_over_undos(branch, &undoing, output) {
                self.instance.branch(branch).next = Next::Wake;
            }
        }
    }

    /// Goes on with the innermost task, which is undoing and has no undo in progress.
    pub(super) fn undo_next(&mut self, branch: BranchId) -> Next {
        let is_whole = branch == 0 && self.instance.depth(branch) == 0;
        let frame = self.frame(branch);
        let Progress::Undoing { caught, current } = &frame.progress else { unreachable!("it is undoing") };
        let caught = caught.clone();
        let inside = (!is_whole).then(|| frame.try_id());
        if let &Some(key) = current {
            self.log_undone(key);
        }
        if let Some(entry) = self.instance.undo_log.latest(inside) {
            let UndoEntry { task, undo, key, .. } = *entry;
            let input = entry.input.clone();
            self.note(task, Note::Undoing);
            // From its start, since an undo that is cancelled may have had its effect.
            if self.may_be_retried(branch) {
                self.instance.undo_log.remember_undone(key);
            }
            self.frame(branch).progress = Progress::Undoing { caught, current: Some(key) };
            return Next::Enter { task: undo, key, input };
        }
        if let Some(error) = caught {
            return self.enter_catch(branch, error);
        }
        let frames = &mut self.instance.branch(branch).frames;
        let output = frames.pop().expect("it is undoing").raw_input;
        match frames.last().map(|frame| &frame.progress) {
            None => Next::Return { output, then: Then::Continue },
            Some(Progress::Try { .. }) => Next::Wake,
            Some(_) => Next::finish(output),
        }
    }

    fn log_undone(&mut self, key: u64) {
        let Some(entry) = self.instance.undo_log.remove(key) else { return };
        self.note(entry.task, Note::Undone);
        if let Some(child) = entry.child() {
            self.world.release(child);
        }
    }

    /// Whether a `try` around the innermost task, or in a parent, may have it done again.
    fn may_be_retried(&self, branch: BranchId) -> bool {
        let can_retry = |frame: &Frame| match (&self.workflow.tasks[frame.task].kind, &frame.progress) {
            (Kind::Try { catch, .. }, Progress::Try { .. }) => catch.retry.is_some(),
            _ => false,
        };
        self.instance.undo_log.is_kept
            || self.instance.frames_around(branch).any(|(.., frame)| can_retry(frame))
    }
}

impl Instance {
    /// The instance for [`World::start`](super::World::start). Its `id` must be its parent's, `~` and its serial
    /// number. `earlier` is the instance that [`Child::earlier`] names, if that is still kept.
    pub fn of_child(
        workflow: &Workflow,
        id: &str,
        child: &Child<'_>,
        earlier: Option<&Self>,
        now: Time,
    ) -> Self {
        let mut instance = Self::new(workflow, id, child.input.clone(), child.seed, now);
        if let Some(earlier) = earlier {
            instance.undo_log = earlier.undo_log.copied(copier());
        }
        instance.undo_log.is_kept = child.is_kept;
        instance
    }

    /// The instance for [`World::undo`](super::World::undo): one that undoes what this one has done, and then completes.
    pub fn undoer(&self, workflow: &Workflow) -> Self {
        let mut copy = copier();
        let mut undoer = Self::new(workflow, &self.id, Value::Null, self.seed, self.started);
        undoer.input = copy(&self.input);
        undoer.context = copy(&self.context);
        undoer.undo_log = self.undo_log.copied(copy);
        // The ids of its events must not be those of the events that this one has emitted.
        undoer.serial = self.serial;
        undoer.undo_all(workflow);
        undoer
    }

    /// If it is an [undoer](Self::undoer), the id of the instance that it is made from.
    pub fn undoes(&self) -> Option<&str> {
        (self.is_undoing_all() && self.undo_log.termination.is_none()).then_some(&self.id)
    }

    /// Forgets what its `undoer` has undone, so that the next one does not repeat that.
    pub fn forget_undone_by(&mut self, undoer: &Self) {
        let keys = self.undo_log.entries().map(|entry| entry.key);
        for key in Vec::from_iter(keys.filter(|&key| undoer.undo_log.get(key).is_none())) {
            self.undo_log.remove(key);
            self.undo_log.remember_undone(key);
        }
    }

    /// Whether anything that it has done has yet to be undone.
    pub fn has_undos(&self) -> bool {
        self.undo_log.latest(None).is_some()
    }

    /// Whether its owner must keep it after its end, until its parent [releases](super::World::release) it.
    pub fn must_be_kept(&self) -> bool {
        self.undo_log.is_kept && self.undo_log.size() > 0
    }

    /// The ids of the instances that are kept for it. Its owner drops them with it.
    pub fn kept_children(&self) -> Vec<String> {
        // An undoer only borrows them, since the instance that it is made from outlasts it.
        if self.undoes().is_some() {
            return Vec::new();
        }
        self.undo_log.entries().filter_map(UndoEntry::child).map(String::from).collect()
    }

    /// Cancels its tasks in progress, and has its next turns undo all that it has done. Then it ends with the output
    /// null, and `reason` is its [termination](Self::termination).
    pub fn compensate(&mut self, workflow: &Workflow, reason: &Problem) {
        let frames = self.all_branches().flat_map(|branch| &branch.frames);
        let in_progress: Vec<_> = frames.map(|frame| (frame.task, frame.key)).collect();
        for (task, key) in in_progress {
            self.log_child_end(workflow, task, key);
        }
        self.undo_log.termination = Some(reason.to_value().into());
        self.undo_all(workflow);
    }

    /// Whether all that is left for it to do is to undo.
    pub fn is_undoing_all(&self) -> bool {
        let outermost = self.branches.get(&0).and_then(|branch| branch.frames.first());
        outermost.is_some_and(Frame::is_undoing)
    }

    /// Why it has been told to [compensate](Self::compensate), if it has.
    pub fn termination(&self) -> Option<Problem> {
        self.undo_log.termination.as_deref().map(Problem::from_value)
    }

    fn undo_all(&mut self, workflow: &Workflow) {
        let frame = Frame::undoing(workflow.root, self.seed, self.started, Data::default());
        self.branches = [(0, Branch { parent: None, frames: vec![frame], next: Next::Wake })].into();
        self.forked.clear();
        self.awaiting.clear();
        self.open_calls.clear();
        self.run_queue.retain(|_| false);
        self.run_queue.push_back(0);
        self.ending = None;
    }

    /// If this visit of a task has run another workflow, that now counts as the latest thing done.
    pub(super) fn log_child_end(&mut self, workflow: &Workflow, task: TaskId, key: u64) {
        if let Some(undo) = workflow.tasks[task].child_undo
            && let Some(entry) = self.undo_log.remove(undo_key(key, undo))
        {
            self.undo_log.push(entry);
        }
    }
}

/// Copies values for another instance, which has parts of its own. Those that have shared a part still do.
fn copier() -> impl FnMut(&Data) -> Data {
    let mut copies = HashMap::<u64, Data>::new();
    move |data| match data.part() {
        Some(part) => copies.entry(part).or_insert_with(|| data.value().into()).clone(),
        None => data.value().into(),
    }
}
