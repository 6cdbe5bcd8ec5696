//! Where a broker is, and what to do when it is not there.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_yaml::ConfigError;
use percent_encoding::percent_decode_str;
use reqwest::Url;

use crate::calls::Retry;
use crate::context::Context;
use crate::{Level, Log};

const RECONNECT: Retry = Retry::new(u32::MAX, Duration::from_millis(100), Duration::from_secs(2));
const BETWEEN_WARNINGS: Duration = Duration::from_secs(30);

/// It displays without its credentials.
#[derive(Clone)]
pub(crate) struct Broker {
    pub url: Url,
    pub step: String,
    pub log: Arc<dyn Log>,
}

pub(super) enum Trouble {
    /// Trying again may help.
    Passing(String),
    Lasting(String),
}

/// A time in which a broker cannot be used.
#[derive(Default)]
pub(super) struct Outage {
    attempts: u32,
    warned: Option<Instant>,
}

pub(super) fn passing(cause: impl Display) -> Trouble {
    Trouble::Passing(cause.to_string())
}

impl Broker {
    /// `schemes` are the plain one and the one with TLS.
    pub fn new(url: Option<String>, schemes: [&str; 2], context: &Context) -> Result<Self, ConfigError> {
        let [plain, secure] = schemes;
        let written = url.unwrap_or_else(|| "127.0.0.1".into());
        let parsed =
            Url::parse(&if written.contains("://") { written } else { format!("{plain}://{written}") });
        let url = parsed.ok().filter(|url| schemes.contains(&url.scheme()) && url.has_host());
        let advice = format!(
            "`url` must be `{plain}://HOST:PORT` or `{secure}://HOST:PORT`, maybe with `USER:PASSWORD@` before the host"
        );
        crate::web::choose_cryptography();
        Ok(Self {
            url: url.ok_or_else(|| context.error("url", advice))?,
            step: context.step.clone(),
            log: context.log.clone(),
        })
    }

    pub(super) fn login(&self) -> Option<(String, Option<String>)> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        (!self.url.username().is_empty())
            .then(|| (decoded(self.url.username()), self.url.password().map(decoded)))
    }

    pub(super) fn say(&self, level: Level, text: impl Display) {
        self.log.write(level, &self.step, &text.to_string());
    }
}

impl Display for Broker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.url.scheme(), self.url.host_str().unwrap_or_default())?;
        self.url.port().map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

impl Outage {
    /// Waits before the next attempt, or gives the reason why there is none.
    pub async fn endure(&mut self, broker: &Broker, trouble: Trouble) -> Result<(), String> {
        let cause = match trouble {
            Trouble::Passing(cause) if !cause.contains("certificate") => cause,
            Trouble::Passing(cause) => {
                return Err(format!(
                    "{broker}: {cause}; to trust your own authority, name its file in SSL_CERT_FILE"
                ));
            }
            Trouble::Lasting(cause) => return Err(format!("{broker}: {cause} (in step `{}`)", broker.step)),
        };
        if self.warned.is_none_or(|warned| warned.elapsed() > BETWEEN_WARNINGS) {
            broker.say(
                Level::Warn,
                format_args!("cannot connect to {broker} ({cause}); retrying until it answers"),
            );
            self.warned = Some(Instant::now());
        }
        self.attempts += 1;
        tokio::time::sleep(RECONNECT.pause_after(self.attempts).unwrap_or_default()).await;
        Ok(())
    }

    pub fn end(&mut self, broker: &Broker) {
        if std::mem::take(self).warned.is_some() {
            broker.say(Level::Info, format_args!("connected to {broker}"));
        }
    }
}
