//! What the reader's and the writer's connections to an MQTT broker have in common.

use std::time::Duration;

use flyball_component::BuildContext;
use flyball_component::broker::{BrokerAddress, Login, Schemes};
use flyball_component::sink::ConnectionError;
use flyball_yaml::ConfigError;
use rumqttc::mqttbytes::QoS;
use rumqttc::mqttbytes::v5::{ConnAck, Packet};
use rumqttc::{Event, EventLoop, MqttOptions, StateError, Transport};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub(super) const SCHEMES: Schemes = Schemes { plain: "mqtt", tls: "mqtts" };
const PLAIN_PORT: u16 = 1883;
const TLS_PORT: u16 = 8883;
const VERSION_TIMEOUT: Duration = Duration::from_secs(2);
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

pub(super) fn cause_of_loss(qos: QoS) -> Option<&'static str> {
    (qos == QoS::AtMostOnce).then_some("it has `qos: 0`")
}

pub(super) fn client_options(
    address: &BrokerAddress,
    client_id: &str,
) -> Result<MqttOptions, ConnectionError> {
    let mut options = MqttOptions::new(client_id, host_and_port(address));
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
pub(super) async fn handshake(
    events: &mut EventLoop,
    address: &BrokerAddress,
) -> Result<ConnAck, ConnectionError> {
    let error = loop {
        match events.poll().await {
            Ok(Event::Incoming(Packet::ConnAck(answer))) => return Ok(answer),
            Ok(_) => {}
            Err(error) => break error,
        }
    };
    let is_aborted = matches!(error, rumqttc::ConnectionError::MqttState(StateError::ConnectionAborted));
    if error.to_string().contains("ProtocolVersion") || (is_aborted && refuses_version(address).await) {
        return Err(ConnectionError::permanent(
            "the broker does not speak MQTT 5, the only version that Flyball has; upgrade the broker",
        ));
    }
    if is_aborted {
        return Err(ConnectionError::transient(
            "it has closed the connection unanswered; does it speak MQTT 5?",
        ));
    }
    Err(classify(error))
}

/// An older broker refuses the version in its own, shorter form. The library reports that as a lost connection, so this
/// asks again without it.
async fn refuses_version(address: &BrokerAddress) -> bool {
    const CONNECT: &[u8] = b"\x10\x0d\x00\x04MQTT\x05\x02\x00\x00\x00\x00\x00";
    const REFUSAL: [u8; 4] = [0x20, 0x02, 0x00, 0x01];
    if address.uses_tls() {
        return false;
    }
    let ask = async {
        let mut socket = TcpStream::connect(host_and_port(address)).await?;
        socket.write_all(CONNECT).await?;
        let mut answer = [0; 4];
        socket.read_exact(&mut answer).await?;
        std::io::Result::Ok(answer)
    };
    matches!(tokio::time::timeout(VERSION_TIMEOUT, ask).await, Ok(Ok(REFUSAL)))
}

fn host_and_port(address: &BrokerAddress) -> (&str, u16) {
    // A URL has brackets around an IPv6 address.
    let host = address.url().host_str().unwrap_or_default().trim_matches(['[', ']']);
    let default_port = if address.uses_tls() { TLS_PORT } else { PLAIN_PORT };
    (host, address.url().port().unwrap_or(default_port))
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
