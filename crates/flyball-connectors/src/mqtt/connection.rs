//! What the reader's and the writer's connections to an MQTT broker have in common.

use flyball_component::BuildContext;
use flyball_component::broker::{BrokerAddress, Login, Schemes};
use flyball_component::sink::ConnectionError;
use flyball_yaml::ConfigError;
use rumqttc::mqttbytes::v5::{ConnAck, Packet};
use rumqttc::mqttbytes::{self, QoS};
use rumqttc::{Event, EventLoop, MqttOptions, StateError, Transport};

pub(super) const SCHEMES: Schemes = Schemes { plain: "mqtt", tls: "mqtts" };
const PLAIN_PORT: u16 = 1883;
const TLS_PORT: u16 = 8883;
/// The most that the protocol allows.
pub(super) const MAX_PACKET_BYTES: u32 = (256 << 20) - 1;

/// Checks the setting `qos`.
pub(super) fn qos_from_setting(qos: Option<u8>, context: &BuildContext<'_>) -> Result<QoS, ConfigError> {
    match qos {
        Some(0) => Ok(QoS::AtMostOnce),
        Some(1) | None => Ok(QoS::AtLeastOnce),
        Some(2) => Ok(QoS::ExactlyOnce),
        Some(_) => Err(context.error("qos", "`qos` must be 0, 1 or 2")),
    }
}

pub(super) fn client_options(
    address: &BrokerAddress,
    client_id: &str,
) -> Result<MqttOptions, ConnectionError> {
    // A URL has brackets around an IPv6 address.
    let host = address.url().host_str().unwrap_or_default().trim_matches(['[', ']']);
    let default_port = if address.uses_tls() { TLS_PORT } else { PLAIN_PORT };
    let mut options = MqttOptions::new(client_id, (host, address.url().port().unwrap_or(default_port)));
    options.set_max_packet_size(Some(MAX_PACKET_BYTES));
    if address.uses_tls() {
        options.set_transport(Transport::try_tls_with_default_config().map_err(ConnectionError::permanent)?);
    }
    if let Some(Login { user, password }) = address.login() {
        options.set_credentials(user, password.unwrap_or_default());
    }
    Ok(options)
}

/// Connects, and gives the broker's answer.
pub(super) async fn handshake(events: &mut EventLoop) -> Result<ConnAck, ConnectionError> {
    loop {
        match events.poll().await {
            Ok(Event::Incoming(Packet::ConnAck(answer))) => return Ok(answer),
            Ok(_) => {}
            Err(error) if is_other_version(&error) => {
                let advice = "the server does not speak MQTT 5, the only version that Flyball has; check the port, or upgrade the broker";
                return Err(ConnectionError::permanent(advice));
            }
            Err(error) => return Err(classify(error)),
        }
    }
}

/// An older broker refuses the version in its own form, which is too short to be an answer of version 5.
fn is_other_version(error: &rumqttc::ConnectionError) -> bool {
    match error {
        rumqttc::ConnectionError::MqttState(StateError::Deserialization(mqttbytes::Error::Io(error))) => {
            error.to_string().contains("bytes remaining")
        }
        rumqttc::ConnectionError::MqttState(StateError::Deserialization(_)) => true,
        _ => error.to_string().contains("ProtocolVersion"),
    }
}

pub(super) fn classify(error: rumqttc::ConnectionError) -> ConnectionError {
    let cause = error.to_string();
    if ["NotAuthorized", "BadUserName", "Banned", "ClientIdentifierNotValid"]
        .iter()
        .any(|word| cause.contains(word))
    {
        ConnectionError::Permanent(cause)
    } else {
        ConnectionError::Transient(cause)
    }
}
