//! NATS JetStream: `read_nats` and `write_nats`.

mod connection;
mod consumer;
mod envelope;
mod fetch;
mod leases;
mod salvage;
mod sink;
mod source;
mod subject;

use flyball_component::Registry;

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<source::ReadNats>();
    registry.add::<sink::WriteNats>();
}
