//! Keeping a panic in the caller's code from reaching the pool's.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) type Panic = Box<dyn Any + Send>;

/// Whoever receives the panic decides what state to trust, as with a thread's.
pub(crate) fn catch<T>(code: impl FnOnce() -> T) -> Result<T, Panic> {
    catch_unwind(AssertUnwindSafe(code))
}

/// Runs `code` and discards its panic, which the panic hook has reported.
pub(crate) fn contain(code: impl FnOnce()) {
    if let Err(panic) = catch(code) {
        // Dropping the payload can panic too.
        std::mem::forget(catch(|| drop(panic)));
    }
}

pub(crate) fn message(panic: &Panic) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("(not a string)")
}
