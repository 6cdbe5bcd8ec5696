//! `--console`.

use std::sync::Arc;

use flyball_engine::ThreadRuntime;
use flyball_flow::ChangeLog;
use flyball_server::{HttpServer, Jobs, ListenOptions, ObservedFlow, new_token};

use crate::cli::client::given_token;
use crate::cli::error::CliError;
use crate::cli::run::ShownFlow;
use crate::setup::Setup;

/// It ends with the run.
pub struct Console {
    server: HttpServer,
    /// What follows the URL in the link. A token that the user has chosen may be used elsewhere, so it is not printed.
    fragment: String,
}

impl Console {
    pub fn open(listen: &str) -> Result<Self, CliError> {
        let (token, fragment) = match given_token() {
            Some(token) => (token, String::new()),
            None => {
                let token = new_token().map_err(CliError::failed)?;
                let fragment = format!("#token={token}");
                (token, fragment)
            }
        };
        let server = HttpServer::bind(ListenOptions { listen: listen.into(), token, tls: None });
        Ok(Self { server: server.map_err(CliError::invalid)?, fragment })
    }

    pub fn show(
        &mut self,
        setup: &Setup,
        runtime: Arc<ThreadRuntime>,
        changes: Arc<ChangeLog>,
        flow: Option<ShownFlow<'_>>,
    ) -> Result<(), CliError> {
        let flow = flow.map(|ShownFlow { name, running, threading, view, secrets }| ObservedFlow {
            name,
            running,
            threading,
            graph: view,
            secrets,
        });
        let jobs = Jobs::of_run(setup.environment.clone(), setup.workflows.clone(), runtime, changes, flow);
        self.server.serve(jobs.map_err(CliError::failed)?).map_err(CliError::failed)?;
        eprintln!("the console is at {}/{}", self.server.url, self.fragment);
        Ok(())
    }
}
