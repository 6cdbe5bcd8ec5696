//! The verb `read_nats`.
//!
//! It fetches only about as many messages as the flow can soon start on, so that processes share a consumer evenly.

use std::path::PathBuf;
use std::sync::Arc;

use async_nats::{Client, jetstream};
use flyball_component::broker::BodyFormat;
use flyball_component::sink::ConnectionError;
use flyball_component::source::{self, Consumer, Inbox, Receipts, Reconnecting};
use flyball_component::state::StateKind;
use flyball_component::{BuildContext, Built, Component, Role, settings};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc::unbounded_channel;

use super::connection::{Denials, Server, to_name};
use super::consumer::{Opened, Selection};
use super::fetch::Fetcher;
use super::leases::Leases;
use super::salvage::{GET_MESSAGE, Salvage};
use super::subject;

/// A source of the messages in a JetStream stream. Processes with the same consumer share them. See [Brokers](../how-to/brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadNats {
    /// The subject, which may have `*` and `>`.
    subject: String,
    /// `nats://USER:PASSWORD@HOST:PORT`, or `tls://…` for TLS. Default: this machine, port 4222.
    url: Option<String>,
    /// Default: the one stream that has the subject. One that is missing is made.
    stream: Option<String>,
    /// A durable pull consumer, which is made if it is missing. One that exists must select the same subjects. Default: named after the flow and the subject.
    consumer: Option<String>,
    /// For a consumer that is made: how soon a dead process's messages go to another. Default: `30s`.
    ack_wait: Option<settings::Duration>,
    /// `json`, `text` for a body that is a string as it is, `xml`, or a format such as `csv`, in which a body is the list of
    /// its records. Default: `json`.
    format: Option<String>,
    /// A `.creds` file to log in with.
    credentials: Option<PathBuf>,
}

struct NatsConsumer {
    server: Server,
    selection: Selection,
    leases: Leases,
    receipts: Arc<Receipts>,
}

struct Subscribed {
    client: Client,
    denials: Denials,
    opened: Opened,
}

impl Component for ReadNats {
    const NAME: &'static str = "read_nats";
    const ROLE: Role = Role::Source;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = BodyFormat::from_setting(self.format.as_deref(), context)?;
        if !subject::is_filter(&self.subject) {
            return Err(context.error("subject", "a subject is words without spaces, joined by `.`"));
        }
        check_name("stream", self.stream.as_deref(), context)?;
        check_name("consumer", self.consumer.as_deref(), context)?;
        let server = Server::new(self.url.as_deref(), self.credentials, context)?;
        let address = server.address.clone();
        let default_name = || to_name(&format!("{}-{}", context.flow.name, self.subject));
        let selection = Selection {
            consumer: self.consumer.unwrap_or_else(default_name),
            subject: self.subject,
            stream: self.stream,
            ack_wait: self.ack_wait.map(|wait| wait.0),
        };
        let receipts =
            Receipts::new(context.state_for(StateKind::Receipts, Some(("consumer", &selection.consumer))));
        let consumer = NatsConsumer {
            server,
            selection,
            leases: Leases::new(receipts.clone()),
            receipts: receipts.clone(),
        };
        Ok(source::build_with_receipts(
            Reconnecting::new(consumer, address, context),
            format,
            receipts,
            context,
        ))
    }
}

fn check_name(key: &str, name: Option<&str>, context: &BuildContext<'_>) -> Result<(), ConfigError> {
    if name.is_some_and(|name| name.is_empty() || name.contains([' ', '.', '*', '>', '/', '\\'])) {
        return Err(
            context.error(key, format_args!("the name of a {key} can have letters, digits, `-` and `_`"))
        );
    }
    Ok(())
}

impl Consumer for NatsConsumer {
    type Subscribed = Subscribed;

    async fn subscribe(&mut self, _inbox: &Inbox) -> Result<Subscribed, ConnectionError> {
        let (client, denials) = self.server.connect().await?;
        let jetstream = jetstream::new(client.clone());
        let opened = tokio::select! {
            opened = self.selection.open(&self.server, &jetstream) => opened?,
            error = denied(&denials) => return Err(error),
        };
        Ok(Subscribed { client, denials, opened })
    }

    async fn consume(&mut self, subscribed: Subscribed, inbox: &Inbox) -> Result<(), ConnectionError> {
        let Subscribed { client, denials, opened } = subscribed;
        tokio::select! {
            ended = self.read(&client, opened, inbox) => ended,
            error = denied(&denials) => Err(error),
        }
    }
}

async fn denied(denials: &Denials) -> ConnectionError {
    let denial = denials.wait_until(|text| !text.contains(GET_MESSAGE)).await;
    ConnectionError::Permanent(format!("{denial}; give the login that permission"))
}

impl NatsConsumer {
    async fn read(&mut self, client: &Client, opened: Opened, inbox: &Inbox) -> Result<(), ConnectionError> {
        let log = &self.server.log;
        let jetstream = jetstream::new(client.clone());
        let info = opened.consumer.cached_info();
        let ack_wait = info.config.ack_wait;
        let made_micros = (info.created.unix_timestamp_nanos() / 1000) as i64;
        self.receipts.follow(&info.stream_name, made_micros, info.delivered.consumer_sequence > 0);
        self.leases.take_back(client, info).await?;
        let salvage = Salvage::new(jetstream.clone(), self.selection.subject.clone(), log.clone());
        let (sender, mut arrivals) = unbounded_channel();
        let mut fetcher = Fetcher::new(client.clone(), opened.consumer, sender, log.clone()).await?;
        tokio::select! {
            Err(error) = fetcher.run(inbox, salvage, &self.receipts) => return Err(error),
            error = self.selection.watch_streams(&jetstream), if opened.may_gain_streams => return Err(error),
            ended = self.leases.run(client, inbox, &mut arrivals, ack_wait) => ended?,
        }
        fetcher.stop().await?;
        self.leases.release(client, arrivals).await?;
        fetcher.round_trip().await
    }
}
