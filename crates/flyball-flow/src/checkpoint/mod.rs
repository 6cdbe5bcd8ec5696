//! Checkpoints: what a flow with `--state` saves, so that a rerun goes on where it was.
//!
//! What steps have put into their state handles is collected at a moment when the job stands still, and is committed in
//! one transaction once the files that it speaks of are on the disk.

mod coordinator;
mod inspect;
mod interval;
mod matching;
mod resume;
mod stored;

pub(crate) use coordinator::{Checkpoints, Ending};
pub use inspect::{ForgetError, SavedState, StateFilter, forget_state, list_state};
pub(crate) use resume::{Resumption, RunPlan, resume};
