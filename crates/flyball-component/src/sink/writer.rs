//! Cuts the messages that have gathered into batches, and keeps as many of those in flight as the step's limit allows.
//!
//! With a limit of 1, a batch starts only when each item of the one before has its result, which keeps the order.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;

use flyball_engine::{BatchWriter, JobError, Message, MessageError, Origin, WriteContext};
use futures_util::StreamExt;
use futures_util::future::{Either, select};
use futures_util::stream::FuturesUnordered;
use tokio::sync::watch;

use super::block_on::block_on;
use super::delivery::{Batch, Delivery, DeliveryPolicy, MessageResult, Messages};
use super::{BatchSink, Items, SinkOptions};
use crate::component::BuildContext;

type Route<S> = dyn Fn(&Message, &dyn Origin) -> Result<Arc<S>, MessageError> + Send + Sync;

/// Where a step's messages go.
pub(super) enum Sinks<S> {
    One(Arc<S>),
    Routed(Box<Route<S>>),
}

pub(super) struct Writer<S> {
    sinks: Sinks<S>,
    options: SinkOptions,
    policy: DeliveryPolicy,
    /// The batches in flight. Two calls of `write_batch` may have some.
    in_flight: watch::Sender<usize>,
}

/// The items for one sink that are in no batch yet.
struct Uncut<S: BatchSink> {
    sink: Arc<S>,
    items: VecDeque<S::Item>,
    positions: VecDeque<usize>,
}

/// The batches of one call of `write_batch` that have yet to start.
struct Waiting<S: BatchSink> {
    prepared: VecDeque<Batch<S>>,
    uncut: VecDeque<Uncut<S>>,
    /// The size at which all writes that may be in flight get an equal part.
    share: usize,
}

/// One place among the batches in flight.
struct Permit<'a>(&'a watch::Sender<usize>);

impl<S: BatchSink> Writer<S> {
    pub fn new(sinks: Sinks<S>, options: SinkOptions, context: &BuildContext<'_>) -> Self {
        let policy = DeliveryPolicy::new(&options, context);
        Self { sinks, options, policy, in_flight: watch::Sender::new(0) }
    }

    /// Encodes a message, and adds it to the items of its sink.
    fn add(
        &self,
        uncut: &mut VecDeque<Uncut<S>>,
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
        match uncut.iter_mut().rfind(|uncut| Arc::ptr_eq(&uncut.sink, sink)) {
            Some(uncut) => {
                uncut.items.push_back(item);
                uncut.positions.push_back(position);
            }
            None => uncut.push_back(Uncut {
                sink: sink.clone(),
                items: [item].into(),
                positions: [position].into(),
            }),
        }
        Ok(())
    }

    fn try_permit(&self, limit: usize) -> Option<Permit<'_>> {
        let mut is_free = false;
        // Only a place that is given back is news.
        self.in_flight.send_if_modified(|in_flight| {
            is_free = *in_flight < limit;
            *in_flight += usize::from(is_free);
            false
        });
        is_free.then(|| Permit(&self.in_flight))
    }

    async fn deliver_all(
        &self,
        mut waiting: Waiting<S>,
        messages: &Messages<'_>,
        context: &WriteContext<'_>,
        results: &mut [MessageResult],
        written: &mut Vec<Items<S::Item>>,
    ) -> Result<(), JobError> {
        let mut freed = self.in_flight.subscribe();
        let mut deliveries = FuturesUnordered::new();
        let ends_job = |position: usize, result: &MessageResult| {
            result.is_err() && context.failure_ends_job(messages[position].0)
        };
        // The first message whose failure ends the job. No batch that begins after it is written.
        let mut end = (0..results.len()).find(|&at| ends_job(at, &results[at])).unwrap_or(usize::MAX);
        loop {
            while !waiting.is_empty()
                && let Some(permit) = self.try_permit(context.limit())
                && let Some(batch) = waiting.next(self.policy.batch_size())
            {
                if batch.positions[0] > end {
                    batch.positions.iter().for_each(|&position| results[position] = results[end].clone());
                    continue;
                }
                written.push(batch.items.clone());
                deliveries.push(async move {
                    let _permit = permit;
                    Delivery::new(batch, messages, &self.policy, context).run().await
                });
            }
            if waiting.is_empty() && context.limit() > 1 {
                context.pass_turn();
            }
            let delivered = match (deliveries.is_empty(), waiting.is_empty()) {
                (true, true) => return Ok(()),
                (true, false) => freed.changed().await.ok().and(None),
                (false, _) => match select(deliveries.next(), pin!(freed.changed())).await {
                    Either::Left((delivered, _)) => delivered,
                    Either::Right(_) => None,
                },
            };
            for (position, result) in delivered.transpose()?.into_iter().flatten() {
                if ends_job(position, &result) {
                    end = end.min(position);
                }
                results[position] = result;
            }
        }
    }
}

impl<S: BatchSink> Waiting<S> {
    fn is_empty(&self) -> bool {
        self.prepared.is_empty() && self.uncut.is_empty()
    }

    fn next(&mut self, max_size: usize) -> Option<Batch<S>> {
        self.prepared.pop_front().or_else(|| self.cut(max_size))
    }

    /// Cuts so many `batches`, and has their sinks do what can be done ahead of time.
    fn prepare(&mut self, batches: usize, max_size: usize) {
        while self.prepared.len() < batches
            && let Some(batch) = self.cut(max_size)
        {
            batch.sink.prepare(&batch.items);
            self.prepared.push_back(batch);
        }
    }

    fn cut(&mut self, max_size: usize) -> Option<Batch<S>> {
        let mut uncut = self.uncut.pop_front()?;
        // Equal parts leave no small rest, which would cost a write of its own.
        let parts = uncut.items.len().div_ceil(max_size.min(self.share));
        if parts == 1 {
            return Some(Batch {
                sink: uncut.sink,
                items: Vec::from(uncut.items).into(),
                positions: uncut.positions.into(),
            });
        }
        let size = uncut.items.len().div_ceil(parts);
        let batch = Batch {
            sink: uncut.sink.clone(),
            items: Vec::from_iter(uncut.items.drain(..size)).into(),
            positions: uncut.positions.drain(..size).collect(),
        };
        self.uncut.push_front(uncut);
        Some(batch)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|in_flight| *in_flight -= 1);
    }
}

impl<S: BatchSink> BatchWriter for Writer<S> {
    fn write_batch(
        &self,
        messages: &[(&Message, &dyn Origin)],
        context: &WriteContext<'_>,
    ) -> Result<Vec<MessageResult>, JobError> {
        let mut uncut = VecDeque::new();
        let mut results = Vec::with_capacity(messages.len());
        for (position, &(message, origin)) in messages.iter().enumerate() {
            results.push(self.add(&mut uncut, position, message, origin).map(|()| None));
        }
        let limit = context.limit();
        let mut waiting = Waiting { prepared: VecDeque::new(), uncut, share: messages.len().div_ceil(limit) };
        waiting.prepare(limit, self.policy.batch_size());

        context.wait_for_turn()?;
        // With more messages than writes, a higher limit would have been used.
        context.set_backlog(messages.len() > limit);
        // Freeing the items takes a while, so they are kept until the next call has its turn.
        let mut written = Vec::new();
        let deliveries = self.deliver_all(waiting, messages, context, &mut results, &mut written);
        if self.options.is_blocking {
            block_on(deliveries)?;
        } else {
            self.policy.runtime()?.block_on(deliveries)?;
        }
        if *self.in_flight.borrow() == 0 {
            context.set_backlog(false);
        }
        // A message that has failed may end the job, and then no later one is to be written.
        if results.iter().all(Result::is_ok) {
            context.pass_turn();
        }
        Ok(results)
    }

    fn max_batch_bytes(&self) -> usize {
        self.options.max_batch_bytes
    }

    fn max_in_flight(&self) -> usize {
        self.options.max_in_flight
    }

    fn overlaps_by_default(&self) -> bool {
        self.options.overlaps_by_default
    }
}
