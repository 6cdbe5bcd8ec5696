//! Runs workflows on stored state.
//!
//! One thread, the host, works in rounds. A round is one transaction: it takes in all that was asked during the last
//! commit, gives turns to the instances that are due, commits, and only then answers and makes calls. An instance is
//! in memory only during its turn and while it has calls in flight.

mod calls;
mod emitted;
mod feed;
mod host;
mod index;
mod inspect;
mod round;
mod serving;
mod solo;
mod starter;
mod storing;
mod tenancy;
mod turn;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use flyball_json::{Object, Value};
use flyball_store::{Error, Lease, Store, WorkflowStore};
use flyball_workflow::{Library, Setting, Time, Workflow};
use flyball_yaml::{Document, Files};

use crate::settings::variables;
use crate::{ConfigErrors, Limits, Log};
pub(crate) use feed::{Feed, Topic};
use host::Link;
pub use inspect::{InstanceError, Selection, describe_wait, event};
pub(crate) use round::{Round, Sending, Start};
use serving::Serving;
pub use serving::Standing;
pub use solo::{SingleInstanceEnd, SingleInstanceFiles, SingleInstanceRun};
pub(crate) use storing::{Deposit, Storing, own_id};
pub(crate) use tenancy::WorkflowRegistration;

/// The workflows of a process. Their thread starts on first use.
#[derive(Clone)]
pub struct Workflows(Arc<Shared>);

struct Shared {
    store: Option<Store>,
    limits: Limits,
    log: Arc<dyn Log>,
    link: OnceLock<Result<Link, Error>>,
    serving: Option<Serving>,
}

/// A workflow that has been read and checked.
pub struct WorkflowFile {
    name: String,
    file: String,
    library: Arc<Library>,
    saved: String,
}

impl Workflows {
    /// Without a store, instances are lost when the process ends.
    pub fn new(store: Option<Store>, limits: Limits, log: Arc<dyn Log>) -> Self {
        Self(Arc::new(Shared { store, limits, log, link: OnceLock::new(), serving: None }))
    }

    /// Those of a server, whose instances go on whatever becomes of its jobs.
    pub(crate) fn of_server(store: Store, limits: Limits, log: Arc<dyn Log>) -> Self {
        Self(Arc::new(Shared {
            store: Some(store),
            limits,
            log,
            link: OnceLock::new(),
            serving: Some(Serving::default()),
        }))
    }

    /// Reads the workflow in `document`, which is from `path`.
    pub fn load(
        &self,
        path: &Path,
        document: &Document,
        files: &Files,
    ) -> Result<Arc<WorkflowFile>, ConfigErrors> {
        let (library, file) =
            Library::open(path, document, files, &setting(&self.0.limits)).map_err(ConfigErrors)?;
        let name = library.get(&file).expect("it has just been read").name.clone();
        Ok(Arc::new(WorkflowFile { name, file, saved: library.save(), library: library.into() }))
    }

    /// Stores what is pending, cancels all calls, ends the thread and closes the store.
    pub fn close(&self) {
        self.0.link.get().into_iter().flatten().for_each(Link::close);
        self.0.store.iter().for_each(Store::close);
    }

    fn lease(&self, workflow: &str, id: Option<&str>) -> Result<Option<Lease>, Error> {
        let Some(store) = &self.0.store else { return Ok(None) };
        let what = id.map_or("instances".into(), |id| format!("the instance `{id}`"));
        let taken =
            || format!("another run already has {what} of {workflow} in this state; wait for it to end");
        Ok(Some(store.lease(workflow, id)?.ok_or_else(taken)?))
    }

    fn link(&self) -> Result<&Link, Error> {
        let Shared { store, limits, log, link, .. } = &*self.0;
        let start = || {
            Link::start(
                store.as_ref().map_or_else(WorkflowStore::temporary, Store::ledger)?,
                *limits,
                log.clone(),
            )
        };
        link.get_or_init(start).as_ref().map_err(Clone::clone)
    }

    /// Runs `work` in the next round, and gives its result once that is committed.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Round<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.link()?.ask(work)
    }
}

impl WorkflowFile {
    /// Its namespace and name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it has a `schedule`.
    pub fn is_scheduled(&self) -> bool {
        self.workflow().schedule.is_some()
    }

    fn workflow(&self) -> &Workflow {
        self.library.get(&self.file).expect("it has been read")
    }
}

fn setting(limits: &Limits) -> Setting {
    Setting { environment: variables(), limits: limits.of_expressions() }
}

/// With the type in it, events of two types can have the id of the order that they are about.
pub(crate) fn usual_source(attributes: &Object) -> String {
    format!("/flyball/{}", attributes.get(&"type".into()).map(Value::to_text).unwrap_or_default())
}

pub(crate) fn now() -> Time {
    jiff::Timestamp::now().as_microsecond()
}

pub(crate) fn microseconds(duration: std::time::Duration) -> Time {
    duration.as_micros() as Time
}
