//! The verb `read_mqtt`.
//!
//! The broker keeps the reader's session, and sends again what was not acknowledged when the reader comes back.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use flyball_component::broker::{BodyFormat, BrokerAddress};
use flyball_component::sink::{ConnectionError, Outage};
use flyball_component::source::{self, Consumer, Delivery, Envelope, Inbox, Reconnecting};
use flyball_component::{BuildContext, Built, Component, FlowContext, Logger, Role};
use flyball_engine::Ack;
use flyball_json::{Object, Value};
use flyball_yaml::ConfigError;
use rumqttc::mqttbytes::QoS;
use rumqttc::mqttbytes::v5::{Packet, Publish, SubAck, SubscribeReasonCode};
use rumqttc::{AckMode, AsyncClient, BrokerSessionResumePolicy, Event, EventLoop, Outgoing};
use schemars::JsonSchema;
use serde::Deserialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::connection::{SCHEMES, classify, client_options, qos_from_setting};

/// The most that the protocol allows. Brokers drop what they cannot queue, so the more is in hand the better.
const RECEIVE_MAXIMUM: u16 = u16::MAX;
const STALL_CHECK_INTERVAL: Duration = Duration::from_millis(500);

/// A source of the messages of an MQTT topic. The broker keeps those that come while the flow is down. See
/// [Brokers](../how-to/brokers.md).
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
    /// `json`, `text` for a body that is a string as it is, `xml`, or a format such as `csv`, in which a body is the list of
    /// its records. Default: `json`.
    format: Option<String>,
}

struct MqttConsumer {
    address: BrokerAddress,
    topic: String,
    qos: QoS,
    client_id: String,
    log: Logger,
}

/// One connection. Each has a client of its own, so that a late acknowledgement cannot hit another message's number.
struct Connection<'a> {
    client: AsyncClient,
    inbox: &'a Inbox,
    /// Each of its messages holds a clone until it is done.
    unacknowledged: Arc<()>,
}

struct MqttEnvelope(Publish);

impl Component for ReadMqtt {
    const NAME: &'static str = "read_mqtt";
    const ROLE: Role = Role::Source;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = BodyFormat::from_setting(self.format.as_deref(), context)?;
        let address = BrokerAddress::from_setting(self.url.as_deref(), SCHEMES, context)?;
        let consumer = MqttConsumer {
            address: address.clone(),
            qos: qos_from_setting(self.qos, context)?,
            client_id: self.client_id.unwrap_or_else(|| default_client_id(context.flow, &self.topic)),
            topic: self.topic,
            log: context.log(),
        };
        Ok(source::build(Reconnecting::new(consumer, address, context), format, context))
    }
}

/// The broker finds the session by this, so it must never change.
fn default_client_id(flow: &FlowContext, topic: &str) -> String {
    let hash = xxh3_64(format!("{} {topic} {}", flow.name, flow.id).as_bytes());
    format!("flyball-{:012x}", hash >> 16)
}

impl Consumer for MqttConsumer {
    async fn consume(&mut self, inbox: &Inbox, outage: &mut Outage) -> Result<(), ConnectionError> {
        let mut options = client_options(&self.address, &self.client_id)?;
        options
            .set_clean_start(false)
            .set_session_expiry_interval(Some(u32::MAX))
            .set_ack_mode(AckMode::Manual)
            .set_receive_maximum(Some(RECEIVE_MAXIMUM))
            .set_broker_session_resume_policy(BrokerSessionResumePolicy::AllowBrokerOnly);
        let (client, mut events) =
            AsyncClient::builder(options).unbounded().try_build().map_err(ConnectionError::permanent)?;
        if let Err(error) = client.subscribe(self.topic.as_str(), self.qos).await {
            return Err(ConnectionError::Permanent(format!("`{}`: {error}", self.topic)));
        }
        let connection = Connection { client, inbox, unacknowledged: Arc::default() };
        tokio::select! {
            ended = self.receive(&connection, &mut events, outage) => ended,
            never = connection.supervise() => match never {},
        }
    }
}

impl MqttConsumer {
    /// Handles events until the client has disconnected.
    async fn receive(
        &self,
        connection: &Connection<'_>,
        events: &mut EventLoop,
        outage: &mut Outage,
    ) -> Result<(), ConnectionError> {
        loop {
            match events.poll().await.map_err(classify)? {
                Event::Incoming(Packet::SubAck(answer)) => {
                    self.check_subscription(&answer)?;
                    outage.end();
                    self.log.info(format_args!("subscribed to `{}`", self.topic));
                }
                Event::Incoming(Packet::Publish(publish)) => connection.deliver(publish).await,
                Event::Outgoing(Outgoing::Disconnect) => return Ok(()),
                _ => {}
            }
        }
    }

    fn check_subscription(&self, answer: &SubAck) -> Result<(), ConnectionError> {
        match answer.return_codes.iter().find(|code| !matches!(code, SubscribeReasonCode::Success(_))) {
            Some(code) => {
                Err(ConnectionError::Permanent(format!("`{}` cannot be subscribed to: {code:?}", self.topic)))
            }
            None => Ok(()),
        }
    }
}

impl Connection<'_> {
    async fn deliver(&self, publish: Publish) {
        let receipt = self.client.prepare_ack(&publish);
        let client = self.client.clone();
        let unacknowledged = self.unacknowledged.clone();
        // With nothing to acknowledge, only the socket holds the broker back.
        if receipt.is_none() && self.inbox.is_full() {
            self.inbox.wait_until_low().await;
        } else {
            self.inbox.wait_for_memory().await;
        }
        let ack = Ack::new(move |is_done| {
            if is_done && let Some(receipt) = receipt {
                // If the connection has gone, the broker sends the message again.
                let _ = client.try_manual_ack(receipt);
            }
            drop(unacknowledged);
        });
        self.inbox.push(Delivery {
            body: publish.payload.clone(),
            envelope: Box::new(MqttEnvelope(publish)),
            ack,
        });
    }

    /// Asks for a flush while steps hold all that the broker may send, and disconnects once the inbox is closed.
    async fn supervise(&self) -> Infallible {
        while tokio::time::timeout(STALL_CHECK_INTERVAL, self.inbox.closed()).await.is_err() {
            let unacknowledged = Arc::strong_count(&self.unacknowledged) - 1;
            if unacknowledged >= usize::from(RECEIVE_MAXIMUM)
                && self.inbox.has_starved_for(STALL_CHECK_INTERVAL)
            {
                self.inbox.request_flush();
            }
        }
        let _ = self.client.disconnect().await;
        // The event loop has yet to send the last acknowledgements.
        std::future::pending().await
    }
}

impl Envelope for MqttEnvelope {
    fn id(&self) -> String {
        let Publish { topic, payload, .. } = &self.0;
        format!("{:032x}", xxh3_128_with_seed(payload, xxh3_64(topic)))
    }

    fn add_meta(&self, meta: &mut Object) {
        let Publish { topic, properties, .. } = &self.0;
        let user_properties = properties.iter().flat_map(|properties| &properties.user_properties);
        let headers = user_properties.map(|(name, value)| (name.as_str(), value.as_str().into()));
        meta.insert("subject".into(), (*String::from_utf8_lossy(topic)).into());
        meta.insert("headers".into(), Value::Object(headers.collect()));
    }
}
