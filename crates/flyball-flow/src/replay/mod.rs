//! Sends dead letters through their flow again.

mod index;
mod letters;
mod owner;
mod router;
mod source;

pub use index::LetterIndex;
pub use letters::{DeadLetters, ReplayError};
pub(crate) use owner::{AddOwner, DEFAULT_ID};
pub use owner::{LetterOwner, OwnLetters};
pub(crate) use router::{DeadLetterRouter, Route};
pub(crate) use source::DeadLetterSource;
