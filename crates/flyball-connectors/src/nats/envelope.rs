//! A message from a stream, and what `$meta` has of it.

use async_nats::{HeaderMap, Message, Subject};
use bytes::Bytes;
use flyball_component::broker::headers_value;
use flyball_component::source::{Envelope, Sequence};
use flyball_json::{Object, Value};

pub(super) struct Arrival {
    pub body: Bytes,
    pub envelope: NatsEnvelope,
}

pub(super) struct NatsEnvelope {
    pub subject: Subject,
    /// Where it is acknowledged.
    pub reply: Subject,
    pub headers: Headers,
    pub sequence: Option<Sequence>,
}

/// The numbers in the subject at which a message is acknowledged.
#[derive(Clone, Copy)]
pub(super) struct DeliveryInfo {
    deliveries: u64,
    stream_sequence: u64,
    consumer_sequence: u64,
    time: u64,
}

pub(super) enum Headers {
    Parsed(Option<HeaderMap>),
    /// Those that the library cannot read, as `$meta.headers`.
    Salvaged(Value),
}

impl Arrival {
    /// None for a notice from the server.
    pub fn of(message: Message) -> Option<Self> {
        let Message { subject, reply, payload, headers, .. } = message;
        let envelope =
            NatsEnvelope { subject, reply: reply?, headers: Headers::Parsed(headers), sequence: None };
        Some(Self { body: payload, envelope })
    }
}

/// From `$JS.ACK.stream.consumer.deliveries.sequence.…`, the stream and all after it. Later servers put a domain and an
/// account before the stream.
fn reply_words(reply: &str) -> impl Iterator<Item = &str> {
    let dots = reply.bytes().filter(|&byte| byte == b'.').count();
    reply.split('.').skip(if dots > 8 { 4 } else { 2 })
}

impl DeliveryInfo {
    pub fn of(reply: &str) -> Option<Self> {
        let mut numbers = reply_words(reply).skip(2).map(|word| word.parse().ok());
        Some(Self {
            deliveries: numbers.next()??,
            stream_sequence: numbers.next()??,
            consumer_sequence: numbers.next()??,
            time: numbers.next()??,
        })
    }

    /// Whether the server has delivered a message to another process between `previous` and this.
    pub fn skips_after(self, previous: Self) -> bool {
        previous.time.min(self.time) > 0 && self.consumer_sequence > previous.consumer_sequence + 1
    }

    /// Between two first deliveries in a row, the stream has nothing that the consumer selects.
    pub fn sequence_after(self, previous: Option<Self>) -> Sequence {
        let is_neighbour = |previous: &Self| {
            (previous.deliveries, self.deliveries) == (1, 1)
                // A salvaged message has no time, and its other numbers are made up.
                && previous.time.min(self.time) > 0
                && previous.consumer_sequence + 1 == self.consumer_sequence
                && previous.stream_sequence < self.stream_sequence
        };
        let first = previous
            .filter(is_neighbour)
            .map_or(self.stream_sequence, |previous| previous.stream_sequence + 1);
        Sequence { numbers: first..self.stream_sequence + 1, time: self.time }
    }
}

impl Envelope for NatsEnvelope {
    fn id(&self) -> String {
        let mut words = reply_words(&self.reply);
        let stream = words.next().unwrap_or_default();
        let sequence = words.nth(2).unwrap_or_default();
        format!("{stream}-{sequence}")
    }

    fn sequence(&self) -> Option<Sequence> {
        self.sequence.clone()
    }

    fn add_meta(&self, meta: &mut Object) {
        meta.insert("subject".into(), self.subject.as_str().into());
        meta.insert("headers".into(), self.headers.value());
    }
}

impl Headers {
    fn value(&self) -> Value {
        let all = match self {
            Self::Parsed(headers) => headers.iter().flat_map(HeaderMap::iter),
            Self::Salvaged(value) => return value.clone(),
        };
        headers_value(
            all.flat_map(|(name, values)| values.iter().map(move |value| (name.as_ref(), value.as_str()))),
        )
    }
}
