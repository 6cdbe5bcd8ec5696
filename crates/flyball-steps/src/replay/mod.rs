//! Sends dead letters through their flow again.

mod letters;
mod sorting;
mod source;

pub use letters::Letters;
pub(crate) use sorting::{Fate, Sorting};
pub(crate) use source::LetterSource;
