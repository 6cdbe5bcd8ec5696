//! The requests of one flow that wait for their answer.
//!
//! A request leaves the table when it is answered, so only its first answer counts.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use axum::response::Response;
use flyball_component::FlowContext;
use parking_lot::Mutex;
use tokio::sync::oneshot;

pub(super) struct PendingRequests {
    clients: Mutex<HashMap<u64, oneshot::Sender<Response>>>,
    next_number: AtomicU64,
    /// Tells the ids of its messages from those of other runs.
    id_prefix: String,
}

impl PendingRequests {
    pub fn of(flow: &FlowContext) -> Arc<Self> {
        flow.shared.get_or_insert_with(|| Self {
            clients: Mutex::default(),
            next_number: AtomicU64::new(0),
            id_prefix: format!("{:016x}-", fastrand::u64(..)),
        })
    }

    /// Adds a request whose answer goes to `client`, and gives its number.
    pub fn add(&self, client: oneshot::Sender<Response>) -> u64 {
        let number = self.next_number.fetch_add(1, Relaxed);
        self.clients.lock().insert(number, client);
        number
    }

    /// The `$meta.id` of the request with this number.
    pub fn message_id(&self, number: u64) -> String {
        format!("{}{number}", self.id_prefix)
    }

    /// The number of the request that a message comes from. After a split, its id goes on with `.` and more.
    pub fn number_in(&self, message_id: &str) -> Option<u64> {
        message_id.strip_prefix(&self.id_prefix)?.split('.').next()?.parse().ok()
    }

    /// Removes a request and gives where its answer goes, unless it has had one.
    pub fn take(&self, number: u64) -> Option<oneshot::Sender<Response>> {
        self.clients.lock().remove(&number)
    }
}
