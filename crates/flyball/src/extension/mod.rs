//! Sources, sinks, stateful steps and formats of a program's own.
//!
//! A verb is a type that holds its settings. It derives [`Deserialize`](serde::Deserialize), which gives it Flyball's
//! checks and error messages, and [`JsonSchema`](schemars::JsonSchema), which puts it and its doc comments into the schema and the reference.
//! Fields that are no settings, such as a connection, take `#[serde(skip)]`. Messages are any types that serde can
//! convert to and from JSON. Add the verb to a [`Registry`](crate::Registry).
//!
//! No trait here gets a required item in a later version.

mod convert;
mod error;
mod format;
mod function;
mod sink;
mod source;
mod stateful;

pub use error::{Error, InvalidSetting};
pub use format::Format;
pub(crate) use format::FormatAdapter;
pub(crate) use function::function_verb;
pub(crate) use sink::sink_verb;
pub use sink::{Batch, Sink};
pub(crate) use source::source_verb;
pub use source::{Read, Source};
pub use stateful::StatefulStep;
pub(crate) use stateful::stateful_verb;
