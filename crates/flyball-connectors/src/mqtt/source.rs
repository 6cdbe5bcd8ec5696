//! The verb `read_mqtt`.
//!
//! The broker keeps the reader's session, and sends again what was not acknowledged when the reader comes back. The session
//! may have subscriptions of earlier settings, so each connection subscribes anew, and passes on only what `topic` selects.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::broker::{BodyFormat, BrokerAddress, RandomId};
use flyball_component::sink::ConnectionError;
use flyball_component::source::{self, Consumer, Delivery, Inbox, Reconnecting};
use flyball_component::{BuildContext, Built, Component, FlowContext, Logger, Role};
use flyball_engine::Ack;
use flyball_yaml::ConfigError;
use parking_lot::Mutex;
use rumqttc::mqttbytes::QoS;
use rumqttc::mqttbytes::v5::{
    Packet, Publish, RetainForwardRule, SubAck, SubscribeProperties, SubscribeReasonCode,
};
use rumqttc::{AckMode, AsyncClient, Event, EventLoop, Outgoing, SubscribeFilterInput};
use schemars::JsonSchema;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::connection::{SCHEMES, classify, client_options, handshake, qos_from_setting};
use super::envelope::MqttEnvelope;
use super::session::{EmptySession, Selector};

/// The most that the protocol allows. Brokers drop what they cannot queue, so the more is in hand the better.
const RECEIVE_MAXIMUM: u16 = u16::MAX;
const STALL_CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A process that has lost its session takes it back within this time.
const TAKEOVER_TIME: Duration = Duration::from_secs(3);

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
    ids: Arc<UnacknowledgedIds>,
    has_warned_of_old_subscription: bool,
}

/// By packet number, so that a message that is sent again on the next connection keeps its id.
type UnacknowledgedIds = Mutex<HashMap<u16, RandomId>>;

struct Subscribed {
    client: AsyncClient,
    events: EventLoop,
    selector: Selector,
    /// The broker's answer, or a message of the session's backlog, all of which may come before that.
    first_event: Event,
}

/// One connection. Each has a client of its own, so that a late acknowledgement cannot hit another message's number.
struct Connection<'a> {
    client: AsyncClient,
    inbox: &'a Inbox,
    /// Each of its messages holds a clone until it is done.
    unacknowledged: Arc<()>,
    ids: Arc<UnacknowledgedIds>,
}

impl Component for ReadMqtt {
    const NAME: &'static str = "read_mqtt";
    const ROLE: Role = Role::Source;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = BodyFormat::from_setting(self.format.as_deref(), context)?;
        let address = BrokerAddress::from_setting(self.url.as_deref(), SCHEMES, context)?;
        let qos = qos_from_setting(self.qos, context)?;
        let consumer = MqttConsumer {
            address: address.clone(),
            qos,
            client_id: self.client_id.unwrap_or_else(|| default_client_id(context.flow, &self.topic)),
            topic: self.topic,
            log: context.log(),
            ids: Arc::default(),
            has_warned_of_old_subscription: false,
        };
        let built = source::build(Reconnecting::new(consumer, address, context), format, context);
        Ok(built.losing_if(super::connection::cause_of_loss(qos)))
    }
}

/// The broker finds the session by this, so it must never change.
fn default_client_id(flow: &FlowContext, topic: &str) -> String {
    let hash = xxh3_64(format!("{} {topic} {}", flow.name, flow.id).as_bytes());
    format!("flyball-{:012x}", hash >> 16)
}

impl Consumer for MqttConsumer {
    type Subscribed = Subscribed;

    async fn subscribe(&mut self, _inbox: &Inbox) -> Result<Subscribed, ConnectionError> {
        let mut options = client_options(&self.address, &self.client_id)?;
        options
            .set_clean_start(false)
            .set_session_expiry_interval(Some(u32::MAX))
            .set_ack_mode(AckMode::Manual)
            .set_receive_maximum(Some(RECEIVE_MAXIMUM))
            .set_session_store(EmptySession);
        let (client, mut events) =
            AsyncClient::builder(options).unbounded().try_build().map_err(ConnectionError::permanent)?;
        let answer = handshake(&mut events, &self.address).await?;
        // Otherwise the library would make a snapshot for each message.
        events.options.clear_session_store();
        if !answer.session_present {
            self.ids.lock().clear();
        }
        let has_identifiers =
            answer.properties.and_then(|all| all.subscription_identifiers_available) != Some(0);
        let selector = Selector::new(&self.topic);
        // A retained message is for a new subscription, not for each start of the flow.
        let filter = SubscribeFilterInput::new(&self.topic, self.qos)
            .retain_forward_rule(RetainForwardRule::OnNewSubscribe);
        let properties = SubscribeProperties {
            id: has_identifiers.then_some(selector.identifier),
            user_properties: Vec::new(),
        };
        if client.subscribe_many_with_properties([filter], properties).await.is_err() {
            return Err(ConnectionError::Permanent(format!(
                "`{}` cannot be a `topic`; `+` and `#` each stand for a whole level, and `#` comes last",
                self.topic
            )));
        }
        loop {
            let event = events.poll().await.map_err(classify)?;
            if matches!(event, Event::Incoming(Packet::SubAck(_) | Packet::Publish(_))) {
                return Ok(Subscribed { client, events, selector, first_event: event });
            }
        }
    }

    async fn consume(&mut self, subscribed: Subscribed, inbox: &Inbox) -> Result<(), ConnectionError> {
        let client = subscribed.client.clone();
        let connection = Connection { client, inbox, unacknowledged: Arc::default(), ids: self.ids.clone() };
        let since = Instant::now();
        let ended = tokio::select! {
            ended = self.receive(&connection, subscribed) => ended,
            never = connection.supervise() => match never {},
        };
        match ended {
            // Mosquitto gives no reason when it hands a session to another client.
            Err(ConnectionError::Transient(cause)) if since.elapsed() < TAKEOVER_TIME => {
                Err(ConnectionError::Transient(format!(
                    "{cause}; if another process has the session `{}`, give each its own `client_id`",
                    self.client_id
                )))
            }
            ended => ended,
        }
    }
}

impl MqttConsumer {
    /// Handles events until the client has disconnected.
    async fn receive(
        &mut self,
        connection: &Connection<'_>,
        subscribed: Subscribed,
    ) -> Result<(), ConnectionError> {
        let Subscribed { mut events, mut selector, first_event: mut event, .. } = subscribed;
        loop {
            match event {
                Event::Incoming(Packet::SubAck(answer)) => {
                    self.check_subscription(&answer)?;
                    self.log.info(format_args!("subscribed to `{}`", self.topic));
                }
                Event::Incoming(Packet::Publish(publish)) if !selector.matches(&publish) => {
                    self.drop_stray(&publish, connection).await;
                }
                Event::Incoming(Packet::Publish(publish)) => {
                    if selector.is_copy(&publish) {
                        connection.discard(&publish);
                    } else {
                        connection.deliver(publish).await;
                    }
                }
                Event::Outgoing(Outgoing::Disconnect) => return Ok(()),
                _ => {}
            }
            event = events.poll().await.map_err(classify)?;
        }
    }

    fn check_subscription(&self, answer: &SubAck) -> Result<(), ConnectionError> {
        let topic = &self.topic;
        for code in &answer.return_codes {
            let SubscribeReasonCode::Success(granted) = *code else {
                return Err(ConnectionError::Permanent(format!(
                    "`{topic}` cannot be subscribed to: {code:?}"
                )));
            };
            let granted = granted as u8;
            let wanted = self.qos as u8;
            if granted < wanted {
                let effect = if granted == 0 { "be lost" } else { "come twice" };
                self.log.warn(format_args!(
                    "the broker grants only QoS {granted} for `{topic}`, not {wanted}, so messages can {effect}; raise its limit, or set `qos: {granted}`"
                ));
            }
        }
        Ok(())
    }

    /// For a message that only a subscription of earlier settings has selected.
    async fn drop_stray(&mut self, publish: &Publish, connection: &Connection<'_>) {
        connection.discard(publish);
        if self.has_warned_of_old_subscription {
            return;
        }
        self.has_warned_of_old_subscription = true;
        let stray = String::from_utf8_lossy(&publish.topic);
        self.log.warn(format_args!(
            "the session `{}` has an older subscription, to `{stray}` or with a wildcard; its messages are dropped, because `topic` is `{}`. For a session without it, change `client_id`",
            self.client_id, self.topic
        ));
        // A broker does not list a session's filters, so one with a wildcard cannot be named.
        let _ = connection.client.unsubscribe(&*stray).await;
    }
}

impl Connection<'_> {
    fn discard(&self, publish: &Publish) {
        if let Some(receipt) = self.client.prepare_ack(publish) {
            let _ = self.client.try_manual_ack(receipt);
        }
    }

    fn id_of(&self, publish: &Publish) -> RandomId {
        let fresh = RandomId::generate();
        if publish.qos == QoS::AtMostOnce {
            return fresh;
        }
        let mut ids = self.ids.lock();
        let id = ids.entry(publish.pkid).or_insert(fresh);
        if !publish.dup {
            *id = fresh;
        }
        *id
    }

    async fn deliver(&self, publish: Publish) {
        let id = self.id_of(&publish);
        let ids = self.ids.clone();
        let packet_number = publish.pkid;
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
                let mut ids = ids.lock();
                if client.try_manual_ack(receipt).is_ok() {
                    ids.remove(&packet_number);
                }
            }
            drop(unacknowledged);
        });
        self.inbox.push(Delivery {
            body: publish.payload.clone(),
            envelope: Box::new(MqttEnvelope { publish, id }),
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
