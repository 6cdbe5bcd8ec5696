//! What operators ask of stored instances. It works whether or not a process is running them.

use std::fmt;

use flyball_json::{Object, Value};
use flyball_store::{Error, Record, Status};
use flyball_workflow::{Event, Note, format_time};

use super::turn::result_of;
use super::{Round, Sending, Workflows, microseconds, now, usual_source};

/// Why an instance cannot be shown or changed.
#[derive(Debug)]
pub enum InstanceError {
    /// There is none with that id.
    Missing(String),
    /// It is not in a state for that, or the id is not enough.
    Refused(String),
    /// The state cannot be used.
    Failed(Error),
}

/// Some of the instances.
#[derive(Clone, Default)]
pub struct Selection {
    /// Those of this workflow, or if it is empty of all.
    pub workflow: String,
    /// The same for their status.
    pub status: String,
    /// Those that were started before the one with this number, latest first. That is the default.
    pub before: Option<i64>,
    /// Those that were started after it, oldest first.
    pub after: Option<i64>,
}

/// An event with these attributes, and with a new id and the usual source unless it has its own.
pub fn event(attributes: &Object) -> Result<Event, String> {
    let id = format!("{:032x}", fastrand::u128(..));
    Event::with_defaults(attributes, &usual_source(attributes), &id, now())
        .map_err(|reason| format!("the event {reason}"))
}

fn summary(record: &Record) -> Object {
    Object::from_iter([
        ("id", record.fixed.id.as_str().into()),
        ("workflow", record.fixed.workflow.as_str().into()),
        ("status", record.status.name().into()),
        ("started", format_time(record.started).into()),
        ("updated", format_time(record.updated).into()),
    ])
}

impl Workflows {
    /// Up to `most` as `instances`, each with its `id`, `workflow`, `status`, `started` and `updated`. If there may be more,
    /// `next` is the `before` or `after` that leads to them.
    pub fn list(&self, selection: Selection, most: usize) -> Result<Object, Error> {
        let Selection { workflow, status, before, after } = selection;
        let page = self.ask(move |round| match after {
            Some(after) => round.entries.instances_after(after, &workflow, &status, most as i64),
            None => {
                round.entries.instances_before(before.unwrap_or(i64::MAX), &workflow, &status, most as i64)
            }
        })?;
        let instances =
            ("instances", Value::Array(page.iter().map(|record| summary(record).into()).collect()));
        let next = page.last().filter(|_| page.len() == most).map(|last| ("next", last.number.into()));
        Ok([instances].into_iter().chain(next).collect())
    }

    /// What [`Self::list`] gives, with `waits`, `history`, and `output` or `error`.
    pub fn show(&self, id: &str, workflow: Option<&str>) -> Result<Object, InstanceError> {
        self.with_instance(id, workflow, |round, record| {
            let mut shown = summary(&record);
            match result_of(&record) {
                Some(Ok(output)) => shown.insert("output".into(), output),
                Some(Err(problem)) => shown.insert("error".into(), problem.to_value()),
                None => {}
            }
            shown.insert("waits".into(), Value::Array(round.waits(&record)?.into_iter().collect()));
            shown.insert("history".into(), round.history(&record)?);
            Ok(Ok(shown))
        })
    }

    /// Lets a faulted instance go on at the task that failed.
    pub fn resume(&self, id: &str, workflow: Option<&str>) -> Result<(), InstanceError> {
        let name = self.with_instance(id, workflow, |_, record| Ok(Ok(record.fixed.workflow)))?;
        self.adopt(&name).map_err(|error| InstanceError::Refused(error.to_string()))?;
        self.with_instance(id, workflow, |round, mut record| {
            if record.status != Status::Faulted {
                return Ok(Err(format!(
                    "`{}` is {}; only a faulted instance can be resumed",
                    record.fixed.id,
                    record.status.name()
                )));
            }
            (record.status, record.outcome, record.due) = (Status::Running, None, Some(now()));
            round.entries.update(&mut record, Vec::new(), now()).map(Ok)
        })
    }

    /// Ends an instance for good.
    pub fn terminate(&self, id: &str, workflow: Option<&str>) -> Result<(), InstanceError> {
        self.with_instance(id, workflow, |round, record| match record.status {
            Status::Completed | Status::Cancelled => {
                Ok(Err(format!("`{}` is already {}", record.fixed.id, record.status.name())))
            }
            _ => round.terminate(record).map(Ok),
        })
    }

    /// Stores events, all or none, and says of each whether it is new.
    pub fn signal(
        &self,
        events: Vec<Event>,
        within: Option<std::time::Duration>,
    ) -> Result<Vec<bool>, Error> {
        let sending = Sending { within: within.map(microseconds), ..Sending::default() };
        self.ask(move |round| events.iter().map(|event| round.signal(event, &sending)).collect())
    }

    /// The inner error is the user's mistake, and unlike the outer one it does not stop the host.
    fn with_instance<T: Send + 'static>(
        &self,
        id: &str,
        workflow: Option<&str>,
        work: impl FnOnce(&mut Round<'_>, Record) -> Result<Result<T, String>, Error> + Send + 'static,
    ) -> Result<T, InstanceError> {
        let (id, wanted) = (id.to_string(), workflow.map(String::from));
        let outcome = self.ask(move |round| {
            // PostgreSQL refuses such text, and its error would stop the host.
            let mut found =
                if id.contains('\0') { Vec::new() } else { round.entries.instances_named(&id)? };
            let is_named =
                |name: &str, wanted: &String| name == wanted || name.ends_with(&format!("/{wanted}"));
            found.retain(|record| wanted.iter().all(|wanted| is_named(&record.fixed.workflow, wanted)));
            let names = found.iter().map(|record| &*record.fixed.workflow).collect::<Vec<_>>().join(", ");
            Ok(match found.pop() {
                Some(record) if found.is_empty() => work(round, record)?.map_err(InstanceError::Refused),
                Some(_) => Err(InstanceError::Refused(format!(
                    "several workflows have an instance `{id}`; choose one of {names} with `--workflow`"
                ))),
                None => Err(InstanceError::Missing(format!(
                    "there is no instance `{id}`; `flyball instances list` shows them all"
                ))),
            })
        });
        outcome.map_err(InstanceError::Failed)?
    }
}

impl fmt::Display for InstanceError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(reason) | Self::Refused(reason) => formatter.write_str(reason),
            Self::Failed(error) => error.fmt(formatter),
        }
    }
}

impl Round<'_> {
    pub(super) fn waits(&mut self, record: &Record) -> Result<Vec<Value>, Error> {
        let restored = if record.status.is_active() { self.restore(record)?.ok() } else { None };
        Ok(restored
            .and_then(|(instance, library)| Some(instance.waits(library.get(&record.fixed.file)?)))
            .unwrap_or_default())
    }

    fn history(&mut self, record: &Record) -> Result<Value, Error> {
        let library = self.library(&record.fixed)?.ok();
        let workflow = library.as_ref().and_then(|library| library.get(&record.fixed.file));
        let of_turn = |(time, notes): (i64, String)| {
            let notes: Vec<(usize, Note)> = serde_json::from_str(&notes).unwrap_or_default();
            notes.into_iter().map(move |(task, note)| {
                let (task, note) = (
                    workflow.map_or("", |workflow| workflow.pointer(task)),
                    format!("{note:?}").to_lowercase(),
                );
                Object::from_iter([
                    ("time", format_time(time).into()),
                    ("task", task.into()),
                    ("event", note.into()),
                ])
                .into()
            })
        };
        Ok(Value::Array(self.entries.history(record.number)?.into_iter().flat_map(of_turn).collect()))
    }
}

/// One of the `waits` that [`Workflows::show`] gives, in words that follow "waits".
pub fn describe_wait(wait: &Value) -> String {
    let text = |key| wait.field(key).map(|field| field.to_text().into_owned()).unwrap_or_default();
    let what = match ["event", "until", "timeout"].into_iter().find(|key| wait.field(key).is_some()) {
        Some("event") if text("correlate") == "{}" => {
            format!("for the event `{}`", text("event"))
        }
        Some("event") => format!("for the event `{}` with {}", text("event"), text("correlate")),
        Some("until") => format!("until {}", text("until")),
        Some(_) => format!("at most until {}", text("timeout")),
        None => "for an answer".into(),
    };
    format!("{what}, in {}", text("task"))
}
