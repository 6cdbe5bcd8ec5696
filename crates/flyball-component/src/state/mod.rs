//! What steps save in checkpoints.
//!
//! A step declares its state while it is built, and gets a [`StateHandle`]. What it puts there before a barrier passes it is
//! committed in one transaction with that of all other steps. Without `--state` nothing is kept.

mod changes;
mod declaration;
mod handle;
mod log_position;
mod publication;
mod run;
mod syncer;

pub use changes::PendingChanges;
pub use declaration::{StateDeclaration, StateKind, identity_settings};
pub use handle::StateHandle;
pub use log_position::{LogIdentity, LogPosition};
pub use publication::Publication;
pub use run::{ActiveRun, RunState};

/// One step's saved values, by key.
pub type Rows = std::collections::BTreeMap<String, flyball_json::Value>;

/// The value to save for one of a step's stored types.
///
/// # Panics
///
/// If that type cannot be written as JSON.
pub fn to_row(stored: &impl serde::Serialize) -> flyball_json::Value {
    let json = serde_json::to_string(stored).expect("a stored type can be written as JSON");
    json.parse().expect("it has just been written as JSON")
}

/// The stored type in a saved value. None if it is damaged.
pub fn from_row<T: serde::de::DeserializeOwned>(row: &flyball_json::Value) -> Option<T> {
    serde_json::from_str(&row.to_string()).ok()
}
