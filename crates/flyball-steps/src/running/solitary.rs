use std::num::NonZeroUsize;
use std::sync::Arc;

use flyball_engine::{GENERAL_POOL, Preference, Preferences, Runtime, ThreadRuntime, Threading};
use flyball_store::Cluster;

use super::{Running, TICK};
use crate::{Flow, Log, Services};

/// A flow that has a runtime to itself.
pub struct StandaloneRun {
    /// The flow.
    pub running: Arc<Running>,
    runtime: Arc<ThreadRuntime>,
    /// The number of CPUs, if the pool `general` may change its size.
    elastic_to: Option<usize>,
    cluster: Option<Cluster>,
}

/// Those that this process may use.
pub fn cpus() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

impl Flow {
    /// What it runs under, given the wishes of the submission and of the settings file.
    pub fn decide_threading(&self, submission: Preference, config: Preference) -> Threading {
        Threading::decide(
            Preferences { submission, flow: self.threading, config },
            cpus(),
            self.graph.waits(),
        )
    }
}

impl StandaloneRun {
    /// Starts a flow that has been [claimed](Flow::claim), on a runtime that has no pools yet.
    pub fn start(
        flow: Flow,
        threading: &Threading,
        runtime: Arc<ThreadRuntime>,
        services: &Services,
        log: Arc<dyn Log>,
    ) -> Self {
        services.share_locks(runtime.locks());
        let cluster = services.cluster().cloned();
        let (name, elastic_to) =
            (flow.name.clone(), flow.pools.declare(&runtime, threading).then(|| cpus().get()));
        Self {
            running: Running::start(&name, flow, threading, runtime.clone(), log),
            runtime,
            elastic_to,
            cluster,
        }
    }

    /// Waits one tick. False once the flow is over.
    pub fn goes_on(&self) -> bool {
        let job = &self.running.job;
        if job.wait(TICK) {
            return false;
        }
        self.elastic_to.into_iter().for_each(|cpus| self.runtime.steer(GENERAL_POOL, cpus));
        self.running.tick();
        if let Some(error) = self.cluster.as_ref().and_then(Cluster::failure) {
            job.fail(error.to_string());
        }
        if let Some(name) = self.runtime.starved() {
            job.fail(format!("`{name}` cannot get a thread; raise the limit on threads or memory"));
        }
        true
    }
}
