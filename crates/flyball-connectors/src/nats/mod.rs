//! NATS JetStream: `read_nats` and `write_nats`.

mod connection;
mod leases;
mod sink;
mod source;

use flyball_component::Registry;

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<source::ReadNats>();
    registry.add::<sink::WriteNats>();
}
