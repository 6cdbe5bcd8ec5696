//! The messages that the server has delivered and that are not yet done.
//!
//! Each is marked as in progress until it is acknowledged, so that the server gives it to no other process. That goes on
//! over a new connection.

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use async_nats::{Client, HeaderMap, Message, Subject};
use flyball_component::broker::headers_value;
use flyball_component::sink::ConnectionError;
use flyball_component::source::{Delivery, Envelope, Inbox};
use flyball_engine::Ack;
use flyball_json::Object;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

const ACK: &str = "";
const NAK: &str = "-NAK";
const IN_PROGRESS: &str = "+WPI";
const MIN_RENEWAL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Leases {
    /// Where each message is acknowledged, by a number of this process.
    reply_subjects: HashMap<u64, Subject>,
    next_number: u64,
    completion_sender: UnboundedSender<Completion>,
    completions: UnboundedReceiver<Completion>,
}

/// The end of a message in the flow.
struct Completion {
    number: u64,
    is_done: bool,
}

struct NatsEnvelope {
    subject: Subject,
    reply: Subject,
    headers: Option<HeaderMap>,
}

impl Leases {
    pub fn new() -> Self {
        let (completion_sender, completions) = unbounded_channel();
        Self { reply_subjects: HashMap::new(), next_number: 0, completion_sender, completions }
    }

    /// Pushes `arrivals` into the inbox, renews their leases and acknowledges them, until the inbox is closed.
    pub async fn run(
        &mut self,
        client: &Client,
        inbox: &Inbox,
        mut arrivals: UnboundedReceiver<Message>,
        ack_wait: Duration,
    ) -> Result<(), ConnectionError> {
        let mut renewals = tokio::time::interval((ack_wait / 3).max(MIN_RENEWAL_INTERVAL));
        let mut closed = pin!(inbox.closed());
        let mut messages = Vec::new();
        let mut completed = Vec::new();
        loop {
            tokio::select! {
                _ = arrivals.recv_many(&mut messages, usize::MAX) => {
                    for message in messages.drain(..) {
                        self.deliver(message, inbox);
                    }
                }
                _ = self.completions.recv_many(&mut completed, Inbox::MAX_MESSAGES) => {
                    self.acknowledge(client, &mut completed).await?;
                }
                _ = renewals.tick() => self.renew(client).await?,
                () = &mut closed => break,
            }
        }
        while let Ok(completion) = self.completions.try_recv() {
            completed.push(completion);
        }
        self.acknowledge(client, &mut completed).await?;
        client.flush().await.map_err(ConnectionError::transient)
    }

    fn deliver(&mut self, message: Message, inbox: &Inbox) {
        let Message { subject, reply: Some(reply), payload, headers, .. } = message else { return };
        let number = self.next_number;
        self.next_number += 1;
        self.reply_subjects.insert(number, reply.clone());
        let completions = self.completion_sender.clone();
        let ack = Ack::new(move |is_done| {
            let _ = completions.send(Completion { number, is_done });
        });
        inbox.push(Delivery {
            body: payload,
            envelope: Box::new(NatsEnvelope { subject, reply, headers }),
            ack,
        });
    }

    async fn renew(&self, client: &Client) -> Result<(), ConnectionError> {
        for reply in self.reply_subjects.values() {
            client.publish(reply.clone(), IN_PROGRESS.into()).await.map_err(ConnectionError::transient)?;
        }
        Ok(())
    }

    /// Empties `completed`.
    async fn acknowledge(
        &mut self,
        client: &Client,
        completed: &mut Vec<Completion>,
    ) -> Result<(), ConnectionError> {
        // All leave the table first, so that none is renewed for ever if the connection breaks half-way.
        let mut answers = Vec::with_capacity(completed.len());
        for Completion { number, is_done } in completed.drain(..) {
            if let Some(reply) = self.reply_subjects.remove(&number) {
                answers.push((reply, if is_done { ACK } else { NAK }));
            }
        }
        for (reply, answer) in answers {
            client.publish(reply, answer.into()).await.map_err(ConnectionError::transient)?;
        }
        Ok(())
    }
}

impl Envelope for NatsEnvelope {
    fn id(&self) -> String {
        // `$JS.ACK.stream.consumer.deliveries.sequence.…`. Later servers put a domain and an account before the stream.
        let words: Vec<_> = self.reply.split('.').collect();
        let offset = if words.len() > 9 { 2 } else { 0 };
        let stream = words.get(offset + 2).unwrap_or(&"");
        let sequence = words.get(offset + 5).unwrap_or(&"");
        format!("{stream}-{sequence}")
    }

    fn add_meta(&self, meta: &mut Object) {
        let all = self.headers.iter().flat_map(HeaderMap::iter);
        let pairs =
            all.flat_map(|(name, values)| values.iter().map(move |value| (name.as_ref(), value.as_str())));
        meta.insert("subject".into(), self.subject.as_str().into());
        meta.insert("headers".into(), headers_value(pairs));
    }
}
