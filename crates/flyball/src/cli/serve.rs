//! `flyball serve`.

use std::path::{Path, PathBuf};

use flyball_component::settings::environment;
use flyball_component::{Registry, Services, variables};
use flyball_flow::TICK;
use flyball_server::{AlertTarget, HttpServer, Jobs, ListenOptions, Retention, ServerOptions};
use flyball_store::Store;
use flyball_yaml::{Document, InvalidFile};

use crate::cli::DEFAULT_STATE;
use crate::cli::alerts::read_targets;
use crate::cli::client::given_token;
use crate::cli::discovery::{self, DEFAULT_ADDRESS};
use crate::cli::error::CliError;
use crate::cli::log::Log;
use crate::cli::settings::Settings;
use crate::cli::signals::Signals;
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Arguments {
    /// The address, or a port on this machine alone
    #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS)]
    listen: String,
    /// The settings file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder or `postgres://` address that keeps jobs, checkpoints and workflows [default: FLYBALL_STATE, or .flyball]
    #[arg(long, value_name = "DIR|URL")]
    state: Option<PathBuf>,
    /// What other servers and alerts call this one [default: its host's name and its port]
    #[arg(long)]
    name: Option<String>,
    /// Use TLS, with this certificate chain in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

/// The keys of the settings file that only a server reads.
#[derive(Default)]
struct ServerSettings {
    alerts: Vec<Box<dyn AlertTarget>>,
    retention: Retention,
}

impl ServerSettings {
    fn load(path: &Path) -> Result<Self, InvalidFile> {
        let document = Document::open(path)?;
        let alerts = document.root().get("alerts").map(read_targets);
        let retention = document.root().get("retention").map(|node| node.read("`retention`", &environment()));
        Ok(Self {
            alerts: alerts.transpose().map_err(|error| document.explain(&error))?.unwrap_or_default(),
            retention: retention
                .transpose()
                .map_err(|error| document.explain(&error))?
                .flatten()
                .unwrap_or_default(),
        })
    }
}

fn default_name(url: &str) -> String {
    let host = nix::unistd::gethostname().unwrap_or_default();
    format!("{}:{}", host.display(), url.rsplit(':').next().unwrap_or_default())
}

pub fn serve(
    Arguments { listen, config, state, name, tls_cert, tls_key }: Arguments,
    registry: Registry,
) -> Result<(), CliError> {
    let settings = config.as_deref().map(Settings::load).transpose()?.unwrap_or_default();
    let ServerSettings { alerts, retention } =
        config.as_deref().map(ServerSettings::load).transpose()?.unwrap_or_default();
    let log = Log::open(&settings.log)?.logger;
    let signals = Signals::listen()?;
    // An address with a password can so be kept out of the list of processes.
    let from_variable = || variables::all().remove("FLYBALL_STATE").filter(|state| !state.is_empty());
    let state = state.unwrap_or_else(|| from_variable().unwrap_or(DEFAULT_STATE.into()).into());
    let store = Store::open(&state).map_err(CliError::invalid)?;
    let services = Services {
        store: Some(store.clone()),
        limits: settings.limits,
        is_server: true,
        ..Services::default()
    };
    let setup = Setup::new(registry, services, settings.declared_pools.clone(), &log);

    let folder = if store.cluster().is_some() { Path::new(DEFAULT_STATE) } else { &state };
    let taken = || {
        CliError::Invalid(format!(
            "{}: another server uses this state; give this one another `--state`",
            folder.display()
        ))
    };
    let job_store = store.job_store()?.ok_or_else(taken)?;
    let token = given_token().map_or_else(|| discovery::own_token(folder), Ok)?;
    let mut server = HttpServer::bind(ListenOptions { listen, token, tls: tls_cert.zip(tls_key) })
        .map_err(CliError::invalid)?;
    let _announcement = discovery::announce(folder, &server.url);
    let stats = settings.monitors.open()?;
    let options = ServerOptions {
        environment: setup.environment.clone(),
        workflows: setup.workflows.clone(),
        job_store,
        name: name.unwrap_or_else(|| default_name(&server.url)),
        alerts,
        retention,
        threading: settings.threading.into(),
        monitors_steps: stats.is_some(),
        log: log.clone(),
    };
    let jobs = Jobs::new(options).map_err(CliError::failed)?;
    setup.wait_out_outages(true, signals.must_stop.clone(), &log);
    jobs.restore()?;
    server.serve(jobs.clone()).map_err(CliError::failed)?;
    let probed = jobs.clone();
    let _monitor = stats.and_then(|file| {
        file.start(jobs.threads.clone(), move |now| probed.probe(now), jobs.changes.clone(), &log)
    });

    let log = log.named("server");
    let token_file =
        given_token().map_or_else(|| folder.join("token").display().to_string(), |_| "FLYBALL_TOKEN".into());
    log.info(format_args!("the token is in {token_file}; listening on {}", server.url));
    if server.is_exposed() {
        log.warn("other machines can reach this without TLS, and could read the token; give `--tls-cert`");
    }
    while !signals.take() && jobs.failure().is_none() {
        std::thread::sleep(4 * TICK);
    }

    let failure = jobs.failure();
    let is_urgent = std::cell::Cell::new(failure.is_some());
    jobs.close(|| {
        is_urgent.set(is_urgent.get() || signals.take());
        is_urgent.get()
    });
    failure.map_or(Ok(()), |error| Err(error.into()))
}
