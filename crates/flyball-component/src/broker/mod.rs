//! What the connectors of all brokers share: the address, the format of bodies, and the rules for routing keys.
//!
//! A broker's reader is a [`source`](crate::source) and its writer is a [`BatchSink`](crate::sink::BatchSink), so a
//! connector only moves bytes.

mod address;
mod body;
mod publish;

pub use address::{BrokerAddress, Login, Schemes};
pub use body::{BodyError, BodyFormat, BodyFormatError};
pub use publish::{Addressing, Publication, rejected, sink_options};
