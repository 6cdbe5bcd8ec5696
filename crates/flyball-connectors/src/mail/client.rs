//! One connection to an SMTP server, which is made when it is needed.
//!
//! A login is never sent to another machine without TLS, unless the address says `tls=none`.

use std::error::Error as _;
use std::fmt;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use flyball_component::broker::{BrokerAddress, Schemes};
use flyball_component::sink::{Outcome, SinkError};
use flyball_component::tls::install_crypto_provider;
use flyball_engine::{MessageError, Retryability};
use flyball_yaml::{ConfigError, Node};
use lettre::Message;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use parking_lot::Mutex;

const SCHEMES: Schemes = Schemes { plain: "smtp", tls: "smtps" };
const DEFAULT_URL: &str = "smtp://127.0.0.1";
const PLAIN_PORT: u16 = 25;
const TLS_PORT: u16 = 465;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The replies of RFC 5321 and RFC 4954 that are about the connection, and not about one mail.
const CLOSING: u16 = 421;
const LOGIN_REQUIRED: u16 = 530;

/// It displays as its address, without the login.
pub struct MailClient {
    address: BrokerAddress,
    starttls: StartTls,
    connection: Mutex<Option<AsyncSmtpConnection>>,
}

#[derive(Clone, Copy, PartialEq)]
enum StartTls {
    Never,
    IfOffered,
    Required,
}

impl MailClient {
    /// Connects to nothing yet. `url` is the value of that key in `settings`. Without it, the server is on this machine.
    pub fn from_setting(url: Option<&str>, settings: &Node) -> Result<Self, ConfigError> {
        match settings.get("url") {
            Some(node) if url.is_none() => {
                Err(node.error("`url` is empty; if it comes from `$ENV`, set that variable"))
            }
            node => Self::new(url).map_err(|reason| node.unwrap_or(settings).error(reason)),
        }
    }

    fn new(url: Option<&str>) -> Result<Self, &'static str> {
        let address = BrokerAddress::parse(url.unwrap_or(DEFAULT_URL), SCHEMES).ok_or(
            "`url` must be `smtp://HOST:PORT` or `smtps://HOST:PORT`, maybe with `USER:PASSWORD@` before the host",
        )?;
        let host = host_of(&address);
        let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
        let starttls = match address.url().query() {
            None if address.login().is_some() && !is_local => StartTls::Required,
            None => StartTls::IfOffered,
            Some("tls=required") => StartTls::Required,
            Some("tls=none") => StartTls::Never,
            Some(_) => return Err("the only options of `url` are `?tls=required` and `?tls=none`"),
        };
        Ok(Self { address, starttls, connection: Mutex::default() })
    }

    /// Makes one attempt. It needs tokio, and has no timeout of its own.
    pub async fn send(&self, mail: &Message) -> Result<Outcome, SinkError> {
        let mut connection = self.open().await?;
        let Err(error) = connection.send(mail.envelope(), &mail.formatted()).await else {
            *self.connection.lock() = Some(connection);
            return Ok(Outcome::Written);
        };
        let refusal =
            |status| MessageError::new("mail", status, format_args!("{self} has refused it: {error}"));
        match error.status().map(u16::from) {
            Some(LOGIN_REQUIRED) => {
                Err(SinkError::Unusable(format!("{error}; put `USER:PASSWORD@` into `url`")))
            }
            Some(CLOSING) => Err(SinkError::Unavailable(error.to_string())),
            _ if error.is_permanent() || error.is_client() => Ok(Outcome::Rejected(refusal(422))),
            _ if error.is_transient() => {
                Ok(Outcome::Failed(refusal(503).with_retryability(Retryability::Transient, None)))
            }
            _ => Err(SinkError::Unavailable(error.to_string())),
        }
    }

    /// Ends its connection, if it has one.
    pub async fn close(&self) {
        let connection = self.connection.lock().take();
        if let Some(mut connection) = connection {
            connection.abort().await;
        }
    }

    async fn open(&self) -> Result<AsyncSmtpConnection, SinkError> {
        let kept = self.connection.lock().take();
        if let Some(mut kept) = kept
            && kept.test_connected().await
        {
            return Ok(kept);
        }
        self.connect().await
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, SinkError> {
        install_crypto_provider();
        let host = host_of(&self.address);
        let tls = || TlsParameters::new(host.into()).map_err(connection_error);
        let is_tls = self.address.uses_tls();
        let port = self.address.url().port().unwrap_or(if is_tls { TLS_PORT } else { PLAIN_PORT });
        let own_name = ClientId::default();
        let wrapper = is_tls.then(tls).transpose()?;
        let connecting = AsyncSmtpConnection::connect_tokio1(
            (host, port),
            Some(CONNECT_TIMEOUT),
            &own_name,
            wrapper,
            None,
        );
        let mut connection = connecting.await.map_err(connection_error)?;

        if self.starttls != StartTls::Never && connection.can_starttls() {
            connection.starttls(tls()?, &own_name).await.map_err(connection_error)?;
        }
        if self.starttls == StartTls::Required && !connection.is_encrypted() {
            let advice = "it does not offer STARTTLS; use `smtps://`, or add `?tls=none` to do without TLS";
            return Err(SinkError::Unusable(advice.into()));
        }
        if let Some(login) = self.address.login() {
            let credentials = Credentials::new(login.user, login.password.unwrap_or_default());
            connection.auth(DEFAULT_MECHANISMS, &credentials).await.map_err(connection_error)?;
        }
        Ok(connection)
    }
}

impl fmt::Display for MailClient {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(formatter)
    }
}

fn host_of(address: &BrokerAddress) -> &str {
    address.url().host_str().unwrap_or_default().trim_matches(['[', ']'])
}

fn connection_error(error: Error) -> SinkError {
    // This is how rustls reports a certificate that it does not trust.
    let io_error = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    let is_bad_handshake = io_error.is_some_and(|error| error.kind() == io::ErrorKind::InvalidData);
    if is_bad_handshake {
        SinkError::Unusable(format!(
            "{error}; to trust its authority, name that one's file in SSL_CERT_FILE, or do without TLS with `smtp://HOST?tls=none`"
        ))
    } else if error.is_permanent() || error.is_client() || error.is_tls() {
        SinkError::Unusable(error.to_string())
    } else {
        SinkError::Unavailable(error.to_string())
    }
}
