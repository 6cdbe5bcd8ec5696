//! The types that settings are written in.

mod batch_size;
mod duration;
mod expression;
mod limits;
mod list;
mod ordered;
mod reads;
mod schedule;
mod size;
mod template;
mod tree;

pub use batch_size::BatchSize;
pub use duration::Duration;
pub use expression::{Compiled, Compiler, Expression, environment_variables};
pub use limits::Limits;
pub use list::ListSetting;
pub use ordered::Ordered;
pub use reads::ReadsLog;
pub use schedule::Schedule;
pub use size::Size;
pub use template::{Insertion, Part, Pattern, Template, environment};
pub use tree::{AnyTree, Tree};
