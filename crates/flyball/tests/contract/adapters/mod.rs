//! One adapter for each connector.

mod amqp;
mod events;
mod file;
mod http;
mod mail;
mod mqtt;
mod nats;
mod program;
mod sql;

pub use amqp::Amqp;
pub use events::Events;
pub use file::File;
pub use http::{Http, post};
pub use mail::Mail;
pub use mqtt::Mqtt;
pub use nats::Nats;
pub use program::Program;
pub use sql::Sql;
