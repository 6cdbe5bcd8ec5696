//! What operators ask of stored instances. It works whether or not a process is running them.

use std::time::Duration;

use flyball_json::{Object, Value};
use flyball_store::{Error, InstanceRow, Status};
use flyball_workflow::{Event, HistoryEntry, format_time};

use super::Workflows;
use crate::host::{EventOptions, Round, result_of};
use crate::time::microseconds;

/// Why an instance cannot be shown or changed.
#[derive(Debug, thiserror::Error)]
pub enum InstanceError {
    /// There is none with this id.
    #[error("there is no instance `{0}`; `flyball instances list` shows them all")]
    Missing(String),
    /// It is not in a state for that, another process runs it, or the id is not enough. The text says which.
    #[error("{0}")]
    Refused(String),
    /// The state cannot be used.
    #[error(transparent)]
    Failed(#[from] Error),
}

/// Some of the instances.
#[derive(Clone, Default)]
pub struct Selection {
    /// Those of this workflow and those that they have started, or if it is empty all.
    pub workflow: String,
    /// The same for their status.
    pub status: String,
    /// Those that were started before the one with this number, latest first. That is the default.
    pub before: Option<i64>,
    /// Those that were started after it, oldest first.
    pub after: Option<i64>,
}

impl Workflows {
    /// Up to `limit` as `instances`, each with its `id`, `workflow`, `status`, `started` and `updated`. If there may be
    /// more, `next` is the `before` or `after` that leads to them.
    pub fn list(&self, selection: Selection, limit: usize) -> Result<Object, Error> {
        let Selection { workflow, status, before, after } = selection;
        let before = before.unwrap_or(i64::MAX);
        self.execute(move |round| {
            let records = match after {
                Some(after) => round.transaction.instances_after(after, &workflow, &status, limit as i64)?,
                None => round.transaction.instances_before(before, &workflow, &status, limit as i64)?,
            };
            let instances = records.iter().map(|record| summary(round, record).map(Value::from));
            let instances = instances.collect::<Result<_, _>>()?;
            let mut page = Object::from_iter([("instances", Value::Array(instances))]);
            if records.len() == limit
                && let Some(last) = records.last()
            {
                page.insert("next".into(), last.number.into());
            }
            Ok(page)
        })
    }

    /// What [`Self::list`] gives, with `waits` and `history`, and where it has them `parent`, `input`, `output` or `error`.
    pub fn show(&self, id: &str, workflow: Option<&str>) -> Result<Object, InstanceError> {
        self.with_instance(id, workflow, |round, record| {
            let mut shown = summary(round, &record)?;
            if record.fixed.root.is_some()
                && let Some((parent, _)) = record.fixed.id.rsplit_once('~')
            {
                shown.insert("parent".into(), parent.into());
            }
            if let Some(input) = input_of(round, &record)? {
                shown.insert("input".into(), input);
            }
            match result_of(&record) {
                Some(Ok(output)) => shown.insert("output".into(), output),
                Some(Err(problem)) => shown.insert("error".into(), problem.to_value()),
                None => {}
            }
            shown.insert("waits".into(), Value::Array(round.waits(&record)?.into_iter().collect()));
            shown.insert("history".into(), history(round, &record)?);
            Ok(shown)
        })
    }

    /// Lets a faulted instance go on at the task that failed, and with it the workflows that it awaits.
    pub fn resume(&self, id: &str, workflow: Option<&str>) -> Result<(), InstanceError> {
        let name = self.with_instance(id, workflow, |_, record| Ok(record.fixed.workflow))?;
        self.adopt(&name).map_err(|error| InstanceError::Refused(error.to_string()))?;
        self.with_instance(id, workflow, |round, record| {
            if record.status != Status::Faulted {
                return Err(InstanceError::Refused(format!(
                    "`{}` is {}; only a faulted instance can be resumed",
                    record.fixed.id,
                    record.status.name()
                )));
            }
            Ok(round.resume(record)?)
        })
    }

    /// Ends an instance for good.
    pub fn terminate(&self, id: &str, workflow: Option<&str>) -> Result<(), InstanceError> {
        self.with_instance(id, workflow, |round, record| {
            refuse_if_over(&record)?;
            Ok(round.terminate(record)?)
        })
    }

    /// Has an instance undo its completed tasks, and then end for good. Whatever runs the instance runs those undos.
    pub fn compensate(&self, id: &str, workflow: Option<&str>) -> Result<(), InstanceError> {
        let name = self.with_instance(id, workflow, |_, record| Ok(record.fixed.workflow))?;
        self.adopt(&name).map_err(|error| InstanceError::Refused(error.to_string()))?;
        self.with_instance(id, workflow, |round, record| {
            refuse_if_over(&record)?;
            let id = record.fixed.id.clone();
            let refusal =
                |problem| InstanceError::Refused(format!("`{id}` cannot be compensated: {problem}"));
            round.compensate(record)?.map_err(refusal)
        })
    }

    /// Stores events, all or none, and says of each whether it is new.
    pub fn signal(&self, events: Vec<Event>, within: Option<Duration>) -> Result<Vec<bool>, Error> {
        let options = EventOptions { expires_after: within.map(microseconds), ..EventOptions::default() };
        self.execute(move |round| events.iter().map(|event| round.signal(event, &options)).collect())
    }

    fn with_instance<T: Send + 'static>(
        &self,
        id: &str,
        workflow: Option<&str>,
        work: impl Fn(&mut Round<'_>, InstanceRow) -> Result<T, InstanceError> + Send + 'static,
    ) -> Result<T, InstanceError> {
        let id = id.to_string();
        let workflow = workflow.map(String::from);
        self.execute(move |round| {
            let result = find_one(round, &id, workflow.as_deref()).and_then(|record| work(round, record));
            // Only an error of the store may stop the host. The others are the user's.
            match result {
                Err(InstanceError::Failed(error)) => Err(error),
                result => Ok(result),
            }
        })?
    }
}

fn is_over(record: &InstanceRow) -> bool {
    matches!(record.status, Status::Completed | Status::Cancelled)
}

fn refuse_if_over(record: &InstanceRow) -> Result<(), InstanceError> {
    if is_over(record) {
        return Err(InstanceError::Refused(format!(
            "`{}` is already {}",
            record.fixed.id,
            record.status.name()
        )));
    }
    Ok(())
}

/// The instance `id`. The name of its `workflow` may lack the namespace, or be that of its outermost parent.
fn find_one(round: &mut Round<'_>, id: &str, workflow: Option<&str>) -> Result<InstanceRow, InstanceError> {
    // PostgreSQL refuses such text, and its error would stop the host.
    let mut found = if id.contains('\0') { Vec::new() } else { round.transaction.instances_named(id)? };
    if let Some(wanted) = workflow {
        let suffix = format!("/{wanted}");
        let is_wanted = |name: &str| name == wanted || name.ends_with(&suffix);
        let others: Vec<_> = found.extract_if(.., |record| !is_wanted(&record.fixed.workflow)).collect();
        if found.is_empty() {
            for record in others {
                if is_wanted(&workflow_name(round, &record)?) {
                    found.push(record);
                }
            }
        }
    }
    if found.len() > 1 {
        let names: Vec<_> = found.iter().map(|record| record.fixed.workflow.as_str()).collect();
        return Err(InstanceError::Refused(format!(
            "several workflows have an instance `{id}`; choose one of {} with `--workflow`",
            names.join(", ")
        )));
    }
    found.pop().ok_or_else(|| InstanceError::Missing(id.into()))
}

/// A child is stored under the name of its outermost parent, because whoever runs that runs it too.
fn workflow_name(round: &mut Round<'_>, record: &InstanceRow) -> Result<String, Error> {
    if record.fixed.root.is_some()
        && let Ok(library) = round.library(&record.fixed)?
        && let Some(workflow) = library.get(&record.fixed.file)
    {
        return Ok(workflow.name.clone());
    }
    Ok(record.fixed.workflow.clone())
}

/// None once the instance is completed or cancelled.
pub(super) fn input_of(round: &mut Round<'_>, record: &InstanceRow) -> Result<Option<Value>, Error> {
    if record.state.is_none() || is_over(record) {
        return Ok(None);
    }
    round.inspect(record, |instance, _| instance.input().clone())
}

fn summary(round: &mut Round<'_>, record: &InstanceRow) -> Result<Object, Error> {
    Ok(Object::from_iter([
        ("id", record.fixed.id.as_str().into()),
        ("workflow", workflow_name(round, record)?.into()),
        ("status", record.status.name().into()),
        ("started", format_time(record.started).into()),
        ("updated", format_time(record.updated).into()),
    ]))
}

fn history(round: &mut Round<'_>, record: &InstanceRow) -> Result<Value, Error> {
    let library = round.library(&record.fixed)?.ok();
    let workflow = library.as_ref().and_then(|library| library.get(&record.fixed.file));
    let mut entries = Vec::new();
    for (time, notes) in round.transaction.history(record.number)? {
        for HistoryEntry { task, note, error } in HistoryEntry::restore_all(&notes) {
            let mut entry = Object::from_iter([
                ("time", format_time(time).into()),
                ("task", workflow.map_or("", |workflow| workflow.pointer(task)).into()),
                ("event", format!("{note:?}").to_lowercase().into()),
            ]);
            if let Some(error) = error {
                entry.insert("error".into(), error.to_value());
            }
            entries.push(Value::from(entry));
        }
    }
    Ok(Value::Array(entries.into_iter().collect()))
}
