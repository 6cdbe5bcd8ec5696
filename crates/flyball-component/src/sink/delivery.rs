//! Writes one batch until each of its items has a result.
//!
//! There are two loops. The inner one sends what is unconfirmed again, without limit, and is one attempt, which the
//! step's `timeout` limits. The outer one makes another attempt for what has failed, as the step's `retry` says, or
//! because tuning has caused the failure.

use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::{ExtraAttempts, JobError, Message, MessageError, Origin, WriteContext};
use flyball_json::Value;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{BatchSink, BatchTuner, ConnectionError, Items, Outage, Outcome, Resize, SinkError, SinkOptions};
use crate::component::BuildContext;
use crate::network::Network;
use crate::retry::{Retry, extra_backoff, final_error, with_timeout};

/// All the messages that have gathered.
pub(super) type Messages<'a> = [(&'a Message, &'a dyn Origin)];

/// For a message that is written, what is passed on in its place, if anything.
pub(super) type MessageResult = Result<Option<Value>, MessageError>;

/// Items that are written together.
pub(super) struct Batch<S: BatchSink> {
    pub sink: Arc<S>,
    pub items: Items<S::Item>,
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
    max_batch_size: usize,
    /// None if the size is fixed.
    batch_tuner: Option<Mutex<BatchTuner>>,
}

/// A batch in flight. Each item is in exactly one of `unsent`, `postponed`, `failures` and `results`.
pub(super) struct Delivery<'a, S: BatchSink> {
    sink: Arc<S>,
    items: Items<S::Item>,
    positions: Vec<usize>,
    messages: &'a Messages<'a>,
    policy: &'a DeliveryPolicy,
    context: &'a WriteContext<'a>,
    /// Indexes into `items`, in order.
    unsent: Vec<usize>,
    /// Parts that are retried later, because batches have become smaller, with their attempts so far. The last is next.
    postponed: Vec<(Vec<usize>, u32)>,
    failures: Vec<Failure>,
    /// Each with the position of its message.
    results: Vec<(usize, MessageResult)>,
    attempts: u32,
    extra: ExtraAttempts,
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
            max_batch_size: options.max_batch_messages,
            batch_tuner: options
                .tunes_batch_size
                .then(|| Mutex::new(BatchTuner::new(options.max_batch_messages, context.policy.timeout))),
        }
    }

    /// The most items in the next write.
    pub fn batch_size(&self) -> usize {
        self.batch_tuner.as_ref().map_or(self.max_batch_size, |tuner| tuner.lock().size())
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
        context: &'a WriteContext<'a>,
    ) -> Self {
        let count = batch.items.len();
        Self {
            sink: batch.sink,
            items: batch.items,
            positions: batch.positions,
            messages,
            policy,
            context,
            unsent: (0..count).collect(),
            postponed: Vec::new(),
            failures: Vec::new(),
            results: Vec::with_capacity(count),
            attempts: 0,
            extra: ExtraAttempts::new(true, policy.retry.is_some()),
        }
    }

    /// Gives the result of each item, with the position of its message.
    pub async fn run(mut self) -> Result<Vec<(usize, MessageResult)>, JobError> {
        loop {
            let earlier = self.results.len();
            self.write_part().await?;
            self.fail_postponed_if_job_ends(earlier);
            let Some((unsent, attempts)) = self.postponed.pop() else { return Ok(self.results) };
            self.unsent = unsent;
            self.attempts = attempts;
            self.postpone_excess();
        }
    }

    /// Makes attempts until each unsent item has a result or is postponed.
    async fn write_part(&mut self) -> Result<(), JobError> {
        loop {
            let count = self.unsent.len();
            let started = self.attempt().await?;
            if self.failures.is_empty() {
                return Ok(());
            }
            let Some(pause) = self.schedule_retries(started).await else {
                if let Some(tuner) = &self.policy.batch_tuner {
                    tuner.lock().given_up(count);
                }
                return Ok(());
            };
            self.policy.sleep(pause).await?;
            self.postpone_excess();
        }
    }

    fn postpone_excess(&mut self) {
        let size = self.policy.batch_size();
        if self.unsent.len() > size {
            self.postponed.push((self.unsent.split_off(size), self.attempts));
        }
    }

    /// Looks at the results after the `earlier` ones.
    fn fail_postponed_if_job_ends(&mut self, earlier: usize) {
        let ending = self.results[earlier..].iter().find(|(position, result)| {
            result.is_err() && self.context.failure_ends_job(self.messages[*position].0)
        });
        let Some((_, failure)) = ending.cloned() else { return };
        let postponed = self.postponed.drain(..).flat_map(|(indexes, _)| indexes);
        self.results.extend(postponed.map(|index| (self.positions[index], failure.clone())));
    }

    /// Leaves nothing unsent, and gives the time at which it has started.
    async fn attempt(&mut self) -> Result<Instant, JobError> {
        let policy = self.policy;
        let tuning = self.context.tuning();
        if let Some(wait) = tuning.reserve_turn() {
            policy.sleep(wait).await?;
        }
        let started = tuning.now();
        let in_flight = tuning.start();
        let count = self.unsent.len();
        self.attempts += 1;

        let sending = async { Ok(self.send_until_confirmed().await) };
        match with_timeout(policy.timeout, sending, &policy.network).await {
            Ok(sends) => {
                // The time of an outage or of a failure says nothing of the size.
                if sends? == 1 && self.failures.is_empty() {
                    self.tune_size(|tuner| tuner.written(count, tuning.now() - started));
                }
            }
            Err(timed_out) => {
                self.sink.reset();
                self.fail_unsent(timed_out);
                self.tune_size(|tuner| tuner.timed_out(count));
            }
        }
        in_flight.finish(self.failures.first().map(|failure| &failure.error));
        Ok(started)
    }

    fn tune_size(&self, event: impl FnOnce(&mut BatchTuner) -> Option<Resize>) {
        let resize = self.policy.batch_tuner.as_ref().and_then(|tuner| event(&mut tuner.lock()));
        if let Some(Resize { from, to, reason }) = resize {
            self.context.report_batch_size(from, to, reason);
        }
    }

    /// Gives how often it has called the sink.
    async fn send_until_confirmed(&mut self) -> Result<u32, JobError> {
        let mut sends = 0;
        loop {
            self.context.check_running()?;
            sends += 1;
            let error = match self.send().await {
                Ok(()) => {
                    self.policy.outage.lock().end();
                    return Ok(sends);
                }
                Err(SinkError::Failed(error)) => {
                    self.fail_unsent(error);
                    return Ok(sends);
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
    async fn schedule_retries(&mut self, started: Instant) -> Option<Duration> {
        let mut longest_pause = None;
        let extra_before = self.extra;
        for Failure { indexes, error } in take(&mut self.failures) {
            // However many items have failed, the batch uses up one extra attempt.
            let mut extra = extra_before;
            let pause = self.pause_before_retry(indexes[0], error, &mut extra, started).await;
            if pause.is_ok() {
                self.extra = extra;
            }
            match pause {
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
    async fn pause_before_retry(
        &self,
        index: usize,
        error: MessageError,
        extra: &mut ExtraAttempts,
        started: Instant,
    ) -> Result<Duration, MessageError> {
        if let Some(retry) = &self.policy.retry {
            let (message, origin) = self.messages[self.positions[index]];
            if let Some(pause) = retry.backoff(self.attempts, &error, &self.policy.step, message, origin)? {
                return Ok(pause);
            }
        }
        let judge = || self.context.tuning().judge(extra, &error, started);
        let pause = extra_backoff(&error, judge, |wait| self.policy.sleep(wait)).await;
        pause.ok_or_else(|| final_error(error, self.attempts))
    }
}
