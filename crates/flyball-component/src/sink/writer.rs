//! Cuts the messages that have gathered into batches, and keeps as many of those in flight as the step's limit allows.
//!
//! With a limit of 1, a batch starts only when each item of the one before has its result, which keeps the order.

use std::collections::VecDeque;
use std::sync::Arc;

use flyball_engine::{BatchWriter, InFlightLimit, JobError, Message, MessageError, Origin};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::block_on::block_on;
use super::delivery::{Batch, Delivery, DeliveryPolicy, MessageResult, Messages};
use super::{BatchSink, SinkOptions};
use crate::component::BuildContext;

type Route<S> = dyn Fn(&Message, &dyn Origin) -> Result<Arc<S>, MessageError> + Send;

/// Where a step's messages go.
pub(super) enum Sinks<S> {
    One(Arc<S>),
    Routed(Box<Route<S>>),
}

pub(super) struct Writer<S> {
    sinks: Sinks<S>,
    options: SinkOptions,
    policy: DeliveryPolicy,
}

impl<S: BatchSink> Writer<S> {
    pub fn new(sinks: Sinks<S>, options: SinkOptions, context: &BuildContext<'_>) -> Self {
        let policy = DeliveryPolicy::new(&options, context);
        Self { sinks, options, policy }
    }

    /// Encodes a message, and adds it to the last batch of its sink or to a new one.
    fn add(
        &self,
        batches: &mut VecDeque<Batch<S>>,
        batch_size: usize,
        position: usize,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<(), MessageError> {
        let routed;
        let sink = match &self.sinks {
            Sinks::One(sink) => sink,
            Sinks::Routed(route) => {
                routed = route(message, origin)?;
                &routed
            }
        };
        let item = sink.encode(message, origin)?;
        match batches.iter_mut().rfind(|batch| Arc::ptr_eq(&batch.sink, sink)) {
            Some(batch) if batch.items.len() < batch_size => {
                batch.items.push(item);
                batch.positions.push(position);
            }
            _ => {
                batches.push_back(Batch { sink: sink.clone(), items: vec![item], positions: vec![position] })
            }
        }
        Ok(())
    }

    async fn deliver_all(
        &self,
        mut waiting: VecDeque<Batch<S>>,
        messages: &Messages<'_>,
        limit: &InFlightLimit,
        results: &mut [MessageResult],
    ) -> Result<(), JobError> {
        let mut in_flight = FuturesUnordered::new();
        loop {
            while in_flight.len() < limit.get()
                && let Some(batch) = waiting.pop_front()
            {
                in_flight.push(Delivery::new(batch, messages, &self.policy, limit).run());
            }
            let Some(delivered) = in_flight.next().await else { return Ok(()) };
            for (position, result) in delivered? {
                results[position] = result;
            }
        }
    }
}

impl<S: BatchSink> BatchWriter for Writer<S> {
    fn write_batch(
        &mut self,
        messages: &[(&Message, &dyn Origin)],
        limit: &InFlightLimit,
    ) -> Result<Vec<MessageResult>, JobError> {
        let in_flight = limit.get();
        let batch_size = messages.len().div_ceil(in_flight).min(self.options.max_batch_messages);
        // With more messages than writes, a higher limit would have been used.
        let has_backlog = self.options.max_in_flight > 1 && messages.len() > in_flight;
        if has_backlog {
            limit.set_backlog(true);
        }

        let mut batches = VecDeque::new();
        let mut results = Vec::with_capacity(messages.len());
        for (position, &(message, origin)) in messages.iter().enumerate() {
            let added = self.add(&mut batches, batch_size, position, message, origin);
            results.push(added.map(|()| None));
        }

        let deliveries = self.deliver_all(batches, messages, limit, &mut results);
        if self.options.is_blocking {
            block_on(deliveries)?;
        } else {
            self.policy.runtime()?.block_on(deliveries)?;
        }
        if has_backlog {
            limit.set_backlog(false);
        }
        Ok(results)
    }

    fn max_batch_bytes(&self) -> usize {
        self.options.max_batch_bytes
    }

    fn max_in_flight(&self) -> usize {
        self.options.max_in_flight
    }
}
