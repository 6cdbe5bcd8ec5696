//! MQTT 5: `read_mqtt` and `write_mqtt`.

mod connection;
mod envelope;
mod session;
mod sink;
mod source;

use flyball_component::Registry;

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<source::ReadMqtt>();
    registry.add::<sink::WriteMqtt>();
}
