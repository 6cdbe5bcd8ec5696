//! The workflows of a process: the way to its host, which starts on first use.

mod inspect;
mod retention;
mod server;
mod waits;

use std::sync::{Arc, OnceLock};

use flyball_component::settings::Limits;
use flyball_component::{Logger, Services};
use flyball_store::{Error, ErrorKind, Lease, Store, WorkflowStore};

use crate::executor::CallExecutor;
use crate::file::interpreter_setting;
use crate::host::{HostHandle, Round};
pub use inspect::{InstanceError, Selection};
pub use retention::InstanceRetention;
pub(crate) use server::ServerState;
pub use server::{ExistingInstance, InstanceStatus};
pub use waits::{describe_wait, wait_variables};

/// The workflows of a process. Their thread starts on first use.
#[derive(Clone)]
pub struct Workflows(Arc<Shared>);

struct Shared {
    store: Option<Store>,
    limits: Limits,
    log: Logger,
    executor: Arc<dyn CallExecutor>,
    host: OnceLock<Result<HostHandle, Error>>,
    server: Option<ServerState>,
}

impl Workflows {
    /// Adds workflows to `services`, where the verbs find them. If it has them already, it keeps those.
    ///
    /// Without a store, instances are lost when the process ends. On a server they go on whatever becomes of its jobs.
    pub fn install(services: &Services, log: Logger, executor: Arc<dyn CallExecutor>) -> Self {
        let create = || Shared {
            store: services.store.clone(),
            limits: services.limits,
            log,
            executor,
            host: OnceLock::new(),
            server: services.is_server.then(ServerState::default),
        };
        Self(services.shared.get_or_insert_with(create))
    }

    /// Those that have been [installed](Self::install) in `services`.
    pub fn of(services: &Services) -> Option<Self> {
        services.shared.get().map(Self)
    }

    /// Adds these to other `services` too.
    pub fn share_with(&self, services: &Services) {
        services.shared.insert(self.0.clone());
    }

    /// Stores what is pending, cancels all calls, ends the thread and closes the store.
    pub fn close(&self) {
        if let Some(store) = &self.0.store {
            store.prepare_to_close();
        }
        if let Some(host) = self.started_host() {
            host.close();
        }
        if let Some(store) = &self.0.store {
            store.close();
        }
    }

    /// Whether instances outlast the process.
    pub(crate) fn is_durable(&self) -> bool {
        self.0.store.is_some()
    }

    pub(crate) fn log(&self) -> &Logger {
        &self.0.log
    }

    pub(crate) fn server(&self) -> Option<&ServerState> {
        self.0.server.as_ref()
    }

    /// The sole right to run the instance `id` of a workflow, or all its instances. Without a store none is needed.
    pub(crate) fn lease(&self, workflow: &str, id: Option<&str>) -> Result<Option<Arc<Lease>>, Error> {
        let Some(store) = &self.0.store else { return Ok(None) };
        if let Some(lease) = store.lease(workflow, id)? {
            return Ok(Some(lease.into()));
        }
        let what = id.map_or("instances".into(), |id| format!("the instance `{id}`"));
        let message =
            format!("another run already has {what} of {workflow} in this state; wait for it to end");
        Err(Error::new(ErrorKind::InUse, message))
    }

    /// The host, which is started if need be.
    pub(crate) fn host(&self) -> Result<&HostHandle, Error> {
        self.0.host.get_or_init(|| self.start_host()).as_ref().map_err(Clone::clone)
    }

    pub(crate) fn started_host(&self) -> Option<&HostHandle> {
        self.0.host.get()?.as_ref().ok()
    }

    fn start_host(&self) -> Result<HostHandle, Error> {
        let Shared { store, limits, log, executor, .. } = &*self.0;
        let store = match store {
            Some(store) => store.workflow_store()?,
            None => WorkflowStore::temporary()?,
        };
        HostHandle::start(store, interpreter_setting(limits), executor.clone(), log.clone())
    }

    /// Runs `work` in the next round, and returns its result once that is committed. It runs again after an outage.
    /// Any other error of `work` stops the host.
    pub(crate) fn execute<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Round<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.host()?.execute(work)
    }
}
