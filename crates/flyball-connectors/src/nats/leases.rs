//! The messages that the server has delivered and that are not yet done.
//!
//! Each is marked as in progress until it is acknowledged, so that the server gives it to no other process. That goes on
//! over a new connection.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::Info;
use async_nats::{Client, Subject};
use flyball_component::sink::ConnectionError;
use flyball_component::source::{Delivery, Inbox, Receipts};
use flyball_engine::Ack;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::envelope::{Arrival, DeliveryInfo};

const ACK: &str = "";
const NAK: &str = "-NAK";
const IN_PROGRESS: &str = "+WPI";
/// A consumer that selects few of its stream's messages has many numbers to try.
const MAX_TAKEN_BACK: usize = 256 << 10;
const TAKE_BACK_TIMEOUT: Duration = Duration::from_secs(2);
const MIN_RENEWAL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Leases {
    /// Where each message is acknowledged, by a number of this process.
    reply_subjects: HashMap<u64, Subject>,
    next_number: u64,
    /// On this connection.
    last_delivery: Option<DeliveryInfo>,
    receipts: Arc<Receipts>,
    /// Those that the flow has dropped. Given back at once, they would come to this process again while it stops.
    undone: Vec<(u64, Subject)>,
    completion_sender: UnboundedSender<Completion>,
    completions: UnboundedReceiver<Completion>,
}

/// The end of a message in the flow.
struct Completion {
    number: u64,
    is_done: bool,
}

impl Leases {
    pub fn new(receipts: Arc<Receipts>) -> Self {
        let (completion_sender, completions) = unbounded_channel();
        Self {
            reply_subjects: HashMap::new(),
            next_number: 0,
            last_delivery: None,
            receipts,
            undone: Vec::new(),
            completion_sender,
            completions,
        }
    }

    /// Has the server deliver first what an earlier run has fetched and lost, which keeps the order and saves `ack_wait`.
    pub async fn take_back(&self, client: &Client, info: &Info) -> Result<(), ConnectionError> {
        if self.next_number > 0 || info.num_ack_pending == 0 {
            return Ok(());
        }
        let Info { stream_name, name, ack_floor, delivered, .. } = info;
        let first = ack_floor.stream_sequence + 1;
        let missing = self.receipts.missing(first..first.max(delivered.stream_sequence + 1));
        let mut sequences = missing.into_iter().flatten().flatten().take(MAX_TAKEN_BACK).peekable();
        while let Some(sequence) = sequences.next() {
            // The server ignores this for a message that does not wait for an acknowledgement.
            let reply =
                format!("$JS.ACK.{stream_name}.{name}.1.{sequence}.{}.0.0", delivered.consumer_sequence);
            if sequences.peek().is_some() {
                client.publish(reply, NAK.into()).await.map_err(ConnectionError::transient)?;
            } else {
                // A fetch would overtake them. Without an answer, only the order suffers.
                let _ = tokio::time::timeout(TAKE_BACK_TIMEOUT, client.request(reply, NAK.into())).await;
            }
        }
        Ok(())
    }

    /// Pushes `arrivals` into the inbox, renews their leases and acknowledges them, until the inbox is closed.
    pub async fn run(
        &mut self,
        client: &Client,
        inbox: &Inbox,
        arrivals: &mut UnboundedReceiver<Arrival>,
        ack_wait: Duration,
    ) -> Result<(), ConnectionError> {
        self.last_delivery = None;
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
                _ = renewals.tick() => {
                    self.give_back(client).await?;
                    self.renew(client).await?;
                }
                () = &mut closed => break,
            }
        }
        self.acknowledge_rest(client).await
    }

    /// Gives back all that is not done, in order, so that the next reader need not wait for `ack_wait`.
    pub async fn release(
        &mut self,
        client: &Client,
        mut arrivals: UnboundedReceiver<Arrival>,
    ) -> Result<(), ConnectionError> {
        self.acknowledge_rest(client).await?;
        self.undone.extend(self.reply_subjects.drain());
        while let Ok(arrival) = arrivals.try_recv() {
            self.undone.push((self.next_number, arrival.envelope.reply));
            self.next_number += 1;
        }
        self.give_back(client).await
    }

    async fn acknowledge_rest(&mut self, client: &Client) -> Result<(), ConnectionError> {
        let mut completed = Vec::from_iter(std::iter::from_fn(|| self.completions.try_recv().ok()));
        self.acknowledge(client, &mut completed).await
    }

    async fn give_back(&mut self, client: &Client) -> Result<(), ConnectionError> {
        self.undone.sort_unstable_by_key(|(number, _)| *number);
        for (_, reply) in self.undone.drain(..) {
            client.publish(reply, NAK.into()).await.map_err(ConnectionError::transient)?;
        }
        Ok(())
    }

    fn deliver(&mut self, Arrival { body, mut envelope }: Arrival, inbox: &Inbox) {
        let info = DeliveryInfo::of(&envelope.reply);
        envelope.sequence = info.map(|info| info.sequence_after(self.last_delivery));
        if info.zip(self.last_delivery).is_some_and(|(info, previous)| info.skips_after(previous)) {
            self.receipts.note_sharing();
        }
        self.last_delivery = info;
        let number = self.next_number;
        self.next_number += 1;
        self.reply_subjects.insert(number, envelope.reply.clone());
        let completions = self.completion_sender.clone();
        let ack = Ack::new(move |is_done| {
            let _ = completions.send(Completion { number, is_done });
        });
        inbox.push(Delivery { body, envelope: Box::new(envelope), ack });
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
        let mut done = Vec::with_capacity(completed.len());
        for Completion { number, is_done } in completed.drain(..) {
            match self.reply_subjects.remove(&number) {
                Some(reply) if is_done => done.push(reply),
                Some(reply) => self.undone.push((number, reply)),
                None => {}
            }
        }
        for reply in done {
            client.publish(reply, ACK.into()).await.map_err(ConnectionError::transient)?;
        }
        Ok(())
    }
}
