use std::collections::VecDeque;
use std::time::Instant;

use crate::Batch;
use crate::stage::{ExecutorId, StageId};

/// A batch on its way to a stage.
pub(crate) struct Parcel {
    pub to: StageId,
    pub batch: Batch,
    /// What the messages weigh, without their origin.
    pub bytes: usize,
    /// The threads that ran the step upstream, which also run a `manual` port.
    pub home: ExecutorId,
    /// When it was sent. None for what an assignment left undone, which was never queued.
    pub since: Option<Instant>,
}

impl Parcel {
    pub fn weight(&self) -> usize {
        self.bytes + self.batch.origin.weight()
    }

    pub fn split_front(&mut self, count: usize) -> Option<Self> {
        let bytes = self.bytes / self.batch.len().max(1) * count.min(self.batch.len());
        let batch = self.batch.split_front(count)?;
        self.bytes -= bytes;
        Some(Self { batch, bytes, ..*self })
    }

    /// Adds `next` to the end if the two can travel as one, and hands it back otherwise.
    pub fn absorb(&mut self, next: Self) -> Option<Self> {
        if self.home != next.home {
            return Some(next);
        }
        let refused = self.batch.absorb(next.batch);
        self.bytes += if refused.is_none() { next.bytes } else { 0 };
        refused.map(|batch| Self { batch, ..next })
    }
}

/// The parcels that wait for a stage, bounded in messages and in bytes.
pub(super) struct Queue {
    parcels: VecDeque<Parcel>,
    messages: usize,
    bytes: usize,
    most_messages: usize,
    most_bytes: usize,
}

impl Queue {
    pub fn new(most_messages: usize, most_bytes: usize) -> Self {
        Self { parcels: VecDeque::new(), messages: 0, bytes: 0, most_messages, most_bytes }
    }

    pub fn len(&self) -> usize {
        self.messages
    }

    pub fn is_empty(&self) -> bool {
        self.parcels.is_empty()
    }

    /// An empty queue is never full, so a message of any weight gets through.
    pub fn is_full(&self) -> bool {
        self.messages >= self.most_messages || self.bytes >= self.most_bytes
    }

    /// Takes as much of `parcel` as there is room for, and hands back the rest.
    pub fn push(&mut self, mut parcel: Parcel) -> Option<Parcel> {
        let (taken, rest) = match parcel.split_front(self.most_messages - self.messages) {
            Some(front) => (front, Some(parcel)),
            None => (parcel, None),
        };
        self.messages += taken.batch.len();
        self.bytes += taken.weight();
        self.parcels.push_back(taken);
        rest
    }

    /// Takes up to `count` messages that all have one home.
    pub fn pop(&mut self, mut count: usize) -> Vec<Parcel> {
        let mut taken: Vec<Parcel> = Vec::new();
        while let Some(first) = self.parcels.front_mut() {
            let fits =
                taken.first().is_none_or(|leader| leader.home == first.home && first.batch.len() <= count);
            if !fits {
                break;
            }
            let parcel = match first.split_front(count) {
                Some(front) => {
                    self.bytes -= front.bytes;
                    front
                }
                None => {
                    self.bytes -= first.weight();
                    self.parcels.pop_front().expect("it was just seen")
                }
            };
            self.messages -= parcel.batch.len();
            count = count.saturating_sub(parcel.batch.len());
            taken.push(parcel);
        }
        taken
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.most_messages, self.most_bytes);
    }
}
