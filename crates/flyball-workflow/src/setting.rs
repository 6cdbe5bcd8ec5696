//! What a workflow is read with. It is not stored, so a restored workflow sees that of the new process.

use std::sync::Arc;

use flyball_jq::Limits;
use flyball_json::Object;

/// What expressions get from the machine.
#[derive(Clone, Default)]
pub struct ExpressionConfig {
    /// The environment, which also holds the secrets.
    pub environment: Object,
    /// What one expression may use.
    pub limits: Limits,
    /// What `now` reads, if not the system's clock.
    pub clock: Option<ExpressionClock>,
}

/// Gives the time of day.
pub type ExpressionClock = Arc<dyn Fn() -> jiff::Timestamp + Send + Sync>;
