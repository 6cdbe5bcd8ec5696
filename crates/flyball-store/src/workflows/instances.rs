//! Instances, their definitions and their history.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_128;

use super::{WorkflowTransaction, array};
use crate::Error;
use crate::database::{Param, Row, params};

const MAX_HISTORY_TURNS: i64 = 1000;
/// The column `keys` of an instance that is updated incrementally.
const INCREMENTAL: &str = "*";

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT number, id, workflow, root, parent, channel, definition, file, status, turns, due, node, started, \
             updated, keys, outcome, state FROM instances ",
            $rest
        )
    };
}

/// The number of an outermost instance, which stands for it and all that it has started.
pub type RootId = i64;

/// Which instances a process runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstanceSet {
    /// All of the workflow with this name.
    Workflow(String),
    /// One, with those that it starts.
    RootId(RootId),
}

/// The phases of the specification that an instance can be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the specification's")]
pub enum Status {
    Running,
    Waiting,
    Completed,
    Faulted,
    Cancelled,
}

/// What never changes about an instance.
#[derive(Clone)]
#[allow(missing_docs, reason = "the table explains its columns")]
pub struct InstanceInfo {
    pub id: String,
    pub workflow: String,
    pub root: Option<RootId>,
    pub parent: Option<i64>,
    pub channel: Option<String>,
    pub definition: i64,
    pub file: String,
}

/// An instance's row.
#[allow(missing_docs, reason = "the table explains its columns")]
pub struct InstanceRow {
    pub number: i64,
    pub fixed: InstanceInfo,
    pub status: Status,
    pub turns: i64,
    pub due: Option<i64>,
    pub node: Option<i64>,
    pub started: i64,
    pub updated: i64,
    pub keys: Subscriptions,
    pub outcome: Option<String>,
    pub state: Option<String>,
}

/// The keys that wake an instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subscriptions {
    /// Exactly these.
    Listed(Vec<i64>),
    /// Those that it had at its last whole [update](WorkflowTransaction::update), and all that have been added since.
    Incremental,
}

impl Subscriptions {
    fn parse(column: &str) -> Self {
        if column == INCREMENTAL {
            return Self::Incremental;
        }
        Self::Listed(column.split(' ').filter_map(|key| key.parse().ok()).collect())
    }

    fn to_column(&self) -> String {
        match self {
            Self::Listed(keys) => keys.iter().map(i64::to_string).collect::<Vec<_>>().join(" "),
            Self::Incremental => INCREMENTAL.into(),
        }
    }
}

impl Status {
    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Completed => "completed",
            Self::Faulted => "faulted",
            Self::Cancelled => "cancelled",
        }
    }

    fn from_name(name: &str) -> Self {
        let others = [Self::Running, Self::Waiting, Self::Completed, Self::Cancelled];
        others.into_iter().find(|status| status.name() == name).unwrap_or(Self::Faulted)
    }

    /// Whether it can still get turns.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}

impl InstanceRow {
    fn read(row: &mut Row<'_>) -> Self {
        Self {
            number: row.number(),
            fixed: InstanceInfo {
                id: row.text(),
                workflow: row.text(),
                root: row.optional_number(),
                parent: row.optional_number(),
                channel: row.optional_text(),
                definition: row.number(),
                file: row.text(),
            },
            status: Status::from_name(&row.text()),
            turns: row.number(),
            due: row.optional_number(),
            node: row.optional_number(),
            started: row.number(),
            updated: row.number(),
            keys: Subscriptions::parse(&row.text()),
            outcome: row.optional_text(),
            state: row.optional_text(),
        }
    }

    /// The outermost instance around it, or itself.
    pub fn family(&self) -> RootId {
        self.fixed.root.unwrap_or(self.number)
    }
}

impl InstanceSet {
    /// Whether it has the instances of this family, which is one of `workflow`.
    pub fn has(&self, workflow: &str, family: RootId) -> bool {
        match self {
            Self::Workflow(name) => name == workflow,
            Self::RootId(own) => *own == family,
        }
    }

    /// `sql` with a condition in place of `SHARE`, and the value that this needs as `?1`.
    fn restrict(&self, sql: &str) -> (String, Param<'_>) {
        let (condition, param) = match self {
            Self::Workflow(name) => ("workflow = ?1", name.as_str().into()),
            Self::RootId(family) => ("(number = ?1 OR (root = ?1 AND outcome IS NULL))", (*family).into()),
        };
        (sql.replace("SHARE", condition), param)
    }

    /// Like [`Self::restrict`], for the first rows of `select` as `limit` says. With `OR`, all would be read.
    fn first_of(&self, select: &str, limit: &str) -> (String, Param<'_>) {
        let Self::RootId(family) = self else { return self.restrict(&format!("{select} {limit}")) };
        let root = select.replace("SHARE", "number = ?1");
        let others = select.replace("SHARE", "root = ?1 AND outcome IS NULL");
        (format!("{root} UNION ALL {others} {limit}"), (*family).into())
    }
}

impl WorkflowTransaction<'_> {
    /// The number of the definition with these files, which is stored if it is new.
    pub fn define(&self, files: &str) -> Result<i64, Error> {
        let hash = format!("{:032x}", xxh3_128(files.as_bytes()));
        if let Some(&number) = self.definitions.borrow().get(&hash) {
            return Ok(number);
        }
        self.execute(
            "INSERT INTO definitions (hash, files) VALUES (?1, ?2) ON CONFLICT DO NOTHING",
            params![&*hash, files],
        )?;
        let sql = "SELECT number FROM definitions WHERE hash = ?1";
        let number = self.number(sql, params![&*hash])?.unwrap_or_default();
        self.definitions.borrow_mut().insert(hash, number);
        Ok(number)
    }

    /// The reverse of [`Self::define`].
    pub fn definition(&self, number: i64) -> Result<String, Error> {
        let mut rows =
            self.rows("SELECT files FROM definitions WHERE number = ?1", params![number], |row| row.text())?;
        Ok(rows.pop().unwrap_or_default())
    }

    /// Stores all that can change, and has the instance woken by exactly these `keys`.
    pub fn update(&self, record: &mut InstanceRow, keys: Vec<i64>, now: i64) -> Result<(), Error> {
        let number = record.number;
        let old_keys = match &record.keys {
            Subscriptions::Listed(keys) => BTreeSet::from_iter(keys.iter().copied()),
            Subscriptions::Incremental => self.end_incremental(number)?,
        };
        let new_keys = BTreeSet::from_iter(keys.iter().copied());
        for &key in old_keys.difference(&new_keys) {
            self.unsubscribe(key, number)?;
        }
        for &key in new_keys.difference(&old_keys) {
            self.subscribe(key, number)?;
        }
        record.keys = Subscriptions::Listed(keys);
        self.write_row(record, now)
    }

    /// Like [`Self::update`], but has the instance woken by `added_keys` as well as by those that it had, which
    /// it does not look at. Its children are noted as they [end](Self::note_ended_child).
    pub fn update_incrementally(
        &self,
        record: &mut InstanceRow,
        added_keys: &[i64],
        now: i64,
    ) -> Result<(), Error> {
        let number = record.number;
        let listed = match &record.keys {
            Subscriptions::Listed(keys) => keys.as_slice(),
            Subscriptions::Incremental => &[],
        };
        for &key in listed.iter().chain(added_keys) {
            let sql = "INSERT INTO instance_keys VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            if self.execute(sql, params![number, key])? > 0 {
                self.subscribe(key, number)?;
            }
        }
        record.keys = Subscriptions::Incremental;
        self.write_row(record, now)
    }

    /// Removes what is kept for an instance that is updated incrementally, and gives its keys.
    fn end_incremental(&self, number: i64) -> Result<BTreeSet<i64>, Error> {
        let keys =
            self.rows("SELECT key FROM instance_keys WHERE instance = ?1", params![number], |row| {
                row.number()
            })?;
        self.execute("DELETE FROM instance_keys WHERE instance = ?1", params![number])?;
        self.execute("DELETE FROM ended_children WHERE instance = ?1", params![number])?;
        Ok(BTreeSet::from_iter(keys))
    }

    fn unsubscribe(&self, key: i64, number: i64) -> Result<(), Error> {
        if self.is_batched() {
            return self.hold_back(|pending| pending.set_subscription(key, number, false));
        }
        self.execute("DELETE FROM subscriptions WHERE key = ?1 AND instance = ?2", params![key, number])
            .map(drop)
    }

    fn subscribe(&self, key: i64, number: i64) -> Result<(), Error> {
        if self.is_batched() {
            return self.hold_back(|pending| pending.set_subscription(key, number, true));
        }
        self.execute("INSERT INTO subscriptions VALUES (?1, ?2) ON CONFLICT DO NOTHING", params![key, number])
            .map(drop)
    }

    fn write_row(&self, record: &mut InstanceRow, now: i64) -> Result<(), Error> {
        let number = record.number;
        let listed = record.keys.to_column();
        record.turns += 1;
        record.updated = now;
        if self.is_batched() {
            self.rows_ahead.borrow_mut().remove(&number);
            return self.hold_back(|pending| pending.write_row(record, listed));
        }
        let InstanceRow { status, turns, due, node, outcome, state, .. } = &*record;
        self.execute(
            "UPDATE instances SET status = ?2, turns = ?3, due = ?4, node = ?5, updated = ?6, keys = ?7, outcome = ?8, state = ?9
             WHERE number = ?1",
            params![number, status.name(), *turns, *due, *node, now, &*listed, outcome.as_deref(), state.as_deref()],
        )?;
        if state.is_none() {
            self.execute("DELETE FROM parts WHERE instance = ?1", params![number])?;
            self.execute("DELETE FROM takings WHERE instance = ?1", params![number])?;
        }
        Ok(())
    }

    /// Says which instances will be [asked for](Self::instance) next, so that they can be read together.
    pub fn read_ahead(&self, numbers: &[i64]) -> Result<(), Error> {
        if !self.is_batched() || numbers.len() < 2 {
            return Ok(());
        }
        let numbers = array::of_numbers(numbers.iter().copied());
        let rows =
            self.rows(select!("WHERE number = ANY (?1::bigint[])"), params![&*numbers], InstanceRow::read)?;
        self.rows_ahead.replace(rows.into_iter().map(|row| (row.number, row)).collect());
        Ok(())
    }

    /// The instance with this number.
    pub fn instance(&self, number: i64) -> Result<Option<InstanceRow>, Error> {
        if let Some(row) = self.rows_ahead.borrow_mut().remove(&number) {
            return Ok(Some(row));
        }
        Ok(self.rows(select!("WHERE number = ?1"), params![number], InstanceRow::read)?.pop())
    }

    /// The instances with this id, one for each workflow at most.
    pub fn instances_named(&self, id: &str) -> Result<Vec<InstanceRow>, Error> {
        self.rows(select!("WHERE id = ?1"), params![id], InstanceRow::read)
    }

    /// The next instances in the order of their start. An empty `workflow` or `status` stands for any.
    pub fn instances_after(
        &self,
        number: i64,
        workflow: &str,
        status: &str,
        limit: i64,
    ) -> Result<Vec<InstanceRow>, Error> {
        let sql = select!(
            "WHERE number > ?1 AND ?2 IN ('', workflow) AND ?3 IN ('', status) ORDER BY number LIMIT ?4"
        );
        self.rows(sql, params![number, workflow, status, limit], InstanceRow::read)
    }

    /// Like [`Self::instances_after`], backwards.
    pub fn instances_before(
        &self,
        number: i64,
        workflow: &str,
        status: &str,
        limit: i64,
    ) -> Result<Vec<InstanceRow>, Error> {
        let sql = select!(
            "WHERE number < ?1 AND ?2 IN ('', workflow) AND ?3 IN ('', status) ORDER BY number DESC LIMIT ?4"
        );
        self.rows(sql, params![number, workflow, status, limit], InstanceRow::read)
    }

    /// The names of the workflows that have active instances.
    pub fn active_workflows(&self) -> Result<Vec<String>, Error> {
        self.rows("SELECT DISTINCT workflow FROM instances WHERE outcome IS NULL", &[], |row| row.text())
    }

    /// The active instances that `parent` has started to await.
    pub fn children(&self, parent: i64) -> Result<Vec<InstanceRow>, Error> {
        self.rows(select!("WHERE parent = ?1 AND outcome IS NULL"), params![parent], InstanceRow::read)
    }

    /// The instances that `parent` has awaited and that have faulted, latest first. It looks at all later instances.
    pub fn faulted_children(&self, parent: i64) -> Result<Vec<InstanceRow>, Error> {
        let sql = select!("WHERE number > ?1 AND parent = ?1 AND status = 'faulted' ORDER BY number DESC");
        self.rows(sql, params![parent], InstanceRow::read)
    }

    /// Keeps `child` for [`Self::take_ended_children`], if `parent` is updated incrementally.
    pub fn note_ended_child(&self, parent: i64, child: i64) -> Result<(), Error> {
        let sql =
            "INSERT INTO ended_children SELECT number, ?2 FROM instances WHERE number = ?1 AND keys = ?3
                   ON CONFLICT DO NOTHING";
        self.execute(sql, params![parent, child, INCREMENTAL]).map(drop)
    }

    /// The children that have ended since the last call, or since `parent` began to be updated incrementally.
    pub fn take_ended_children(&self, parent: i64) -> Result<Vec<InstanceRow>, Error> {
        let sql = select!("WHERE number IN (SELECT child FROM ended_children WHERE instance = ?1)");
        let children = self.rows(sql, params![parent], InstanceRow::read)?;
        self.execute("DELETE FROM ended_children WHERE instance = ?1", params![parent])?;
        Ok(children)
    }

    /// The numbers and times of those that need a turn soonest, maybe of those `with_calls` alone.
    pub fn due(&self, share: &InstanceSet, with_calls: bool, limit: i64) -> Result<Vec<(i64, i64)>, Error> {
        let select = if with_calls {
            "SELECT number, due + 0 FROM instances WHERE SHARE AND node IS NOT NULL AND node = ?3 AND due + 0 IS NOT NULL"
        } else {
            "SELECT number, due FROM instances WHERE SHARE AND due IS NOT NULL AND coalesce(node, ?3) = ?3"
        };
        let (sql, param) = share.first_of(select, "ORDER BY 2 LIMIT ?2");
        self.rows(&sql, params![param, limit, self.node], |row| (row.number(), row.number()))
    }

    /// Whether none has a timer or a call.
    pub fn is_at_rest(&self, share: &InstanceSet) -> Result<bool, Error> {
        let (sql, param) =
            share.first_of("SELECT number FROM instances WHERE SHARE AND node IS NOT NULL", "LIMIT 1");
        Ok(self.number(&sql, &[param])?.is_none() && self.due(share, false, 1)?.is_empty())
    }

    /// Whether any has not ended.
    pub fn has_active(&self, share: &InstanceSet) -> Result<bool, Error> {
        let limit = match share {
            InstanceSet::Workflow(_) => "ORDER BY number DESC LIMIT 1",
            InstanceSet::RootId(_) => "LIMIT 1",
        };
        let (sql, param) =
            share.first_of("SELECT number FROM instances WHERE SHARE AND outcome IS NULL", limit);
        Ok(self.number(&sql, &[param])?.is_some())
    }

    /// How many have not ended.
    pub fn count_active(&self, share: &InstanceSet) -> Result<i64, Error> {
        let (sql, param) =
            share.first_of("SELECT count(*) FROM instances WHERE SHARE AND outcome IS NULL", "");
        Ok(self.rows(&sql, &[param], |row| row.number())?.iter().sum())
    }

    /// The numbers of the active ones whose calls this process has in flight.
    pub fn with_own_calls(&self, share: &InstanceSet) -> Result<Vec<i64>, Error> {
        let (sql, param) = share.restrict(
            "SELECT number FROM instances WHERE SHARE AND node IS NOT NULL AND node = ?2 AND outcome IS NULL",
        );
        self.rows(&sql, params![param, self.node], |row| row.number())
    }

    /// Gives a turn to those whose calls were in flight in a process that has ended.
    pub fn recover(&self, share: &InstanceSet) -> Result<(), Error> {
        let (sql, param) = share.restrict(
            "UPDATE instances SET due = 0, node = NULL
             WHERE SHARE AND node IS NOT NULL AND node <> ?2 AND node NOT IN (SELECT node FROM nodes)",
        );
        self.execute(&sql, params![param, self.node]).map(drop)
    }

    /// Gives an active instance a turn.
    pub fn wake(&self, number: i64, now: i64) -> Result<(), Error> {
        let sql = "UPDATE instances SET due = ?2 WHERE number = ?1 AND outcome IS NULL AND (due IS NULL OR due > ?2)";
        self.update_instances(sql, params![number, now])
    }

    /// The large values of an instance, and its journal.
    pub fn parts(&self, instance: i64) -> Result<Vec<(u64, String)>, Error> {
        self.rows("SELECT part, value FROM parts WHERE instance = ?1", params![instance], |row| {
            (row.number() as u64, row.text())
        })
    }

    /// Adds and removes parts of an instance.
    pub fn change_parts(&self, instance: i64, new: &[(u64, String)], old: &[u64]) -> Result<(), Error> {
        for (part, value) in new {
            self.execute("INSERT INTO parts VALUES (?1, ?2, ?3)", params![instance, *part as i64, &**value])?;
        }
        for &part in old {
            self.execute(
                "DELETE FROM parts WHERE instance = ?1 AND part = ?2",
                params![instance, part as i64],
            )?;
        }
        Ok(())
    }

    /// Stores the notes of the turn that an instance is having, and forgets those of turns long past.
    pub fn add_history(&self, record: &InstanceRow, now: i64, notes: &str) -> Result<(), Error> {
        let InstanceRow { number, turns, .. } = *record;
        if self.is_batched() {
            self.hold_back(|pending| pending.add_history(number, turns, now, notes))?;
        } else {
            self.execute("INSERT INTO history VALUES (?1, ?2, ?3, ?4)", params![number, turns, now, notes])?;
        }
        if turns > MAX_HISTORY_TURNS {
            self.execute(
                "DELETE FROM history WHERE instance = ?1 AND turn <= ?2",
                params![number, turns - MAX_HISTORY_TURNS],
            )?;
        }
        Ok(())
    }

    /// The time and notes of each turn that is kept.
    pub fn history(&self, instance: i64) -> Result<Vec<(i64, String)>, Error> {
        let sql = "SELECT time, notes FROM history WHERE instance = ?1 ORDER BY turn";
        self.rows(sql, params![instance], |row| (row.number(), row.text()))
    }
}
