//! The view of a batch that a decoder or an operator gets for one invocation.
//!
//! Its output is bounded, so that a step which makes far more than it takes is emptied before it makes more.

use std::collections::VecDeque;

use flyball_json::Value;

use super::{Batch, GroupLink, HEAD_PORT, Message, Origin, SplitId};
use crate::ack::Ack;
use crate::error::{JobError, MessageError};
use crate::tap::Taps;

/// An invocation gets no more input once it has sent this many messages, or allocated this many bytes.
const MAX_SENT: usize = 1024;
const MAX_BYTES: usize = 1 << 20;

/// One invocation of a step: a few messages to take, and the ports to send results to.
pub struct OperatorContext<'a> {
    ports: Ports<'a>,
    origin: &'a dyn Origin,
    ack: &'a Ack,
    input: &'a mut VecDeque<Message>,
    max_taken: usize,
    allocated_bytes: usize,
    is_sampling: bool,
    output: OperatorOutput,
}

/// All that an [`OperatorContext`] knows of the step that it serves.
pub(crate) struct Ports<'a> {
    pub step_name: &'a str,
    /// The readers of each port, of which only the number matters here. The last port is `error`.
    pub readers: &'a [Vec<usize>],
    /// Present if the step is a split that has a join.
    pub split: Option<SplitId>,
    pub taps: &'a Taps,
}

/// What came of an invocation.
pub(crate) struct OperatorOutput {
    /// The messages for each port. The last port is `error`.
    pub by_port: Vec<VecDeque<Message>>,
    /// Set if the job has to stop after these messages.
    pub error: Option<JobError>,
    pub taken: usize,
    pub sent: usize,
    pub failed: usize,
}

impl<'a> OperatorContext<'a> {
    pub(crate) fn new(ports: Ports<'a>, batch: &'a mut Batch, max_messages: usize) -> Self {
        let by_port = vec![VecDeque::new(); ports.readers.len()];
        Self {
            is_sampling: ports.taps.want_samples(),
            ports,
            origin: &*batch.origin,
            ack: &batch.ack,
            max_taken: max_messages.min(batch.messages.len()),
            input: &mut batch.messages,
            allocated_bytes: 0,
            output: OperatorOutput { by_port, error: None, taken: 0, sent: 0, failed: 0 },
        }
    }

    /// Where the messages came from.
    #[inline]
    pub fn origin(&self) -> &'a dyn Origin {
        self.origin
    }

    /// Their acknowledgement.
    #[inline]
    pub fn ack(&self) -> &'a Ack {
        self.ack
    }

    /// The next message, or none when the invocation is over.
    #[inline(always)]
    pub fn take(&mut self) -> Option<Message> {
        if self.output.taken >= self.max_taken
            || self.output.sent >= MAX_SENT
            || self.allocated_bytes >= MAX_BYTES
        {
            return None;
        }
        self.output.taken += 1;
        self.input.pop_front()
    }

    /// Sends a message by one of the step's ports, counted from 0 in the order it declared them.
    #[inline(always)]
    pub fn send(&mut self, port: usize, message: Message) {
        self.output.sent += 1;
        if self.is_sampling {
            self.sample(&message);
        }
        if !self.ports.readers[port].is_empty() {
            let outgoing = &mut self.output.by_port[port];
            if outgoing.capacity() == 0 {
                outgoing.reserve_exact(self.max_taken);
            }
            outgoing.push_back(message);
        }
    }

    /// Has `change` turn each message into its one result, and sends that by the first port. `change` gives the bytes
    /// that it has allocated, or none to drop the message.
    ///
    /// This is quicker than taking and sending, since moving a value that has just been made stalls the processor.
    #[inline(always)]
    pub fn change_each(
        &mut self,
        mut change: impl FnMut(&mut Message) -> Result<Option<usize>, MessageError>,
    ) {
        loop {
            let room = self.max_taken.saturating_sub(self.output.taken).min(MAX_SENT - self.output.sent);
            let mut changed = 0;
            let mut unsent = None;
            for message in self.input.range_mut(..room) {
                if self.allocated_bytes >= MAX_BYTES {
                    break;
                }
                match change(message) {
                    Ok(Some(bytes)) => self.allocated_bytes = self.allocated_bytes.saturating_add(bytes),
                    other => {
                        unsent = Some(other);
                        break;
                    }
                }
                changed += 1;
            }
            self.send_front(changed);
            let Some(outcome) = unsent else { return };
            self.output.taken += 1;
            let message = self.input.pop_front().expect("it has just been looked at");
            if let Err(error) = outcome {
                self.fail(&message, error);
            }
        }
    }

    /// Takes so many messages, and sends them by the first port.
    fn send_front(&mut self, count: usize) {
        self.output.taken += count;
        if self.is_sampling || self.ports.readers[0].is_empty() {
            for _ in 0..count {
                let message = self.input.pop_front().expect("they have been counted");
                self.send(0, message);
            }
            return;
        }
        self.output.sent += count;
        let outgoing = &mut self.output.by_port[0];
        if outgoing.is_empty() && count == self.input.len() && self.input.capacity() <= 2 * count {
            std::mem::swap(self.input, outgoing);
        } else {
            outgoing.extend(self.input.drain(..count));
        }
    }

    /// Takes each message, and sends what `results` gives in its place or fails it.
    pub fn replace_each(
        &mut self,
        mut results: impl FnMut(&Message, &dyn Origin) -> Result<Vec<Value>, MessageError>,
    ) {
        while let Some(message) = self.take() {
            match results(&message, self.origin) {
                Ok(values) => {
                    for (position, value) in values.into_iter().enumerate() {
                        self.charge(value.weight(MAX_BYTES));
                        self.send(0, message.result(position, value));
                    }
                }
                Err(error) => self.fail(&message, error),
            }
        }
    }

    /// Sends `items` by the first port, as parts of `message` that a join may gather again.
    pub fn send_parts(&mut self, message: &Message, items: &[Value]) {
        let parts = items.iter().enumerate().map(|(position, item)| message.result(position, item.clone()));
        let Some(split) = self.ports.split else {
            parts.for_each(|part| self.send(0, part));
            return;
        };
        let (head_link, part_links) = GroupLink::new_group(message.group_link.as_ref(), split, items.len());
        for (mut part, link) in parts.zip(part_links) {
            part.group_link = Some(link);
            self.send(0, part);
        }
        let mut head = message.clone();
        head.group_link = Some(head_link);
        self.output.by_port[HEAD_PORT].push_back(head);
    }

    /// Sends a message by the `error` port. If nothing reads that, the job stops, or for a part its group fails.
    pub fn fail(&mut self, message: &Message, error: MessageError) {
        self.output.failed += 1;
        let step = self.ports.step_name;
        let group_link = message.group_link.as_ref().and_then(|link| link.for_dead_letter(step, &error));
        if self.has_error_reader() {
            let mut dead_letter = message.result(0, error.dead_letter(step, message, self.origin).into());
            dead_letter.group_link = group_link;
            let error_port = self.ports.readers.len() - 1;
            self.output.by_port[error_port].push_back(dead_letter);
        } else if group_link.is_none() {
            if self.origin.sender(message.record()).is_some_and(|sender| sender.reject(step, &error)) {
                return;
            }
            let location = self.origin.location(message.record());
            self.output.error =
                Some(JobError::Unhandled { location, step: step.into(), error: error.into() });
            self.max_taken = 0;
        }
    }

    /// Whether a message that fails has somewhere to go.
    #[inline]
    pub fn has_error_reader(&self) -> bool {
        self.ports.readers.last().is_some_and(|readers| !readers.is_empty())
    }

    /// Says that the step has just allocated about this many bytes.
    #[inline]
    pub fn charge(&mut self, bytes: usize) {
        self.allocated_bytes = self.allocated_bytes.saturating_add(bytes);
    }

    /// For messages that the step's taps have been offered already.
    pub(crate) fn skip_sampling(&mut self) {
        self.is_sampling = false;
    }

    pub(crate) fn into_output(self) -> OperatorOutput {
        self.output
    }

    #[cold]
    fn sample(&mut self, message: &Message) {
        self.is_sampling = self.ports.taps.offer(&message.whole(self.origin));
    }
}
