//! Points at which a test can abort the process. Without the feature `crash-points` they do nothing.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Aborts the process if this is the point that `FLYBALL_CRASH_AT` names, counting from 1.
pub(crate) fn crash_point() {
    static PASSED: AtomicUsize = AtomicUsize::new(0);
    if !cfg!(feature = "crash-points") {
        return;
    }
    let point = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
    if std::env::var("FLYBALL_CRASH_AT").is_ok_and(|chosen| chosen == point.to_string()) {
        std::process::abort();
    }
}
