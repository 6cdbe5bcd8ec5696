//! Batches: messages of one origin that move together.
//!
//! A batch that is dropped with messages in it fails its acknowledgement and abandons their groups.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use flyball_json::Value;

use super::RepeatState;
use super::{Message, Origin, ScopeData};
use crate::ack::Ack;

/// Weighing a message stops here: it is too heavy for any queue already.
const MAX_WEIGHED_BYTES: usize = 64 << 20;

/// Messages that move together, with their origin and a share in its acknowledgement.
pub struct Batch {
    pub(crate) origin: Arc<dyn Origin>,
    pub(crate) ack: Ack,
    pub(crate) messages: VecDeque<Message>,
    /// Set between an encoder and its writer. `messages` is then empty unless a later step reads them.
    pub(crate) encoded: Option<Encoded>,
    /// Set while its messages are the next inputs of a step that repeats.
    pub(crate) repeat_state: Option<Arc<RepeatState>>,
}

pub(crate) struct Encoded {
    pub bytes: Vec<u8>,
    pub message_count: usize,
}

impl Batch {
    /// One message for each record of `origin`. The values may be placeholders that
    /// [`Origin::decode`] replaces.
    pub fn new(origin: Arc<dyn Origin>, values: impl Iterator<Item = Value>, ack: Ack) -> Self {
        let messages = values.enumerate().map(|(record, value)| Message::new(record as u32, value)).collect();
        Self { origin, ack, messages, encoded: None, repeat_state: None }
    }

    /// The input of the steps inside a step. The outer message keeps its acknowledgement and its group.
    pub(crate) fn scope_input(message: &Message, origin: &dyn Origin, scope_data: Option<ScopeData>) -> Self {
        let (mut message, mut origin) = message.detach(origin);
        message.group_link = None;
        origin.scope_data = scope_data;
        // A failure inside is first that of the step around, which may try again or have an `error` port.
        origin.sender = None;
        Self {
            origin: Arc::new(origin),
            ack: Ack::none(),
            messages: [message].into(),
            encoded: None,
            repeat_state: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.encoded.as_ref().map_or(self.messages.len(), |encoded| encoded.message_count)
    }

    /// From the offset of its first message to that after its last, if it comes from a buffer.
    pub(crate) fn offsets(&self) -> Option<Range<u64>> {
        let offset = |message: &Message| self.origin.offset(message.record());
        Some(offset(self.messages.front()?)?..offset(self.messages.back()?)? + 1)
    }

    /// Does `action` once its messages, and all that comes of them, are done.
    pub(crate) fn when_done(&mut self, action: impl FnOnce() + Send + 'static) {
        let own = std::mem::replace(&mut self.ack, Ack::none());
        self.ack = Ack::new(move |is_done| {
            if is_done {
                own.settle();
                action();
            }
        });
    }

    /// A batch of messages that come from those of this one.
    pub(crate) fn derive(&self, messages: VecDeque<Message>) -> Self {
        Self {
            origin: self.origin.clone(),
            ack: self.ack.share(),
            messages,
            encoded: None,
            repeat_state: None,
        }
    }

    /// Splits off the first `count` messages, unless that would leave nothing or cut encoded text.
    pub(crate) fn split_front(&mut self, count: usize) -> Option<Self> {
        if self.encoded.is_some() || count >= self.messages.len() {
            return None;
        }
        let front = self.messages.drain(..count).collect();
        Some(self.derive(front))
    }

    /// Adds `next` to the end if the two have one origin, and hands it back otherwise.
    pub(crate) fn try_append(&mut self, mut next: Self) -> Option<Self> {
        if self.encoded.is_some() || next.encoded.is_some() || !Arc::ptr_eq(&self.origin, &next.origin) {
            return Some(next);
        }
        self.messages.append(&mut next.messages);
        next.settle();
        None
    }

    /// Says that its messages have been dealt with.
    pub(crate) fn settle(mut self) {
        self.messages.clear();
        let ack = std::mem::replace(&mut self.ack, Ack::none());
        ack.settle();
    }

    /// Makes a batch of one message keep no other record in memory, before a long wait.
    pub(crate) fn detach_first(&mut self) {
        let (message, origin) = self.messages[0].detach(&*self.origin);
        self.messages[0] = message;
        self.origin = Arc::new(origin);
    }

    /// The bytes that the messages take, without their origin.
    pub(crate) fn weigh(&self) -> usize {
        let values: usize =
            self.messages.iter().map(|message| message.value().weight(MAX_WEIGHED_BYTES)).sum();
        values + self.encoded.as_ref().map_or(0, |encoded| encoded.bytes.capacity())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        for message in &self.messages {
            if let Some(link) = &message.group_link {
                link.abandon();
            }
        }
    }
}
