//! AMQP 0-9-1, as RabbitMQ speaks it: `read_amqp` and `write_amqp`.

mod connection;
mod envelope;
mod fields;
mod queue;
mod sink;
mod source;

use flyball_component::Registry;

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<source::ReadAmqp>();
    registry.add::<sink::WriteAmqp>();
}
