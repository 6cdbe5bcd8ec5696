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
mod solo;
mod storing;
mod tenancy;
mod turn;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use flyball_json::{Object, Value};
use flyball_store::{Error, Ledger, Store};
use flyball_workflow::{Library, Setting, Time};
use flyball_yaml::{Document, Invalid};

use crate::settings::variables;
use crate::{Limits, Log};
pub(crate) use feed::{Feed, Topic};
use host::Link;
pub(crate) use round::{Round, Sending};
pub use solo::{Solo, SoloEnd, SoloFiles};
pub(crate) use storing::{Deposit, Storing, own_id};
pub(crate) use tenancy::Tenancy;

/// The workflows of a process. Their thread starts on first use.
#[derive(Clone)]
pub struct Workflows(Arc<Shared>);

struct Shared {
    store: Option<Store>,
    limits: Limits,
    log: Arc<dyn Log>,
    link: OnceLock<Result<Link, Error>>,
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
        Self(Arc::new(Shared { store, limits, log, link: OnceLock::new() }))
    }

    /// Reads the workflow in `document`, which is from `path`.
    pub fn load(&self, path: &Path, document: &Document) -> Result<Arc<WorkflowFile>, Invalid> {
        let (library, file) = Library::open(path, document, &setting(&self.0.limits))?;
        let name = library.get(&file).expect("it has just been read").name.clone();
        Ok(Arc::new(WorkflowFile { name, file, saved: library.save(), library: library.into() }))
    }

    /// Stores what is pending, cancels all calls, ends the thread and closes the store.
    pub fn close(&self) {
        self.0.link.get().into_iter().flatten().for_each(Link::close);
        self.0.store.iter().for_each(Store::close);
    }

    fn link(&self) -> Result<&Link, Error> {
        let Shared { store, limits, log, link } = &*self.0;
        let start = || {
            Link::start(store.as_ref().map_or_else(Ledger::temporary, Store::ledger)?, *limits, log.clone())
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
    pub(crate) fn name(&self) -> &str {
        &self.name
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
