//! The queue that `read_amqp` reads, and its position if it is a stream.
//!
//! The protocol does not tell a queue's type, so that is learnt from the first message.

use flyball_component::Logger;
use lapin::message::Delivery;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Connection, Consumer};
use schemars::JsonSchema;
use serde::Deserialize;

use super::connection::{PRECONDITION_FAILED, REPLY_SUCCESS, reply_code};

/// In a stream: the header with a message's position, and the argument that says where to start.
const STREAM_OFFSET: &str = "x-stream-offset";

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(super) enum Start {
    Earliest,
    Latest,
}

pub(super) struct Queue {
    pub name: String,
    pub start: Option<Start>,
    pub kind: Kind,
    pub log: Logger,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Unknown,
    /// A classic or quorum queue, which gives each message to one reader.
    Shared,
    Stream {
        /// The position after the last message. A new subscription goes on from there.
        next_offset: i64,
    },
}

impl Queue {
    pub fn is_stream(&self) -> bool {
        matches!((self.kind, self.start), (Kind::Stream { .. }, _) | (Kind::Unknown, Some(Start::Earliest)))
    }

    pub async fn consume(&self, channel: &Channel, prefetch: usize) -> lapin::Result<Consumer> {
        let offset = match (self.kind, self.start) {
            (Kind::Stream { next_offset }, _) => Some(AMQPValue::LongLongInt(next_offset)),
            (_, Some(Start::Earliest)) => Some(AMQPValue::LongString("first".into())),
            _ => None,
        };
        self.consume_from(offset, channel, prefetch).await
    }

    /// Must be given each message, in order.
    pub async fn note(&mut self, delivery: &Delivery, connection: &Connection) -> lapin::Result<()> {
        self.kind = match (self.kind, offset_of(delivery)) {
            (Kind::Shared, _) | (_, None) => Kind::Shared,
            // The header may have been copied from a stream into another kind of queue.
            (Kind::Unknown, Some(_)) if !self.takes_offsets(connection).await? => Kind::Shared,
            (Kind::Unknown, Some(offset)) if self.start.is_none() => {
                self.log.warn(format_args!(
                    "`{}` is a stream queue, so what came before this run is not read; set `start` to `earliest` or `latest`",
                    self.name
                ));
                Kind::Stream { next_offset: offset + 1 }
            }
            (_, Some(offset)) => Kind::Stream { next_offset: offset + 1 },
        };
        Ok(())
    }

    async fn takes_offsets(&self, connection: &Connection) -> lapin::Result<bool> {
        // A refusal closes the channel.
        let channel = connection.create_channel().await?;
        match self.consume_from(Some(AMQPValue::LongString("next".into())), &channel, 1).await {
            Ok(_consumer) => channel.close(REPLY_SUCCESS, "done".into()).await.map(|()| true),
            Err(error) if reply_code(&error) == Some(PRECONDITION_FAILED) => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn consume_from(
        &self,
        offset: Option<AMQPValue>,
        channel: &Channel,
        prefetch: usize,
    ) -> lapin::Result<Consumer> {
        let mut arguments = FieldTable::default();
        if let Some(offset) = offset {
            arguments.insert(STREAM_OFFSET.into(), offset);
        }
        channel.basic_qos(prefetch as u16, Default::default()).await?;
        channel.basic_consume(self.name.as_str().into(), "".into(), Default::default(), arguments).await
    }
}

fn offset_of(delivery: &Delivery) -> Option<i64> {
    delivery.properties.headers().as_ref()?.inner().get(STREAM_OFFSET)?.as_long_long_int()
}
