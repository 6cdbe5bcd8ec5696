//! Brokers, and HTTP requests that come in. Each protocol only moves bytes: `inbox` and `outbox` see to flow control,
//! acknowledgements and reconnecting.

pub(crate) mod amqp;
mod broker;
pub(crate) mod http;
mod inbox;
pub(crate) mod mqtt;
pub(crate) mod nats;
mod outbox;
mod reconnect;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use broker::Broker;
pub(crate) use inbox::source;
pub(crate) use outbox::{Addressing, sink};

/// What the sources of one flow share with its other steps.
#[derive(Default)]
pub(crate) struct Traffic {
    has_waits: AtomicBool,
    urgings: AtomicU64,
    pub requests: http::Requests,
}

/// How a message is written in a body.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum BodyFormat {
    #[default]
    Json,
    Text,
}

impl Traffic {
    pub fn set_has_waits(&self, has_waits: bool) {
        self.has_waits.store(has_waits, Relaxed);
    }

    /// Has the steps that hold messages release them all, because a broker sends no more until some are done.
    fn urge(&self) {
        self.urgings.fetch_add(1, Relaxed);
    }

    pub fn urgings(&self) -> u64 {
        self.urgings.load(Relaxed)
    }
}
