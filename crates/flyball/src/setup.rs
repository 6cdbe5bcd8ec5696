//! Puts the services of a process together.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use flyball_component::{Logger, Registry, Services};
use flyball_flow::{Environment, Pools};
use flyball_store::{OutageEvent, OutagePolicy};
use flyball_workflow_host::Workflows;

use crate::workflow_calls;

/// A run that has an end should have one even if its state never comes back. This is enough for a restart.
const FINITE_OUTAGE_TIMEOUT: Duration = Duration::from_secs(30);

/// What flows and workflows are run with. Dropping it stores what is pending, and closes the store.
pub(crate) struct Setup {
    pub environment: Environment,
    pub workflows: Workflows,
}

impl Setup {
    pub fn new(registry: Registry, services: Services, pools: Pools, log: &Logger) -> Self {
        let workflows = Workflows::install(&services, log.clone(), workflow_calls::executor(&services));
        Self { environment: Environment { services, registry: registry.into(), pools }, workflows }
    }

    /// From now on the process pauses while the state's database is down, unless it `must_stop`.
    pub fn wait_out_outages(&self, is_open_ended: bool, must_stop: Arc<AtomicBool>, log: &Logger) {
        let Some(store) = &self.environment.services.store else { return };
        let log = log.named("state");
        store.wait_out_outages(OutagePolicy {
            timeout: (!is_open_ended).then_some(FINITE_OUTAGE_TIMEOUT),
            must_stop,
            report: Box::new(move |event| match event {
                OutageEvent::Ended(_) => log.info(event),
                _ => log.warn(event),
            }),
        });
    }
}

impl Drop for Setup {
    fn drop(&mut self) {
        self.workflows.close();
    }
}
