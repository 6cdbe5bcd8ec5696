//! `read_nats` and `write_nats`. The other client speaks the protocol itself. Each check has a stream.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::RwLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_test_servers::{Broker, PASSWORD, Protocol, USER};
use serde_json::{Value, json};

use crate::adapter::{Ability, Adapter, Channel, Server, Sink, Source, refuse_with};
use crate::message::Message;
use crate::test_dir::eventually;

pub struct Nats(RwLock<Broker>);

struct Client(BufReader<TcpStream>);

impl Client {
    fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    /// Gives null if nothing listens on `subject`.
    fn request(&mut self, subject: &str, body: &str) -> Value {
        let inbox = self.inbox();
        self.send(&format!("PUB {subject} {inbox} {}\r\n{body}\r\n", body.len()));
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line).unwrap();
            match Vec::from_iter(line.split_whitespace())[..] {
                ["MSG" | "HMSG", .., length] => {
                    let mut answer = vec![0; length.parse::<usize>().unwrap() + 2];
                    self.0.read_exact(&mut answer).unwrap();
                    return serde_json::from_slice(&answer).unwrap_or_default();
                }
                ["PING"] => self.send("PONG\r\n"),
                ["INFO", ..] => {}
                _ => panic!("the server says `{line}`"),
            }
        }
    }

    fn inbox(&self) -> String {
        format!("inbox{}", self.0.get_ref().local_addr().unwrap().port())
    }
}

impl Nats {
    pub fn start() -> Self {
        let mut broker = Broker::new(Protocol::Nats);
        broker.start();
        Self(RwLock::new(broker))
    }

    fn connect(&self) -> Client {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.0.read().unwrap().port())).unwrap();
        let mut client = Client(BufReader::new(socket));
        let login =
            json!({"user": USER, "pass": PASSWORD, "verbose": false, "headers": true, "no_responders": true});
        client.send(&format!("CONNECT {login}\r\nSUB {} 1\r\n", client.inbox()));
        client
    }

    /// Makes the channel's stream, and gives a step.
    fn step(&self, verb: &str, channel: &Channel, subject: &str, more: &str) -> String {
        let name = &channel.sandbox.name;
        let stream = json!({"name": name, "subjects": [format!("{name}.*")]});
        let answer = self.connect().request(&format!("$JS.API.STREAM.CREATE.{name}"), &stream.to_string());
        assert!(answer["config"].is_object(), "{answer}");
        format!("{verb}: {{url: '{}', subject: '{subject}', {more}}}", self.0.read().unwrap().url())
    }
}

fn subject(channel: &Channel) -> String {
    format!("{}.{}", channel.sandbox.name, channel.part)
}

impl Adapter for Nats {
    const VERBS: &[&str] = &["read_nats", "write_nats"];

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

impl Source for Nats {
    fn source(&self, channel: &Channel) -> Vec<String> {
        vec![self.step("read_nats", channel, &subject(channel), "consumer: reader, ack_wait: 3s")]
    }

    fn put(&self, channel: &Channel, messages: &[Message]) {
        let mut client = self.connect();
        for message in messages {
            let answer = client.request(&subject(channel), &message.json());
            assert!(answer["seq"].as_u64() > Some(0), "{answer}");
        }
    }

    fn ack_deadline(&self) -> Option<Duration> {
        Some(Duration::from_secs(3))
    }
}

impl Sink for Nats {
    fn sink(&self, channel: &Channel) -> String {
        self.step("write_nats", channel, &subject(channel), "")
    }

    fn exactly_once_sink(&self, channel: &Channel) -> Option<String> {
        Some(self.step("write_nats", channel, &subject(channel), "id: '${ .n }'"))
    }

    fn refusing_sink(&self, channel: &Channel) -> String {
        let subject = format!("{}.{}", refuse_with("nowhere", &channel.sandbox.name), channel.part);
        self.step("write_nats", channel, &subject, "")
    }

    fn stored(&self, channel: &Channel) -> Vec<Message> {
        let mut client = self.connect();
        let get = format!("$JS.API.STREAM.MSG.GET.{}", channel.sandbox.name);
        let answers = (1..).map(|sequence| client.request(&get, &json!({"seq": sequence}).to_string()));
        let mut messages = Vec::new();
        for answer in answers.take_while(|answer| answer["message"].is_object()) {
            if answer["message"]["subject"] == subject(channel) {
                let body = BASE64_STANDARD.decode(answer["message"]["data"].as_str().unwrap()).unwrap();
                messages.push(Message::parse(&String::from_utf8(body).unwrap()));
            }
        }
        messages
    }
}

impl Server for Nats {
    fn restart(&self) {
        let mut broker = self.0.write().unwrap();
        broker.interrupt();
        broker.start();
        drop(broker);
        eventually(|| self.connect().request("$JS.API.INFO", "")["streams"].as_u64() > Some(0));
    }
}
