//! `read_amqp` and `write_amqp`, on RabbitMQ. The other client is the library by itself.

use std::sync::RwLock;

use flyball_test_servers::{Broker, Protocol};
use lapin::options::{BasicGetOptions, QueueDeclareOptions};
use lapin::{BasicProperties, Connection};

use crate::adapter::{Ability, Adapter, Channel, Server, Sink, Source, refuse_with};
use crate::message::Message;

const PERSISTENT: u8 = 2;

pub struct Amqp(RwLock<Broker>);

impl Amqp {
    pub fn start() -> Self {
        let mut broker = Broker::new(Protocol::Amqp).with_settings("max_message_size = 1048576");
        broker.start();
        Self(RwLock::new(broker))
    }

    fn url(&self) -> String {
        self.0.read().unwrap().url()
    }

    /// Makes the channel's queue, and does `work` on a connection of its own.
    fn with_queue<T>(
        &self,
        channel: &Channel,
        work: impl AsyncFnOnce(&lapin::Channel) -> lapin::Result<T>,
    ) -> T {
        let session = async {
            let connection = Connection::connect(&self.url(), Default::default()).await?;
            let client = connection.create_channel().await?;
            client
                .queue_declare(channel.name().into(), QueueDeclareOptions::durable(), Default::default())
                .await?;
            let result = work(&client).await;
            connection.close(200, "done".into()).await?;
            result
        };
        tokio::runtime::Runtime::new().unwrap().block_on(session).unwrap()
    }

    fn step(&self, verb: &str, channel: &Channel, setting: &str) -> String {
        self.with_queue(channel, async |_| Ok(()));
        format!("{verb}: {{url: '{}', {setting}}}", self.url())
    }
}

impl Adapter for Amqp {
    const VERBS: &[&str] = &["read_amqp", "write_amqp"];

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

impl Source for Amqp {
    fn source(&self, channel: &Channel) -> Vec<String> {
        vec![self.step("read_amqp", channel, &format!("queue: {}", channel.name()))]
    }

    fn put(&self, channel: &Channel, messages: &[Message]) {
        self.with_queue(channel, async |client| {
            client.confirm_select(Default::default()).await?;
            let mut confirmations = Vec::new();
            for message in messages {
                let properties = BasicProperties::default().with_delivery_mode(PERSISTENT);
                let body = message.json().into_bytes();
                let queue = channel.name().into();
                confirmations.push(
                    client.basic_publish("".into(), queue, Default::default(), &body, properties).await?,
                );
            }
            for confirmation in confirmations {
                assert!(confirmation.await?.is_ack());
            }
            Ok(())
        });
    }
}

impl Sink for Amqp {
    fn sink(&self, channel: &Channel) -> String {
        self.step("write_amqp", channel, &format!("routing_key: {}", channel.name()))
    }

    fn refusing_sink(&self, channel: &Channel) -> String {
        self.step(
            "write_amqp",
            channel,
            &format!("routing_key: '{}'", refuse_with("nowhere", &channel.name())),
        )
    }

    fn stored(&self, channel: &Channel) -> Vec<Message> {
        self.with_queue(channel, async |client| {
            let mut messages = Vec::new();
            while let Some(got) =
                client.basic_get(channel.name().into(), BasicGetOptions { no_ack: true }).await?
            {
                messages.push(Message::parse(str::from_utf8(&got.delivery.data).unwrap()));
            }
            Ok(messages)
        })
    }
}

impl Server for Amqp {
    fn save_channels(&self) {
        self.0.read().unwrap().save_definitions();
    }

    fn restart(&self) {
        let mut broker = self.0.write().unwrap();
        broker.interrupt();
        broker.start();
    }
}
