//! The messages of one write, which can be checked before a connection is taken.

use std::sync::Arc;

use flyball_json::Object;

use crate::Error;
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
        let checked = table.latest_layout().and_then(|layout| plan_batch(table, layout, rows.clone()).ok());
        Self { rows, checked: checked.map(Arc::new) }
    }

    /// Those at these `positions`, which are in order.
    pub(crate) fn select(&self, positions: &[usize]) -> Self {
        if positions.len() == self.rows.len() {
            return self.clone();
        }
        Vec::from_iter(positions.iter().map(|&position| self.rows[position].clone())).into()
    }

    /// The result of that check, if it holds for `layout`.
    pub(super) fn checked_against(&self, layout: &Layout) -> Option<Arc<Batch>> {
        self.checked.clone().filter(|batch| *batch.layout == *layout)
    }
}

/// Checks `rows`, and encodes them too if PostgreSQL can copy them.
pub(super) fn plan_batch(
    table: &Table,
    layout: Arc<Layout>,
    rows: Arc<Vec<Vec<Object>>>,
) -> Result<Batch, Error> {
    // Encoding checks the values. Only if it meets one that is refused do they have to be checked apart.
    #[cfg(feature = "postgres")]
    if layout.can_copy && table.upsert_on.is_empty() {
        let mut batch = Batch::unchecked(table, layout.clone(), rows.clone())?;
        if batch.refused.is_empty()
            && let Some(text) = crate::postgres::copy_text(&batch)
        {
            batch.copy_text = Some(text);
            return Ok(batch);
        }
    }
    Batch::plan(table, layout, rows)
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
