//! Asking a consumer for messages.
//!
//! A request stays within the consumer's limits, and one that is refused is followed by a pause. All requests share one
//! subscription, so a message that comes after its request is given up is still received.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::jetstream::consumer::pull::BatchConfig;
use async_nats::jetstream::consumer::{Config, Info, PullConsumer};
use async_nats::{Client, Message, StatusCode, Subject, Subscriber};
use flyball_component::Logger;
use flyball_component::sink::ConnectionError;
use flyball_component::source::{Inbox, Receipts};
use futures_util::StreamExt;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, timeout, timeout_at};

use super::envelope::Arrival;
use super::salvage::Salvage;

/// How long one request for messages stands.
const FETCH_TIMEOUT: Duration = Duration::from_millis(500);
/// How much longer its end is waited for. The server does not always announce that.
const GRACE: Duration = Duration::from_millis(100);
/// How often a busy consumer is asked how far its messages are acknowledged.
const INFO_INTERVAL: Duration = Duration::from_secs(5);
const REFUSAL_PAUSE: Duration = Duration::from_millis(250);
/// At a stop, no more messages are on their way once none has come for this long.
const QUIET: Duration = Duration::from_millis(10);

/// How a request has ended.
enum End {
    /// It has brought all that it could.
    Filled,
    Expired,
    /// The next message is above the request's bytes.
    TooLarge,
    Refused(String),
}

pub(super) struct Fetcher {
    client: Client,
    consumer: PullConsumer,
    /// The subjects of the answers start with this.
    prefix: String,
    answers: Subscriber,
    arrivals: UnboundedSender<Arrival>,
    log: Logger,
}

impl Fetcher {
    pub async fn new(
        client: Client,
        consumer: PullConsumer,
        arrivals: UnboundedSender<Arrival>,
        log: Logger,
    ) -> Result<Self, ConnectionError> {
        let prefix = client.new_inbox();
        let answers = client.subscribe(format!("{prefix}.*")).await.map_err(ConnectionError::transient)?;
        Ok(Self { client, consumer, prefix, answers, arrivals, log })
    }

    /// Asks for messages whenever the inbox runs low.
    pub async fn run(
        &mut self,
        inbox: &Inbox,
        mut salvage: Salvage,
        receipts: &Receipts,
    ) -> Result<Infallible, ConnectionError> {
        let statistics = self.client.statistics();
        let mut known_connects = statistics.connects.load(Relaxed);
        let mut number = 0_u64;
        let mut is_next_large = false;
        let mut last_refusal = String::new();
        let mut last_info = Instant::now();
        loop {
            let max_ack_pending = self.consumer.cached_info().config.max_ack_pending;
            inbox.set_window(if max_ack_pending > 0 { max_ack_pending as usize } else { usize::MAX });
            let connects = statistics.connects.load(Relaxed);
            if connects != known_connects {
                known_connects = connects;
                let info = self.consumer.info().await.map_err(ConnectionError::transient)?;
                while let Some(arrival) = salvage.next(info).await {
                    let _ = self.arrivals.send(arrival);
                }
            }
            inbox.wait_until_low().await;
            if inbox.is_closed() {
                return std::future::pending().await;
            }
            let mut request = request_within(&self.consumer.cached_info().config, inbox.demand());
            if is_next_large {
                request.batch = 1;
                request.max_bytes = 0;
            }
            number += 1;
            let end = self.ask(request, format!("{}.{number}", self.prefix).into()).await?;
            // They must reach the inbox before it is asked whether it needs more.
            tokio::task::yield_now().await;
            is_next_large = matches!(end, End::TooLarge);
            match end {
                End::Filled | End::TooLarge if last_info.elapsed() < INFO_INTERVAL => continue,
                End::Filled | End::TooLarge | End::Expired => {}
                End::Refused(reason) => {
                    if reason != last_refusal {
                        let name = &self.consumer.cached_info().name;
                        self.log.warn(format_args!(
                            "the consumer `{name}` refuses a request ({reason}); asking again"
                        ));
                        last_refusal = reason;
                    }
                    tokio::time::sleep(REFUSAL_PAUSE).await;
                }
            }
            // This also brings limits that have changed, and shows a lost connection or a deleted consumer.
            let info = self.consumer.info().await.map_err(ConnectionError::transient)?;
            last_info = Instant::now();
            receipts.confirm(info.ack_floor.stream_sequence);
            if is_waiting_for_acks(info) && inbox.has_starved_for(FETCH_TIMEOUT / 2) {
                inbox.request_flush();
            }
        }
    }

    /// Receives what is on its way, and has the server send no more.
    pub async fn stop(&mut self) -> Result<(), ConnectionError> {
        self.round_trip().await?;
        // A steady trickle would keep it going until the request expires.
        let deadline = Instant::now() + GRACE;
        while let Ok(Some(answer)) = timeout(QUIET, self.answers.next()).await {
            self.pass_on(answer);
            if Instant::now() > deadline {
                break;
            }
        }
        self.answers.unsubscribe().await.map_err(ConnectionError::transient)?;
        while let Some(answer) = self.answers.next().await {
            self.pass_on(answer);
        }
        Ok(())
    }

    /// Returns once the server has read all that has been sent. The library's `flush` only writes it.
    pub async fn round_trip(&mut self) -> Result<(), ConnectionError> {
        self.consumer.info().await.map(drop).map_err(ConnectionError::transient)
    }

    /// Passes messages on until the request, whose answers go to `reply`, has ended.
    async fn ask(&mut self, request: BatchConfig, reply: Subject) -> Result<End, ConnectionError> {
        let batch = request.batch;
        let expires = request.expires.unwrap_or_default();
        self.consumer.request_batch(request, reply.clone()).await.map_err(ConnectionError::transient)?;
        let deadline = Instant::now() + expires + GRACE;
        let mut received = 0;
        while received < batch {
            let Ok(answer) = timeout_at(deadline, self.answers.next()).await else { return Ok(End::Expired) };
            let answer = answer.ok_or_else(|| ConnectionError::transient("the connection is closed"))?;
            // A stored message can have a status too.
            let Some(status) = answer.status.filter(|_| answer.reply.is_none()) else {
                received += 1;
                self.pass_on(answer);
                continue;
            };
            if answer.subject != reply {
                continue;
            }
            let reason = answer.description.unwrap_or_else(|| status.to_string());
            return Ok(match status {
                StatusCode::TIMEOUT | StatusCode::NOT_FOUND => End::Expired,
                _ if reason.contains("Exceeds MaxBytes") && received == 0 => End::TooLarge,
                _ if reason.contains("Exceeds MaxBytes") || reason.contains("Batch Completed") => End::Filled,
                _ => End::Refused(reason),
            });
        }
        Ok(End::Filled)
    }

    fn pass_on(&self, answer: Message) {
        if let Some(arrival) = Arrival::of(answer) {
            let _ = self.arrivals.send(arrival);
        }
    }
}

fn request_within(limits: &Config, demand: usize) -> BatchConfig {
    let at_most = |wanted: usize, limit: i64| if limit > 0 { wanted.min(limit as usize) } else { wanted };
    let batch = at_most(demand.min(Inbox::MAX_MESSAGES), limits.max_batch);
    let expires =
        if limits.max_expires.is_zero() { FETCH_TIMEOUT } else { FETCH_TIMEOUT.min(limits.max_expires) };
    BatchConfig {
        batch,
        max_bytes: at_most(Inbox::MAX_BYTES, limits.max_bytes),
        expires: Some(expires),
        ..Default::default()
    }
}

/// Whether the server has messages, but holds them back because too many are not acknowledged.
fn is_waiting_for_acks(info: &Info) -> bool {
    let limit = info.config.max_ack_pending;
    info.num_pending > 0 && limit > 0 && info.num_ack_pending as i64 >= limit
}
