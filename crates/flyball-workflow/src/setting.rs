//! What a workflow is read with. It is not stored, so a restored workflow sees that of the new process.

use flyball_jq::Limits;
use flyball_json::Object;

/// What expressions get from the machine.
#[derive(Clone, Default)]
pub struct ExpressionConfig {
    /// The environment, which also holds the secrets.
    pub environment: Object,
    /// What one expression may use.
    pub limits: Limits,
}
