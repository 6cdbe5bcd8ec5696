//! Sends alerts by mail. All that are waiting go in one.

use std::time::Duration;

use flyball_component::settings::environment;
use flyball_component::sink::Outcome;
use flyball_connectors::mail::{Heading, MailClient};
use flyball_server::{Alert, AlertTarget, SendError};
use flyball_yaml::{ConfigError, Node};
use serde::Deserialize;
use tokio::runtime::{Builder, Runtime};

use super::TIMEOUT;

/// Many jobs fail together when they share the cause. After a mail, this lets the rest of them gather.
const PAUSE: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct MailSettings {
    to: Vec<String>,
    from: Option<String>,
    url: Option<String>,
}

pub(super) struct Mailbox {
    heading: Heading,
    client: MailClient,
    runtime: Runtime,
    group_time: Duration,
}

impl Mailbox {
    /// One for each recipient, so that an address which is refused keeps no alert from the others.
    pub fn read_all(node: &Node, group_time: Duration) -> Result<Vec<Box<dyn AlertTarget>>, ConfigError> {
        let MailSettings { to, from, url } = node.read("`mail`", &environment())?;
        let from = from.or(to.first().cloned()).unwrap_or_default();
        let mut mailboxes = Vec::<Box<dyn AlertTarget>>::new();
        for heading in Heading::new(&from, &to).map_err(|reason| node.error(reason))?.split() {
            let client = MailClient::from_setting(url.as_deref(), node)?;
            let runtime =
                Builder::new_current_thread().enable_all().build().map_err(|error| node.error(error))?;
            mailboxes.push(Box::new(Self { heading, client, runtime, group_time }));
        }
        Ok(mailboxes)
    }
}

impl AlertTarget for Mailbox {
    fn name(&self) -> String {
        self.client.to_string()
    }

    fn group_time(&self) -> Duration {
        self.group_time
    }

    fn pause(&self) -> Duration {
        PAUSE
    }

    fn send(&mut self, alerts: &[Alert]) -> Result<usize, SendError> {
        let more = if alerts.len() > 1 { format!(", and {} more", alerts.len() - 1) } else { String::new() };
        let subject = format!("[Flyball] {}{more}", alerts[0].title());
        let body = Vec::from_iter(alerts.iter().map(Alert::description)).join("\n\n");
        let mail = self.heading.compose(&subject, body, Vec::new());
        let mail = mail.map_err(|reason| SendError { reason, is_final: true })?;
        let attempt = async {
            let outcome = tokio::time::timeout(TIMEOUT, self.client.send(&mail)).await;
            let _ = tokio::time::timeout(PAUSE, self.client.close()).await;
            outcome
        };
        let (reason, is_final) = match self.runtime.block_on(attempt) {
            Ok(Ok(Outcome::Written | Outcome::WrittenWith(_))) => return Ok(alerts.len()),
            Ok(Ok(Outcome::Rejected(error))) => (error.to_string(), true),
            Ok(Ok(Outcome::Failed(error))) => (error.to_string(), false),
            Ok(Ok(Outcome::Unconfirmed(cause))) => (cause, false),
            Ok(Err(error)) => (error.to_string(), false),
            Err(_) => (format!("no answer in {TIMEOUT:?}"), false),
        };
        Err(SendError { reason, is_final })
    }
}
