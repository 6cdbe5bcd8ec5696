//! NATS JetStream.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::context::{GetStreamByNameErrorKind, GetStreamErrorKind, PublishErrorKind};
use async_nats::jetstream::{self, stream};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, HeaderMap, Subject};
use flyball_engine::Ack;
use flyball_json::{Object, Value};
use futures_util::StreamExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Broker;
use super::broker::{Outage, Trouble, passing};
use super::inbox::{Delivery, Envelope, Inbox, MAX_BYTES, MAX_WAITING, Subscription};
use super::outbox::{Letter, Publisher, Verdict};
use crate::Level;

pub(crate) const SCHEMES: [&str; 2] = ["nats", "tls"];
/// How long one request for messages stands.
const FETCH_TIME: Duration = Duration::from_millis(500);

pub(crate) struct Reading {
    pub broker: Broker,
    pub credentials: Option<PathBuf>,
    pub subject: String,
    pub stream: Option<String>,
    pub consumer: String,
    pub ack_wait: Option<Duration>,
}

pub(crate) struct Writing {
    pub credentials: Option<PathBuf>,
    /// The subject, if all messages have the same.
    pub subject: Option<String>,
}

/// The messages that are not done, by a number of this process. They outlast a connection.
struct Leases {
    replies: HashMap<u64, Subject>,
    next: u64,
    sender: UnboundedSender<(u64, bool)>,
    verdicts: UnboundedReceiver<(u64, bool)>,
}

struct Head {
    subject: Subject,
    reply: Subject,
    headers: Option<HeaderMap>,
}

/// `text` as the name of a stream or a consumer.
pub(crate) fn as_name(text: &str) -> String {
    text.replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "_")
}

async fn connect(broker: &Broker, credentials: Option<&PathBuf>) -> Result<Client, Trouble> {
    let mut options = match broker.login() {
        Some((user, Some(password))) => ConnectOptions::with_user_and_password(user, password),
        Some((token, None)) => ConnectOptions::with_token(token),
        None => ConnectOptions::new(),
    };
    if let Some(file) = credentials {
        options = options
            .credentials_file(file)
            .await
            .map_err(|error| Trouble::Lasting(format!("{}: {error}", file.display())))?;
    }
    // A new connection is made here, so that the log tells of it.
    let options = options.name("flyball").max_reconnects(1).require_tls(broker.url.scheme() == "tls");
    options.connect(broker.to_string()).await.map_err(|error| match error.kind() {
        ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
            Trouble::Lasting(format!("{error}; check the login"))
        }
        _ => passing(error),
    })
}

/// The name of the stream that has `subject`, which is made if there is none.
async fn stream_for(
    context: &jetstream::Context,
    subject: &str,
    name: Option<&str>,
    broker: &Broker,
) -> Result<String, Trouble> {
    let found = match name {
        Some(name) => match context.get_stream(name).await {
            Ok(_) => Some(name.into()),
            Err(error) if matches!(error.kind(), GetStreamErrorKind::JetStream(cause) if cause.code() == 404) => {
                None
            }
            Err(error) => return Err(passing(error)),
        },
        None => match context.stream_by_subject(subject).await {
            Err(error) if matches!(error.kind(), GetStreamByNameErrorKind::NotFound) => None,
            found => Some(found.map_err(|error| passing(format_args!("{error}; is JetStream enabled?")))?),
        },
    };
    if let Some(name) = found {
        return Ok(name);
    }
    let config = stream::Config {
        name: name.map_or_else(|| as_name(subject), Into::into),
        subjects: vec![subject.into()],
        ..Default::default()
    };
    context.create_stream(config.clone()).await.map_err(|error| judged(error.to_string()))?;
    broker.say(Level::Info, format_args!("made the stream `{}` for `{subject}`", config.name));
    Ok(config.name)
}

/// The server's codes 400 and 500 say that a request is wrong, and 503 that it cannot answer now.
fn judged(cause: String) -> Trouble {
    if cause.contains("code 400") || cause.contains("code 500") || cause.contains("push") {
        Trouble::Lasting(cause)
    } else {
        Trouble::Passing(cause)
    }
}

impl Subscription for Reading {
    async fn serve(self, inbox: Arc<Inbox>) -> Result<(), String> {
        let (sender, verdicts) = unbounded_channel();
        let (mut leases, mut outage) =
            (Leases { replies: HashMap::new(), next: 0, sender, verdicts }, Outage::default());
        loop {
            let opened =
                tokio::select! { opened = self.open() => opened, () = inbox.closed() => return Ok(()) };
            let ended = match opened {
                Ok((client, consumer)) => {
                    outage.end(&self.broker);
                    let (deliveries, arrivals) = unbounded_channel();
                    let ack_wait = consumer.cached_info().config.ack_wait;
                    tokio::select! {
                        trouble = fetch(consumer, &inbox, deliveries) => Err(trouble),
                        ended = leases.keep(&client, &inbox, arrivals, ack_wait) => ended,
                    }
                }
                Err(trouble) => Err(trouble),
            };
            let Err(trouble) = ended else { return Ok(()) };
            outage.endure(&self.broker, trouble).await?;
        }
    }
}

impl Reading {
    async fn open(&self) -> Result<(Client, PullConsumer), Trouble> {
        let client = connect(&self.broker, self.credentials.as_ref()).await?;
        let context = jetstream::new(client.clone());
        let name = stream_for(&context, &self.subject, self.stream.as_deref(), &self.broker).await?;
        let config = pull::Config {
            durable_name: Some(self.consumer.clone()),
            filter_subject: self.subject.clone(),
            ack_policy: AckPolicy::Explicit,
            ack_wait: self.ack_wait.unwrap_or_default(),
            // The flow bounds what it has in hand, and a group may need more than the usual 1,000.
            max_ack_pending: -1,
            ..Default::default()
        };
        // Creating one that exists would change its settings.
        let stream = context.get_stream_no_info(&name).await.map_err(passing)?;
        let exists = stream
            .consumer_names()
            .any(|known| std::future::ready(known.is_ok_and(|known| known == self.consumer)))
            .await;
        let consumer = if exists {
            stream.get_consumer(&self.consumer).await
        } else {
            stream.create_consumer(config).await.map_err(Into::into)
        };
        let consumer: PullConsumer =
            consumer.map_err(|error| judged(format!("the consumer `{}`: {error}", self.consumer)))?;
        if consumer.cached_info().config.ack_policy != AckPolicy::Explicit {
            return Err(Trouble::Lasting(format!(
                "the consumer `{}` must have the ack policy `explicit`",
                self.consumer
            )));
        }
        Ok((client, consumer))
    }
}

async fn fetch(
    mut consumer: PullConsumer,
    inbox: &Inbox,
    deliveries: UnboundedSender<async_nats::Message>,
) -> Trouble {
    loop {
        inbox.running_low().await;
        let wanted = inbox.wanted().min(MAX_WAITING);
        let request =
            consumer.batch().max_messages(wanted).max_bytes(MAX_BYTES).expires(FETCH_TIME).messages().await;
        let (mut batch, mut count) = match request {
            Ok(batch) => (batch, 0),
            Err(error) => return passing(error),
        };
        while let Some(Ok(message)) = batch.next().await {
            count += usize::from(deliveries.send(message.message).is_ok());
        }
        // They must reach the inbox before it is asked whether it needs more.
        tokio::task::yield_now().await;
        if count < wanted {
            match consumer.info().await {
                Ok(info)
                    if info.num_pending > 0
                        && (1..=info.num_ack_pending as i64).contains(&info.config.max_ack_pending)
                        && inbox.has_starved_for(FETCH_TIME / 2) =>
                {
                    inbox.traffic.urge();
                }
                Ok(_) => {}
                Err(error) => return passing(error),
            }
        }
    }
}

impl Leases {
    /// Hands messages to the inbox, renews their leases, and acknowledges them.
    async fn keep(
        &mut self,
        client: &Client,
        inbox: &Inbox,
        mut arrivals: UnboundedReceiver<async_nats::Message>,
        ack_wait: Duration,
    ) -> Result<(), Trouble> {
        let (mut renewals, mut messages, mut verdicts) =
            (tokio::time::interval((ack_wait / 3).max(Duration::from_millis(10))), Vec::new(), Vec::new());
        let mut closed = std::pin::pin!(inbox.closed());
        loop {
            tokio::select! {
                _ = arrivals.recv_many(&mut messages, usize::MAX) => messages.drain(..).for_each(|message| self.lend(message, inbox)),
                _ = self.verdicts.recv_many(&mut verdicts, MAX_WAITING) => self.answer(client, verdicts.drain(..)).await?,
                _ = renewals.tick() => {
                    for reply in self.replies.values() {
                        client.publish(reply.clone(), "+WPI".into()).await.map_err(passing)?;
                    }
                }
                () = &mut closed => {
                    let last: Vec<_> = std::iter::from_fn(|| self.verdicts.try_recv().ok()).collect();
                    self.answer(client, last.into_iter()).await?;
                    return client.flush().await.map_err(passing);
                }
            }
        }
    }

    fn lend(&mut self, message: async_nats::Message, inbox: &Inbox) {
        let async_nats::Message { subject, reply: Some(reply), payload, headers, .. } = message else {
            return;
        };
        self.next += 1;
        self.replies.insert(self.next, reply.clone());
        let (number, sender) = (self.next, self.sender.clone());
        let ack = Ack::new(move |is_done| _ = sender.send((number, is_done)));
        inbox.put(Delivery { body: payload, envelope: Box::new(Head { subject, reply, headers }), ack });
    }

    async fn answer(
        &mut self,
        client: &Client,
        verdicts: impl Iterator<Item = (u64, bool)>,
    ) -> Result<(), Trouble> {
        // All leave the table first, so that none is renewed for ever if the connection breaks half-way.
        let answers: Vec<_> =
            verdicts.filter_map(|(number, is_done)| Some((self.replies.remove(&number)?, is_done))).collect();
        for (reply, is_done) in answers {
            client.publish(reply, if is_done { "" } else { "-NAK" }.into()).await.map_err(passing)?;
        }
        Ok(())
    }
}

impl Envelope for Head {
    fn id(&self) -> String {
        // `$JS.ACK.stream.consumer.deliveries.sequence.…`, in later versions with a domain and an account before the stream.
        let words: Vec<_> = self.reply.split('.').collect();
        let word = |position: usize| {
            words.get(position + if words.len() > 9 { 2 } else { 0 }).copied().unwrap_or_default()
        };
        format!("{}-{}", word(2), word(5))
    }

    fn describe(&self, meta: &mut Object) {
        let pairs = self.headers.iter().flat_map(HeaderMap::iter);
        let headers =
            pairs.filter_map(|(name, values)| Some((name.to_string(), values.last()?.as_str().into())));
        meta.insert("subject".into(), self.subject.as_str().into());
        meta.insert("headers".into(), Value::Object(headers.collect()));
    }
}

impl Publisher for Writing {
    type Connection = jetstream::Context;

    async fn connect(&self, broker: &Broker) -> Result<Self::Connection, Trouble> {
        let context = jetstream::new(connect(broker, self.credentials.as_ref()).await?);
        if let Some(subject) = &self.subject {
            stream_for(&context, subject, None, broker).await?;
        }
        Ok(context)
    }

    async fn publish(&self, context: &mut Self::Connection, letters: &[&Letter]) -> Vec<Verdict> {
        let mut sent = Vec::with_capacity(letters.len());
        for Letter { route, id, body } in letters {
            let is_wrong = |word: &str| matches!(word, "" | "*" | ">") || word.contains(char::is_whitespace);
            sent.push(match id {
                _ if route.split('.').any(is_wrong) => Err(format!("`{route}` is not a subject")),
                Some(id) if id.contains(['\r', '\n']) => Err("an `id` cannot hold a line break".into()),
                Some(id) => Ok(context
                    .send_publish(
                        route.clone(),
                        jetstream::message::PublishMessage::build().message_id(id).payload(body.clone()),
                    )
                    .await),
                None => Ok(context.publish(route.clone(), body.clone()).await),
            });
        }
        let mut verdicts = Vec::with_capacity(sent.len());
        for (sent, letter) in sent.into_iter().zip(letters) {
            let confirmed = match sent {
                Ok(Ok(confirmation)) => confirmation.await.map(drop),
                Ok(Err(error)) => Err(error),
                Err(reason) => {
                    verdicts.push(Verdict::Refused(reason));
                    continue;
                }
            };
            let Err(error) = confirmed else {
                verdicts.push(Verdict::Confirmed);
                continue;
            };
            let is_homeless = async || {
                context
                    .stream_by_subject(&letter.route)
                    .await
                    .is_err_and(|error| matches!(error.kind(), GetStreamByNameErrorKind::NotFound))
            };
            verdicts.push(match error.kind() {
                PublishErrorKind::StreamNotFound if is_homeless().await => {
                    Verdict::Refused(format!("no stream has the subject `{}`; make one", letter.route))
                }
                PublishErrorKind::MaxPayloadExceeded => Verdict::Refused(error.to_string()),
                _ if error.to_string().contains("code 400") => Verdict::Refused(error.to_string()),
                _ => {
                    // Waiting for each of the others to time out would take long.
                    verdicts.push(Verdict::Unknown(error.to_string()));
                    break;
                }
            });
        }
        verdicts
    }
}
