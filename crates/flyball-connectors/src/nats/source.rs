//! The verb `read_nats`.
//!
//! It fetches only about as many messages as the flow can soon start on, so that processes share a consumer evenly.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, Info, PullConsumer, pull};
use async_nats::{Client, Message, jetstream};
use flyball_component::broker::BodyFormat;
use flyball_component::sink::{ConnectionError, Outage};
use flyball_component::source::{self, Consumer, Inbox, Reconnecting};
use flyball_component::{BuildContext, Built, Component, Role, settings};
use flyball_yaml::ConfigError;
use futures_util::StreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::connection::{Server, classify, to_name};
use super::leases::Leases;

/// How long one request for messages stands.
const FETCH_TIMEOUT: Duration = Duration::from_millis(500);

/// A source of the messages in a JetStream stream. Processes with the same consumer share them. See [Brokers](../how-to/brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadNats {
    /// The subject, which may have `*` and `>`.
    subject: String,
    /// `nats://USER:PASSWORD@HOST:PORT`, or `tls://…` for TLS. Default: this machine, port 4222.
    url: Option<String>,
    /// Default: the stream that has the subject. One that is missing is made.
    stream: Option<String>,
    /// A durable pull consumer, which is made if it is missing. Default: named after the flow and the subject.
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
    subject: String,
    stream: Option<String>,
    name: String,
    ack_wait: Option<Duration>,
    leases: Leases,
}

impl Component for ReadNats {
    const NAME: &'static str = "read_nats";
    const ROLE: Role = Role::Source;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = BodyFormat::from_setting(self.format.as_deref(), context)?;
        check_name("stream", self.stream.as_deref(), context)?;
        check_name("consumer", self.consumer.as_deref(), context)?;
        let server = Server::new(self.url.as_deref(), self.credentials, context)?;
        let address = server.address.clone();
        let default_name = || to_name(&format!("{}-{}", context.flow.name, self.subject));
        let consumer = NatsConsumer {
            server,
            name: self.consumer.unwrap_or_else(default_name),
            subject: self.subject,
            stream: self.stream,
            ack_wait: self.ack_wait.map(|wait| wait.0),
            leases: Leases::new(),
        };
        Ok(source::build(Reconnecting::new(consumer, address, context), format, context))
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
    async fn consume(&mut self, inbox: &Inbox, outage: &mut Outage) -> Result<(), ConnectionError> {
        let (client, consumer) = tokio::select! {
            opened = self.open() => opened?,
            () = inbox.closed() => return Ok(()),
        };
        outage.end();
        let ack_wait = consumer.cached_info().config.ack_wait;
        let (sender, arrivals) = unbounded_channel();
        tokio::select! {
            Err(error) = fetch(consumer, inbox, sender) => Err(error),
            ended = self.leases.run(&client, inbox, arrivals, ack_wait) => ended,
        }
    }
}

impl NatsConsumer {
    /// Connects, and makes the stream and the consumer if they are missing.
    async fn open(&self) -> Result<(Client, PullConsumer), ConnectionError> {
        let name = &self.name;
        let client = self.server.connect().await?;
        let jetstream = jetstream::new(client.clone());
        let stream = self.server.ensure_stream(&jetstream, &self.subject, self.stream.as_deref()).await?;
        let stream = jetstream.get_stream_no_info(&stream).await.map_err(ConnectionError::transient)?;

        // Creating one that exists would change its settings.
        let names = stream.consumer_names();
        let exists = names.any(|known| std::future::ready(known.is_ok_and(|known| known == *name))).await;
        let consumer = if exists {
            stream.get_consumer(name).await
        } else {
            stream.create_consumer(self.config()).await.map_err(Into::into)
        };
        let consumer: PullConsumer =
            consumer.map_err(|error| classify(format!("the consumer `{name}`: {error}")))?;
        if consumer.cached_info().config.ack_policy != AckPolicy::Explicit {
            let cause = format!("the consumer `{name}` must have the ack policy `explicit`");
            return Err(ConnectionError::Permanent(cause));
        }
        Ok((client, consumer))
    }

    fn config(&self) -> pull::Config {
        pull::Config {
            durable_name: Some(self.name.clone()),
            filter_subject: self.subject.clone(),
            ack_policy: AckPolicy::Explicit,
            ack_wait: self.ack_wait.unwrap_or_default(),
            // The flow bounds what it has in hand, and a group may need more than the usual 1,000.
            max_ack_pending: -1,
            ..Default::default()
        }
    }
}

/// Asks for messages whenever the inbox runs low.
async fn fetch(
    mut consumer: PullConsumer,
    inbox: &Inbox,
    arrivals: UnboundedSender<Message>,
) -> Result<Infallible, ConnectionError> {
    loop {
        inbox.wait_until_low().await;
        let requested = inbox.demand().min(Inbox::MAX_MESSAGES);
        let request =
            consumer.batch().max_messages(requested).max_bytes(Inbox::MAX_BYTES).expires(FETCH_TIMEOUT);
        let mut batch = request.messages().await.map_err(ConnectionError::transient)?;
        let mut received = 0;
        while let Some(Ok(message)) = batch.next().await {
            if arrivals.send(message.message).is_ok() {
                received += 1;
            }
        }
        // They must reach the inbox before it is asked whether it needs more.
        tokio::task::yield_now().await;
        if received < requested {
            let info = consumer.info().await.map_err(ConnectionError::transient)?;
            if is_waiting_for_acks(info) && inbox.has_starved_for(FETCH_TIMEOUT / 2) {
                inbox.request_flush();
            }
        }
    }
}

/// Whether the server has messages, but holds them back because too many are not acknowledged.
fn is_waiting_for_acks(info: &Info) -> bool {
    let limit = info.config.max_ack_pending;
    info.num_pending > 0 && limit > 0 && info.num_ack_pending as i64 >= limit
}
