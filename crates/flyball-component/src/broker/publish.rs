//! From a message to what a broker is sent.
//!
//! A value from the message stays one word of a routing key, so that data cannot steer a message to another branch.

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use flyball_engine::{Message, MessageError, Origin, Retryability};
use flyball_json::{Text, Value};

use super::{BodyFormat, BrokerAddress, Headers};
use crate::settings::Pattern;
use crate::sink::{Outcome, SinkOptions};

/// The most messages that wait for their confirmation at once.
const MAX_UNCONFIRMED: usize = 2048;
/// How long a writer waits for a broker that says nothing, before it connects again.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

/// A message, ready to be published.
#[derive(Clone)]
pub struct Publication {
    /// Its subject, routing key or topic.
    pub routing_key: String,
    /// The id by which the broker knows a duplicate.
    pub id: Option<String>,
    /// Its headers, none of which is null.
    pub headers: Vec<(Text, Value)>,
    /// Its value, encoded.
    pub body: Bytes,
}

/// How a step makes a [`Publication`] of each message.
pub struct Addressing {
    /// What the protocol calls the routing key, which is the name of its setting.
    pub setting: &'static str,
    /// The routing key.
    pub routing_key: Pattern,
    /// What stands between the words of a routing key.
    pub separator: char,
    /// The setting `id`.
    pub id: Option<Pattern>,
    /// The setting `headers`.
    pub headers: Headers,
    /// The setting `format`.
    pub format: BodyFormat,
}

impl Addressing {
    /// What is published for `message`.
    pub fn publication(&self, message: &Message, origin: &dyn Origin) -> Result<Publication, MessageError> {
        let routing_key = self.routing_key(message, origin)?;
        let id = self.id.as_ref().map(|id| id.required_text("id", message, origin)).transpose()?;
        let body = self.format.encode(message.value(), &|| message.meta(origin))?;
        let headers = self.headers.of(message, origin)?;
        Ok(Publication { routing_key, id, headers, body: body.into() })
    }

    fn routing_key(&self, message: &Message, origin: &dyn Origin) -> Result<String, MessageError> {
        let Self { setting, separator, .. } = self;
        // A template that is a single `${ }` leaves the whole key to the message.
        let is_whole_key = self.routing_key.parts().len() == 1;
        self.routing_key.text_with(Some((message, origin)), |insertion, key| {
            insertion.require(setting)?;
            let text = insertion.text();
            if !is_whole_key && !insertion.is_constant && text.contains(*separator) {
                let reason = format_args!("a value inside `{setting}` cannot hold `{separator}`");
                return Err(MessageError::new("expression", 400, reason));
            }
            key.push_str(&text);
            Ok(())
        })
    }
}

/// How a sink that writes to the broker at `address` is run.
///
/// It must apply [`SILENCE_TIMEOUT`] itself, to each round trip. A batch may need many, and one that timed out as a whole
/// would be repeated for ever.
pub fn sink_options(address: &BrokerAddress) -> SinkOptions {
    SinkOptions { max_batch_messages: MAX_UNCONFIRMED, ..SinkOptions::new(address) }
}

/// The outcome for a message that the broker at `address` will never take.
pub fn rejected(address: &BrokerAddress, reason: impl Display) -> Outcome {
    Outcome::Rejected(MessageError::new("broker", 422, format_args!("{address} has refused it: {reason}")))
}

/// The outcome for a message that the broker at `address` has no room for. It fails, unless the step has `retry`.
pub fn not_taken(address: &BrokerAddress, reason: impl Display) -> Outcome {
    let error = MessageError::new("broker", 503, format_args!("{address} has refused it: {reason}"));
    Outcome::Failed(error.with_retryability(Retryability::Transient, None))
}
