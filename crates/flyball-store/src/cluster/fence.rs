//! What keeps a process from working on with leases that have passed to another.
//!
//! The node marks a fence as lost before it gives out its new id. So a transaction that has begun sees the mark.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::database::NODE_LEASE;

/// Leaves time for work that has just begun to end before another process may take over.
const MARGIN: Duration = Duration::from_secs(2);

/// Stands for some revocable leases, which are lost together. Clones are the same fence.
#[derive(Clone)]
pub struct Fence {
    is_lost: Arc<AtomicBool>,
    /// When the node last renewed its own lease.
    renewed: Arc<Mutex<Instant>>,
}

impl Fence {
    pub(super) fn new(renewed: Arc<Mutex<Instant>>) -> Self {
        Self { is_lost: Arc::default(), renewed }
    }

    /// Whether another process has taken one of its leases. That is final.
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(SeqCst)
    }

    /// Whether no other process can have its leases now. It needs no database, so it is right at once after a freeze.
    pub fn is_valid(&self) -> bool {
        let is_renewed = self.renewed.lock().elapsed() + MARGIN < NODE_LEASE;
        is_renewed && !self.is_lost()
    }

    pub(super) fn mark_lost(&self) {
        self.is_lost.store(true, SeqCst);
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.is_lost, &other.is_lost)
    }
}
