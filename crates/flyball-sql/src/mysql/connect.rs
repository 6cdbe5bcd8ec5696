//! Connecting to MySQL. Every connection is strict and in UTC.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hashlink::LruCache;
use mysql_async::prelude::Queryable;
use mysql_async::{ClientIdentity, Conn, DriverError, Opts, OptsBuilder, SslOpts};
use parking_lot::Mutex;

use super::Driver;
use super::errors::is_about_tls;
use crate::server::{Server, Tls, TlsMode};
use crate::{CACHED_STATEMENTS, Error, Kind, LOCK_TIMEOUT};

pub(crate) fn options(server: &Server) -> Result<OptsBuilder, String> {
    let options = Opts::from_url(&server.driver_url("mysql"));
    let options = options.map_err(|error| format!("{error}; write mysql://USER:PASSWORD@HOST:PORT/NAME"))?;
    if options.ssl_opts().is_some() {
        return Err("ask for TLS with `ssl-mode`, such as ssl-mode=verify-full".into());
    }
    let keepalive = options.tcp_keepalive().or(Some(Duration::from_secs(60)));
    Ok(OptsBuilder::from_opts(options)
        .user(server.user.clone())
        .pass(server.password.clone())
        .prefer_socket(false)
        .tcp_keepalive(keepalive)
        .stmt_cache_size(CACHED_STATEMENTS))
}

pub(crate) struct Connector {
    server: Server,
    /// The options that worked last. Servers block a host after too many broken handshakes.
    working_options: Mutex<Option<Opts>>,
}

impl Connector {
    pub fn new(server: Server) -> Self {
        Self { server, working_options: Mutex::default() }
    }

    pub async fn connect(self: &Arc<Self>) -> Result<Driver, Error> {
        let opened = self.server.connecting(1, self.open()).await;
        *self.working_options.lock() = opened.as_ref().ok().map(|driver| driver.conn.opts().clone());
        opened
    }

    async fn open(self: &Arc<Self>) -> Result<Driver, Error> {
        let working_options = self.working_options.lock().clone();
        let mut conn = match working_options {
            Some(options) => Conn::new(options).await?,
            None => self.negotiate().await?,
        };
        // The write timeout would end a read that is paused by back-pressure.
        let settings = format!(
            "set autocommit = 1, time_zone = '+00:00', net_write_timeout = 31536000, \
             innodb_lock_wait_timeout = {0}, lock_wait_timeout = {0}, \
             sql_mode = concat_ws(',', nullif(@@sql_mode, ''), 'STRICT_ALL_TABLES')",
            LOCK_TIMEOUT.as_secs()
        );
        conn.query_drop(settings).await?;
        let facts = conn.query_first("select @@max_allowed_packet, @@version").await?;
        let (max_packet_bytes, version) = facts.unwrap_or((usize::MAX, String::new()));
        Ok(Driver {
            conn,
            connector: self.clone(),
            max_packet_bytes,
            is_mariadb: version.contains("MariaDB"),
            definitions: LruCache::new(CACHED_STATEMENTS),
            described: LruCache::new(CACHED_STATEMENTS),
        })
    }

    async fn negotiate(&self) -> Result<Conn, Error> {
        let mode = self.server.tls.mode;
        let plain = options(&self.server);
        let plain = plain.map_err(|message| Error::new(Kind::Query, message))?;
        if mode == TlsMode::Disable {
            return Ok(Conn::new(plain).await?);
        }
        let tls = tls_options(&self.server.tls)?;
        let error = match Conn::new(plain.clone().ssl_opts(tls.clone())).await {
            Ok(conn) => return Ok(conn),
            Err(error) => error,
        };
        let is_unavailable =
            matches!(error, mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer));
        let second = match (mode, presented_name(&error.to_string())) {
            (TlsMode::Prefer, _) if is_unavailable || is_about_tls(&error) => plain,
            // The driver's way to skip the name does not recognise this error, so expect the name it has.
            (TlsMode::VerifyCa, Some(name)) => {
                plain.ssl_opts(tls.with_danger_tls_hostname_override(Some(name)))
            }
            _ => return Err(error.into()),
        };
        Ok(Conn::new(second).await?)
    }
}

fn tls_options(tls: &Tls) -> Result<SslOpts, Error> {
    // The driver uses the process's provider. It is fine if there is one already.
    let _ = Tls::provider().install_default();
    let verifies = tls.mode >= TlsMode::VerifyCa;
    let is_usable = |authority: &rustls::pki_types::CertificateDer| {
        rustls::RootCertStore::empty().add(authority.clone()).is_ok()
    };
    let authorities =
        tls.authorities()?.into_iter().filter(is_usable).map(|authority| authority.to_vec().into());
    let identity = tls.identity.as_ref().map(|(certificate, key)| {
        Tls::read_certificates(certificate).and(Tls::read_key(key))?;
        Ok::<_, Error>(ClientIdentity::new(PathBuf::from(certificate).into(), PathBuf::from(key).into()))
    });
    Ok(SslOpts::default()
        .with_root_certs(authorities.collect())
        .with_disable_built_in_roots(verifies)
        .with_danger_accept_invalid_certs(!verifies)
        .with_danger_skip_domain_validation(tls.mode < TlsMode::VerifyFull)
        .with_client_identity(identity.transpose()?))
}

/// A name that the certificate is good for, from `… is only valid for DnsName("*.example.com")`.
fn presented_name(error: &str) -> Option<String> {
    let (name, _) = error.split_once("only valid for ")?.1.split_once('(')?.1.split_once(')')?;
    Some(name.trim_matches('"').replace('*', "any"))
}
