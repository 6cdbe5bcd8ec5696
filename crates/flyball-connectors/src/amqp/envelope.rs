//! What `$meta` has of an AMQP message.

use flyball_component::broker::RandomId;
use flyball_component::source::Envelope;
use flyball_json::Object;
use lapin::BasicProperties;
use lapin::types::ShortString;

use super::fields;

pub(super) struct AmqpEnvelope {
    pub exchange: ShortString,
    pub routing_key: ShortString,
    pub is_redelivered: bool,
    pub properties: BasicProperties,
    /// For a message with no id of its own.
    pub fallback_id: RandomId,
}

impl Envelope for AmqpEnvelope {
    fn id(&self) -> String {
        match self.properties.message_id() {
            Some(id) if !id.is_empty() => id.to_string(),
            _ => self.fallback_id.to_string(),
        }
    }

    fn add_meta(&self, meta: &mut Object) {
        meta.insert("subject".into(), self.routing_key.as_str().into());
        meta.insert("headers".into(), fields::headers_value(&self.properties));
        meta.insert("properties".into(), fields::properties_value(&self.properties));
        meta.insert("exchange".into(), self.exchange.as_str().into());
        meta.insert("redelivered".into(), self.is_redelivered.into());
    }
}
