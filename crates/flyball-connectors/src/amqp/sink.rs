//! The verb `write_amqp`.
//!
//! A message counts as written when the broker has confirmed it and has not returned it as unroutable.
//!
//! The broker refuses a message that is too large or not permitted by closing the channel, which loses the confirmations of
//! those before it. So messages are sent in groups in which only the first can be refused that way.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use flyball_component::broker::{
    self, Addressing, BodyFormat, Headers, Publication, RandomId, SILENCE_TIMEOUT,
};
use flyball_component::settings::{AnyTree, Template};
use flyball_component::sink::{self, BatchSink, ConnectionError, Items, Outcome, SinkError};
use flyball_component::{BuildContext, Built, Component, Role};
use flyball_engine::{Message, MessageError, Origin};
use flyball_yaml::ConfigError;
use lapin::message::BasicReturnMessage;
use lapin::options::{BasicPublishOptions, ExchangeDeclareOptions};
use lapin::{BasicProperties, Channel, Confirmation, ConnectionStatus};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::{
    ACCESS_REFUSED, MAX_NAME_BYTES, PRECONDITION_FAILED, Server, Session, classify, reply_code,
};
use super::fields;

/// The delivery mode of messages that outlast a restart of the broker.
const PERSISTENT: u8 = 2;
/// All properties have to fit in one frame, of which those besides the headers need less than this.
const OTHER_PROPERTIES_BYTES: usize = 512;
const MAX_PROVEN_KEYS: usize = 16_384;
const ALARM_CHECK_INTERVAL: Duration = Duration::from_secs(1);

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
    /// The message id, which a reader gets as `$meta.id`. Default: a random one.
    id: Option<Template>,
    /// Names and values of any type, or one expression such as `${ $meta.headers }`. Null is left out.
    #[serde(rename = "headers")]
    _headers: Option<AnyTree>,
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
    publisher: Mutex<Option<Publisher>>,
}

struct Publisher {
    session: Session,
    /// The size of the largest body that the broker has answered for. It does not tell its limit.
    proven_bytes: usize,
    /// Routing keys that the login has been permitted. None for the default exchange, where all keys are alike.
    proven_keys: Option<HashSet<String>>,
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
        let id = self.id.map(|id| context.compiler.pattern(&id.0)).transpose()?;
        let headers = Headers::typed(context)?;
        let addressing =
            Addressing { setting: "routing_key", routing_key, separator: '.', id, headers, format };
        let amqp = AmqpSink { server, exchange, queue, addressing, properties, publisher: Mutex::default() };
        Ok(sink::build(amqp, options, context))
    }
}

impl BatchSink for AmqpSink {
    type Item = Publication;

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Publication, MessageError> {
        let mut publication = self.addressing.publication(message, origin)?;
        // By this a reader can tell a message that comes again from another with the same body.
        publication.id.get_or_insert_with(|| RandomId::generate().to_string());
        Ok(publication)
    }

    async fn write(&self, publications: &Items<Publication>) -> Result<Vec<Outcome>, SinkError> {
        let open = self.publisher.lock().take();
        let mut publisher = match open {
            Some(publisher) => publisher,
            None => ConnectionError::within(SILENCE_TIMEOUT, self.connect()).await??,
        };
        let status = publisher.session.connection.status().clone();
        let mut outcomes = Vec::with_capacity(publications.len());
        while outcomes.len() < publications.len() {
            let group = publisher.first_group(&publications[outcomes.len()..]);
            let published = tokio::select! {
                biased;
                published = self.publish(&mut publisher, group, &mut outcomes) => published.map_err(classify),
                error = self.silence(&status) => Err(error),
            };
            if let Err(error) = published {
                outcomes.push(Outcome::Unconfirmed(error.to_string()));
                return Ok(outcomes);
            }
        }
        *self.publisher.lock() = Some(publisher);
        Ok(outcomes)
    }

    fn reset(&self) {
        *self.publisher.lock() = None;
    }
}

impl Publisher {
    /// Those at the start that are too large or not permitted only if the first is.
    fn first_group<'a>(&self, publications: &'a [Publication]) -> &'a [Publication] {
        let first = &publications[0];
        let max_bytes = self.proven_bytes.max(first.body.len());
        let is_permitted = |key: &String| {
            *key == first.routing_key || self.proven_keys.as_ref().is_none_or(|keys| keys.contains(key))
        };
        let belongs = |next: &&Publication| next.body.len() <= max_bytes && is_permitted(&next.routing_key);
        &publications[..publications.iter().take_while(belongs).count()]
    }

    /// Notes that the broker has answered for the first of a group.
    fn prove(&mut self, first: &Publication) {
        self.proven_bytes = self.proven_bytes.max(first.body.len());
        if let Some(keys) = &mut self.proven_keys
            && keys.len() < MAX_PROVEN_KEYS
        {
            keys.insert(first.routing_key.clone());
        }
    }
}

impl AmqpSink {
    async fn connect(&self) -> Result<Publisher, ConnectionError> {
        let session = self.server.connect(self.queue.as_deref()).await?;
        if !self.exchange.is_empty() {
            self.check_exchange(&session).await?;
        }
        session.channel.confirm_select(Default::default()).await.map_err(classify)?;
        let proven_keys = (!self.exchange.is_empty()).then(HashSet::new);
        Ok(Publisher { session, proven_bytes: 0, proven_keys })
    }

    /// Returns when the broker has had its time to answer. An alarm is waited out, because the broker would store what is
    /// sent again on top of what it has not read yet.
    async fn silence(&self, status: &ConnectionStatus) -> ConnectionError {
        loop {
            if let Err(error) = ConnectionError::within(SILENCE_TIMEOUT, until(|| status.blocked())).await {
                return error;
            }
            let address = &self.server.address;
            self.server.log.warn(format_args!(
                "{address} is short of memory or disk; waiting until it takes messages again"
            ));
            until(|| !status.blocked()).await;
        }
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

    /// Adds the outcomes of `group`, or of its first few if the channel is closed over one of them.
    async fn publish(
        &self,
        publisher: &mut Publisher,
        group: &[Publication],
        outcomes: &mut Vec<Outcome>,
    ) -> lapin::Result<()> {
        let address = &self.server.address;
        let Session { connection, channel } = &mut publisher.session;
        let max_frame_bytes = connection.configuration().frame_max() as usize;
        let mut properties = Vec::with_capacity(group.len());
        for publication in group {
            match self.properties_of(publication, max_frame_bytes) {
                Ok(valid) => properties.push(valid),
                Err(reason) if properties.is_empty() => {
                    outcomes.push(broker::rejected(address, reason));
                    return Ok(());
                }
                // It will be the first of the next group.
                Err(_) => break,
            }
        }

        let (mut confirmations, error) = self.send(channel, group, properties).await;
        let is_any_declined = confirmations.iter().any(Confirmation::is_nack);
        // A broker that is going down declines messages too.
        let is_up = is_any_declined && channel.basic_qos(0, Default::default()).await.is_ok();
        let mut returned: VecDeque<_> = confirmations.iter_mut().filter_map(take_returned).collect();
        for (confirmation, publication) in confirmations.iter().zip(group) {
            // The library hands a returned message to the next confirmation, which may be another message's.
            let position = returned.iter().position(|message| is_return_of(message, publication));
            outcomes.push(match position.and_then(|position| returned.remove(position)) {
                Some(_) => broker::rejected(
                    address,
                    format_args!("no queue is bound to `{}`", publication.routing_key),
                ),
                None if confirmation.is_ack() => Outcome::Written,
                None if is_up => broker::not_taken(address, "its queue is full, or cannot store it"),
                None => Outcome::Unconfirmed("the broker has not taken a message".into()),
            });
        }

        if !confirmations.is_empty() {
            publisher.prove(&group[0]);
            return error.map_or(Ok(()), Err);
        }
        let Some(error) = error else { return Ok(()) };
        if !matches!(reply_code(&error), Some(ACCESS_REFUSED | PRECONDITION_FAILED)) {
            return Err(error);
        }
        // The broker has ignored the rest of the group.
        outcomes.push(broker::rejected(address, error));
        *channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await
    }

    /// Sends them all before it waits for any. Gives the confirmations up to the first error, and that error.
    async fn send(
        &self,
        channel: &Channel,
        group: &[Publication],
        properties: Vec<BasicProperties>,
    ) -> (Vec<Confirmation>, Option<lapin::Error>) {
        let mut pending = Vec::with_capacity(group.len());
        for (Publication { routing_key, body, .. }, properties) in group.iter().zip(properties) {
            let exchange = self.exchange.as_str().into();
            let options = BasicPublishOptions { mandatory: true, ..Default::default() };
            pending.push(
                channel.basic_publish(exchange, routing_key.as_str().into(), options, body, properties).await,
            );
        }
        let mut confirmations = Vec::with_capacity(pending.len());
        for confirmation in pending {
            match async { confirmation?.await }.await {
                Ok(confirmation) => confirmations.push(confirmation),
                Err(error) => return (confirmations, Some(error)),
            }
        }
        (confirmations, None)
    }

    /// Gives the reason if the protocol cannot carry `publication`.
    fn properties_of(
        &self,
        publication: &Publication,
        max_frame_bytes: usize,
    ) -> Result<BasicProperties, String> {
        let Publication { routing_key, id, headers, .. } = publication;
        let id = id.as_deref().unwrap_or_default();
        if routing_key.len() > MAX_NAME_BYTES {
            return Err(format!("a routing key can have at most {MAX_NAME_BYTES} bytes"));
        }
        if id.len() > MAX_NAME_BYTES {
            return Err(format!("an `id` can have at most {MAX_NAME_BYTES} bytes"));
        }
        let properties = self.properties.clone().with_message_id(id.into());
        if headers.is_empty() {
            return Ok(properties);
        }
        let max_bytes = max_frame_bytes.saturating_sub(OTHER_PROPERTIES_BYTES);
        let table = fields::header_table(headers, max_bytes).map_err(|error| error.to_string())?;
        Ok(properties.with_headers(table))
    }
}

async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(ALARM_CHECK_INTERVAL).await;
    }
}

fn take_returned(confirmation: &mut Confirmation) -> Option<BasicReturnMessage> {
    match confirmation {
        Confirmation::Ack(message) | Confirmation::Nack(message) => message.take(),
        _ => None,
    }
}

fn is_return_of(message: &BasicReturnMessage, publication: &Publication) -> bool {
    let id = message.delivery.properties.message_id().as_ref().map(|id| id.as_str());
    id == publication.id.as_deref()
        && message.delivery.routing_key.as_str() == publication.routing_key
        && message.delivery.data == publication.body
}
