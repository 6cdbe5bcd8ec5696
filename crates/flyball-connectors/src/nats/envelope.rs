//! A message from a stream, and what `$meta` has of it.

use async_nats::{HeaderMap, Message, Subject};
use bytes::Bytes;
use flyball_component::broker::headers_value;
use flyball_component::source::Envelope;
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
        let envelope = NatsEnvelope { subject, reply: reply?, headers: Headers::Parsed(headers) };
        Some(Self { body: payload, envelope })
    }
}

impl Envelope for NatsEnvelope {
    fn id(&self) -> String {
        // `$JS.ACK.stream.consumer.deliveries.sequence.…`. Later servers put a domain and an account before the stream.
        let words: Vec<_> = self.reply.split('.').collect();
        let offset = if words.len() > 9 { 2 } else { 0 };
        let stream = words.get(offset + 2).unwrap_or(&"");
        let sequence = words.get(offset + 5).unwrap_or(&"");
        format!("{stream}-{sequence}")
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
