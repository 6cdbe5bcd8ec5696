//! The verb `read_amqp`.
//!
//! A message that is not acknowledged stays with its channel, and goes back to the queue when that closes. So there is no
//! lease to renew.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flyball_component::broker::BodyFormat;
use flyball_component::sink::{ConnectionError, Outage};
use flyball_component::source::{self, Consumer, Delivery, Envelope, Inbox, Reconnecting};
use flyball_component::{BuildContext, Built, Component, Role};
use flyball_engine::Ack;
use flyball_json::{Object, Value};
use flyball_yaml::ConfigError;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use lapin::types::AMQPValue;
use lapin::{BasicProperties, Channel};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use xxhash_rust::xxh3::xxh3_128;

use super::connection::{MAX_NAME_BYTES, Server, Session, classify};

/// How often the prefetch is reconsidered.
const PREFETCH_INTERVAL: Duration = Duration::from_millis(100);
const MAX_PREFETCH: usize = 4 * Inbox::MAX_MESSAGES;
const REPLY_SUCCESS: u16 = 200;

/// A source of the messages in a RabbitMQ queue. Processes that read one queue share them. See [Brokers](../how-to/brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadAmqp {
    /// The queue. One that is missing is made, as a durable one.
    queue: String,
    /// `amqp://USER:PASSWORD@HOST:PORT`, or `amqps://…` for TLS. Default: this machine, port 5672.
    url: Option<String>,
    /// `json`, `text` for a body that is a string as it is, `xml`, or a format such as `csv`, in which a body is the list of
    /// its records. Default: `json`.
    format: Option<String>,
}

struct AmqpConsumer {
    server: Server,
    queue: String,
}

/// One `basic.consume`. Its prefetch cannot be changed, so it is replaced when the flow needs another.
struct QueueSubscription {
    deliveries: lapin::Consumer,
    prefetch: usize,
    /// Each of its messages holds a clone until it is done.
    unacknowledged: Arc<()>,
    /// Gets the delivery tag of each message that is done.
    done_tags: UnboundedSender<u64>,
}

struct AmqpEnvelope {
    routing_key: String,
    properties: BasicProperties,
    body: Bytes,
}

impl Component for ReadAmqp {
    const NAME: &'static str = "read_amqp";
    const ROLE: Role = Role::Source;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = BodyFormat::from_setting(self.format.as_deref(), context)?;
        if !(1..=MAX_NAME_BYTES).contains(&self.queue.len()) {
            return Err(context.error("queue", format_args!("`queue` must have 1 to {MAX_NAME_BYTES} bytes")));
        }
        let server = Server::new(self.url.as_deref(), context)?;
        let address = server.address.clone();
        let consumer = AmqpConsumer { server, queue: self.queue };
        Ok(source::build(Reconnecting::new(consumer, address, context), format, context))
    }
}

impl Consumer for AmqpConsumer {
    async fn consume(&mut self, inbox: &Inbox, outage: &mut Outage) -> Result<(), ConnectionError> {
        let Session { connection, channel } = self.server.connect(Some(&self.queue)).await?;
        outage.end();
        let (tag_sender, mut done_tags) = unbounded_channel();
        let mut subscription = self.subscribe(&channel, inbox, &tag_sender).await?;
        let mut prefetch_checks = tokio::time::interval(PREFETCH_INTERVAL);
        let mut closed = pin!(inbox.closed());
        let mut tags = Vec::new();
        loop {
            tokio::select! {
                delivery = subscription.deliveries.next() => {
                    let Some(delivery) = delivery else {
                        return Err(ConnectionError::transient("the broker has ended the subscription"));
                    };
                    subscription.deliver(delivery.map_err(classify)?, inbox);
                }
                _ = done_tags.recv_many(&mut tags, Inbox::MAX_MESSAGES) => {
                    acknowledge(&channel, &mut tags).await?;
                }
                _ = prefetch_checks.tick() => {
                    if subscription.needs_replacing(inbox) {
                        subscription.cancel(&channel, inbox).await?;
                        subscription = self.subscribe(&channel, inbox, &tag_sender).await?;
                    }
                }
                () = &mut closed => break,
            }
        }
        while let Ok(tag) = done_tags.try_recv() {
            tags.push(tag);
        }
        acknowledge(&channel, &mut tags).await?;
        channel.close(REPLY_SUCCESS, "done".into()).await.map_err(classify)?;
        connection.close(REPLY_SUCCESS, "done".into()).await.map_err(classify)
    }
}

impl AmqpConsumer {
    async fn subscribe(
        &self,
        channel: &Channel,
        inbox: &Inbox,
        done_tags: &UnboundedSender<u64>,
    ) -> Result<QueueSubscription, ConnectionError> {
        let prefetch = prefetch_for(inbox);
        channel.basic_qos(prefetch as u16, Default::default()).await.map_err(classify)?;
        let deliveries = channel
            .basic_consume(self.queue.as_str().into(), "".into(), Default::default(), Default::default())
            .await
            .map_err(classify)?;
        Ok(QueueSubscription {
            deliveries,
            prefetch,
            unacknowledged: Arc::default(),
            done_tags: done_tags.clone(),
        })
    }
}

/// Twice the demand, because a prefetch counts the messages in progress too.
fn prefetch_for(inbox: &Inbox) -> usize {
    (2 * inbox.demand()).min(MAX_PREFETCH)
}

/// Empties `tags`.
async fn acknowledge(channel: &Channel, tags: &mut Vec<u64>) -> Result<(), ConnectionError> {
    let acks = tags.drain(..).map(|tag| channel.basic_ack(tag, Default::default()));
    try_join_all(acks).await.map_err(classify)?;
    Ok(())
}

impl QueueSubscription {
    fn deliver(&self, delivery: lapin::message::Delivery, inbox: &Inbox) {
        let tag = delivery.delivery_tag;
        let done_tags = self.done_tags.clone();
        let unacknowledged = self.unacknowledged.clone();
        let ack = Ack::new(move |is_done| {
            if is_done {
                let _ = done_tags.send(tag);
            }
            drop(unacknowledged);
        });
        let body = Bytes::from(delivery.data);
        let envelope = AmqpEnvelope {
            routing_key: delivery.routing_key.to_string(),
            properties: delivery.properties,
            body: body.clone(),
        };
        inbox.push(Delivery { body, envelope: Box::new(envelope), ack });
    }

    /// Whether its prefetch is far from the demand, or steps hold all that it allows while the flow has room for more.
    fn needs_replacing(&self, inbox: &Inbox) -> bool {
        let unacknowledged = Arc::strong_count(&self.unacknowledged) - 1;
        let is_exhausted = unacknowledged >= self.prefetch && inbox.has_starved_for(PREFETCH_INTERVAL);
        let wanted = prefetch_for(inbox);
        is_exhausted || wanted > 2 * self.prefetch || 4 * wanted < self.prefetch
    }

    /// Stops it, and delivers what the broker had already sent.
    async fn cancel(&mut self, channel: &Channel, inbox: &Inbox) -> Result<(), ConnectionError> {
        channel.basic_cancel(self.deliveries.tag(), Default::default()).await.map_err(classify)?;
        while let Some(delivery) = self.deliveries.next().await {
            self.deliver(delivery.map_err(classify)?, inbox);
        }
        Ok(())
    }
}

impl Envelope for AmqpEnvelope {
    fn id(&self) -> String {
        match self.properties.message_id() {
            Some(id) => id.to_string(),
            None => format!("{:032x}", xxh3_128(&self.body)),
        }
    }

    fn add_meta(&self, meta: &mut Object) {
        let all = self.properties.headers().iter().flatten();
        let headers = all.filter_map(|(name, value)| Some((name.as_str(), header_value(value)?)));
        meta.insert("subject".into(), self.routing_key.as_str().into());
        meta.insert("headers".into(), Value::Object(headers.collect()));
    }
}

fn header_value(value: &AMQPValue) -> Option<Value> {
    match value {
        AMQPValue::Boolean(flag) => Some((*flag).into()),
        AMQPValue::ShortShortInt(number) => Some(i64::from(*number).into()),
        AMQPValue::ShortInt(number) => Some(i64::from(*number).into()),
        AMQPValue::LongInt(number) => Some(i64::from(*number).into()),
        AMQPValue::LongLongInt(number) => Some((*number).into()),
        AMQPValue::Double(number) => Some((*number).into()),
        AMQPValue::LongString(text) => Some(text.to_string().into()),
        _ => None,
    }
}
