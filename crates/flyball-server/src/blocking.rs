//! Takes the work of a request off the thread that serves all connections.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use flyball_component::web::Refusal;

use crate::Jobs;
use crate::refusal::{ApiResult, unavailable};

/// How often a request that is being served looks whether an outage has begun.
const OUTAGE_POLL: Duration = Duration::from_millis(500);

/// Does `work` on a thread that may wait, unless there is an outage of the state.
pub(crate) async fn blocking<T: Send + 'static>(
    jobs: Arc<Jobs>,
    work: impl FnOnce(&Jobs) -> ApiResult<T> + Send + 'static,
) -> ApiResult<T> {
    match jobs.outage() {
        Some(cause) => Err(unavailable(format_args!("{cause}; try again later"))),
        None => blocking_despite_outage(jobs, work).await,
    }
}

/// Does `work` on a thread that may wait. If an outage holds it up, the request is refused and the work goes on.
pub(crate) async fn blocking_despite_outage<T: Send + 'static>(
    jobs: Arc<Jobs>,
    work: impl FnOnce(&Jobs) -> ApiResult<T> + Send + 'static,
) -> ApiResult<T> {
    let shared = jobs.clone();
    let mut task = tokio::task::spawn_blocking(move || work(&shared));
    loop {
        if let Ok(done) = tokio::time::timeout(OUTAGE_POLL, &mut task).await {
            return done.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        }
        if let Some(cause) = jobs.outage() {
            // This stops only a task that still waits for a thread.
            task.abort();
            return Err(unavailable(format_args!(
                "{cause}; the request may yet take effect when it is back"
            )));
        }
    }
}
