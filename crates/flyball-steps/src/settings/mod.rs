//! The types that settings are written in.

mod duration;
mod expression;
mod limits;
mod ordered;
mod pools;
mod template;
mod threading;
mod tree;

pub use duration::Duration;
pub(crate) use expression::{Compiled, Compiler, Expression};
pub use limits::Limits;
pub(crate) use ordered::Ordered;
pub use pools::Pools;
pub use template::environment;
pub(crate) use template::{Insertion, Part, Pattern, Template, as_text};
pub use threading::{ThreadCount, ThreadingSettings};
pub(crate) use tree::{AnyTree, Tree};
