//! What operators ask of stored instances. It works whether or not a process is running them.

use flyball_json::{Object, Value};
use flyball_store::{Error, Record, Status};
use flyball_workflow::{Event, Note, format_time};

use super::turn::result_of;
use super::{Round, Sending, Workflows, microseconds, now, usual_source};

const PAGE: i64 = 4096;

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
    /// Gives `visit` the `id`, `workflow`, `status`, `started` and `updated` of each instance, a page at a time, for as
    /// long as it wants more.
    pub fn list(&self, mut visit: impl FnMut(Vec<Object>) -> bool) -> Result<(), Error> {
        let mut after = 0;
        loop {
            let page = self.ask(move |round| round.entries.instances_after(after, PAGE))?;
            match page.last() {
                Some(last) if visit(page.iter().map(summary).collect()) => after = last.number,
                _ => return Ok(()),
            }
        }
    }

    /// What [`Self::list`] gives, with `waits`, `history`, and `output` or `error`.
    pub fn show(&self, id: &str, workflow: Option<&str>) -> Result<Object, Error> {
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
    pub fn resume(&self, id: &str, workflow: Option<&str>) -> Result<(), Error> {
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
    pub fn terminate(&self, id: &str, workflow: Option<&str>) -> Result<(), Error> {
        self.with_instance(id, workflow, |round, record| match record.status {
            Status::Completed | Status::Cancelled => {
                Ok(Err(format!("`{}` is already {}", record.fixed.id, record.status.name())))
            }
            _ => round.terminate(record).map(Ok),
        })
    }

    /// Stores an event with these attributes. Gives it, and whether it is new.
    pub fn signal(
        &self,
        attributes: &Object,
        within: Option<std::time::Duration>,
    ) -> Result<(Value, bool), Error> {
        let event = Event::with_defaults(
            attributes,
            &usual_source(attributes),
            &format!("{:032x}", fastrand::u128(..)),
            now(),
        );
        let event = event.map_err(|reason| format!("the event {reason}"))?;
        let sending = Sending { within: within.map(microseconds), ..Sending::default() };
        self.ask(move |round| Ok((event.envelope().clone(), round.signal(&event, &sending)?)))
    }

    /// The inner error is the user's mistake, and unlike the outer one it does not stop the host.
    fn with_instance<T: Send + 'static>(
        &self,
        id: &str,
        workflow: Option<&str>,
        work: impl FnOnce(&mut Round<'_>, Record) -> Result<Result<T, String>, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (id, wanted) = (id.to_string(), workflow.map(String::from));
        let outcome = self.ask(move |round| {
            let mut found = round.entries.instances_named(&id)?;
            let is_named =
                |name: &str, wanted: &String| name == wanted || name.ends_with(&format!("/{wanted}"));
            found.retain(|record| wanted.iter().all(|wanted| is_named(&record.fixed.workflow, wanted)));
            let names = found.iter().map(|record| &*record.fixed.workflow).collect::<Vec<_>>().join(", ");
            match found.pop() {
                Some(record) if found.is_empty() => work(round, record),
                Some(_) => Ok(Err(format!(
                    "several workflows have an instance `{id}`; choose one of {names} with `--workflow`"
                ))),
                None => {
                    Ok(Err(format!("there is no instance `{id}`; `flyball instances list` shows them all")))
                }
            }
        });
        Ok(outcome??)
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
