//! Mail over SMTP: the verb `send_mail`, and the client that a server's alerts use too.

mod attachment;
mod client;
mod compose;
mod send_mail;

pub use client::MailClient;
pub use compose::Heading;
use flyball_component::Registry;

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<send_mail::SendMail>();
}
