//! `--console`.

use std::sync::Arc;

use flyball_engine::ThreadRuntime;
use flyball_server::{Access, Jobs, Shown, Site, new_token};
use flyball_steps::{Changes, Services};

use crate::client::given_token;
use crate::problem::Problem;

/// It ends with the run.
pub struct Console {
    site: Site,
    /// What follows the URL in the link. A token that the user has chosen may be used elsewhere, so it is not printed.
    fragment: String,
}

impl Console {
    pub fn open(listen: &str) -> Result<Self, Problem> {
        let (token, fragment) = match given_token() {
            Some(token) => (token, String::new()),
            None => new_token()
                .map(|token| (token.clone(), format!("#token={token}")))
                .map_err(Problem::Failed)?,
        };
        Ok(Self {
            site: Site::open(Access { listen: listen.into(), token, tls: None }).map_err(Problem::Invalid)?,
            fragment,
        })
    }

    pub fn show(
        &mut self,
        services: &Services,
        runtime: Arc<ThreadRuntime>,
        changes: Arc<Changes>,
        flow: Option<Shown<'_>>,
    ) -> Result<(), Problem> {
        let jobs = Jobs::of_run(services.clone(), runtime, changes, flow).map_err(Problem::failed)?;
        self.site.serve(jobs).map_err(Problem::Failed)?;
        eprintln!("the console is at {}/{}", self.site.url, self.fragment);
        Ok(())
    }
}
