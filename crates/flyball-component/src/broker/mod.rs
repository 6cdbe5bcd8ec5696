//! What the connectors of all brokers share: the address, the format of bodies, headers, and the rules for routing keys.
//!
//! A broker's reader is a [`source`](crate::source) and its writer is a [`BatchSink`](crate::sink::BatchSink), so a
//! connector only moves bytes.

mod address;
mod body;
mod headers;
mod publish;

pub use address::{BrokerAddress, Login, Schemes};
pub use body::{BodyError, BodyFormat, BodyFormatError};
pub use headers::{Headers, RandomId, bytes_value, header_pairs, headers_value, value_bytes};
pub use publish::{Addressing, Publication, SILENCE_TIMEOUT, not_taken, rejected, sink_options};
