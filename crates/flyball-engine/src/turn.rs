use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use flyball_json::Value;

use crate::group::Link;
use crate::stage::{HEAD_PORT, Stage};
use crate::{Ack, Batch, JobError, Message, MessageError, Origin};

/// A turn ends early past these, so that a step whose output is far larger than its input is
/// emptied before it makes more.
const MAX_SENT: usize = 1024;
const MAX_BYTES: usize = 1 << 20;

/// One call of a step: a few messages to take, and the ports to send results to.
pub struct OperatorContext<'a> {
    stage: &'a Stage,
    origin: &'a dyn Origin,
    ack: &'a Ack,
    input: &'a mut VecDeque<Message>,
    allowance: usize,
    charged: usize,
    pub(crate) is_tapped: bool,
    results: Results,
}

/// What came of a turn.
pub(crate) struct Results {
    /// The messages for each port. The last port is `error`.
    pub ports: Vec<VecDeque<Message>>,
    pub halt: Option<JobError>,
    pub taken: usize,
    sent: usize,
    failed: usize,
}

impl<'a> OperatorContext<'a> {
    pub(crate) fn new(stage: &'a Stage, batch: &'a mut Batch, most: usize) -> Self {
        let ports = vec![VecDeque::new(); stage.readers.len()];
        Self {
            stage,
            origin: &*batch.origin,
            ack: &batch.ack,
            allowance: most.min(batch.messages.len()),
            input: &mut batch.messages,
            charged: 0,
            is_tapped: stage.step.taps.is_wanted(),
            results: Results { ports, halt: None, taken: 0, sent: 0, failed: 0 },
        }
    }

    /// Where the messages came from.
    pub fn origin(&self) -> &'a dyn Origin {
        self.origin
    }

    /// The duty to finish them.
    pub fn ack(&self) -> &'a Ack {
        self.ack
    }

    /// The next message, or none when the turn is over.
    #[inline]
    pub fn take(&mut self) -> Option<Message> {
        if self.results.taken >= self.allowance || self.results.sent >= MAX_SENT || self.charged >= MAX_BYTES
        {
            return None;
        }
        self.results.taken += 1;
        self.input.pop_front()
    }

    /// Sends a message by one of the step's ports, counted from 0 in the order it declared them.
    #[inline]
    pub fn send(&mut self, port: usize, message: Message) {
        self.results.sent += 1;
        if self.is_tapped {
            self.is_tapped = self.stage.step.taps.offer(&message, self.origin);
        }
        if !self.stage.readers[port].is_empty() {
            let outgoing = &mut self.results.ports[port];
            if outgoing.capacity() == 0 {
                outgoing.reserve_exact(self.allowance);
            }
            outgoing.push_back(message);
        }
    }

    /// Takes each message, and sends what `results` gives in its place or fails it.
    pub fn replace_each(
        &mut self,
        mut results: impl FnMut(&Message, &dyn Origin) -> Result<Vec<Value>, MessageError>,
    ) {
        while let Some(message) = self.take() {
            match results(&message, self.origin) {
                Ok(values) => values.into_iter().enumerate().for_each(|(position, value)| {
                    self.charge(value.weight(MAX_BYTES));
                    self.send(0, message.result(position, value));
                }),
                Err(failure) => self.fail(&message, failure),
            }
        }
    }

    /// Sends `items` by the first port, as parts of `message` that a join may gather again.
    pub fn send_parts(&mut self, message: &Message, items: &[Value]) {
        let parts = items.iter().enumerate().map(|(position, item)| message.result(position, item.clone()));
        let Some(split) = self.stage.split else { return parts.for_each(|part| self.send(0, part)) };
        let (head_link, links) = Link::split(message.link.as_ref(), split, items.len());
        for (mut part, link) in parts.zip(links) {
            part.link = Some(link);
            self.send(0, part);
        }
        let mut head = message.clone();
        head.link = Some(head_link);
        self.results.ports[HEAD_PORT].push_back(head);
    }

    /// Sends a message by the `error` port. If nothing reads that, the job stops, or for a part its group fails.
    pub fn fail(&mut self, message: &Message, failure: MessageError) {
        self.results.failed += 1;
        let (step, error_port) = (&self.stage.step, self.stage.readers.len() - 1);
        let link = message.link.as_ref().and_then(|link| link.letter(&step.name, &failure));
        if !self.stage.readers[error_port].is_empty() {
            let mut letter = message.result(0, failure.letter(&step.name, message, self.origin).into());
            letter.link = link;
            self.results.ports[error_port].push_back(letter);
        } else if link.is_none() {
            let place = self.origin.place(message.record());
            self.halt(JobError::Unhandled { place, step: step.name.clone(), failure: failure.into() });
        }
    }

    /// Whether a message that fails has somewhere to go.
    pub fn has_error_reader(&self) -> bool {
        self.stage.readers.last().is_some_and(|readers| !readers.is_empty())
    }

    /// Says that the step has just allocated about this many bytes.
    #[inline]
    pub fn charge(&mut self, bytes: usize) {
        self.charged = self.charged.saturating_add(bytes);
    }

    pub(crate) fn halt(&mut self, halt: JobError) {
        self.allowance = 0;
        self.results.halt = Some(halt);
    }

    pub(crate) fn end(self) -> Results {
        let step = &self.stage.step;
        step.sent.fetch_add(self.results.sent as u64, Relaxed);
        step.failed.fetch_add(self.results.failed as u64, Relaxed);
        self.results
    }
}
