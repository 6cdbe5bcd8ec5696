//! The messages of one write, which can be checked before a connection is taken.

use std::sync::Arc;

use flyball_json::Object;

use crate::table::{Batch, Layout, Table};

/// The rows of each of some messages. A clone is cheap.
#[derive(Clone)]
pub struct Messages {
    pub(super) rows: Arc<Vec<Vec<Object>>>,
    checked: Option<Arc<Batch>>,
}

impl Messages {
    /// Checks `rows` against what is known of the columns of `table`, so that the database need not wait for that.
    pub fn checked(rows: Arc<Vec<Vec<Object>>>, table: &Table) -> Self {
        let checked = table.latest_layout().and_then(|layout| Batch::plan(table, layout, rows.clone()).ok());
        Self { rows, checked: checked.map(Arc::new) }
    }

    /// The result of that check, if it holds for `layout`.
    pub(super) fn checked_against(&self, layout: &Layout) -> Option<Arc<Batch>> {
        self.checked.clone().filter(|batch| *batch.layout == *layout)
    }
}

impl From<Arc<Vec<Vec<Object>>>> for Messages {
    fn from(rows: Arc<Vec<Vec<Object>>>) -> Self {
        Self { rows, checked: None }
    }
}

impl From<Vec<Vec<Object>>> for Messages {
    fn from(rows: Vec<Vec<Object>>) -> Self {
        Arc::new(rows).into()
    }
}
