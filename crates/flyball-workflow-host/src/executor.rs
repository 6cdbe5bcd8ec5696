//! The interface to whatever makes the calls of workflows.
//!
//! An executor only makes a call. The host decides when, how many at once and for how long, and stores the result.

use std::pin::Pin;

use flyball_component::{Network, Secrets};
use flyball_engine::MessageError;
use flyball_json::Value;
use flyball_workflow::{Action, Call, Program};

/// The result of a call. Dropping it cancels the call.
pub type CallFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, MessageError>> + Send + 'a>>;

/// Resolves when a detached program has exited. Dropping it leaves the program running.
pub type ProgramExit = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Sends the requests and runs the programs that workflows ask for.
pub trait CallExecutor: Send + Sync {
    /// Makes the client for one task, all of whose calls have the kind of `action`. They are polled on `network`, and
    /// their errors must not repeat `secrets`.
    fn client(&self, action: &Action, secrets: Secrets, network: &Network) -> Box<dyn CallClient>;

    /// Starts a program that nothing waits for, and that may outlive this process.
    fn detach<'a>(&'a self, program: &'a Program, call_id: &'a str) -> CallFuture<'a, ProgramExit>;

    /// How many detached programs may run at once.
    fn max_detached(&self) -> usize;
}

/// What the calls of one task share across all instances, such as connections and tokens.
pub trait CallClient: Send + Sync {
    /// The most calls that tuning may have in flight.
    fn max_in_flight(&self) -> usize;

    /// Makes one attempt.
    fn call<'a>(&'a self, call: &'a Call) -> CallFuture<'a, Value>;
}
