//! Connecting to PostgreSQL. A connection is in UTC and writes ISO dates, unless its address says otherwise.

use std::time::Duration;

use hashlink::LruCache;
use tokio::sync::OnceCell;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::errors::{describe, is_about_tls};
use super::{Driver, verifier};
use crate::server::{Server, Tls, TlsMode};
use crate::{CACHED_STATEMENTS, Error, Kind};

pub(crate) fn config(server: &Server) -> Result<Config, String> {
    let url = server.driver_url("postgres");
    let mut config: Config = url.parse().map_err(|error| describe(&error))?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(
            "the host is missing; write postgres://HOST/NAME, or ?host=FOLDER for a Unix socket".into()
        );
    }
    if let Some(user) = &server.user {
        config.user(user);
    }
    if let Some(password) = &server.password {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("flyball");
    }
    if !url.contains("keepalives") {
        config.keepalives_idle(Duration::from_secs(60)).keepalives_interval(Duration::from_secs(10));
    }
    config.connect_timeout(server.connect_timeout).ssl_mode(match server.tls.mode {
        TlsMode::Disable => SslMode::Disable,
        TlsMode::Prefer => SslMode::Prefer,
        _ => SslMode::Require,
    });
    Ok(config)
}

pub(crate) struct Connector {
    server: Server,
    tls: OnceCell<MakeRustlsConnect>,
}

impl Connector {
    pub fn new(server: Server) -> Self {
        Self { server, tls: OnceCell::new() }
    }

    pub async fn connect(&self) -> Result<Driver, Error> {
        let config = config(&self.server).map_err(|message| Error::new(Kind::Query, message))?;
        let hosts = config.get_hosts().len().max(1) as u32;
        self.server.connecting(hosts, self.open(config)).await
    }

    pub async fn connect_bare(&self) -> Result<Client, Error> {
        Ok(self.connect().await?.client)
    }

    async fn open(&self, mut config: Config) -> Result<Driver, Error> {
        let tls = self.tls.get_or_try_init(async || verifier::connector(&self.server.tls)).await?.clone();
        let mut opened = config.connect(tls.clone()).await;
        if self.server.tls.mode == TlsMode::Prefer && opened.as_ref().is_err_and(is_about_tls) {
            opened = config.ssl_mode(SslMode::Disable).connect(tls.clone()).await;
        }
        let (client, socket) = opened.map_err(refusal)?;
        let socket = tokio::spawn(async { drop(socket.await) });
        client.batch_execute(&settings(config.get_options().unwrap_or_default())).await?;
        Ok(Driver { client, socket, tls, prepared: LruCache::new(CACHED_STATEMENTS) })
    }
}

/// What is set on a new connection, whose address has these `options`.
fn settings(options: &str) -> String {
    let options = options.to_ascii_lowercase();
    let mut settings = String::from("set standard_conforming_strings = on");
    // Ranges and geometric types are read as text, which these make exact.
    for (name, value) in [("timezone", "UTC"), ("datestyle", "ISO"), ("extra_float_digits", "3")] {
        if !options.contains(&format!("{name}=")) {
            settings += &format!("; set {name} = '{value}'");
        }
    }
    settings
}

fn refusal(error: tokio_postgres::Error) -> Error {
    let message = describe(&error);
    if is_about_tls(&error) {
        return Tls::refusal(&message);
    }
    match Error::from(error).kind() {
        // Such as a password that is asked for and was not given.
        Kind::Query => Error::new(Kind::Denied, message),
        kind => Error::new(kind, message),
    }
}
