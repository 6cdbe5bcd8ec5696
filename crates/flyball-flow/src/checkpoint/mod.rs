//! Checkpoints: what a flow with `--state` saves, so that a rerun goes on where it was.
//!
//! What steps have put into their state handles before a barrier has passed them is committed in one transaction,
//! once the files that it speaks of are on the disk.

mod coordinator;
mod handover;
mod inspect;
mod matching;
mod resume;
mod schedule;
mod stored;

pub(crate) use coordinator::{Checkpoints, Ending, LetterCounts};
pub use inspect::{ForgetError, SavedState, StateFilter, clear_run, forget_state, list_state};
pub(crate) use resume::{DEAD_LETTER, Resumption, RunPlan, resume};
