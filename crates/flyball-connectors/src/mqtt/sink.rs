//! The verb `write_mqtt`.
//!
//! A message counts as written when the broker has acknowledged it, or with `qos: 0` when it has been sent.
//!
//! A broker may refuse a message by ending the connection, which loses the acknowledgements of its neighbours. So one that
//! is larger than any before it, or whose topic has more levels, is sent alone.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use flyball_component::broker::{
    self, Addressing, BodyFormat, BrokerAddress, Headers, Publication, SILENCE_TIMEOUT,
};
use flyball_component::settings::{AnyTree, Template};
use flyball_component::sink::{self, BatchSink, ConnectionError, Items, Outcome, SinkError};
use flyball_component::{BuildContext, Built, Component, Role};
use flyball_engine::{Message, MessageError, Origin};
use flyball_yaml::ConfigError;
use parking_lot::Mutex;
use rumqttc::mqttbytes::v5::{DisconnectReasonCode, Publish, PublishProperties};
use rumqttc::mqttbytes::{self, QoS};
use rumqttc::{AsyncClient, EventLoop, PublishNotice, PublishNoticeError, PublishOptions, StateError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::{MAX_PACKET_BYTES, SCHEMES, client_options, handshake, qos_from_setting};

/// Mosquitto puts this reason in an acknowledgement, where the protocol does not have it.
const PACKET_TOO_LARGE: u8 = 0x95;
/// A message counts as refused when the broker has ended so many new connections in a row over it, and given no reason.
const MAX_LOSSES: usize = 5;

/// Publishes to an MQTT topic, and passes each message on once the broker has it. See [Brokers](../how-to/brokers.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteMqtt {
    /// The topic.
    topic: Template,
    /// `mqtt://USER:PASSWORD@HOST:PORT`, or `mqtts://…` for TLS. Default: this machine, port 1883.
    url: Option<String>,
    /// 0, 1 or 2. With 0, messages can be lost. Default: 1.
    qos: Option<u8>,
    /// User properties: names and values, or one expression such as `${ $meta.headers }`. A list repeats its name, and null is
    /// left out.
    #[serde(rename = "headers")]
    _headers: Option<AnyTree>,
    /// `json`, `text` for a body that is a string as it is, `xml`, or a format such as `csv`, in which a body is the list of
    /// its records. Default: `json`.
    format: Option<String>,
}

struct MqttSink {
    address: BrokerAddress,
    qos: QoS,
    addressing: Addressing,
    connection: Mutex<Option<Connection>>,
    /// How many of the next messages are sent alone, to find the one over which the broker has ended a connection.
    suspects: AtomicUsize,
    /// How many new connections in a row have been lost over a message that was sent alone.
    losses: AtomicUsize,
}

struct Connection {
    client: AsyncClient,
    events: EventLoop,
    max_packet_bytes: usize,
    /// The size of the largest body that the broker has taken. It does not tell its limit for those.
    proven_bytes: usize,
    /// Likewise, the most levels in a topic.
    proven_levels: usize,
    /// Whether it was made for the batch in hand, and so cannot have been lost while it was idle.
    is_new: bool,
}

impl Component for WriteMqtt {
    const NAME: &'static str = "write_mqtt";
    const ROLE: Role = Role::Sink;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let format = BodyFormat::from_setting(self.format.as_deref(), context)?;
        let qos = qos_from_setting(self.qos, context)?;
        let routing_key = context.compiler.pattern(&self.topic.0)?;
        let headers = Headers::of_text(context)?;
        let addressing =
            Addressing { setting: "topic", routing_key, separator: '/', id: None, headers, format };
        let address = BrokerAddress::from_setting(self.url.as_deref(), SCHEMES, context)?;
        let options = broker::sink_options(&address);
        let mqtt = MqttSink {
            address,
            qos,
            addressing,
            connection: Mutex::default(),
            suspects: AtomicUsize::new(0),
            losses: AtomicUsize::new(0),
        };
        Ok(sink::build(mqtt, options, context).losing_if(super::connection::cause_of_loss(qos)))
    }
}

impl BatchSink for MqttSink {
    type Item = Publication;

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Publication, MessageError> {
        self.addressing.publication(message, origin)
    }

    async fn write(&self, publications: &Items<Publication>) -> Result<Vec<Outcome>, SinkError> {
        let mut open = self.connection.lock().take().map(|open| Connection { is_new: false, ..open });
        let mut outcomes = Vec::with_capacity(publications.len());
        while outcomes.len() < publications.len() {
            let connection = match open {
                Some(connection) => connection,
                None => match self.connect().await.inspect_err(|_| self.losses.store(0, Relaxed)) {
                    Ok(connection) => connection,
                    Err(error) if outcomes.is_empty() => return Err(error.into()),
                    Err(_) => return Ok(outcomes),
                },
            };
            let start = outcomes.len();
            let group = self.first_group(&publications[start..], &connection);
            let publishing = self.publish(connection, group, &mut outcomes);
            open = match ConnectionError::within(SILENCE_TIMEOUT, publishing).await {
                Ok(kept) => kept,
                Err(silence) => {
                    outcomes.push(Outcome::Unconfirmed(silence.to_string()));
                    None
                }
            };
            if outcomes[start..].iter().any(|outcome| matches!(outcome, Outcome::Unconfirmed(_))) {
                break;
            }
        }
        *self.connection.lock() = open;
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
        let limits = ConnectionError::within(SILENCE_TIMEOUT, handshake(&mut events, &self.address))
            .await??
            .properties;
        if let Some(max_qos) = limits.as_ref().and_then(|limits| limits.max_qos)
            && max_qos < self.qos as u8
        {
            return Err(ConnectionError::Permanent(format!(
                "the broker takes at most QoS {max_qos}, not {}; raise its limit, or set `qos: {max_qos}`",
                self.qos as u8
            )));
        }
        let max_packet_bytes =
            limits.and_then(|limits| limits.max_packet_size).unwrap_or(MAX_PACKET_BYTES) as usize;
        Ok(Connection { client, events, max_packet_bytes, proven_bytes: 0, proven_levels: 0, is_new: true })
    }

    /// Those at the start that can be sent together, which is at least one.
    fn first_group<'a>(&self, publications: &'a [Publication], connection: &Connection) -> &'a [Publication] {
        if self.suspects.load(Relaxed) > 0 {
            self.suspects.fetch_sub(1, Relaxed);
            return &publications[..1];
        }
        // With QoS 0 there is no acknowledgement to wait for.
        let is_safe = |next: &&Publication| {
            self.qos == QoS::AtMostOnce
                || (next.body.len() <= connection.proven_bytes && levels(next) <= connection.proven_levels)
        };
        &publications[..publications.iter().take_while(is_safe).count().max(1)]
    }

    /// Sends them all before it waits for any, and adds an outcome for each. Gives the connection back unless it is lost.
    async fn publish(
        &self,
        mut connection: Connection,
        group: &[Publication],
        outcomes: &mut Vec<Outcome>,
    ) -> Option<Connection> {
        let start = outcomes.len();
        let notices: Vec<_> = group.iter().map(|publication| self.send(&connection, publication)).collect();
        let mut collecting = Box::pin(async {
            for notice in notices {
                outcomes.push(match notice {
                    Ok(notice) => self.outcome_of(notice.wait_completion_async().await),
                    Err(reason) => broker::rejected(&self.address, reason),
                });
            }
        });
        let lost = tokio::select! {
            () = &mut collecting => None,
            error = poll_until_lost(&mut connection.events) => Some(error),
        };
        let Some(error) = lost else {
            drop(collecting);
            if let [Outcome::Written] = outcomes[start..] {
                connection.proven_bytes = connection.proven_bytes.max(group[0].body.len());
                connection.proven_levels = connection.proven_levels.max(levels(&group[0]));
            }
            self.losses.store(0, Relaxed);
            return Some(connection);
        };
        let is_new = connection.is_new;
        // This ends the wait for those that are not acknowledged.
        drop(connection);
        collecting.await;
        let refusal = refusal_of(&error);
        for outcome in
            outcomes[start..].iter_mut().filter(|outcome| matches!(outcome, Outcome::Unconfirmed(_)))
        {
            *outcome = Outcome::Unconfirmed(error.to_string());
            if refusal.is_none() && !is_new {
                continue;
            }
            if group.len() > 1 {
                self.suspects.fetch_add(1, Relaxed);
            } else if let Some(failure) = self.blame(refusal.as_deref()) {
                self.losses.store(0, Relaxed);
                *outcome = failure;
            }
        }
        None
    }

    /// The failure of a message that was alone on a connection when that was lost, unless it is to be sent again.
    fn blame(&self, refusal: Option<&str>) -> Option<Outcome> {
        if let Some(reason) = refusal {
            return Some(broker::rejected(&self.address, reason));
        }
        let losses = self.losses.fetch_add(1, Relaxed) + 1;
        let reason = "it ends each connection on which this is sent; check the topic, and the broker's log";
        (losses >= MAX_LOSSES).then(|| broker::not_taken(&self.address, reason))
    }

    /// Gives the reason if the broker could not take `publication`.
    fn send(&self, connection: &Connection, publication: &Publication) -> Result<PublishNotice, String> {
        let Publication { routing_key: topic, headers, body, .. } = publication;
        let not_a_topic = || format!("`{topic}` is not a topic");
        if !is_mqtt_string(topic) {
            return Err(not_a_topic());
        }
        let mut user_properties = Vec::new();
        for (name, text) in broker::header_pairs(headers) {
            if !is_mqtt_string(name) || !is_mqtt_string(&text) {
                return Err(format!(
                    "the header `{name}` has a control character, or more than 65,535 bytes"
                ));
            }
            user_properties.push((name.into(), text.into_owned()));
        }
        let properties =
            (!headers.is_empty()).then(|| PublishProperties { user_properties, ..Default::default() });
        let mut packet = Publish::new(topic, self.qos, body.clone(), properties);
        // Its number counts only once it has one.
        packet.pkid = 1;
        let limit = connection.max_packet_bytes;
        if packet.size() > limit {
            return Err(format!("it is too large: {} bytes, and the limit is {limit}", packet.size()));
        }
        let mut options = PublishOptions::new(self.qos);
        if let Some(properties) = packet.properties {
            options = options.properties(properties);
        }
        connection
            .client
            .try_publish_tracked(topic.as_str(), packet.payload, options)
            .map_err(|_| not_a_topic())
    }

    fn outcome_of(&self, completion: Result<(), PublishNoticeError>) -> Outcome {
        let reason = match completion {
            Ok(()) => return Outcome::Written,
            Err(PublishNoticeError::V5PubAck(reason)) => format!("{reason:?}"),
            Err(PublishNoticeError::V5PubRec(reason)) => format!("{reason:?}"),
            Err(error) => return Outcome::Unconfirmed(error.to_string()),
        };
        if reason == "NotAuthorized" || reason.ends_with("Invalid") {
            broker::rejected(&self.address, reason)
        } else {
            broker::not_taken(&self.address, reason)
        }
    }
}

fn levels(publication: &Publication) -> usize {
    1 + publication.routing_key.bytes().filter(|&byte| byte == b'/').count()
}

/// Why the broker has ended the connection, if a message is the cause.
fn refusal_of(error: &rumqttc::ConnectionError) -> Option<String> {
    use DisconnectReasonCode::*;
    let rumqttc::ConnectionError::MqttState(error) = error else { return None };
    match error {
        StateError::Deserialization(mqttbytes::Error::InvalidConnectReturnCode(PACKET_TOO_LARGE))
        | StateError::ServerDisconnect { reason_code: PacketTooLarge, .. } => Some("it is too large".into()),
        StateError::ServerDisconnect {
            reason_code:
                reason @ (NotAuthorized | TopicNameInvalid | PayloadFormatInvalid | MalformedPacket
                | ProtocolError),
            ..
        } => Some(format!("{reason:?}")),
        _ => None,
    }
}

/// A broker may end the connection over any other string.
fn is_mqtt_string(text: &str) -> bool {
    let is_noncharacter = |code: u32| (0xFDD0..=0xFDEF).contains(&code) || code & 0xFFFE == 0xFFFE;
    text.len() <= usize::from(u16::MAX)
        && !text.contains(|character: char| character.is_control() || is_noncharacter(character.into()))
}

/// The library sends and receives only while its event loop is polled.
async fn poll_until_lost(events: &mut EventLoop) -> rumqttc::ConnectionError {
    loop {
        if let Err(error) = events.poll().await {
            return error;
        }
    }
}
