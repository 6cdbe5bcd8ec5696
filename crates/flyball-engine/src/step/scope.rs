//! The interface through which a step runs the steps inside it.
//!
//! Execution implements it, so that the contracts need not know of plans or runners.

use std::pin::Pin;
use std::task::{Context, Poll};

use flyball_json::Value;

use crate::error::MessageError;
use crate::locks::LockClaim;
use crate::message::Batch;

/// The steps inside a step.
pub(crate) trait InnerSteps: Send + Sync {
    /// The threads of the pool that runs them.
    fn threads(&self) -> usize;

    /// See [`CallContext::pool_capacity`](super::CallContext::pool_capacity).
    fn pool_capacity(&self) -> Option<usize>;

    /// Runs them for `input` inside `claim`: on their pool, or `in_caller` on the step's own threads.
    fn run(&self, input: Batch, claim: Option<LockClaim>, in_caller: bool) -> ScopeRun;
}

type ScopeResult = Result<Vec<Value>, MessageError>;

/// One run of the steps inside a step, which gives the results of the last. Dropping it cancels them.
pub struct ScopeRun(Pin<Box<dyn Future<Output = ScopeResult> + Send + Sync>>);

impl ScopeRun {
    pub(crate) fn new(run: impl Future<Output = ScopeResult> + Send + Sync + 'static) -> Self {
        Self(Box::pin(run))
    }
}

impl Future for ScopeRun {
    type Output = ScopeResult;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(context)
    }
}
