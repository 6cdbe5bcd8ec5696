//! Connecting to an AMQP broker.

use flyball_component::broker::{BrokerAddress, Schemes};
use flyball_component::sink::ConnectionError;
use flyball_component::{BuildContext, Logger};
use flyball_yaml::ConfigError;
use lapin::options::QueueDeclareOptions;
use lapin::{Channel, Connection, ConnectionProperties};

const SCHEMES: Schemes = Schemes { plain: "amqp", tls: "amqps" };

/// The protocol's limit for the name of a queue or an exchange, and for a routing key.
pub(super) const MAX_NAME_BYTES: usize = 255;

pub(super) const REPLY_SUCCESS: u16 = 200;
pub(super) const ACCESS_REFUSED: u16 = 403;
const NOT_FOUND: u16 = 404;
const RESOURCE_LOCKED: u16 = 405;
pub(super) const PRECONDITION_FAILED: u16 = 406;

/// The broker of one step.
pub(super) struct Server {
    pub address: BrokerAddress,
    pub log: Logger,
}

/// A connection and its one channel.
pub(super) struct Session {
    pub connection: Connection,
    pub channel: Channel,
}

impl Server {
    pub fn new(url: Option<&str>, context: &BuildContext<'_>) -> Result<Self, ConfigError> {
        Ok(Self { address: BrokerAddress::from_setting(url, SCHEMES, context)?, log: context.log() })
    }

    /// Also makes `queue` if it is missing.
    pub async fn connect(&self, queue: Option<&str>) -> Result<Session, ConnectionError> {
        let mut url = self.address.url().clone();
        // A lone slash would name a virtual host whose name is empty.
        if url.path() == "/" {
            url.set_path("");
        }
        let properties = ConnectionProperties::default().with_connection_name("flyball".into());
        let connection = Connection::connect(url.as_str(), properties).await.map_err(classify)?;
        let mut channel = connection.create_channel().await.map_err(classify)?;
        if let Some(queue) = queue
            && let Err(error) = look_up(&channel, queue).await
        {
            // The broker closes a channel on which a look-up has failed.
            channel = connection.create_channel().await.map_err(classify)?;
            // One that is exclusive, or that the login may not look at, can still be written to.
            if reply_code(&error) == Some(NOT_FOUND) {
                let durable = QueueDeclareOptions::durable();
                channel.queue_declare(queue.into(), durable, Default::default()).await.map_err(classify)?;
                self.log.info(format_args!("made the queue `{queue}`"));
            }
        }
        Ok(Session { connection, channel })
    }
}

async fn look_up(channel: &Channel, queue: &str) -> lapin::Result<lapin::Queue> {
    let passive = QueueDeclareOptions { passive: true, ..Default::default() };
    channel.queue_declare(queue.into(), passive, Default::default()).await
}

/// The code with which the broker has closed a channel or a connection.
pub(super) fn reply_code(error: &lapin::Error) -> Option<u16> {
    match error.kind() {
        lapin::ErrorKind::ProtocolError(error) => Some(error.get_id()),
        _ => None,
    }
}

pub(super) fn classify(error: lapin::Error) -> ConnectionError {
    let cause = error.to_string();
    if reply_code(&error) == Some(RESOURCE_LOCKED) {
        ConnectionError::Permanent(format!("the queue is exclusive to another connection ({cause})"))
    } else if ["ACCESS", "NOT-ALLOWED", "NOT_ALLOWED", "PRECONDITION"].iter().any(|word| cause.contains(word))
    {
        ConnectionError::Permanent(cause)
    } else {
        ConnectionError::Transient(cause)
    }
}
