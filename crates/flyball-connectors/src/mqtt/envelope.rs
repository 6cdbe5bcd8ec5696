//! What `$meta` has of an MQTT message.

use flyball_component::broker::{RandomId, bytes_value, headers_value};
use flyball_component::source::Envelope;
use flyball_json::{Object, Value};
use rumqttc::mqttbytes::v5::{Publish, PublishProperties};

pub(super) struct MqttEnvelope {
    pub publish: Publish,
    /// The protocol has none.
    pub id: RandomId,
}

impl Envelope for MqttEnvelope {
    fn id(&self) -> String {
        self.id.to_string()
    }

    fn add_meta(&self, meta: &mut Object) {
        let Publish { topic, properties, retain, .. } = &self.publish;
        let user_properties = properties.iter().flat_map(|properties| &properties.user_properties);
        let pairs = user_properties.map(|(name, value)| (name.as_str(), value.as_str()));
        meta.insert("subject".into(), (*String::from_utf8_lossy(topic)).into());
        meta.insert("headers".into(), headers_value(pairs));
        meta.insert("properties".into(), Value::Object(properties.iter().flat_map(set_properties).collect()));
        meta.insert("retained".into(), (*retain).into());
    }
}

fn set_properties(properties: &PublishProperties) -> impl Iterator<Item = (&'static str, Value)> {
    let all = [
        ("content_type", properties.content_type.as_deref().map(Value::from)),
        ("response_topic", properties.response_topic.as_deref().map(Value::from)),
        ("correlation_data", properties.correlation_data.as_deref().map(bytes_value)),
        (
            "message_expiry_interval",
            properties.message_expiry_interval.map(|seconds| u64::from(seconds).into()),
        ),
        ("payload_format_indicator", properties.payload_format_indicator.map(|flag| u64::from(flag).into())),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name, value?)))
}
