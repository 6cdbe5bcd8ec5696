//! Puts the services of a process together.

use flyball_component::{Logger, Registry, Services};
use flyball_flow::{Environment, Pools};
use flyball_workflow_host::Workflows;

use crate::workflow_calls;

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
}

impl Drop for Setup {
    fn drop(&mut self) {
        self.workflows.close();
    }
}
