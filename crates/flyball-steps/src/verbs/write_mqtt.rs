use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::messaging::{Addressing, BodyFormat, Broker, mqtt, sink};
use crate::settings::Template;

/// Publishes to an MQTT topic, and passes each message on once the broker has it. See [Brokers](brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteMqtt {
    /// The topic.
    topic: Template,
    /// `mqtt://USER:PASSWORD@HOST:PORT`, or `mqtts://…` for TLS. Default: this machine, port 1883.
    url: Option<String>,
    /// 0, 1 or 2. With 0, messages can be lost. Default: 1.
    qos: Option<u8>,
    /// `json`, or `text` for a body that is a string as it is. Default: `json`.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    format: BodyFormat,
}

impl Verb for WriteMqtt {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let writing =
            mqtt::Writing { qos: mqtt::qos(self.qos).map_err(|reason| context.error("qos", reason))? };
        let route = ("topic", context.compiler.pattern(&self.topic.0)?);
        let addressing = Addressing { route, special: &['/'], id: None, format: self.format };
        Ok(sink(writing, Broker::new(self.url, mqtt::SCHEMES, context)?, addressing, context))
    }
}
