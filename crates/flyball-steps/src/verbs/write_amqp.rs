use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::messaging::{Addressing, BodyFormat, Broker, amqp, sink};
use crate::settings::Template;

/// Publishes persistent messages to RabbitMQ, and passes each on once it is confirmed. One that reaches no queue fails. See
/// [Brokers](brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteAmqp {
    /// Without `exchange`, the name of a queue, which is made if it is fixed and missing.
    routing_key: Template,
    /// An exchange that exists.
    exchange: Option<String>,
    /// `amqp://USER:PASSWORD@HOST:PORT`, or `amqps://…` for TLS. Default: this machine, port 5672.
    url: Option<String>,
    /// `json`, or `text` for a body that is a string as it is. Default: `json`.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    format: BodyFormat,
}

impl Verb for WriteAmqp {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let (key, exchange) =
            (context.compiler.pattern(&self.routing_key.0)?, self.exchange.unwrap_or_default());
        let queue = key.fixed().filter(|_| exchange.is_empty());
        if queue.as_ref().unwrap_or(&exchange).len() > amqp::LONGEST_NAME {
            return Err(context
                .settings
                .error(format_args!("a name can have at most {} bytes", amqp::LONGEST_NAME)));
        }
        let addressing =
            Addressing { route: ("routing_key", key), special: &['.'], id: None, format: self.format };
        let writing = amqp::Writing { exchange, queue, format: self.format };
        Ok(sink(writing, Broker::new(self.url, amqp::SCHEMES, context)?, addressing, context))
    }
}
