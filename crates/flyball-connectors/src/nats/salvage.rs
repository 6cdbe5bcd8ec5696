//! Messages that the client library cannot read, such as one with a header in Latin-1.
//!
//! The library meets one by connecting again in silence, each time it is delivered. So after a new connection, the messages
//! in progress are looked up in the stream, and those of that kind are taken from there.

use async_nats::jetstream::consumer::Info;
use async_nats::{HeaderName, StatusCode, jetstream};
use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_component::Logger;
use flyball_component::broker::{bytes_value, headers_value};
use flyball_json::Value;
use serde::Deserialize;
use serde_json::json;

use super::envelope::{Arrival, Headers, NatsEnvelope};

/// The request that this needs. A login that may not make it can read all other messages.
pub(super) const GET_MESSAGE: &str = "STREAM.MSG.GET";

pub(super) struct Salvage {
    jetstream: jetstream::Context,
    subject: String,
    /// The sequence up to which the stream has been searched.
    searched: u64,
    log: Logger,
}

#[derive(Deserialize)]
struct Answer {
    message: Stored,
}

#[derive(Deserialize)]
struct Stored {
    subject: String,
    seq: u64,
    /// In Base64, as `data` is.
    #[serde(default)]
    hdrs: String,
    #[serde(default)]
    data: String,
}

impl Salvage {
    pub fn new(jetstream: jetstream::Context, subject: String, log: Logger) -> Self {
        Self { jetstream, subject, searched: 0, log }
    }

    /// The next unreadable message of those that `consumer` has delivered.
    pub async fn next(&mut self, consumer: &Info) -> Option<Arrival> {
        let Info { stream_name: stream, name, .. } = consumer;
        self.searched = self.searched.max(consumer.ack_floor.stream_sequence);
        while self.searched < consumer.delivered.stream_sequence {
            let query = json!({"seq": self.searched + 1, "next_by_subj": self.subject});
            let answer = self.jetstream.request(format!("{GET_MESSAGE}.{stream}"), &query).await;
            let Answer { message: Stored { subject, seq, hdrs, data } } = answer.ok()?;
            if seq > consumer.delivered.stream_sequence {
                break;
            }
            self.searched = seq;
            let headers = BASE64_STANDARD.decode(hdrs).ok()?;
            if is_readable_subject(&subject) && are_readable(&headers) {
                continue;
            }
            self.log.warn(format_args!(
                "message {seq} of `{stream}` has a malformed subject or header; it is read, but those after it may wait for `ack_wait`"
            ));
            // The server finds the message by its sequence in the stream, whatever the other numbers are.
            let reply = format!("$JS.ACK.{stream}.{name}.1.{seq}.{seq}.0.0").into();
            let envelope = NatsEnvelope {
                subject: subject.into(),
                reply,
                headers: Headers::Salvaged(value_of(&headers)),
                sequence: None,
            };
            return Some(Arrival { body: BASE64_STANDARD.decode(data).ok()?.into(), envelope });
        }
        None
    }
}

/// In an answer, the server has replaced the bytes that are not UTF-8.
fn is_readable_subject(subject: &str) -> bool {
    !subject.contains(|character: char| character.is_whitespace() || character == char::REPLACEMENT_CHARACTER)
}

fn are_readable(headers: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(headers) else { return false };
    let mut lines = text.lines();
    let Some(first) = lines.next() else { return true };
    let Some(status) = first.strip_prefix("NATS/1.0") else { return false };
    let is_header =
        |line: &str| line.split_once(':').is_some_and(|(name, _)| name.parse::<HeaderName>().is_ok());
    let is_continuation = |line: &str| line.starts_with(char::is_whitespace);
    status.split_whitespace().next().is_none_or(|code| code.parse::<StatusCode>().is_ok())
        && lines.all(|line| line.is_empty() || is_continuation(line) || is_header(line))
}

/// A line without a colon is a name with an empty value.
fn value_of(headers: &[u8]) -> Value {
    let lines = headers.split(|&byte| byte == b'\n').skip(1).map(<[u8]>::trim_ascii);
    let pairs = Vec::from_iter(lines.filter(|line| !line.is_empty()).map(|line| {
        let mut parts = line.splitn(2, |&byte| byte == b':');
        let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
        (name, parts.next().unwrap_or_default().trim_ascii())
    }));
    headers_value(pairs.iter().map(|(name, value)| (&**name, bytes_value(value))))
}
