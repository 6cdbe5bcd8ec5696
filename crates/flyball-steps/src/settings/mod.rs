//! The types that settings are written in.

mod duration;
mod expression;
mod limits;
mod ordered;
mod pools;
mod template;
mod threading;

pub use duration::Duration;
pub(crate) use expression::{Compiled, Compiler, Expression};
pub use limits::Limits;
pub(crate) use ordered::Ordered;
pub(crate) use template::{Part, Pattern, Template};
pub use pools::Pools;
pub use template::environment;
pub use threading::{ThreadCount, ThreadingSettings};
