//! Going on with a session that the broker has kept, and that may have been made with other settings.

use futures_util::future::BoxFuture;
use rumqttc::mqttbytes::v5::Publish;
use rumqttc::{PersistedAckMode, PersistedSession, SessionStore, SessionStoreError, SessionStoreKey};
use xxhash_rust::xxh3::xxh3_64;

/// The most that the protocol allows.
const MAX_IDENTIFIER: u64 = (1 << 28) - 1;

/// Tells the library that nothing of ours is in flight, which is so for a client that never publishes. Without a store, it
/// drops every request to subscribe in a session that it has not begun itself.
#[derive(Debug)]
pub(super) struct EmptySession;

type Stored<'a, T> = BoxFuture<'a, Result<T, SessionStoreError>>;

impl SessionStore for EmptySession {
    fn load<'a>(&'a self, key: &'a SessionStoreKey) -> Stored<'a, Option<PersistedSession>> {
        let session = PersistedSession {
            format_version: 1,
            client_id: key.client_id().into(),
            clean_start: false,
            session_expiry_interval: Some(u32::MAX),
            outgoing_inflight_upper_limit: None,
            ack_mode: PersistedAckMode::Manual,
            last_pkid: 0,
            last_puback: 0,
            replay: Vec::new(),
            incoming_qos2: Vec::new(),
        };
        Box::pin(std::future::ready(Ok(Some(session))))
    }

    fn save<'a>(&'a self, _: &'a SessionStoreKey, _: &'a PersistedSession) -> Stored<'a, ()> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn clear<'a>(&'a self, _: &'a SessionStoreKey) -> Stored<'a, ()> {
        Box::pin(std::future::ready(Ok(())))
    }
}

/// Tells the messages of the step's subscription from those of older ones, on one connection.
pub(super) struct Selector {
    topic: String,
    /// The broker marks the subscription's messages with this.
    pub identifier: usize,
    /// Whether a message with that mark has come, and so all later ones were published while the subscription stood.
    has_seen_own: bool,
}

impl Selector {
    pub fn new(topic: &str) -> Self {
        let identifier = (xxh3_64(topic.as_bytes()) % MAX_IDENTIFIER + 1) as usize;
        Self { topic: topic.into(), identifier, has_seen_own: false }
    }

    /// Whether the step's `topic` selects `publish`.
    pub fn matches(&self, publish: &Publish) -> bool {
        let filter = match self.topic.strip_prefix("$share/") {
            Some(shared) => shared.split_once('/').map_or(shared, |(_group, filter)| filter),
            None => &self.topic,
        };
        // Brokers have prefixes of their own, such as `$queue/`, which the messages' topics lack.
        let unprefixed =
            filter.strip_prefix('$').and_then(|rest| rest.split_once('/')).map(|(_, filter)| filter);
        identifiers(publish).contains(&self.identifier)
            || is_match(&publish.topic, filter)
            || unprefixed.is_some_and(|filter| is_match(&publish.topic, filter))
    }

    /// Whether an older subscription has brought `publish`, which the step's own brings too.
    pub fn is_copy(&mut self, publish: &Publish) -> bool {
        let identifiers = identifiers(publish);
        if identifiers.contains(&self.identifier) {
            self.has_seen_own = true;
            return false;
        }
        self.has_seen_own && !identifiers.is_empty()
    }
}

fn identifiers(publish: &Publish) -> &[usize] {
    publish.properties.as_ref().map_or(&[], |properties| &properties.subscription_identifiers)
}

/// The library's own function matches no topic that starts with `$`.
fn is_match(topic: &[u8], filter: &str) -> bool {
    let mut levels = topic.split(|&byte| byte == b'/');
    for wanted in filter.split('/') {
        if wanted == "#" {
            return true;
        }
        if !levels.next().is_some_and(|level| wanted == "+" || wanted.as_bytes() == level) {
            return false;
        }
    }
    levels.next().is_none()
}
