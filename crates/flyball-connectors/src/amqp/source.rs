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
use flyball_component::sink::ConnectionError;
use flyball_component::source::{self, Consumer, Delivery, Inbox, Reconnecting};
use flyball_component::{BuildContext, Built, Component, Role};
use flyball_engine::Ack;
use flyball_yaml::ConfigError;
use futures_util::future::try_join_all;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use lapin::Channel;
use lapin::message::Delivery as AmqpDelivery;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::connection::{MAX_NAME_BYTES, REPLY_SUCCESS, Server, Session, classify};
use super::envelope::AmqpEnvelope;
use super::queue::{Kind, Queue, Start};

/// How often the prefetch is reconsidered.
const PREFETCH_INTERVAL: Duration = Duration::from_millis(20);
/// A prefetch is changed for the demand's sake at most this often.
const MIN_SUBSCRIPTION_AGE: Duration = Duration::from_millis(100);
const MAX_PREFETCH: usize = 4 * Inbox::MAX_MESSAGES;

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

struct AmqpConsumer {
    server: Server,
    queue: Queue,
}

struct Subscribed {
    session: Session,
    subscription: QueueSubscription,
    done_tags: UnboundedReceiver<u64>,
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
        let queue = Queue { name: self.queue, start: self.start, kind: Kind::Unknown, log: context.log() };
        let consumer = AmqpConsumer { server, queue };
        let built = source::build(Reconnecting::new(consumer, address, context), format, context);
        Ok(built.losing_if(matches!(self.start, Some(Start::Latest)).then_some("it has `start: latest`")))
    }
}

impl Consumer for AmqpConsumer {
    type Subscribed = Subscribed;

    async fn subscribe(&mut self, inbox: &Inbox) -> Result<Subscribed, ConnectionError> {
        let session = self.server.connect(Some(&self.queue.name)).await?;
        let (tag_sender, done_tags) = unbounded_channel();
        let started = self.start(&session.channel, prefetch_for(inbox, 0), &tag_sender).await;
        match started.map_err(classify) {
            Ok(subscription) => Ok(Subscribed { session, subscription, done_tags }),
            // The queue may have been made anew, with another type.
            Err(ConnectionError::Permanent(cause)) if self.queue.kind != Kind::Unknown => {
                self.queue.kind = Kind::Unknown;
                Err(ConnectionError::Transient(cause))
            }
            Err(error) => Err(error),
        }
    }

    async fn consume(&mut self, subscribed: Subscribed, inbox: &Inbox) -> Result<(), ConnectionError> {
        match self.receive(subscribed, inbox).await {
            Ok(()) if inbox.is_closed() => Ok(()),
            Ok(()) => Err(ConnectionError::transient("the broker has ended the subscription")),
            // It would come again on each connection, and those before it too.
            Err(error) if matches!(error.kind(), lapin::ErrorKind::ParsingError(_)) => {
                Err(ConnectionError::Permanent(format!(
                    "a message in `{}` cannot be read, as when its routing key, a property or the name of a header is not UTF-8; take it out of the queue",
                    self.queue.name
                )))
            }
            Err(error) => Err(classify(error)),
        }
    }
}

impl AmqpConsumer {
    /// Returns when the inbox is closed, or the broker ends the subscription.
    async fn receive(&mut self, subscribed: Subscribed, inbox: &Inbox) -> lapin::Result<()> {
        let Subscribed { session, mut subscription, mut done_tags } = subscribed;
        let Session { connection, channel } = &session;
        // What steps such as `aggregate` have been seen to need in hand.
        let mut held = 0;
        let mut prefetch_checks = tokio::time::interval(PREFETCH_INTERVAL);
        let mut closed = pin!(inbox.closed());
        let mut tags = Vec::new();
        loop {
            tokio::select! {
                delivery = subscription.deliveries.next() => {
                    let Some(delivery) = delivery.transpose()? else { return Ok(()) };
                    self.queue.note(&delivery, connection).await?;
                    subscription.deliver(delivery, inbox);
                }
                _ = done_tags.recv_many(&mut tags, Inbox::MAX_MESSAGES) => {
                    acknowledge(channel, &mut tags).await?;
                }
                _ = prefetch_checks.tick() => {
                    let is_exhausted = subscription.is_exhausted(inbox);
                    if is_exhausted {
                        held = subscription.prefetch;
                    }
                    let wanted = prefetch_for(inbox, held);
                    // A stream's messages go to every reader, so there is no work to share by a smaller prefetch.
                    if is_exhausted || (!self.queue.is_stream() && subscription.is_far_from(wanted)) {
                        subscription = self.replace(subscription, &session, wanted, inbox).await?;
                    }
                }
                () = &mut closed => break,
            }
        }
        while let Ok(tag) = done_tags.try_recv() {
            tags.push(tag);
        }
        acknowledge(channel, &mut tags).await?;
        channel.close(REPLY_SUCCESS, "done".into()).await?;
        connection.close(REPLY_SUCCESS, "done".into()).await
    }

    async fn start(
        &self,
        channel: &Channel,
        prefetch: usize,
        done_tags: &UnboundedSender<u64>,
    ) -> lapin::Result<QueueSubscription> {
        Ok(QueueSubscription {
            deliveries: self.queue.consume(channel, prefetch).await?,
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
        session: &Session,
        prefetch: usize,
        inbox: &Inbox,
    ) -> lapin::Result<QueueSubscription> {
        let Session { connection, channel } = session;
        if self.queue.is_stream() {
            // Two subscriptions at once would both get each message.
            for delivery in cancel(channel, &mut old.deliveries).await? {
                self.queue.note(&delivery, connection).await?;
                old.deliver(delivery, inbox);
            }
            return self.start(channel, prefetch, &old.done_tags).await;
        }
        let mut new = self.start(channel, prefetch, &old.done_tags).await?;
        let mut of_old = cancel(channel, &mut old.deliveries).await?;
        if let Some(first) = of_old.first() {
            self.queue.note(first, connection).await?;
        }
        if self.queue.kind == Kind::Shared {
            // A classic queue with a single active consumer sends its backlog to the next one only when yet another comes.
            let mut brief = self.queue.consume(channel, 1).await?;
            of_old.extend(cancel(channel, &mut brief).await?);
        }
        let mut arrived = Vec::from_iter(of_old.into_iter().map(|delivery| (delivery, false)));
        while let Some(Some(delivery)) = new.deliveries.next().now_or_never() {
            arrived.push((delivery?, true));
        }
        arrived.sort_by_key(|(delivery, _)| delivery.delivery_tag);
        for (delivery, is_new) in arrived {
            self.queue.note(&delivery, connection).await?;
            let subscription = if is_new { &new } else { &old };
            subscription.deliver(delivery, inbox);
        }
        Ok(new)
    }
}

/// Gives the messages that have arrived and have not been taken.
async fn cancel(channel: &Channel, deliveries: &mut lapin::Consumer) -> lapin::Result<Vec<AmqpDelivery>> {
    channel.basic_cancel(deliveries.tag(), Default::default()).await?;
    deliveries.try_collect().await
}

/// Twice what is needed, because a prefetch counts the messages in progress too.
fn prefetch_for(inbox: &Inbox, held: usize) -> usize {
    (2 * inbox.demand().max(held)).min(MAX_PREFETCH)
}

/// Empties `tags`.
async fn acknowledge(channel: &Channel, tags: &mut Vec<u64>) -> lapin::Result<()> {
    let acks = tags.drain(..).map(|tag| channel.basic_ack(tag, Default::default()));
    try_join_all(acks).await?;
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
