//! `/api/v1/pools` and `/api/v1/locks`.

use std::collections::BTreeMap;
use std::time::Instant;

use axum::Json;
use axum::extract::State;
use flyball_engine::{LockSnapshot, Runtime};
use flyball_pool::monitor::Snapshot;

use super::AppState;

/// Shows each pool as a line of a stats file does.
#[utoipa::path(get, path = "/api/v1/pools", tag = "threads", responses((status = OK, description = "By name", body = BTreeMap<String, Object>)))]
pub(super) async fn list_pools(State(jobs): AppState) -> Json<BTreeMap<String, Snapshot>> {
    Json(jobs.threads.snapshots().into_iter().collect())
}

/// Lists the locks that are held or waited for, as `{name, holder, waiting, waiters}`.
#[utoipa::path(get, path = "/api/v1/locks", tag = "threads", responses((status = OK, description = "By name", body = Vec<Object>)))]
pub(super) async fn list_locks(State(jobs): AppState) -> Json<Vec<LockSnapshot>> {
    Json(jobs.threads.locks().snapshots(Instant::now()))
}
