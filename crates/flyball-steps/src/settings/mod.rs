//! The types that settings are written in.

mod batch_size;
mod duration;
mod expression;
mod limits;
mod list;
mod ordered;
mod pools;
mod schedule;
mod synchronized;
mod template;
mod threading;
mod tree;

pub use batch_size::BatchSize;
pub use duration::Duration;
pub(crate) use expression::{Compiled, Compiler, Expression, variables};
pub use limits::Limits;
pub(crate) use list::ListSetting;
pub(crate) use ordered::Ordered;
pub(crate) use pools::PoolSettings;
pub use pools::Pools;
pub use schedule::Schedule;
pub(crate) use synchronized::Synchronized;
pub use template::environment;
pub(crate) use template::{Insertion, Part, Pattern, Template};
pub(crate) use threading::MODELS;
pub use threading::{ThreadCount, ThreadingSettings};
pub(crate) use tree::{AnyTree, Tree};
