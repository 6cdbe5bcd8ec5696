use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::messaging::{BodyFormat, Broker, mqtt, source};

/// A source of the messages of an MQTT topic. The broker keeps those that come while the flow is down. See
/// [Brokers](brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadMqtt {
    /// The topic, which may have `+` and `#`.
    topic: String,
    /// `mqtt://USER:PASSWORD@HOST:PORT`, or `mqtts://…` for TLS. Default: this machine, port 1883.
    url: Option<String>,
    /// 0, 1 or 2. With 0, messages can be lost. Default: 1.
    qos: Option<u8>,
    /// The name of its session, which only one process can have. Default: from the flow, the topic and `--id`.
    client_id: Option<String>,
    /// `json`, or `text` for a body that is a string as it is. Default: `json`.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    format: BodyFormat,
}

impl Verb for ReadMqtt {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let usual = || {
            format!(
                "flyball-{:012x}",
                xxhash_rust::xxh3::xxh3_64(
                    format!("{} {} {}", context.flow, self.topic, context.id).as_bytes()
                ) >> 16
            )
        };
        let reading = mqtt::Reading {
            client: self.client_id.unwrap_or_else(usual),
            broker: Broker::new(self.url, mqtt::SCHEMES, context)?,
            qos: mqtt::qos(self.qos).map_err(|reason| context.error("qos", reason))?,
            topic: self.topic,
        };
        Ok(source(reading, self.format, context))
    }
}
