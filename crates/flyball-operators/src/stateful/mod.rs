//! The verbs that remember something from one message to the next.

pub(crate) mod aggregate;
pub(crate) mod dedupe;
mod held;
pub(crate) mod resequence;
mod seen_keys;
