//! The address of a database server. No message shows its password.

mod tls;

use std::fmt;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::options::{decode, split_options, take, take_pool_size};
use crate::{Error, Kind};
pub(crate) use tls::{Tls, TlsMode};

/// A server's URL, with the secrets taken out of what the driver parses and might quote.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Server {
    pub user: Option<String>,
    pub password: Option<String>,
    /// `HOST:PORT/NAME`.
    location: String,
    /// The options that are left to the driver.
    options: String,
    pub tls: Tls,
    pub connect_timeout: Duration,
}

impl Server {
    /// Reads what follows `://`. Also gives the size of the pool.
    pub fn parse(text: &str) -> Result<(Self, usize), String> {
        let (login, rest) = text.rsplit_once('@').unwrap_or(("", text));
        if login.contains(['/', '?']) {
            return Err("the address is ambiguous; in a password write / as %2F and ? as %3F, \
                        and after the host write @ as %40"
                .into());
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (location, mut options) = split_options(rest)?;
        check_ports(location)?;
        let mut part = |name, written: &str| {
            let value = take(&mut options, &[name]).map_or_else(|| decode(written), Ok);
            value.map(|value| Some(value).filter(|value| !value.is_empty()))
        };
        let user = part("user", user)?;
        let password = part("password", password)?;
        let seconds =
            take(&mut options, &["connecttimeout"]).map_or(Ok(10), |seconds| seconds.parse::<u32>());
        let seconds = seconds.ok().filter(|&seconds| seconds > 0);
        let seconds = seconds.ok_or("`connect_timeout` must be a whole number of seconds, at least 1")?;
        let pool_size = take_pool_size(&mut options, 16)?;
        let tls = Tls::take_from(&mut options)?;
        let encode =
            |(name, value): &(_, String)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC));
        let options = options.iter().map(encode).collect::<Vec<_>>().join("&");
        let connect_timeout = Duration::from_secs(seconds.into());
        Ok((Self { user, password, location: location.into(), options, tls, connect_timeout }, pool_size))
    }

    pub fn driver_url(&self, scheme: &str) -> String {
        let mark = if self.options.is_empty() { "" } else { "?" };
        format!("{scheme}://{}{mark}{}", self.location, self.options)
    }

    /// Gives `attempt` the time for so many hosts, and names the server in its error.
    pub async fn connecting<T>(
        &self,
        hosts: u32,
        attempt: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let limit = self.connect_timeout * hosts;
        let timed_out = |_| Err(Error::new(Kind::Disconnected, format!("no answer within {limit:?}")));
        let connected = tokio::time::timeout(limit, attempt).await.unwrap_or_else(timed_out);
        connected.map_err(|error| Error::new(error.kind(), format!("cannot connect to {self}: {error}")))
    }
}

/// Without its `@`, a password stands where the port belongs, and must not be shown.
fn check_ports(location: &str) -> Result<(), String> {
    let hosts = location.split('/').next().unwrap_or_default().split(',');
    let mut ports = hosts.filter_map(|host| host.rsplit(']').next()?.split_once(':'));
    if ports.all(|(_, port)| port.parse::<u16>().is_ok()) {
        return Ok(());
    }
    Err("the port must be a number up to 65535, as in USER:PASSWORD@HOST:PORT/NAME".into())
}

impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(user) = &self.user {
            write!(formatter, "{user}@")?;
        }
        formatter.write_str(&self.location)
    }
}
