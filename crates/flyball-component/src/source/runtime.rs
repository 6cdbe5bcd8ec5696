//! The engine's [`Source`] for a subscription.
//!
//! The subscription starts at the first pull, so a flow that is only checked connects to nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::{Ack, JobError, Pull, Source, SourceProjection};
use tokio::task::JoinHandle;

use super::acknowledger::Acknowledger;
use super::batch::Batcher;
use super::{Delivery, Inbox, Receipts, Sequence, Subscription};
use crate::broker::BodyFormat;
use crate::component::BuildContext;
use crate::flow_info::FlowInfo;
use crate::network::Network;

/// How long the end of a run waits for the last acknowledgements to be sent.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long it waits while too many acknowledgements wait for the disk.
const FULL_PAUSE: Duration = Duration::from_millis(10);

pub(super) struct PushSource<S> {
    /// Until it is started.
    subscription: Option<S>,
    task: Option<JoinHandle<()>>,
    inbox: Arc<Inbox>,
    batcher: Batcher,
    max_batch: usize,
    receipts: Option<Arc<Receipts>>,
    /// Those of the last batch, until it has entered the job.
    pulled: Vec<Sequence>,
    /// The acknowledgements of the repeats that came with it, which may be of its own messages.
    repeats: Vec<Ack>,
    flow: Arc<FlowInfo>,
    network: Network,
}

impl<S: Subscription> PushSource<S> {
    pub fn new(
        subscription: S,
        format: BodyFormat,
        receipts: Option<Arc<Receipts>>,
        context: &BuildContext<'_>,
    ) -> Self {
        let flow = context.flow.info.clone();
        Self {
            subscription: Some(subscription),
            task: None,
            inbox: Arc::new(Inbox::new(flow.clone(), Acknowledger::new(context.flow.state.clone()))),
            batcher: Batcher::new(format),
            max_batch: Inbox::MAX_MESSAGES,
            receipts,
            pulled: Vec::new(),
            repeats: Vec::new(),
            flow,
            network: context.services().network.clone(),
        }
    }

    fn start(&mut self, subscription: S) -> Result<(), JobError> {
        let facts = self.flow.facts();
        self.batcher.includes_raw = facts.reads_meta("raw");
        if facts.has_waits {
            // A batch is acknowledged as a whole, so a slow message must not share one.
            self.max_batch = 1;
        }
        let network = self.network.handle().map_err(|error| JobError::Fatal(error.to_string()))?;
        let inbox = self.inbox.clone();
        self.task = Some(network.spawn(async move {
            if let Err(error) = subscription.run(inbox.clone()).await {
                inbox.fail(error);
            }
        }));
        Ok(())
    }
}

impl<S> PushSource<S> {
    /// Takes out the messages that have entered the flow before. They are acknowledged with the next checkpoint.
    fn remove_repeats(&mut self, deliveries: &mut Vec<Delivery>) {
        self.pulled.clear();
        let Some(receipts) = self.receipts.as_ref().filter(|receipts| receipts.are_kept()) else { return };
        let mut numbers = HashSet::with_capacity(deliveries.len());
        let is_repeat = |delivery: &mut Delivery| {
            let Some(sequence) = delivery.envelope.sequence() else { return false };
            if receipts.is_repeat(&sequence) || !numbers.insert((sequence.numbers.end, sequence.time)) {
                return true;
            }
            self.pulled.push(sequence);
            false
        };
        self.repeats.extend(deliveries.extract_if(.., is_repeat).map(|repeat| repeat.ack));
    }

    fn acknowledge_repeats(&mut self) {
        if !self.repeats.is_empty() {
            self.inbox.acknowledger.settle(std::mem::take(&mut self.repeats));
        }
    }

    fn end_subscription(&mut self) {
        self.repeats.clear();
        self.inbox.close();
        let Some(task) = self.task.take() else { return };
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        while !task.is_finished() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        task.abort();
    }
}

impl<S: Subscription> Source for PushSource<S> {
    fn pull(&mut self, _projection: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        if let Some(subscription) = self.subscription.take() {
            self.start(subscription)?;
        }
        if self.inbox.acknowledger.is_full() {
            return Ok(Pull::Later(now + FULL_PAUSE));
        }
        match self.inbox.take(self.max_batch, now) {
            Ok(Some(mut deliveries)) => {
                self.remove_repeats(&mut deliveries);
                if deliveries.is_empty() {
                    self.acknowledge_repeats();
                    return Ok(Pull::Later(now));
                }
                Ok(Pull::Batch(self.batcher.batch(deliveries, &self.inbox.acknowledger)))
            }
            Ok(None) => {
                let inbox = self.inbox.clone();
                Ok(Pull::Asleep(Box::new(move |waker| inbox.wake_when_ready(waker))))
            }
            Err(error) => Err(JobError::Fatal(error.to_string())),
        }
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn expect_at_most(&mut self, messages: usize) {
        self.inbox.set_demand(messages);
    }

    fn admitted(&mut self) {
        if let Some(receipts) = &self.receipts {
            receipts.add(self.pulled.drain(..));
        }
        self.acknowledge_repeats();
    }

    fn close(&mut self) {
        self.end_subscription();
    }
}

impl<S> Drop for PushSource<S> {
    fn drop(&mut self) {
        self.end_subscription();
    }
}
