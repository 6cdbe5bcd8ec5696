//! One instance's turn: out of the store, through the interpreter, and back.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_json::Value;
use flyball_store::{Error, NewEvent, NewInstance, Record, Status};
use flyball_workflow::{
    Arrival, Awaited, Call, Event, Instance, Interest, Library, Note, Problem, Time, Workflow, World,
};

use super::host::CachedInstance;
use super::index::arrival;
use super::{Round, now};

/// How long an instance may run while others wait.
const SLICE: Duration = Duration::from_millis(5);
/// The history keeps this many notes of a turn, half from its start and half from its end.
const MAX_NOTES: usize = 200;
const MAX_GENERATIONS: usize = 100;

struct Surroundings<'a, 'b> {
    round: &'a mut Round<'b>,
    record: &'a Record,
    library: &'a Library,
    began: Instant,
    now: Time,
    notes: Vec<(usize, Note)>,
    /// The interpreter does not hear of it, for the round is lost anyway.
    failure: Option<Error>,
}

fn child_id(parent: &Record, serial: u64) -> String {
    format!("{}~{serial}", parent.fixed.id)
}

impl Round<'_> {
    pub(super) fn turn(&mut self, number: i64) -> Result<(), Error> {
        let Some(mut record) = self.entries.instance(number)? else { return Ok(()) };
        let resident = self.host.residents.remove(&number).filter(|resident| resident.turns == record.turns);
        if !record.status.is_active() {
            (record.due, record.node) = (None, None);
            return self.entries.update(&mut record, Vec::new(), now());
        }
        let (instance, library, flights) = match resident {
            Some(resident) => (resident.instance, resident.library, resident.flights),
            None => match self.restore(&record)? {
                Ok((instance, library)) => (instance, library, Default::default()),
                Err(problem) => return self.end(record, Status::Faulted, &problem.to_value()),
            },
        };
        self.advance(record, instance, library)?;
        self.host.residents.entry(number).and_modify(|resident| resident.flights = flights);
        Ok(())
    }

    /// One instance that cannot be read must not stop the others.
    pub(super) fn restore(
        &mut self,
        record: &Record,
    ) -> Result<Result<(Instance, Arc<Library>), Problem>, Error> {
        let library = self.library(&record.fixed)?;
        let instance = Instance::restore(record.state.as_deref().unwrap_or_default(), || {
            self.entries.parts(record.number)
        });
        Ok(instance
            .map_err(|error| Problem::new("runtime", 500, error))
            .and_then(|instance| Ok((instance, library?))))
    }

    /// Stores a new instance, for a turn in a later round.
    pub(super) fn put_off(&mut self, mut record: Record, mut instance: Instance) -> Result<(), Error> {
        if let Err(problem) = self.save(&mut record, &mut instance)? {
            return self.end(record, Status::Faulted, &problem.to_value());
        }
        record.due = Some(now());
        self.entries.update(&mut record, Vec::new(), now())
    }

    fn save(&self, record: &mut Record, instance: &mut Instance) -> Result<Result<(), Problem>, Error> {
        let saved = match instance.save() {
            Ok(saved) => saved,
            Err(problem) => return Ok(Err(problem)),
        };
        record.state = Some(saved.state);
        self.entries.change_parts(record.number, &saved.new_parts, &saved.old_parts).map(Ok)
    }

    pub(super) fn advance(
        &mut self,
        mut record: Record,
        mut instance: Instance,
        library: Arc<Library>,
    ) -> Result<(), Error> {
        let (workflow, now) =
            (library.get(&record.fixed.file).expect("a library has the file that it was read for"), now());
        self.hear_from_children(&record, &mut instance, workflow)?;
        let (began, notes) = (Instant::now(), Vec::new());
        let mut world = Surroundings {
            round: self,
            record: &record,
            library: &library,
            began,
            now,
            notes,
            failure: None,
        };
        let advanced = catch_unwind(AssertUnwindSafe(|| {
            instance.resume(workflow, &mut world, now);
            instance.advance(workflow, &mut world, now)
        }));
        let Surroundings { notes, failure, .. } = world;
        failure.map_or(Ok(()), Err)?;
        if !notes.is_empty() {
            self.entries.add_history(
                &record,
                now,
                &serde_json::to_string(&notes).expect("notes are JSON"),
            )?;
        }
        let Ok(due) = advanced else {
            return self.end(
                record,
                Status::Faulted,
                &Problem::new("runtime", 500, "the interpreter has panicked").to_value(),
            );
        };
        let awaited = instance.awaited(workflow);
        if workflow.has_children() {
            let is_awaited = |child: &Record| {
                awaited.iter().any(|one| matches!(one, Awaited::Workflow(serial) if child_id(&record, *serial) == child.fixed.id))
            };
            let cancelled: Vec<_> = self
                .entries
                .children(record.number)?
                .into_iter()
                .filter(|child| !is_awaited(child))
                .collect();
            cancelled.into_iter().try_for_each(|child| self.terminate(child))?;
        }
        let fault = match instance.ending() {
            Some(Ok(output)) => return self.end(record, Status::Completed, &output),
            ending => self.save(&mut record, &mut instance)?.err().or(ending.and_then(Result::err)),
        };
        if let Some(problem) = fault {
            return self.end(record, Status::Faulted, &problem.to_value());
        }

        let interests = instance.interests(workflow);
        interests.iter().try_for_each(|interest| self.host.index.require(&self.entries, &interest.shape))?;
        let has_calls = awaited.iter().any(|one| matches!(one, Awaited::Call(_)));
        record.status = if has_calls || due == Some(now) { Status::Running } else { Status::Waiting };
        (record.due, record.node) = (due, has_calls.then_some(self.entries.node));
        self.entries.update(&mut record, interests.iter().map(|interest| interest.key).collect(), now)?;
        if has_calls {
            let (family, Record { number, turns, fixed: NewInstance { file, workflow, .. }, .. }) =
                (record.family(), record);
            let flights = Default::default();
            self.host
                .residents
                .insert(number, CachedInstance { instance, turns, library, file, workflow, family, flights });
            self.touched.push(number);
        }
        Ok(())
    }

    fn hear_from_children(
        &self,
        parent: &Record,
        instance: &mut Instance,
        workflow: &Workflow,
    ) -> Result<(), Error> {
        for awaited in instance.awaited(workflow) {
            let Awaited::Workflow(serial) = awaited else { continue };
            let mut named = self.entries.instances_named(&child_id(parent, serial))?.into_iter();
            if let Some(child) = named.find(|child| child.fixed.parent == Some(parent.number))
                && let Some(result) = result_of(&child)
            {
                instance.answer(serial, result, child.updated);
            }
        }
        Ok(())
    }
}

/// The output or the error of an instance that has ended.
pub(super) fn result_of(record: &Record) -> Option<Result<Value, Problem>> {
    Some(match record.outcome.as_ref()?.parse() {
        Ok(output) if record.status == Status::Completed => Ok(output),
        Ok(error) => Err(Problem::from_value(&error)),
        Err(error) => Err(Problem::new("runtime", 500, format_args!("the output cannot be read: {error}"))),
    })
}

impl Surroundings<'_, '_> {
    fn checked<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| _ = self.failure.get_or_insert(error)).ok()
    }

    fn find_event(&mut self, interest: &Interest, after: u64) -> Result<Option<Arrival>, Error> {
        let Round { entries, host, .. } = self.round;
        host.index.require(entries, &interest.shape)?;
        let Some(stored) =
            entries.next_event(interest.key, after as i64, self.record.number, self.record.family())?
        else {
            return Ok(None);
        };
        Ok(Some(Arrival { is_own: stored.emitter == Some(self.record.number), ..arrival(&stored)? }))
    }
}

impl World for Surroundings<'_, '_> {
    fn next_event(&mut self, interest: &Interest, after: u64) -> Option<Arrival> {
        let found = self.find_event(interest, after);
        self.checked(found)?
    }

    fn take(&mut self, arrival: &Arrival) {
        self.checked(self.round.take_event(arrival, self.record.number));
    }

    fn emit(&mut self, event: &Event) {
        let row = NewEvent {
            time: self.now,
            emitter: Some((self.record.number, self.record.family())),
            ..NewEvent::default()
        };
        let added = self.round.host.index.add(&self.round.entries, event, row);
        self.checked(added);
    }

    fn start(&mut self, serial: u64, file: &str, input: Value, is_awaited: bool) -> Result<(), Problem> {
        let (id, own) = (child_id(self.record, serial), &self.record.fixed);
        if id.matches('~').count() > MAX_GENERATIONS {
            return Err(Problem::new(
                "runtime",
                413,
                format_args!("workflows are nested more than {MAX_GENERATIONS} deep"),
            ));
        }
        let workflow = self.library.get(file).expect("a library has the workflows that it runs");
        let instance = Instance::new(workflow, &id, input, fastrand::u64(..), self.now);
        let (root, parent) = (Some(self.record.family()), is_awaited.then_some(self.record.number));
        let fixed = NewInstance { id, root, parent, channel: None, file: file.into(), ..own.clone() };
        let created = self.round.entries.create(fixed, self.now);
        let record = self.checked(created).flatten();
        let stored = self
            .round
            .put_off(record.ok_or_else(|| Problem::new("runtime", 409, "its id is taken"))?, instance);
        self.checked(stored);
        Ok(())
    }

    fn detach(&mut self, call: Call) {
        self.round.detached.push(call);
    }

    fn note(&mut self, task: usize, note: Note) {
        if self.notes.len() == MAX_NOTES {
            self.notes.remove(MAX_NOTES / 2);
        }
        self.notes.push((task, note));
    }

    fn is_time_up(&mut self) -> bool {
        self.began.elapsed() > SLICE || self.failure.is_some()
    }
}
