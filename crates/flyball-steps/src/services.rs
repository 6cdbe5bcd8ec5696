use std::sync::Arc;

use flyball_store::Store;

use crate::calls::Network;
use crate::clock::Clock;
use crate::input::DirectoryWatcher;
use crate::messaging::http::Listeners;
use crate::{Limits, Log, Pools, Workflows};

/// What all the flows of a process share. Threads start on first use.
#[derive(Clone)]
pub struct Services {
    /// The limits of the settings file.
    pub limits: Limits,
    /// The pools of the settings file.
    pub pools: Pools,
    /// Where steps keep what has to outlast a run.
    pub store: Option<Store>,
    /// What runs workflows, on that store.
    pub workflows: Workflows,
    pub(crate) is_server: bool,
    pub(crate) clock: Clock,
    pub(crate) network: Network,
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) lookout: Arc<DirectoryWatcher>,
}

impl Services {
    /// For a process that runs one file.
    pub fn new(store: Option<Store>, limits: Limits, pools: Pools, log: Arc<dyn Log>) -> Self {
        let (workflows, (clock, network, listeners, lookout)) =
            (Workflows::new(store.clone(), limits, log), Default::default());
        Self { limits, pools, store, workflows, is_server: false, clock, network, listeners, lookout }
    }

    /// For one that runs jobs.
    pub fn of_server(store: Store, limits: Limits, pools: Pools, log: Arc<dyn Log>) -> Self {
        let workflows = Workflows::of_server(store.clone(), limits, log.clone());
        Self { workflows, is_server: true, ..Self::new(Some(store), limits, pools, log) }
    }
}

impl Default for Services {
    fn default() -> Self {
        Self::new(None, Limits::default(), Pools::default(), Arc::new(()))
    }
}
