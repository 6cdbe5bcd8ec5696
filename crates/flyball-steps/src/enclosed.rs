use std::sync::Arc;

use flyball_engine::Origin;
use flyball_json::Object;

use crate::sql::OpenTransaction;

/// What the scopes around a message have set up for it.
#[derive(Clone, Default)]
pub(crate) struct Enclosed {
    pub params: Object,
    pub transaction: Option<Arc<OpenTransaction>>,
}

impl Enclosed {
    pub fn around(origin: &dyn Origin) -> Option<&Self> {
        origin.scope_data()?.downcast_ref()
    }
}
