//! Deliveries as a batch of the engine.
//!
//! Bodies stay bytes until a worker decodes them, so the thread that pulls does no parsing.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use flyball_engine::{Batch, Message, MessageError, OperatorContext, Origin, Sender};
use flyball_json::{Object, Reader, Value};
use jiff::Timestamp;

use super::acknowledger::Acknowledger;
use super::{Delivery, Envelope};
use crate::broker::{BodyError, BodyFormat};

/// About what a message takes in memory besides its body.
const ENVELOPE_BYTES: usize = 256;

/// Makes the batches of one source, and numbers their messages.
pub(super) struct Batcher {
    format: BodyFormat,
    next_index: u64,
    /// Whether `$meta` has `raw`.
    pub includes_raw: bool,
}

struct ReceivedBatch {
    messages: Vec<Received>,
    first_index: u64,
    time: Timestamp,
    format: BodyFormat,
    includes_raw: bool,
}

struct Received {
    body: Bytes,
    envelope: Box<dyn Envelope>,
}

impl Batcher {
    pub fn new(format: BodyFormat) -> Self {
        Self { format, next_index: 0, includes_raw: false }
    }

    pub fn batch(&mut self, deliveries: Vec<Delivery>, acknowledger: &Arc<Acknowledger>) -> Batch {
        let count = deliveries.len();
        let mut messages = Vec::with_capacity(count);
        let mut acks = Vec::with_capacity(count);
        for Delivery { body, envelope, ack } in deliveries {
            messages.push(Received { body, envelope });
            acks.push(ack);
        }
        let origin = ReceivedBatch {
            messages,
            first_index: self.next_index,
            time: Timestamp::now(),
            format: self.format.clone(),
            includes_raw: self.includes_raw,
        };
        self.next_index += count as u64;
        Batch::new(Arc::new(origin), std::iter::repeat_n(Value::Null, count), acknowledger.joined(acks))
    }
}

impl Origin for ReceivedBatch {
    fn meta(&self, record: u32) -> Object {
        let Received { body, envelope } = &self.messages[record as usize];
        let mut meta = Object::from_iter([
            ("id", envelope.id().into()),
            ("time", format!("{:.3}", self.time).into()),
            ("index", (self.first_index + u64::from(record)).into()),
        ]);
        envelope.add_meta(&mut meta);
        if self.includes_raw {
            meta.insert("raw".into(), lossy_text(body));
        }
        meta
    }

    fn location(&self, record: u32) -> String {
        format!("message {}", self.messages[record as usize].envelope.id())
    }

    fn decode(&self, context: &mut OperatorContext<'_>) {
        let mut json = Reader::new();
        while let Some(message) = context.take() {
            let Received { body, envelope } = &self.messages[message.record() as usize];
            let value = match envelope.decoded() {
                // A client that has been told of its error must not be able to stop the run with it.
                Some(Err(_)) if !context.has_error_reader() => continue,
                Some(value) => value,
                None => self.format.decode(body, &mut json),
            };
            match value {
                Ok(value) => context.send(0, message.result(0, value)),
                Err(error) => fail_undecodable(&message, body, &error, context),
            }
        }
    }

    fn sender(&self, record: u32) -> Option<Arc<dyn Sender>> {
        self.messages[record as usize].envelope.sender()
    }

    fn weight(&self) -> usize {
        self.messages.iter().map(|message| message.body.len() + ENVELOPE_BYTES).sum()
    }
}

fn fail_undecodable(message: &Message, body: &[u8], error: &BodyError, context: &mut OperatorContext<'_>) {
    let text = lossy_text(body);
    let error = MessageError::new("decode", 400, error)
        .with_meta("raw", text.clone())
        .with_meta("raw_base64", BASE64_STANDARD.encode(body));
    context.fail(&message.result(0, text), error);
}

fn lossy_text(body: &[u8]) -> Value {
    Value::from(&*String::from_utf8_lossy(body))
}
