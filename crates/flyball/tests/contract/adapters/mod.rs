//! One adapter for each connector.

mod amqp;
mod events;
mod file;
mod http;
mod mqtt;
mod nats;
mod program;
mod sql;

pub use amqp::Amqp;
pub use events::Events;
pub use file::File;
pub use http::{Http, post};
pub use mqtt::Mqtt;
pub use nats::Nats;
pub use program::Program;
pub use sql::Sql;
