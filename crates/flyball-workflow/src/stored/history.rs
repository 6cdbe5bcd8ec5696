//! The column `history.notes`. It is only ever shown, so no instance depends on it.

use serde::{Deserialize, Serialize};

use super::{Json, v1};

/// A task, what has happened to it, and maybe an error. Without one, it is the pair of [`v1`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry<'a>(
    pub usize,
    pub v1::Note,
    #[serde(default, skip_serializing_if = "Option::is_none")] pub Option<Json<'a>>,
);
