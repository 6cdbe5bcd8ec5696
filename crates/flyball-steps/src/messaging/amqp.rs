//! AMQP 0-9-1, as RabbitMQ speaks it. A message stays lent for as long as its channel lives, so no lease has to be renewed.

use std::sync::Arc;
use std::time::Duration;

use flyball_engine::Ack;
use flyball_json::{Object, Value};
use futures_util::StreamExt;
use lapin::options::{BasicPublishOptions, QueueDeclareOptions};
use lapin::types::AMQPValue;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties, Consumer};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use xxhash_rust::xxh3::xxh3_128;

use super::broker::{Outage, Trouble, passing};
use super::inbox::{Delivery, Envelope, Inbox, MAX_WAITING};
use super::outbox::{Letter, Publisher, Verdict};
use super::reconnect::Reconnecting;
use super::{BodyFormat, Broker};
use crate::Level;

pub(crate) const SCHEMES: [&str; 2] = ["amqp", "amqps"];
pub(crate) const LONGEST_NAME: usize = 255;
/// How often the prefetch is reconsidered.
const REVIEW: Duration = Duration::from_millis(100);
const PERSISTENT: u8 = 2;

pub(crate) struct Reading {
    pub broker: Broker,
    pub queue: String,
}

pub(crate) struct Writing {
    pub exchange: String,
    /// The queue that all messages go to, if that is known.
    pub queue: Option<String>,
    pub format: BodyFormat,
}

struct Head {
    routing_key: String,
    properties: BasicProperties,
    body: bytes::Bytes,
}

/// One consumer. Its prefetch cannot be changed, so it is replaced when the job needs another.
struct Credit {
    consumer: Consumer,
    prefetch: usize,
    /// Each of its messages has a clone until it is done.
    lent: Arc<()>,
}

fn judged(error: lapin::Error) -> Trouble {
    let cause = error.to_string();
    let is_lasting =
        ["ACCESS", "NOT-ALLOWED", "NOT_ALLOWED", "PRECONDITION"].iter().any(|word| cause.contains(word));
    if is_lasting { Trouble::Lasting(cause) } else { Trouble::Passing(cause) }
}

/// Also makes `queue` if it is missing.
async fn connect(broker: &Broker, queue: Option<&str>) -> Result<(Connection, Channel), Trouble> {
    let mut url = broker.url.clone();
    if url.path() == "/" {
        url.set_path("");
    }
    let connection = Connection::connect(
        url.as_str(),
        ConnectionProperties::default().with_connection_name("flyball".into()),
    )
    .await
    .map_err(judged)?;
    let mut channel = connection.create_channel().await.map_err(judged)?;
    let look = QueueDeclareOptions { passive: true, ..Default::default() };
    if let Some(queue) = queue
        && channel.queue_declare(queue.into(), look, Default::default()).await.is_err()
    {
        channel = connection.create_channel().await.map_err(judged)?;
        channel
            .queue_declare(queue.into(), QueueDeclareOptions::durable(), Default::default())
            .await
            .map_err(judged)?;
        broker.say(Level::Info, format_args!("made the queue `{queue}`"));
    }
    Ok((connection, channel))
}

impl Reconnecting for Reading {
    fn broker(&self) -> &Broker {
        &self.broker
    }

    async fn consume(&self, inbox: &Inbox, outage: &mut Outage) -> Result<(), Trouble> {
        let (connection, channel) = connect(&self.broker, Some(&self.queue)).await?;
        outage.end(&self.broker);
        let ((sender, mut verdicts), mut done) = (unbounded_channel(), Vec::new());
        let (mut credit, mut reviews, mut closed) = (
            self.subscribe(&channel, inbox).await?,
            tokio::time::interval(REVIEW),
            std::pin::pin!(inbox.closed()),
        );
        loop {
            tokio::select! {
                delivery = credit.consumer.next() => credit.lend(delivery.ok_or_else(|| passing("the broker has ended the subscription"))?.map_err(judged)?, inbox, &sender),
                _ = verdicts.recv_many(&mut done, MAX_WAITING) => acknowledge(&channel, done.drain(..)).await?,
                _ = reviews.tick() => {
                    // If steps hold all that the broker has sent and the job is still hungry, it needs new credit.
                    let is_spent = Arc::strong_count(&credit.lent) > credit.prefetch && inbox.has_starved_for(REVIEW);
                    let wanted = prefetch(inbox);
                    if is_spent || wanted > 2 * credit.prefetch || 4 * wanted < credit.prefetch {
                        channel.basic_cancel(credit.consumer.tag(), Default::default()).await.map_err(judged)?;
                        while let Some(delivery) = credit.consumer.next().await {
                            credit.lend(delivery.map_err(judged)?, inbox, &sender);
                        }
                        credit = self.subscribe(&channel, inbox).await?;
                    }
                }
                () = &mut closed => {
                    acknowledge(&channel, Vec::from_iter(std::iter::from_fn(|| verdicts.try_recv().ok()))).await?;
                    channel.close(200, "done".into()).await.map_err(judged)?;
                    return connection.close(200, "done".into()).await.map_err(judged);
                }
            }
        }
    }
}

impl Reading {
    async fn subscribe(&self, channel: &Channel, inbox: &Inbox) -> Result<Credit, Trouble> {
        let prefetch = prefetch(inbox);
        channel.basic_qos(prefetch as u16, Default::default()).await.map_err(judged)?;
        let consumer = channel
            .basic_consume(self.queue.as_str().into(), "".into(), Default::default(), Default::default())
            .await;
        Ok(Credit { consumer: consumer.map_err(judged)?, prefetch, lent: Arc::default() })
    }
}

/// It counts the messages in progress too.
fn prefetch(inbox: &Inbox) -> usize {
    (2 * inbox.wanted()).min(4 * MAX_WAITING)
}

async fn acknowledge(channel: &Channel, tags: impl IntoIterator<Item = u64>) -> Result<(), Trouble> {
    let acks = tags.into_iter().map(|tag| channel.basic_ack(tag, Default::default()));
    futures_util::future::try_join_all(acks).await.map(drop).map_err(judged)
}

impl Credit {
    /// A message that is not done goes back when the channel closes.
    fn lend(&self, delivery: lapin::message::Delivery, inbox: &Inbox, done: &UnboundedSender<u64>) {
        let (tag, done, lent, body) =
            (delivery.delivery_tag, done.clone(), self.lent.clone(), bytes::Bytes::from(delivery.data));
        let ack = Ack::new(move |is_done| drop((lent, is_done.then(|| done.send(tag)))));
        let head = Head {
            routing_key: delivery.routing_key.to_string(),
            properties: delivery.properties,
            body: body.clone(),
        };
        inbox.put(Delivery { body, envelope: Box::new(head), ack });
    }
}

impl Envelope for Head {
    fn id(&self) -> String {
        self.properties
            .message_id()
            .as_ref()
            .map_or_else(|| format!("{:032x}", xxh3_128(&self.body)), ToString::to_string)
    }

    fn describe(&self, meta: &mut Object) {
        let value = |value: &AMQPValue| match value {
            AMQPValue::Boolean(truth) => Some((*truth).into()),
            AMQPValue::ShortShortInt(number) => Some(i64::from(*number).into()),
            AMQPValue::ShortInt(number) => Some(i64::from(*number).into()),
            AMQPValue::LongInt(number) => Some(i64::from(*number).into()),
            AMQPValue::LongLongInt(number) => Some((*number).into()),
            AMQPValue::Double(number) => Some((*number).into()),
            AMQPValue::LongString(text) => Some(text.to_string().into()),
            _ => None,
        };
        let headers = self
            .properties
            .headers()
            .iter()
            .flatten()
            .filter_map(|(name, field)| Some((name.as_str(), value(field)?)));
        meta.insert("subject".into(), self.routing_key.as_str().into());
        meta.insert("headers".into(), Value::Object(headers.collect()));
    }
}

impl Publisher for Writing {
    type Connection = (Connection, Channel);

    async fn connect(&self, broker: &Broker) -> Result<Self::Connection, Trouble> {
        let (connection, channel) = connect(broker, self.queue.as_deref()).await?;
        if !self.exchange.is_empty() {
            let look = lapin::options::ExchangeDeclareOptions { passive: true, ..Default::default() };
            let found = channel
                .exchange_declare(self.exchange.as_str().into(), Default::default(), look, Default::default())
                .await;
            found.map_err(|error| {
                if connection.status().connected() {
                    Trouble::Lasting(error.to_string())
                } else {
                    passing(error)
                }
            })?;
        }
        channel.confirm_select(Default::default()).await.map_err(judged)?;
        Ok((connection, channel))
    }

    async fn publish(&self, (_, channel): &mut Self::Connection, letters: &[&Letter]) -> Vec<Verdict> {
        let kind = if self.format == BodyFormat::Json { "application/json" } else { "text/plain" };
        let (properties, mut sent) = (
            BasicProperties::default().with_delivery_mode(PERSISTENT).with_content_type(kind.into()),
            Vec::new(),
        );
        // The library can only tell that some message has come back, so those with one routing key go together.
        for run in letters.chunk_by(|left, right| left.route == right.route) {
            let route = run[0].route.as_str();
            if route.len() > LONGEST_NAME {
                sent.extend(run.iter().map(|_| {
                    Verdict::Refused(format!("a routing key can have at most {LONGEST_NAME} bytes"))
                }));
                continue;
            }
            let mut confirmations = Vec::new();
            for letter in run {
                let options = BasicPublishOptions { mandatory: true, ..Default::default() };
                confirmations.push(
                    channel
                        .basic_publish(
                            self.exchange.as_str().into(),
                            route.into(),
                            options,
                            &letter.body,
                            properties.clone(),
                        )
                        .await,
                );
            }
            for confirmation in confirmations {
                sent.push(match async { confirmation?.await }.await {
                    Ok(Confirmation::Ack(None)) => Verdict::Confirmed,
                    Ok(Confirmation::Ack(Some(_))) => {
                        Verdict::Refused(format!("no queue is bound to `{route}`"))
                    }
                    Ok(_) => {
                        Verdict::Unknown("the broker has not taken a message; its queue may be full".into())
                    }
                    Err(error) => Verdict::Unknown(error.to_string()),
                });
            }
        }
        sent
    }
}
