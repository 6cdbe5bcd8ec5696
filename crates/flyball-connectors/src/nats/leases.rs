//! The messages that the server has delivered and that are not yet done.
//!
//! Each is marked as in progress until it is acknowledged, so that the server gives it to no other process. That goes on
//! over a new connection.

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use async_nats::{Client, Subject};
use flyball_component::sink::ConnectionError;
use flyball_component::source::{Delivery, Inbox};
use flyball_engine::Ack;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::envelope::{Arrival, DeliveryInfo};

const ACK: &str = "";
const NAK: &str = "-NAK";
const IN_PROGRESS: &str = "+WPI";
const MIN_RENEWAL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Leases {
    /// Where each message is acknowledged, by a number of this process.
    reply_subjects: HashMap<u64, Subject>,
    next_number: u64,
    last_delivery: Option<DeliveryInfo>,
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
    pub fn new() -> Self {
        let (completion_sender, completions) = unbounded_channel();
        Self {
            reply_subjects: HashMap::new(),
            next_number: 0,
            last_delivery: None,
            undone: Vec::new(),
            completion_sender,
            completions,
        }
    }

    /// Pushes `arrivals` into the inbox, renews their leases and acknowledges them, until the inbox is closed.
    pub async fn run(
        &mut self,
        client: &Client,
        inbox: &Inbox,
        arrivals: &mut UnboundedReceiver<Arrival>,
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
