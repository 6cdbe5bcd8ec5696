//! One instance's turn: out of the store, through the interpreter, and back.
//!
//! What is wrong with one instance faults that instance. Only an error of the store ends the round.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_json::Value;
use flyball_store::{Error, InstanceInfo, InstanceRow, NewEvent, Status, Subscriptions};
use flyball_workflow::{
    Call, Child, Event, HistoryEntry, Instance, Interest, Library, NewEvents, Note, Problem, ReceivedEvent,
    RestoreError, Saved, Time, Workflow, World,
};

use super::children::child_id;
use super::event_index::arrival;
use super::{CachedInstance, Round};
use crate::time::now;

/// How long an instance may run while others wait.
const TIME_SLICE: Duration = Duration::from_millis(5);
/// And this much longer for each of its branches. Storing them would otherwise take most of its time.
const TIME_PER_BRANCH: Duration = Duration::from_micros(20);
/// The history keeps this many notes of a turn, half from its start and half from its end.
const MAX_NOTES: usize = 200;
const MAX_NESTING: usize = 100;

/// The interpreter's view of the store during one turn.
struct TurnContext<'a, 'b> {
    round: &'a mut Round<'b>,
    record: &'a InstanceRow,
    library: &'a Library,
    deadline: Instant,
    now: Time,
    notes: Vec<HistoryEntry>,
    /// See [`Instance::fault_before_child`].
    fault_before_child: Option<Problem>,
    /// The first error of the store. The interpreter is not told, since the round is lost anyway.
    store_error: Option<Error>,
}

/// The output or the error of an instance that has ended.
pub(crate) fn result_of(record: &InstanceRow) -> Option<Result<Value, Problem>> {
    Some(match record.outcome.as_ref()?.parse() {
        Ok(output) if record.status == Status::Completed => Ok(output),
        Ok(error) => Err(Problem::from_value(&error)),
        Err(error) => Err(Problem::new("runtime", 500, format_args!("the output cannot be read: {error}"))),
    })
}

impl Round<'_> {
    pub(super) fn turn(&mut self, number: i64) -> Result<(), Error> {
        let Some(record) = self.transaction.instance(number)? else { return Ok(()) };
        let Some(cached) = self.host.cached.remove(&number) else { return self.turn_from_store(record) };
        let is_current = cached.turns == record.turns && record.status.is_active();
        let result = if is_current {
            self.advance(record, cached.instance, cached.library)
        } else {
            self.turn_from_store(record)
        };
        match self.host.cached.get_mut(&number).filter(|_| is_current) {
            Some(still_cached) => {
                still_cached.calls_in_flight = cached.calls_in_flight;
                match (&mut still_cached.unreconciled, cached.unreconciled) {
                    (Some(serials), Some(earlier)) => serials.extend(earlier),
                    (serials, _) => *serials = None,
                }
            }
            None => self.host.cancel_after_commit(number, cached.calls_in_flight),
        }
        result
    }

    fn turn_from_store(&mut self, mut record: InstanceRow) -> Result<(), Error> {
        let resting = self.host.resting.take(&record);
        if !record.status.is_active() {
            record.due = None;
            record.node = None;
            return self.transaction.update(&mut record, Vec::new(), now());
        }
        if let Some((instance, library)) = resting {
            return self.advance(record, instance, library);
        }
        match self.restore(&record)? {
            Ok((instance, library)) => self.advance(record, instance, library),
            Err(problem) => self.fault(record, &problem),
        }
    }

    /// Reads an instance and its definition. The inner error concerns that instance alone.
    pub fn restore(
        &mut self,
        record: &InstanceRow,
    ) -> Result<Result<(Instance, Arc<Library>), Problem>, Error> {
        let library = self.library(&record.fixed)?;
        let state = record.state.as_deref().unwrap_or_default();
        Ok(match Instance::restore(state, || self.transaction.parts(record.number)) {
            Ok(instance) => library.map(|library| (instance, library)),
            Err(RestoreError::Parts(error)) => return Err(error),
            Err(damaged) => Err(Problem::new("runtime", 500, damaged)),
        })
    }

    /// What an instance waits for, as `flyball instances show` gives it.
    pub fn waits(&mut self, record: &InstanceRow) -> Result<Vec<Value>, Error> {
        if !record.status.is_active() {
            return Ok(Vec::new());
        }
        Ok(self.inspect(record, Instance::waits)?.unwrap_or_default())
    }

    /// Asks a `question` about an instance as it is stored. There is no answer if it cannot be read.
    pub fn inspect<T>(
        &mut self,
        record: &InstanceRow,
        question: impl FnOnce(&Instance, &Workflow) -> T,
    ) -> Result<Option<T>, Error> {
        let ask = |instance: &Instance, library: &Library| {
            library.get(&record.fixed.file).map(|workflow| question(instance, workflow))
        };
        if let Some((instance, library)) = self.host.resting.get(record) {
            return Ok(ask(instance, library));
        }
        Ok(self.restore(record)?.ok().and_then(|(instance, library)| ask(&instance, &library)))
    }

    /// Stores a new instance, for a turn in a later round. Gives its fault if it cannot be stored.
    pub(super) fn defer(
        &mut self,
        mut record: InstanceRow,
        mut instance: Instance,
    ) -> Result<Option<Problem>, Error> {
        if let Err(problem) = self.save(&mut record, &mut instance)? {
            self.fault(record, &problem)?;
            return Ok(Some(problem));
        }
        record.due = Some(now());
        self.transaction.update(&mut record, Vec::new(), now())?;
        Ok(None)
    }

    /// Writes the instance's parts, and moves its state to `record`.
    pub(super) fn save(
        &self,
        record: &mut InstanceRow,
        instance: &mut Instance,
    ) -> Result<Result<Saved, Problem>, Error> {
        let mut saved = match instance.save() {
            Ok(saved) => saved,
            Err(problem) => return Ok(Err(problem)),
        };
        record.state = Some(std::mem::take(&mut saved.state));
        self.transaction.change_parts(record.number, &saved.new_parts, &saved.old_parts)?;
        Ok(Ok(saved))
    }

    /// Runs an instance until it waits, ends or has used its time slice, and stores it.
    pub(super) fn advance(
        &mut self,
        mut record: InstanceRow,
        mut instance: Instance,
        library: Arc<Library>,
    ) -> Result<(), Error> {
        let workflow = library.get(&record.fixed.file).expect("a library has the file that it was read for");
        let now = now();
        let fault_before_child = instance.fault_before_child(workflow);
        if workflow.has_children() {
            if instance.ending().is_some() {
                self.resume_children(&record, &mut instance, workflow)?;
            }
            self.deliver_child_results(&record, &mut instance, workflow)?;
        }
        let is_incremental = instance.is_incremental();
        let due = match self.interpret(&record, &mut instance, workflow, &library, fault_before_child, now)? {
            Ok(due) => due,
            Err(problem) => return self.fault(record, &problem),
        };
        let changed_waits = is_incremental.then(|| instance.changed_waits());
        if workflow.has_children() {
            self.terminate_abandoned_children(&record, &instance, workflow, changed_waits.as_deref())?;
        }

        let ending = instance.ending();
        if let Some(Ok(output)) = &ending {
            if instance.must_be_kept()
                && let Err(problem) = self.save(&mut record, &mut instance)?
            {
                return self.fault(record, &problem);
            }
            return match instance.termination() {
                Some(reason) => {
                    self.end_for_good(record, Some(&instance), Status::Cancelled, &reason.to_value())
                }
                None => self.end_for_good(record, Some(&instance), Status::Completed, output),
            };
        }
        // A faulted instance is saved too, so that it can be resumed.
        let saved = match self.save(&mut record, &mut instance)? {
            Ok(saved) => saved,
            Err(problem) => return self.fault(record, &problem),
        };
        if let Some(Err(problem)) = ending {
            return self.fault(record, &problem);
        }

        let interests = match &saved.changed_branches {
            Some(changed) if record.keys == Subscriptions::Incremental => {
                instance.interests_of(workflow, changed)
            }
            _ => instance.interests(workflow),
        };
        for interest in &interests {
            self.host.event_index.require(&self.transaction, &interest.shape)?;
        }
        let has_calls = instance.has_calls();
        record.status = if has_calls || due == Some(now) { Status::Running } else { Status::Waiting };
        record.due = due;
        record.node = has_calls.then_some(self.transaction.node);
        let keys: Vec<_> = interests.iter().map(|interest| interest.key).collect();
        if saved.changed_branches.is_some() {
            self.transaction.update_incrementally(&mut record, &keys, now)?;
        } else {
            self.transaction.update(&mut record, keys, now)?;
        }
        if has_calls {
            self.cache(record, instance, library, changed_waits);
        } else {
            self.host.resting.keep(&record, instance, library, saved.part_bytes);
        }
        Ok(())
    }

    /// Runs the interpreter and stores its notes. Returns when the instance is next due.
    fn interpret(
        &mut self,
        record: &InstanceRow,
        instance: &mut Instance,
        workflow: &Workflow,
        library: &Library,
        fault_before_child: Option<Problem>,
        now: Time,
    ) -> Result<Result<Option<Time>, Problem>, Error> {
        let mut context = TurnContext {
            round: self,
            record,
            library,
            deadline: Instant::now() + TIME_SLICE + TIME_PER_BRANCH * instance.width() as u32,
            now,
            notes: Vec::new(),
            fault_before_child,
            store_error: None,
        };
        let advanced = catch_unwind(AssertUnwindSafe(|| {
            instance.resume(workflow, &mut context, now);
            instance.advance(workflow, &mut context, now)
        }));
        let TurnContext { notes, store_error, .. } = context;
        if let Some(error) = store_error {
            return Err(error);
        }
        if !notes.is_empty() {
            self.transaction.add_history(record, now, &HistoryEntry::save_all(&notes))?;
        }
        Ok(advanced.map_err(|_| Problem::new("runtime", 500, "the interpreter has panicked")))
    }

    pub(super) fn cache(
        &mut self,
        record: InstanceRow,
        instance: Instance,
        library: Arc<Library>,
        unreconciled: Option<Vec<u64>>,
    ) -> &mut CachedInstance {
        let cached = CachedInstance {
            instance,
            library,
            turns: record.turns,
            family: record.family(),
            file: record.fixed.file,
            workflow: record.fixed.workflow,
            calls_in_flight: HashMap::new(),
            unreconciled,
        };
        self.touched.push(record.number);
        self.host.cached.entry(record.number).insert_entry(cached).into_mut()
    }
}

impl TurnContext<'_, '_> {
    fn keep_error<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.store_error.get_or_insert(error);
                None
            }
        }
    }

    fn kept_child(&mut self, id: &str) -> Result<Option<Instance>, Problem> {
        let kept = self.round.kept_child(self.record.family(), id);
        self.keep_error(kept).unwrap_or(Ok(None))
    }

    fn store_child(
        &mut self,
        id: String,
        file: &str,
        is_awaited: bool,
        instance: Instance,
    ) -> Result<(), Problem> {
        let fixed = InstanceInfo {
            id,
            root: Some(self.record.family()),
            parent: is_awaited.then_some(self.record.number),
            channel: None,
            file: file.into(),
            ..self.record.fixed.clone()
        };
        let created = self.round.transaction.create(fixed, self.now);
        let Some(record) = self.keep_error(created).flatten() else {
            return Err(Problem::new("runtime", 409, "its id is taken"));
        };
        let stored = self.round.defer(record, instance);
        match self.keep_error(stored).flatten() {
            // It has ended in its parent's turn, so its end would wake nobody.
            Some(problem) if is_awaited => Err(problem),
            _ => Ok(()),
        }
    }

    fn find_event(&mut self, interest: &Interest, after: u64) -> Result<Option<ReceivedEvent>, Error> {
        let Round { transaction, host, .. } = self.round;
        host.event_index.require(transaction, &interest.shape)?;
        let found =
            transaction.next_event(interest.key, after as i64, self.record.number, self.record.family())?;
        let Some(stored) = found else { return Ok(None) };
        Ok(Some(ReceivedEvent { is_own: stored.emitter == Some(self.record.number), ..arrival(&stored)? }))
    }

    fn find_new_events(&self, after: u64, limit: usize) -> Result<NewEvents, Error> {
        let transaction = &self.round.transaction;
        let keys = transaction.keys_after(after as i64, limit as i64 + 1)?;
        Ok(NewEvents { last: transaction.last_event()? as u64, keys: (keys.len() <= limit).then_some(keys) })
    }
}

impl World for TurnContext<'_, '_> {
    fn next_event(&mut self, interest: &Interest, after: u64) -> Option<ReceivedEvent> {
        let found = self.find_event(interest, after);
        self.keep_error(found)?
    }

    fn new_events(&mut self, after: u64, limit: usize) -> NewEvents {
        let found = self.find_new_events(after, limit);
        self.keep_error(found).unwrap_or_default()
    }

    fn take(&mut self, arrival: &ReceivedEvent) {
        let taken = self.round.take_event(arrival, self.record.number);
        self.keep_error(taken);
    }

    fn emit(&mut self, event: &Event) {
        let emitter = Some((self.record.number, self.record.family()));
        let row = NewEvent { time: self.now, emitter, ..NewEvent::default() };
        let added = self.round.host.event_index.add(&self.round.transaction, event, row);
        self.keep_error(added);
    }

    fn start(&mut self, child: Child<'_>) -> Result<u64, Problem> {
        if let Some(fault) = self.fault_before_child.take().filter(|_| child.is_awaited) {
            let resumed = self.round.resume_child_of_fault(self.record, &fault, &child);
            if let Some(serial) = self.keep_error(resumed).flatten() {
                return Ok(serial);
            }
        }
        let id = child_id(self.record, child.serial);
        if id.matches('~').count() > MAX_NESTING {
            let reason = format_args!("workflows are nested more than {MAX_NESTING} deep");
            return Err(Problem::new("runtime", 413, reason));
        }
        let earlier = child.earlier.map(|id| self.kept_child(id)).transpose()?.flatten();
        let workflow = self.library.get(child.file).expect("a library has the workflows that it runs");
        let instance = Instance::of_child(workflow, &id, &child, earlier.as_ref(), self.now);
        self.store_child(id, child.file, child.is_awaited, instance)?;
        if let Some(earlier) = child.earlier {
            let dropped = self.round.drop_state(self.record.family(), earlier);
            self.keep_error(dropped);
        }
        Ok(child.serial)
    }

    fn undo(&mut self, serial: u64, file: &str, id: &str) -> Result<bool, Problem> {
        let Some(child) = self.kept_child(id)?.filter(Instance::has_undos) else { return Ok(false) };
        let workflow = self.library.get(file).expect("a library has the workflows that it runs");
        self.store_child(child_id(self.record, serial), file, true, child.undoer(workflow))?;
        Ok(true)
    }

    fn release(&mut self, id: &str) {
        let released = self.round.release(self.record.family(), vec![id.into()]);
        self.keep_error(released);
    }

    fn detach(&mut self, call: Call) {
        self.round.detached.push(call);
    }

    fn note(&mut self, task: usize, note: Note, error: Option<&Problem>) {
        if self.notes.len() == MAX_NOTES {
            self.notes.remove(MAX_NOTES / 2);
        }
        self.notes.push(HistoryEntry::new(task, note, error));
    }

    fn is_time_up(&mut self) -> bool {
        Instant::now() > self.deadline || self.store_error.is_some()
    }
}
