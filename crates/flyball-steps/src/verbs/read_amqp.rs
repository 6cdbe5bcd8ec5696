use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::messaging::{BodyFormat, Broker, amqp, source};

/// A source of the messages in a RabbitMQ queue. Processes that read one queue share them. See [Brokers](brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadAmqp {
    /// The queue. One that is missing is made, as a durable one.
    queue: String,
    /// `amqp://USER:PASSWORD@HOST:PORT`, or `amqps://…` for TLS. Default: this machine, port 5672.
    url: Option<String>,
    /// `json`, or `text` for a body that is a string as it is. Default: `json`.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    format: BodyFormat,
}

impl Verb for ReadAmqp {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        if !(1..=amqp::LONGEST_NAME).contains(&self.queue.len()) {
            return Err(
                context.error("queue", format_args!("`queue` must have 1 to {} bytes", amqp::LONGEST_NAME))
            );
        }
        let reading =
            amqp::Reading { broker: Broker::new(self.url, amqp::SCHEMES, context)?, queue: self.queue };
        Ok(source(reading, self.format, context))
    }
}
