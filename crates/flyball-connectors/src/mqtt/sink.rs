//! The verb `write_mqtt`.
//!
//! A message counts as written when the broker has acknowledged it, or with `qos: 0` when it has been sent.

use flyball_component::broker::{self, Addressing, BodyFormat, BrokerAddress, Publication};
use flyball_component::settings::Template;
use flyball_component::sink::{self, BatchSink, ConnectionError, Items, Outcome, SinkError};
use flyball_component::{BuildContext, Built, Component, Role};
use flyball_engine::{Message, MessageError, Origin};
use flyball_yaml::ConfigError;
use parking_lot::Mutex;
use rumqttc::mqttbytes::QoS;
use rumqttc::{AsyncClient, EventLoop, PublishOptions};
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::{SCHEMES, classify, client_options, qos_from_setting};

/// Publishes to an MQTT topic, and passes each message on once the broker has it. See [Brokers](../how-to/brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteMqtt {
    /// The topic.
    topic: Template,
    /// `mqtt://USER:PASSWORD@HOST:PORT`, or `mqtts://…` for TLS. Default: this machine, port 1883.
    url: Option<String>,
    /// 0, 1 or 2. With 0, messages can be lost. Default: 1.
    qos: Option<u8>,
    /// `json`, `text` for a body that is a string as it is, `xml`, or a format such as `csv`, in which a body is the list of
    /// its records. Default: `json`.
    format: Option<String>,
}

struct MqttSink {
    address: BrokerAddress,
    qos: QoS,
    addressing: Addressing,
    connection: Mutex<Option<Connection>>,
}

struct Connection {
    client: AsyncClient,
    events: EventLoop,
}

impl Component for WriteMqtt {
    const NAME: &'static str = "write_mqtt";
    const ROLE: Role = Role::Sink;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = BodyFormat::from_setting(self.format.as_deref(), context)?;
        let qos = qos_from_setting(self.qos, context)?;
        let routing_key = context.compiler.pattern(&self.topic.0)?;
        let addressing = Addressing { setting: "topic", routing_key, separator: '/', id: None, format };
        let address = BrokerAddress::from_setting(self.url.as_deref(), SCHEMES, context)?;
        let options = broker::sink_options(&address);
        Ok(sink::build(MqttSink { address, qos, addressing, connection: Mutex::default() }, options, context))
    }
}

impl BatchSink for MqttSink {
    type Item = Publication;

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Publication, MessageError> {
        self.addressing.publication(message, origin)
    }

    async fn write(&self, publications: &Items<Publication>) -> Result<Vec<Outcome>, SinkError> {
        let open = self.connection.lock().take();
        let mut connection = match open {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let mut outcomes = Vec::with_capacity(publications.len());
        let lost = tokio::select! {
            () = self.publish(&connection.client, publications, &mut outcomes) => None,
            error = poll_until_lost(&mut connection.events) => Some(error),
        };
        match lost {
            Some(error) => outcomes.push(Outcome::Unconfirmed(error.to_string())),
            None => *self.connection.lock() = Some(connection),
        }
        Ok(outcomes)
    }

    fn reset(&self) {
        *self.connection.lock() = None;
    }
}

impl MqttSink {
    async fn connect(&self) -> Result<Connection, ConnectionError> {
        let client_id = format!("flyball-{:012x}", fastrand::u64(..1 << 48));
        let mut options = client_options(&self.address, &client_id)?;
        // Nothing reads the socket between batches, so nothing could answer for it.
        options.set_keep_alive(0);
        let (client, mut events) =
            AsyncClient::builder(options).unbounded().try_build().map_err(ConnectionError::transient)?;
        events.poll().await.map_err(classify)?;
        Ok(Connection { client, events })
    }

    /// Sends them all before it waits for any. The outcomes so far are kept if this is dropped.
    async fn publish(&self, client: &AsyncClient, publications: &[Publication], outcomes: &mut Vec<Outcome>) {
        let mut notices = Vec::with_capacity(publications.len());
        for Publication { routing_key: topic, body, .. } in publications {
            notices.push(client.try_publish_tracked(
                topic.as_str(),
                body.clone(),
                PublishOptions::new(self.qos),
            ));
        }
        for (notice, Publication { routing_key: topic, .. }) in notices.into_iter().zip(publications) {
            let Ok(notice) = notice else {
                outcomes.push(broker::rejected(&self.address, format_args!("`{topic}` is not a topic")));
                continue;
            };
            outcomes.push(match notice.wait_completion_async().await {
                Ok(()) => Outcome::Written,
                Err(error) => self.outcome_of(error.to_string()),
            });
        }
    }

    fn outcome_of(&self, cause: String) -> Outcome {
        if ["NotAuthorized", "Invalid", "TooLarge"].iter().any(|word| cause.contains(word)) {
            broker::rejected(&self.address, cause)
        } else {
            Outcome::Unconfirmed(cause)
        }
    }
}

/// The library sends and receives only while its event loop is polled.
async fn poll_until_lost(events: &mut EventLoop) -> rumqttc::ConnectionError {
    loop {
        if let Err(error) = events.poll().await {
            return error;
        }
    }
}
