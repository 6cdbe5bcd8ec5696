//! `read_mqtt` and `write_mqtt`, on Mosquitto. The other clients are `mosquitto_pub` and `mosquitto_sub`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::RwLock;

use flyball_test_servers::{Broker, PASSWORD, Protocol, USER};

use crate::adapter::{Ability, Adapter, Channel, Server, Sink, Source, refuse_with};
use crate::flow::Flow;
use crate::message::{Message, to_lines};

const END: &str = "end";

pub struct Mqtt(RwLock<Broker>);

impl Mqtt {
    pub fn start() -> Self {
        let mut broker = Broker::new(Protocol::Mqtt).with_settings("max_packet_size 1048576");
        broker.start();
        Self(RwLock::new(broker))
    }

    fn url(&self) -> String {
        self.0.read().unwrap().url()
    }

    fn client(&self, program: &str, channel: &Channel) -> Command {
        let port = self.0.read().unwrap().port().to_string();
        let mut command = Command::new(program);
        command.args([
            "-h",
            "127.0.0.1",
            "-p",
            &port,
            "-u",
            USER,
            "-P",
            PASSWORD,
            "-q",
            "1",
            "-t",
            &channel.name(),
        ]);
        // It would read options from a file there.
        command.env("XDG_CONFIG_HOME", channel.sandbox.dir.path("none"));
        command
    }

    /// A client whose session keeps what is published while it is away.
    fn observer(&self, channel: &Channel) -> Command {
        let mut command = self.client("mosquitto_sub", channel);
        command.args(["--disable-clean-session", "--id", &channel.name(), "-W", "120"]);
        command
    }

    fn publish(&self, channel: &Channel, lines: &str) {
        let mut client =
            self.client("mosquitto_pub", channel).arg("-l").stdin(Stdio::piped()).spawn().unwrap();
        client.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
        assert!(client.wait().unwrap().success());
    }

    fn writer(&self, channel: &Channel, topic: &str) -> String {
        assert!(self.observer(channel).arg("-E").status().unwrap().success());
        format!("write_mqtt: {{url: '{}', topic: '{topic}'}}", self.url())
    }
}

impl Adapter for Mqtt {
    const VERBS: &[&str] = &["read_mqtt", "write_mqtt"];

    fn as_source(&self) -> Ability<'_, dyn Source> {
        Ok(self)
    }

    fn as_sink(&self) -> Ability<'_, dyn Sink> {
        Ok(self)
    }

    fn as_server(&self) -> Ability<'_, dyn Server> {
        Ok(self)
    }
}

impl Source for Mqtt {
    fn source(&self, channel: &Channel) -> Vec<String> {
        let session = &channel.sandbox.name;
        vec![format!("read_mqtt: {{url: '{}', topic: {}, client_id: {session}}}", self.url(), channel.name())]
    }

    fn await_subscription(&self, reader: &mut Flow) {
        reader.until("it has subscribed", |reader| reader.log().contains("subscribed"));
    }

    fn put(&self, channel: &Channel, messages: &[Message]) {
        self.publish(channel, &to_lines(messages));
    }
}

impl Sink for Mqtt {
    fn sink(&self, channel: &Channel) -> String {
        self.writer(channel, &channel.name())
    }

    fn refusing_sink(&self, channel: &Channel) -> String {
        self.writer(channel, &refuse_with("$SYS", &channel.name()))
    }

    fn stored(&self, channel: &Channel) -> Vec<Message> {
        self.publish(channel, &format!("{END}\n"));
        let mut observer = self.observer(channel).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(observer.stdout.take().unwrap()).lines().map(Result::unwrap);
        let bodies = Vec::from_iter(lines.take_while(|line| line != END));
        observer.kill().unwrap();
        observer.wait().unwrap();
        bodies.iter().map(|body| Message::parse(body)).collect()
    }
}

impl Server for Mqtt {
    fn restart(&self) {
        let mut broker = self.0.write().unwrap();
        broker.interrupt();
        broker.start();
    }
}
