//! The Open Workflow Specification's DSL 1.0, and an interpreter for it that owns no thread, clock or I/O.
//!
//! A [`Library`] is a workflow file and all that it refers to. An [`Instance`] is plain data, which
//! [`Instance::advance`] moves on for one turn. Its owner stores it, and only then makes the calls that it awaits.
//!
//! | Module | Job |
//! |---|---|
//! | `definition` | What a workflow is once it has been read |
//! | `read` | Reads one, with a position for every error |
//! | `instance` | Runs one |
//! | `stored` | The JSON that instances, their history and libraries have in the store |
//! | `event`, `interest`, `matching` | CloudEvents, the keys that they are found by, and the filters that they fit |
//! | `convoy` | The events that together start one |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

mod call;
mod convoy;
mod definition;
mod duration;
mod event;
mod expression;
mod files;
mod history;
mod instance;
mod interest;
mod library;
mod matching;
mod outline;
mod problem;
mod read;
#[cfg_attr(not(feature = "json-schema"), path = "no_schema.rs")]
mod schema;
mod setting;
mod stored;

pub use call::{Action, Call, Exchange, HttpOutput, OpenApiDocument, Program, ProgramOutput, encode_for_url};
pub use convoy::EventLookup;
pub use definition::{Schedule, Trigger, Workflow};
pub use event::Event;
pub use history::HistoryEntry;
pub use instance::{Awaited, Child, Instance, NewEvents, Note, ReceivedEvent, RestoreError, Saved, World};
pub use interest::{Indexer, Interest, Shape};
pub use library::{Library, is_workflow};
pub use problem::Problem;
pub use schema::Schema;
pub use setting::{ExpressionClock, ExpressionConfig};

/// Microseconds since 1970.
pub type Time = i64;

/// A time in RFC 3339.
pub fn format_time(time: Time) -> String {
    format!("{:.3}", jiff::Timestamp::from_microsecond(time).unwrap_or_default())
}
