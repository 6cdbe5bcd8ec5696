//! `flyball serve`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flyball_server::{Access, Jobs, Setup, Site};
use flyball_steps::{Level, Log, Services, TICK};
use flyball_store::Store;

use crate::client::given_token;
use crate::log::Logger;
use crate::problem::Problem;
use crate::settings::Settings;
use crate::signals::Signals;
use crate::whereabouts::{self, DEFAULT_ADDRESS, DEFAULT_STATE};

#[derive(clap::Args)]
pub struct Arguments {
    /// The address, or a port on this machine alone
    #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS)]
    listen: String,
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder or `postgres://` address that keeps jobs, checkpoints and workflows
    #[arg(long, value_name = "DIR|URL", default_value = DEFAULT_STATE)]
    state: PathBuf,
    /// Use TLS, with this certificate chain in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

pub fn serve(arguments: Arguments) -> Result<(), Problem> {
    let settings = arguments.config.as_deref().map(Settings::load).transpose()?.unwrap_or_default();
    let (log, signals) = (Arc::new(Logger::open(&settings.log)?), Signals::listen()?);
    let store = Store::open(&arguments.state).map_err(Problem::invalid)?;
    let services =
        Services::of_server(store.clone(), settings.limits, settings.declared_pools.clone(), log.clone());
    let outcome = serve_with(arguments, &settings, &store, services.clone(), &log, &signals);
    services.workflows.close();
    outcome
}

fn serve_with(
    arguments: Arguments,
    settings: &Settings,
    store: &Store,
    services: Services,
    log: &Arc<Logger>,
    signals: &Signals,
) -> Result<(), Problem> {
    let Arguments { listen, state, tls_cert, tls_key, .. } = arguments;
    let folder = if store.cluster().is_some() { Path::new(DEFAULT_STATE) } else { &state };
    let taken = || {
        Problem::Invalid(format!(
            "{}: another server uses this state; give this one another `--state`",
            folder.display()
        ))
    };
    let roster = store.roster()?.ok_or_else(taken)?;
    let token = given_token().map_or_else(|| whereabouts::own_token(folder), Ok).map_err(Problem::Invalid)?;
    let mut site =
        Site::open(Access { listen, token, tls: tls_cert.zip(tls_key) }).map_err(Problem::Invalid)?;
    let (_notice, stats) = (whereabouts::announce(folder, &site.url), settings.monitors.open()?);
    let setup = Setup {
        services,
        roster,
        config: settings.threading.into(),
        monitors_steps: stats.is_some(),
        log: log.clone(),
    };
    let jobs = Jobs::new(setup).map_err(Problem::failed)?;
    jobs.recall()?;
    site.serve(jobs.clone()).map_err(Problem::Failed)?;
    let probed = jobs.clone();
    let _monitor = stats.and_then(|file| {
        file.start(jobs.threads.clone(), move |now| probed.probe(now), jobs.changes.clone(), log.clone())
    });
    let token_file =
        given_token().map_or_else(|| folder.join("token").display().to_string(), |_| "FLYBALL_TOKEN".into());
    log.write(Level::Info, "server", &format!("the token is in {token_file}; listening on {}", site.url));
    if site.is_exposed() {
        log.write(
            Level::Warn,
            "server",
            "other machines can reach this without TLS, and could read the token; give `--tls-cert`",
        );
    }
    while !signals.take() && jobs.failure().is_none() {
        std::thread::sleep(4 * TICK);
    }
    let (failure, is_urgent) = (jobs.failure(), std::cell::Cell::new(false));
    jobs.close(|| {
        is_urgent.set(is_urgent.get() || signals.take());
        is_urgent.get() || failure.is_some()
    });
    failure.map_or(Ok(()), |reason| Err(Problem::Failed(reason)))
}
