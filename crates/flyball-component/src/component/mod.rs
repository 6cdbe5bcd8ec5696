//! Verbs, the registry that lists them, and what they are built from.

mod context;
mod formats;
mod registry;

use std::time::Duration;

use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::built::{Built, Grouping};
use crate::state::Rows;
pub use context::{BuildContext, FlowContext, InnerParams, InnerSteps, Loader, Nesting, Policy};
pub use formats::FormatName;
pub use registry::{Registry, Verb, schema_of};

/// A verb. The type is its settings, and its doc comments are its page in the reference.
pub trait Component: DeserializeOwned + JsonSchema {
    /// What a flow calls it.
    const NAME: &'static str;

    /// Where it stands in a flow.
    const ROLE: Role = Role::Operator;

    /// What it does to the parts of a split message.
    const GROUPING: Grouping = Grouping::Keep;

    /// The step's `timeout` if it gives none.
    const DEFAULT_TIMEOUT: Option<Duration> = None;

    /// Checks the settings and makes the step. It must touch nothing outside the process, because `check` calls it too.
    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError>;

    /// The type of the error that it gives with this `status`, so that a stub in a test can give the same.
    fn error_type(_status: u16) -> &'static str {
        "http"
    }

    /// How many keys or messages its saved `rows` hold, for `flyball state list`.
    fn count_entries(rows: &Rows) -> usize {
        rows.len()
    }

    /// Removes what its saved `rows` hold about `key`, for `flyball state forget --key`, and says whether there was
    /// anything. None if its state has no keys.
    fn forget_key(_rows: &mut Rows, _key: &Value) -> Option<bool> {
        None
    }
}

/// Where a verb stands in a flow. This is known even if its settings are wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It brings messages in.
    Source,
    /// It works on messages.
    Operator,
    /// It writes messages out, and passes them on unchanged.
    Sink,
}
