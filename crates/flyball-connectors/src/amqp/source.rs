//! The verb `read_amqp`.
//!
//! A message that is not acknowledged stays with its channel, and goes back to the queue when that closes. So there is no
//! lease to renew.
//!
//! While it is connected it always has a subscription, because the broker deletes an auto-delete queue that has none.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::broker::{BodyFormat, RandomId};
use flyball_component::sink::{ConnectionError, Outage};
use flyball_component::source::{self, Consumer, Delivery, Envelope, Inbox, Reconnecting};
use flyball_component::{BuildContext, Built, Component, Role};
use flyball_engine::Ack;
use flyball_json::Object;
use flyball_yaml::ConfigError;
use futures_util::future::try_join_all;
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery as AmqpDelivery;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{BasicProperties, Channel};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::connection::{MAX_NAME_BYTES, Server, Session, classify};
use super::fields;

/// How often the prefetch is reconsidered.
const PREFETCH_INTERVAL: Duration = Duration::from_millis(20);
/// A prefetch is changed for the demand's sake at most this often.
const MIN_SUBSCRIPTION_AGE: Duration = Duration::from_millis(100);
const MAX_PREFETCH: usize = 4 * Inbox::MAX_MESSAGES;
const REPLY_SUCCESS: u16 = 200;
/// In a stream queue: the header with a message's position, and the argument that says where to start.
const STREAM_OFFSET: &str = "x-stream-offset";

/// A source of the messages in a RabbitMQ queue. Processes that read one queue share them. See [Brokers](../how-to/brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadAmqp {
    /// The queue. One that is missing is made, as a durable one.
    queue: String,
    /// `amqp://USER:PASSWORD@HOST:PORT`, or `amqps://…` for TLS. Default: this machine, port 5672.
    url: Option<String>,
    /// For a stream queue: where each run starts. Default: `latest`.
    start: Option<Start>,
    /// `json`, `text` for a body that is a string as it is, `xml`, or a format such as `csv`, in which a body is the list of
    /// its records. Default: `json`.
    format: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Start {
    Earliest,
    Latest,
}

struct AmqpConsumer {
    server: Server,
    queue: String,
    start: Option<Start>,
    /// In a stream queue, the position after the last message. A new subscription goes on from there.
    next_offset: Option<i64>,
}

/// One `basic.consume`. Its prefetch cannot be changed, so it is replaced when the flow needs another.
struct QueueSubscription {
    deliveries: lapin::Consumer,
    prefetch: usize,
    since: Instant,
    /// Each of its messages holds a clone until it is done.
    unacknowledged: Arc<()>,
    /// Gets the delivery tag of each message that is done.
    done_tags: UnboundedSender<u64>,
}

struct AmqpEnvelope {
    exchange: ShortString,
    routing_key: ShortString,
    is_redelivered: bool,
    properties: BasicProperties,
    /// For a message with no id of its own.
    fallback_id: RandomId,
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
        let consumer = AmqpConsumer { server, queue: self.queue, start: self.start, next_offset: None };
        Ok(source::build(Reconnecting::new(consumer, address, context), format, context))
    }
}

impl Consumer for AmqpConsumer {
    async fn consume(&mut self, inbox: &Inbox, outage: &mut Outage) -> Result<(), ConnectionError> {
        let Session { connection, channel } = self.server.connect(Some(&self.queue)).await?;
        let (tag_sender, mut done_tags) = unbounded_channel();
        let subscribed = self.subscribe(&channel, prefetch_for(inbox, 0), &tag_sender).await;
        let mut subscription = match subscribed {
            Err(ConnectionError::Permanent(cause)) if self.next_offset.take().is_some() => {
                // The header may have been copied from a stream into another kind of queue.
                return Err(ConnectionError::Transient(cause));
            }
            subscribed => subscribed?,
        };
        outage.end();
        // What steps such as `aggregate` have been seen to need in hand.
        let mut held = 0;
        let mut prefetch_checks = tokio::time::interval(PREFETCH_INTERVAL);
        let mut closed = pin!(inbox.closed());
        let mut tags = Vec::new();
        loop {
            tokio::select! {
                delivery = subscription.deliveries.next() => {
                    let Some(delivery) = delivery else {
                        return Err(ConnectionError::transient("the broker has ended the subscription"));
                    };
                    let delivery = delivery.map_err(classify)?;
                    self.note_offset(&delivery);
                    subscription.deliver(delivery, inbox);
                }
                _ = done_tags.recv_many(&mut tags, Inbox::MAX_MESSAGES) => {
                    acknowledge(&channel, &mut tags).await?;
                }
                _ = prefetch_checks.tick() => {
                    let is_exhausted = subscription.is_exhausted(inbox);
                    if is_exhausted {
                        held = subscription.prefetch;
                    }
                    let wanted = prefetch_for(inbox, held);
                    // A stream's messages go to every reader, so there is no work to share by a smaller prefetch.
                    if is_exhausted || (self.next_offset.is_none() && subscription.is_far_from(wanted)) {
                        subscription = self.replace(subscription, &channel, wanted, inbox).await?;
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
        prefetch: usize,
        done_tags: &UnboundedSender<u64>,
    ) -> Result<QueueSubscription, ConnectionError> {
        let mut arguments = FieldTable::default();
        if let Some(offset) = self.next_offset {
            arguments.insert(STREAM_OFFSET.into(), AMQPValue::LongLongInt(offset));
        } else if let Some(Start::Earliest) = self.start {
            arguments.insert(STREAM_OFFSET.into(), AMQPValue::LongString("first".into()));
        }
        channel.basic_qos(prefetch as u16, Default::default()).await.map_err(classify)?;
        let deliveries = channel
            .basic_consume(self.queue.as_str().into(), "".into(), Default::default(), arguments)
            .await
            .map_err(classify)?;
        Ok(QueueSubscription {
            deliveries,
            prefetch,
            since: Instant::now(),
            unacknowledged: Arc::default(),
            done_tags: done_tags.clone(),
        })
    }

    /// Starts another subscription, stops `old`, and delivers what the broker has sent meanwhile.
    async fn replace(
        &mut self,
        mut old: QueueSubscription,
        channel: &Channel,
        prefetch: usize,
        inbox: &Inbox,
    ) -> Result<QueueSubscription, ConnectionError> {
        let mut new = self.subscribe(channel, prefetch, &old.done_tags).await?;
        channel.basic_cancel(old.deliveries.tag(), Default::default()).await.map_err(classify)?;
        let mut arrived = Vec::new();
        while let Some(delivery) = old.deliveries.next().await {
            arrived.push((delivery.map_err(classify)?, false));
        }
        while let Some(Some(delivery)) = new.deliveries.next().now_or_never() {
            arrived.push((delivery.map_err(classify)?, true));
        }
        arrived.sort_by_key(|(delivery, _)| delivery.delivery_tag);
        for (delivery, is_new) in arrived {
            self.note_offset(&delivery);
            let subscription = if is_new { &new } else { &old };
            subscription.deliver(delivery, inbox);
        }
        Ok(new)
    }

    fn note_offset(&mut self, delivery: &AmqpDelivery) {
        let Some(offset) = offset_of(delivery) else { return };
        if self.next_offset.is_none() && self.start.is_none() {
            self.server.log.warn(format_args!(
                "`{}` is a stream queue, so what came before this run is not read; set `start` to `earliest` or `latest`",
                self.queue
            ));
        }
        self.next_offset = Some(offset + 1);
    }
}

fn offset_of(delivery: &AmqpDelivery) -> Option<i64> {
    delivery.properties.headers().as_ref()?.inner().get(STREAM_OFFSET)?.as_long_long_int()
}

/// Twice what is needed, because a prefetch counts the messages in progress too.
fn prefetch_for(inbox: &Inbox, held: usize) -> usize {
    (2 * inbox.demand().max(held)).min(MAX_PREFETCH)
}

/// Empties `tags`.
async fn acknowledge(channel: &Channel, tags: &mut Vec<u64>) -> Result<(), ConnectionError> {
    let acks = tags.drain(..).map(|tag| channel.basic_ack(tag, Default::default()));
    try_join_all(acks).await.map_err(classify)?;
    Ok(())
}

impl QueueSubscription {
    fn deliver(&self, delivery: AmqpDelivery, inbox: &Inbox) {
        let tag = delivery.delivery_tag;
        let done_tags = self.done_tags.clone();
        let unacknowledged = self.unacknowledged.clone();
        let ack = Ack::new(move |is_done| {
            if is_done {
                let _ = done_tags.send(tag);
            }
            drop(unacknowledged);
        });
        let envelope = AmqpEnvelope {
            exchange: delivery.exchange,
            routing_key: delivery.routing_key,
            is_redelivered: delivery.redelivered,
            properties: delivery.properties,
            fallback_id: RandomId::generate(),
        };
        inbox.push(Delivery { body: delivery.data.into(), envelope: Box::new(envelope), ack });
    }

    /// Whether steps hold all that it allows, while the flow has room for more.
    fn is_exhausted(&self, inbox: &Inbox) -> bool {
        let unacknowledged = Arc::strong_count(&self.unacknowledged) - 1;
        unacknowledged >= self.prefetch && inbox.has_starved_for(PREFETCH_INTERVAL)
    }

    fn is_far_from(&self, wanted: usize) -> bool {
        self.since.elapsed() >= MIN_SUBSCRIPTION_AGE
            && (wanted > 2 * self.prefetch || 4 * wanted < self.prefetch)
    }
}

impl Envelope for AmqpEnvelope {
    fn id(&self) -> String {
        match self.properties.message_id() {
            Some(id) if !id.is_empty() => id.to_string(),
            _ => self.fallback_id.to_string(),
        }
    }

    fn add_meta(&self, meta: &mut Object) {
        meta.insert("subject".into(), self.routing_key.as_str().into());
        meta.insert("headers".into(), fields::headers_value(&self.properties));
        meta.insert("properties".into(), fields::properties_value(&self.properties));
        meta.insert("exchange".into(), self.exchange.as_str().into());
        meta.insert("redelivered".into(), self.is_redelivered.into());
    }
}
