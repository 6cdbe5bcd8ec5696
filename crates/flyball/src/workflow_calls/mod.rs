//! Makes the calls of workflows with the same HTTP client and process runner as the verbs.
//!
//! In a build without one of those, a workflow still loads. Such a call faults, and names the cargo feature.

#[cfg(feature = "http")]
mod http;
#[cfg(not(all(feature = "http", feature = "exec")))]
mod missing;
#[cfg(feature = "exec")]
mod program;

use std::sync::Arc;

use flyball_component::{Network, Secrets, Services};
use flyball_workflow::{Action, Program};
use flyball_workflow_host::{CallClient, CallExecutor, CallFuture, ProgramExit};

#[cfg(not(feature = "http"))]
use missing::http;
#[cfg(not(feature = "exec"))]
use missing::program;

struct Executor {
    max_response_bytes: usize,
}

/// The executor for the workflows of a process.
pub(crate) fn executor(services: &Services) -> Arc<dyn CallExecutor> {
    Arc::new(Executor { max_response_bytes: services.limits.response() })
}

impl CallExecutor for Executor {
    fn client(&self, action: &Action, secrets: Secrets, network: &Network) -> Box<dyn CallClient> {
        match action {
            Action::Http { .. } | Action::OpenApi { .. } => http::client(self.max_response_bytes, secrets),
            Action::Program(_) => program::client(self.max_response_bytes, secrets, network),
        }
    }

    fn detach<'a>(&'a self, program: &'a Program, call_id: &'a str) -> CallFuture<'a, ProgramExit> {
        Box::pin(program::detach(program, call_id))
    }

    fn max_detached(&self) -> usize {
        program::max_in_flight()
    }
}
