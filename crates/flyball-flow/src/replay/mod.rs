//! Sends dead letters through their flow again.

mod letters;
mod router;
mod source;

pub use letters::{DeadLetters, ReplayError};
pub(crate) use router::{DeadLetterRouter, Route};
pub(crate) use source::DeadLetterSource;
