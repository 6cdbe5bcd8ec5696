//! The queue in front of a stage, bounded in messages and in bytes.
//!
//! An empty queue is never full, so a message of any weight gets through.

use std::collections::VecDeque;
use std::time::Instant;

use crate::message::Batch;
use crate::stage::{ExecutorId, StageId};

/// A batch on its way to a stage.
pub(crate) struct QueuedBatch {
    pub to: StageId,
    pub batch: Batch,
    /// What the messages weigh, without their origin.
    pub bytes: usize,
    /// The threads that ran the step upstream, which also run a `manual` port.
    pub upstream_executor: ExecutorId,
    /// None for work that has waited in no queue.
    pub queued_at: Option<Instant>,
}

impl QueuedBatch {
    /// A batch that counts towards no queue's weight or waiting time.
    pub fn unmetered(to: StageId, batch: Batch, upstream_executor: ExecutorId) -> Self {
        Self { to, batch, bytes: 0, upstream_executor, queued_at: None }
    }

    pub fn weight(&self) -> usize {
        self.bytes + self.batch.origin.weight()
    }

    /// Splits off the first `count` messages, unless that would leave nothing or cut encoded text.
    pub fn split_front(&mut self, count: usize) -> Option<Self> {
        let total = self.batch.len();
        let batch = self.batch.split_front(count)?;
        let bytes = self.bytes / total * count;
        self.bytes -= bytes;
        Some(Self { batch, bytes, ..*self })
    }

    /// Adds `next` to the end if the two can travel as one, and hands it back otherwise.
    pub fn try_append(&mut self, next: Self) -> Option<Self> {
        if self.upstream_executor != next.upstream_executor {
            return Some(next);
        }
        if let Some(batch) = self.batch.try_append(next.batch) {
            return Some(Self { batch, ..next });
        }
        self.bytes += next.bytes;
        None
    }
}

pub(super) struct Queue {
    batches: VecDeque<QueuedBatch>,
    messages: usize,
    bytes: usize,
    max_messages: usize,
    max_bytes: usize,
}

impl Queue {
    pub fn new(max_messages: usize, max_bytes: usize) -> Self {
        Self { batches: VecDeque::new(), messages: 0, bytes: 0, max_messages, max_bytes }
    }

    /// The number of messages.
    pub fn len(&self) -> usize {
        self.messages
    }

    pub fn batches(&self) -> usize {
        self.batches.len()
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.messages >= self.max_messages || self.bytes >= self.max_bytes
    }

    /// How full it is, from 0 to 1 or a little more.
    pub fn fill(&self) -> f64 {
        (self.messages as f64 / self.max_messages as f64).max(self.bytes as f64 / self.max_bytes as f64)
    }

    /// One with the same bounds.
    pub fn empty_copy(&self) -> Self {
        Self::new(self.max_messages, self.max_bytes)
    }

    /// Adds all of `later`, whether or not there is room.
    pub fn append(&mut self, mut later: Self) {
        self.batches.append(&mut later.batches);
        self.messages += later.messages;
        self.bytes += later.bytes;
    }

    /// Takes as much of `queued` as there is room for, and hands back the rest.
    pub fn push(&mut self, mut queued: QueuedBatch) -> Option<QueuedBatch> {
        let (taken, rest) = match queued.split_front(self.max_messages - self.messages) {
            Some(front) => (front, Some(queued)),
            None => (queued, None),
        };
        self.messages += taken.batch.len();
        self.bytes += taken.weight();
        self.batches.push_back(taken);
        rest
    }

    /// Takes up to `count` messages that all have one upstream executor. Only the first batch is ever split.
    pub fn pop(&mut self, mut count: usize) -> Vec<QueuedBatch> {
        let mut taken: Vec<QueuedBatch> = Vec::new();
        while let Some(next) = self.batches.front_mut() {
            if let Some(first) = taken.first()
                && (first.upstream_executor != next.upstream_executor || next.batch.len() > count)
            {
                break;
            }
            let queued = match next.split_front(count) {
                Some(front) => {
                    self.bytes -= front.bytes;
                    front
                }
                None => {
                    self.bytes -= next.weight();
                    self.batches.pop_front().expect("it was just seen")
                }
            };
            self.messages -= queued.batch.len();
            count = count.saturating_sub(queued.batch.len());
            taken.push(queued);
        }
        taken
    }

    pub fn clear(&mut self) {
        *self = self.empty_copy();
    }
}
