//! What the runtime puts around a verb's work, so that no verb has to.

mod after_commit;
mod attempts;
mod loops;
mod once;

pub(crate) use after_commit::defer_until_commit;
pub(crate) use attempts::with_attempts;
pub(crate) use once::with_once;
