//! New instances.

use std::collections::HashMap;

use super::array::{of_numbers, of_texts};
use super::{InstanceInfo, InstanceRow, Status, Subscriptions, WorkflowTransaction};
use crate::Error;
use crate::database::{Param, as_stored, params};

/// SQLite would use the number of a deleted instance again, though events still name that.
const CREATE_ONE: &str = "
    INSERT INTO instances (id, workflow, root, parent, channel, definition, file, status, turns, started, updated, keys, number)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 'running', 0, ?8, ?8, '', 1 + max(
        coalesce((SELECT max(number) FROM instances), 0),
        coalesce((SELECT event FROM readers WHERE name = 'retention instances'), 0)))
    ON CONFLICT DO NOTHING";
const CREATE_ALL: &str = "
    INSERT INTO instances (id, workflow, root, parent, channel, definition, file, status, turns, started, updated, keys)
    SELECT id, workflow, root, parent, channel, definition, file, 'running', 0, ?8, ?8, ''
    FROM unnest(?1::text[], ?2::text[], ?3::bigint[], ?4::bigint[], ?5::text[], ?6::bigint[], ?7::text[])
        WITH ORDINALITY AS new (id, workflow, root, parent, channel, definition, file, place)
    ORDER BY place
    ON CONFLICT DO NOTHING RETURNING id, workflow, number";

impl WorkflowTransaction<'_> {
    /// Adds an instance that has yet to be [updated](Self::update), unless its workflow has one with that id.
    pub fn create(&self, fixed: InstanceInfo, now: i64) -> Result<Option<InstanceRow>, Error> {
        Ok(self.create_all(vec![fixed], now)?.pop().flatten())
    }

    /// Like [`Self::create`] for each in turn.
    pub fn create_all(&self, all: Vec<InstanceInfo>, now: i64) -> Result<Vec<Option<InstanceRow>>, Error> {
        let numbers = if self.is_batched() {
            self.insert_together(&all, now)?
        } else {
            all.iter().map(|fixed| self.insert_alone(fixed, now)).collect::<Result<_, _>>()?
        };
        Ok(all.into_iter().zip(numbers).map(|(fixed, number)| Some(new_row(number?, fixed, now))).collect())
    }

    fn insert_alone(&self, fixed: &InstanceInfo, now: i64) -> Result<Option<i64>, Error> {
        let InstanceInfo { id, workflow, root, parent, channel, definition, file } = fixed;
        self.insert(
            CREATE_ONE,
            params![&**id, &**workflow, *root, *parent, channel.as_deref(), *definition, &**file, now],
        )
    }

    fn insert_together(&self, all: &[InstanceInfo], now: i64) -> Result<Vec<Option<i64>>, Error> {
        let columns = [
            of_texts(all.iter().map(|fixed| fixed.id.as_str())),
            of_texts(all.iter().map(|fixed| fixed.workflow.as_str())),
            of_numbers(all.iter().map(|fixed| fixed.root)),
            of_numbers(all.iter().map(|fixed| fixed.parent)),
            of_texts(all.iter().map(|fixed| fixed.channel.as_deref())),
            of_numbers(all.iter().map(|fixed| fixed.definition)),
            of_texts(all.iter().map(|fixed| fixed.file.as_str())),
        ];
        let mut params = Vec::from_iter(columns.iter().map(|column| Param::from(column.as_str())));
        params.push(now.into());
        // No pending write changes an id, so none has to be sent first.
        let created =
            self.database().rows(CREATE_ALL, &params, |row| ((row.text(), row.text()), row.number()))?;
        if !created.is_empty() {
            self.has_changes.set(true);
        }
        // Of two with one id, the first takes the number.
        let mut numbers: HashMap<_, _> = created.into_iter().collect();
        let name = |fixed: &InstanceInfo| (as_stored(&fixed.id), as_stored(&fixed.workflow));
        Ok(all.iter().map(|fixed| numbers.remove(&name(fixed))).collect())
    }
}

fn new_row(number: i64, fixed: InstanceInfo, now: i64) -> InstanceRow {
    InstanceRow {
        number,
        fixed,
        status: Status::Running,
        turns: 0,
        due: None,
        node: None,
        started: now,
        updated: now,
        keys: Subscriptions::Listed(Vec::new()),
        outcome: None,
        state: None,
    }
}
