//! `send_mail`. A channel is a recipient, and a message is the body of a mail.

use std::sync::Mutex;

use flyball_test_servers::MailServer;

use crate::adapter::{Ability, Adapter, Channel, Server, Sink, Source, refuse_with};
use crate::message::Message;
use crate::test_dir::json_lines;

pub struct Mail(Mutex<MailServer>);

impl Mail {
    pub fn start() -> Self {
        Self(Mutex::new(MailServer::running()))
    }

    fn step(&self, user: &str) -> String {
        format!(
            "send_mail: {{to: '{user}@example.com', from: flow@example.com, url: '{}'}}",
            self.0.lock().unwrap().url()
        )
    }
}

impl Adapter for Mail {
    const VERBS: &[&str] = &["send_mail"];

    fn as_source(&self) -> Ability<'_, dyn Source> {
        Err("it is no source")
    }

    fn as_sink(&self) -> Ability<'_, dyn Sink> {
        Ok(self)
    }

    fn as_server(&self) -> Ability<'_, dyn Server> {
        Err("the check needs a source too; the tests of the command restart a mail server")
    }
}

impl Sink for Mail {
    fn sink(&self, channel: &Channel) -> String {
        self.step(&format!("to_{}", channel.name()))
    }

    fn refusing_sink(&self, channel: &Channel) -> String {
        self.step(&refuse_with("refuse", &format!("to_{}", channel.name())))
    }

    fn stored(&self, channel: &Channel) -> Vec<Message> {
        let recipient = format!("to_{}@example.com", channel.name());
        let mails = json_lines(&self.0.lock().unwrap().mails());
        let own = mails.iter().filter(|mail| mail["to"][0] == *recipient);
        own.map(|mail| Message::parse(mail["body"].as_str().unwrap())).collect()
    }
}
