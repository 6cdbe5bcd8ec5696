//! What a verb is written against.
//!
//! A verb is a [`Component`]: a settings type that builds a step from a read-only [`BuildContext`], and declares its
//! [`Capabilities`]. The rest of Flyball knows a verb only by its entry in a [`Registry`] and by what it has declared.
//!
//! | To write | Use |
//! |---|---|
//! | A source that is pushed its messages | [`source`] |
//! | A sink | [`sink`] |
//! | A step that remembers | [`stateful`] |
//! | Anything else | The traits of `flyball-engine` |
//!
//! This crate is a part of the `flyball` program, not an interface for other programs.

pub mod broker;
pub mod buffer;
mod built;
pub mod clock;
mod component;
mod destination;
mod flow_info;
mod log;
pub mod meta;
mod network;
pub mod paths;
mod progress;
pub mod retry;
pub mod scope;
mod secrets;
mod services;
pub mod settings;
pub mod sink;
pub mod source;
pub mod state;
pub mod stateful;
#[cfg(feature = "tls")]
pub mod tls;
pub mod variables;
#[cfg(feature = "web")]
pub mod web;

pub use built::{
    Built, Capabilities, CommitKind, FlowResource, Grouping, InputVersions, PositionKind, SideOutput,
    SourceEnd,
};
pub use component::{
    BuildContext, Component, FlowContext, FormatName, InnerParams, InnerSteps, Loader, Nesting, Policy,
    Registry, Role, Verb, schema_of,
};
pub use destination::{Destination, too_large, unwritable};
pub use flow_info::{FailedRequests, FlowFacts, FlowInfo, StepOutage, TaskProgress};
pub use log::{LOG_TARGET, Level, LogLine, Logger, one_line};
pub use network::{Network, Spawned};
pub use progress::{Gauge, Progress};
pub use secrets::Secrets;
pub use services::{Services, SharedObjects};
