use std::path::PathBuf;

use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::Duration;
use crate::context::Context;
use crate::messaging::{BodyFormat, Broker, nats, source};

/// A source of the messages in a JetStream stream. Processes with the same consumer share them. See [Brokers](brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadNats {
    /// The subject, which may have `*` and `>`.
    subject: String,
    /// `nats://USER:PASSWORD@HOST:PORT`, or `tls://…` for TLS. Default: this machine, port 4222.
    url: Option<String>,
    /// Default: the stream that has the subject. One that is missing is made.
    stream: Option<String>,
    /// A durable pull consumer, which is made if it is missing. Default: named after the flow and the subject.
    consumer: Option<String>,
    /// For a consumer that is made: how soon a dead process's messages go to another. Default: `30s`.
    ack_wait: Option<Duration>,
    /// `json`, or `text` for a body that is a string as it is. Default: `json`.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    format: BodyFormat,
    /// A `.creds` file to log in with.
    credentials: Option<PathBuf>,
}

impl Verb for ReadNats {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        for (key, name) in [("stream", &self.stream), ("consumer", &self.consumer)] {
            if name
                .as_ref()
                .is_some_and(|name| name.is_empty() || name.contains([' ', '.', '*', '>', '/', '\\']))
            {
                return Err(context
                    .error(key, format_args!("the name of a {key} can have letters, digits, `-` and `_`")));
            }
        }
        let reading = nats::Reading {
            broker: Broker::new(self.url, nats::SCHEMES, context)?,
            consumer: self
                .consumer
                .unwrap_or_else(|| nats::as_name(&format!("{}-{}", context.flow, self.subject))),
            credentials: self.credentials,
            subject: self.subject,
            stream: self.stream,
            ack_wait: self.ack_wait.map(|wait| wait.0),
        };
        Ok(source(reading, self.format, context))
    }
}
