//! The engine's [`Source`] for a subscription.
//!
//! The subscription starts at the first pull, so a flow that is only checked connects to nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::{JobError, Pull, Source, SourceProjection};
use tokio::task::JoinHandle;

use super::batch::Batcher;
use super::{Inbox, Subscription};
use crate::broker::BodyFormat;
use crate::flow_info::FlowInfo;
use crate::network::Network;

/// How long the end of a run waits for the last acknowledgements to be sent.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct PushSource<S> {
    /// Until it is started.
    subscription: Option<S>,
    task: Option<JoinHandle<()>>,
    inbox: Arc<Inbox>,
    batcher: Batcher,
    max_batch: usize,
    flow: Arc<FlowInfo>,
    network: Network,
}

impl<S: Subscription> PushSource<S> {
    pub fn new(subscription: S, format: BodyFormat, flow: Arc<FlowInfo>, network: Network) -> Self {
        Self {
            subscription: Some(subscription),
            task: None,
            inbox: Arc::new(Inbox::new(flow.clone())),
            batcher: Batcher::new(format),
            max_batch: Inbox::MAX_MESSAGES,
            flow,
            network,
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
    fn close(&mut self) {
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
        match self.inbox.take(self.max_batch, now) {
            Ok(Some(deliveries)) => Ok(Pull::Batch(self.batcher.batch(deliveries))),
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

    fn commit(&mut self) -> Result<(), JobError> {
        self.close();
        Ok(())
    }
}

impl<S> Drop for PushSource<S> {
    fn drop(&mut self) {
        self.close();
    }
}
