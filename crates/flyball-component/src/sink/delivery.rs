//! Writes one batch until each of its items has a result.
//!
//! There are two loops. The inner one sends what is unconfirmed again, without limit, and is one attempt, which the
//! step's `timeout` limits. The outer one makes another attempt for what has failed, as the step's `retry` says.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use flyball_engine::{InFlightLimit, JobError, Message, MessageError, Origin};
use flyball_json::Value;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{BatchSink, ConnectionError, Items, Outage, Outcome, SinkError, SinkOptions};
use crate::component::BuildContext;
use crate::network::Network;
use crate::retry::{Retry, with_timeout};

/// All the messages that have gathered.
pub(super) type Messages<'a> = [(&'a Message, &'a dyn Origin)];

/// For a message that is written, what is passed on in its place, if anything.
pub(super) type MessageResult = Result<Option<Value>, MessageError>;

/// Items that are written together.
pub(super) struct Batch<S: BatchSink> {
    pub sink: Arc<S>,
    pub items: Vec<S::Item>,
    /// For each item, the position of its message in [`Messages`].
    pub positions: Vec<usize>,
}

/// What is the same for all deliveries of a step.
pub(super) struct DeliveryPolicy {
    step: String,
    retry: Option<Arc<Retry>>,
    timeout: Option<Duration>,
    silence_timeout: Option<Duration>,
    outage: Mutex<Outage>,
    network: Network,
}

/// A batch in flight. Each item is in exactly one of `unsent`, `failures` and `results`.
pub(super) struct Delivery<'a, S: BatchSink> {
    sink: Arc<S>,
    items: Items<S::Item>,
    positions: Vec<usize>,
    messages: &'a Messages<'a>,
    policy: &'a DeliveryPolicy,
    limit: &'a InFlightLimit,
    /// Indexes into `items`, in order.
    unsent: Vec<usize>,
    failures: Vec<Failure>,
    /// Each with the position of its message.
    results: Vec<(usize, MessageResult)>,
    attempts: u32,
    /// Whether an attempt was made while tuning had more in flight than is known to work.
    was_probe: bool,
}

/// Items that have failed for one reason, and share one decision about a retry.
struct Failure {
    indexes: Vec<usize>,
    error: MessageError,
}

impl DeliveryPolicy {
    pub fn new(options: &SinkOptions, context: &BuildContext<'_>) -> Self {
        Self {
            step: context.step.into(),
            retry: context.policy.retry.clone(),
            timeout: context.policy.timeout,
            silence_timeout: options.silence_timeout,
            outage: Mutex::new(Outage::new(&options.target, context)),
            network: context.services().network.clone(),
        }
    }

    pub fn runtime(&self) -> Result<&Handle, JobError> {
        self.network.handle().map_err(|error| JobError::Fatal(error.to_string()))
    }

    /// Works outside a runtime too, which is where a blocking sink is run.
    async fn sleep(&self, pause: Duration) -> Result<(), JobError> {
        let timer = {
            let _runtime = self.runtime()?.enter();
            tokio::time::sleep(pause)
        };
        timer.await;
        Ok(())
    }
}

impl<'a, S: BatchSink> Delivery<'a, S> {
    pub fn new(
        batch: Batch<S>,
        messages: &'a Messages<'a>,
        policy: &'a DeliveryPolicy,
        limit: &'a InFlightLimit,
    ) -> Self {
        let count = batch.items.len();
        Self {
            sink: batch.sink,
            items: batch.items.into(),
            positions: batch.positions,
            messages,
            policy,
            limit,
            unsent: (0..count).collect(),
            failures: Vec::new(),
            results: Vec::with_capacity(count),
            attempts: 0,
            was_probe: false,
        }
    }

    /// Gives the result of each item, with the position of its message.
    pub async fn run(mut self) -> Result<Vec<(usize, MessageResult)>, JobError> {
        loop {
            self.attempt().await?;
            match self.schedule_retries() {
                Some(pause) => self.policy.sleep(pause).await?,
                None => return Ok(self.results),
            }
        }
    }

    /// Leaves nothing unsent.
    async fn attempt(&mut self) -> Result<(), JobError> {
        let policy = self.policy;
        let in_flight = self.limit.start();
        self.attempts += 1;
        self.was_probe |= self.limit.is_probing();

        let sending = async { Ok(self.send_until_confirmed().await) };
        match with_timeout(policy.timeout, sending, &policy.network).await {
            Ok(sent) => sent?,
            Err(timed_out) => {
                self.sink.reset();
                self.fail_unsent(timed_out);
            }
        }
        in_flight.finish(self.failures.first().map(|failure| &failure.error));
        Ok(())
    }

    async fn send_until_confirmed(&mut self) -> Result<(), JobError> {
        loop {
            let error = match self.send().await {
                Ok(()) => {
                    self.policy.outage.lock().end();
                    return Ok(());
                }
                Err(SinkError::Failed(error)) => {
                    self.fail_unsent(error);
                    return Ok(());
                }
                Err(SinkError::Fatal(reason)) => return Err(JobError::Fatal(reason)),
                Err(SinkError::Unavailable(cause)) => ConnectionError::Transient(cause),
                Err(SinkError::Unusable(cause)) => ConnectionError::Permanent(cause),
            };
            self.sink.reset();
            let pause = self.policy.outage.lock().pause_after(error);
            let pause = pause.map_err(|error| JobError::Fatal(error.to_string()))?;
            self.policy.sleep(pause).await?;
        }
    }

    /// Calls the sink once. It is an error if any item stays unsent.
    async fn send(&mut self) -> Result<(), SinkError> {
        let mut outcomes = self.write_unsent().await?.into_iter();
        let mut first_cause = None;
        for index in take(&mut self.unsent) {
            let position = self.positions[index];
            match outcomes.next().unwrap_or_else(|| Outcome::Unconfirmed("no confirmation".into())) {
                Outcome::Written => self.results.push((position, Ok(None))),
                Outcome::WrittenWith(value) => self.results.push((position, Ok(Some(value)))),
                Outcome::Rejected(error) => self.results.push((position, Err(error))),
                Outcome::Failed(error) => self.failures.push(Failure { indexes: vec![index], error }),
                Outcome::Unconfirmed(cause) => {
                    first_cause.get_or_insert(cause);
                    self.unsent.push(index);
                }
            }
        }
        first_cause.map_or(Ok(()), |cause| Err(SinkError::Unavailable(cause)))
    }

    async fn write_unsent(&self) -> Result<Vec<Outcome>, SinkError> {
        let items = if self.unsent.len() == self.items.len() {
            self.items.clone()
        } else {
            Vec::from_iter(self.unsent.iter().map(|&index| self.items[index].clone())).into()
        };
        let Some(timeout) = self.policy.silence_timeout else { return self.sink.write(&items).await };
        let writing = async { Ok(self.sink.write(&items).await) };
        let answer = with_timeout(Some(timeout), writing, &self.policy.network).await;
        answer.unwrap_or_else(|_| Err(SinkError::Unavailable(format!("no answer within {timeout:?}"))))
    }

    fn fail_unsent(&mut self, error: MessageError) {
        self.failures.push(Failure { indexes: take(&mut self.unsent), error });
    }

    /// Makes each failure either final or unsent. Gives the pause before the next attempt, if one is needed.
    fn schedule_retries(&mut self) -> Option<Duration> {
        let mut longest_pause = None;
        for Failure { indexes, error } in take(&mut self.failures) {
            match self.pause_before_retry(indexes[0], error) {
                Ok(pause) => {
                    longest_pause = longest_pause.max(Some(pause));
                    self.unsent.extend(indexes);
                }
                Err(error) => {
                    for index in indexes {
                        self.results.push((self.positions[index], Err(error.clone())));
                    }
                }
            }
        }
        self.unsent.sort_unstable();
        longest_pause
    }

    /// Gives the item's final error if it is not retried.
    fn pause_before_retry(&self, index: usize, error: MessageError) -> Result<Duration, MessageError> {
        let is_caused_by_tuning = self.was_probe && Retry::is_refusal(&error);
        let automatic = is_caused_by_tuning.then_some(const { &Retry::AUTOMATIC });
        if let Some(retry) = self.policy.retry.as_deref().or(automatic) {
            let (message, origin) = self.messages[self.positions[index]];
            if let Some(pause) = retry.backoff(self.attempts, &error, &self.policy.step, message, origin)? {
                return Ok(pause);
            }
        }
        match self.attempts {
            1 => Err(error),
            attempts => Err(error.with_context(format_args!(" (after {attempts} attempts)"))),
        }
    }
}
