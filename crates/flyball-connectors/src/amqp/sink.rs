//! The verb `write_amqp`.
//!
//! A message counts as written when the broker has confirmed it and has not returned it as unroutable.

use flyball_component::broker::{self, Addressing, BodyFormat, Publication};
use flyball_component::settings::Template;
use flyball_component::sink::{self, BatchSink, ConnectionError, Items, Outcome, SinkError};
use flyball_component::{BuildContext, Built, Component, Role};
use flyball_engine::{Message, MessageError, Origin};
use flyball_yaml::ConfigError;
use lapin::options::{BasicPublishOptions, ExchangeDeclareOptions};
use lapin::{BasicProperties, Channel, Confirmation};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::{MAX_NAME_BYTES, Server, Session, classify};

/// The delivery mode of messages that outlast a restart of the broker.
const PERSISTENT: u8 = 2;

/// Publishes persistent messages to RabbitMQ, and passes each on once it is confirmed. One that reaches no queue fails. See
/// [Brokers](../how-to/brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteAmqp {
    /// Without `exchange`, the name of a queue, which is made if it is fixed and missing.
    routing_key: Template,
    /// An exchange that exists.
    exchange: Option<String>,
    /// `amqp://USER:PASSWORD@HOST:PORT`, or `amqps://…` for TLS. Default: this machine, port 5672.
    url: Option<String>,
    /// `json`, `text` for a body that is a string as it is, `xml`, or a format such as `csv`, in which a body is the list of
    /// its records. Default: `json`.
    format: Option<String>,
}

struct AmqpSink {
    server: Server,
    /// Empty for the default exchange.
    exchange: String,
    /// The queue that all messages go to, if that is known.
    queue: Option<String>,
    addressing: Addressing,
    properties: BasicProperties,
    session: Mutex<Option<Session>>,
}

impl Component for WriteAmqp {
    const NAME: &'static str = "write_amqp";
    const ROLE: Role = Role::Sink;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = BodyFormat::from_setting(self.format.as_deref(), context)?;
        let routing_key = context.compiler.pattern(&self.routing_key.0)?;
        let exchange = self.exchange.unwrap_or_default();
        let queue = if exchange.is_empty() { routing_key.fixed() } else { None };
        if queue.as_ref().unwrap_or(&exchange).len() > MAX_NAME_BYTES {
            return Err(context
                .settings
                .error(format_args!("a name can have at most {MAX_NAME_BYTES} bytes")));
        }
        let server = Server::new(self.url.as_deref(), context)?;
        let options = broker::sink_options(&server.address);
        let properties = BasicProperties::default()
            .with_delivery_mode(PERSISTENT)
            .with_content_type(format.content_type().into());
        let addressing = Addressing { setting: "routing_key", routing_key, separator: '.', id: None, format };
        let amqp = AmqpSink { server, exchange, queue, addressing, properties, session: Mutex::default() };
        Ok(sink::build(amqp, options, context))
    }
}

impl BatchSink for AmqpSink {
    type Item = Publication;

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Publication, MessageError> {
        self.addressing.publication(message, origin)
    }

    async fn write(&self, publications: &Items<Publication>) -> Result<Vec<Outcome>, SinkError> {
        let open = self.session.lock().take();
        let session = match open {
            Some(session) => session,
            None => self.connect().await?,
        };
        let mut outcomes = Vec::with_capacity(publications.len());
        // The library can only tell that some message has come back, so those with one routing key go together.
        for group in publications.chunk_by(|left, right| left.routing_key == right.routing_key) {
            outcomes.extend(self.publish(&session.channel, &group[0].routing_key, group).await);
        }
        *self.session.lock() = Some(session);
        Ok(outcomes)
    }

    fn reset(&self) {
        *self.session.lock() = None;
    }
}

impl AmqpSink {
    async fn connect(&self) -> Result<Session, ConnectionError> {
        let session = self.server.connect(self.queue.as_deref()).await?;
        if !self.exchange.is_empty() {
            self.check_exchange(&session).await?;
        }
        session.channel.confirm_select(Default::default()).await.map_err(classify)?;
        Ok(session)
    }

    async fn check_exchange(&self, session: &Session) -> Result<(), ConnectionError> {
        let name = self.exchange.as_str().into();
        let passive = ExchangeDeclareOptions { passive: true, ..Default::default() };
        match session.channel.exchange_declare(name, Default::default(), passive, Default::default()).await {
            Ok(_) => Ok(()),
            Err(error) if session.connection.status().connected() => Err(ConnectionError::permanent(error)),
            Err(error) => Err(ConnectionError::transient(error)),
        }
    }

    /// Sends them all before it waits for any.
    async fn publish(
        &self,
        channel: &Channel,
        routing_key: &str,
        publications: &[Publication],
    ) -> Vec<Outcome> {
        let address = &self.server.address;
        if routing_key.len() > MAX_NAME_BYTES {
            let reason = format!("a routing key can have at most {MAX_NAME_BYTES} bytes");
            return vec![broker::rejected(address, reason); publications.len()];
        }
        let mut confirmations = Vec::with_capacity(publications.len());
        for Publication { body, .. } in publications {
            let exchange = self.exchange.as_str().into();
            let options = BasicPublishOptions { mandatory: true, ..Default::default() };
            let properties = self.properties.clone();
            confirmations
                .push(channel.basic_publish(exchange, routing_key.into(), options, body, properties).await);
        }
        let mut outcomes = Vec::with_capacity(publications.len());
        for confirmation in confirmations {
            let confirmation = match confirmation {
                Ok(pending) => pending.await,
                Err(error) => Err(error),
            };
            outcomes.push(match confirmation {
                Ok(Confirmation::Ack(None)) => Outcome::Written,
                Ok(Confirmation::Ack(Some(_))) => {
                    broker::rejected(address, format_args!("no queue is bound to `{routing_key}`"))
                }
                Ok(_) => {
                    Outcome::Unconfirmed("the broker has not taken a message; its queue may be full".into())
                }
                Err(error) => Outcome::Unconfirmed(error.to_string()),
            });
        }
        outcomes
    }
}
