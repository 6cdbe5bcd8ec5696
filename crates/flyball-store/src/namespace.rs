//! One step's values by key, which last from run to run. They are the rows of the table `shelves`.

use std::fmt;
use std::sync::Arc;

use flyball_json::Value;

use crate::database::{Database, params};
use crate::key::index_key;
use crate::writer::StoreWriter;
use crate::{Error, ErrorKind};

/// The values of the column `kind`.
pub(crate) const ONCE: &str = "once";
pub(crate) const POSITION: &str = "position";
pub(crate) const GRAPH: &str = "graph";
pub(crate) const TASK: &str = "task";

/// One step's values, by key. It displays as the names of the flow and the step.
#[derive(Clone)]
pub struct Namespace {
    writer: StoreWriter,
    kind: &'static str,
    flow: Arc<str>,
    step: Arc<str>,
}

/// A value that has yet to be stored.
pub struct NamespaceValue {
    kind: &'static str,
    flow: Arc<str>,
    step: Arc<str>,
    key: String,
    json: String,
}

/// A namespace that has keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamespaceSummary {
    /// The name of the flow.
    pub flow: String,
    /// The name of the step.
    pub step: String,
    /// `once`, `position` or `graph`.
    pub kind: &'static str,
    /// How many keys it has.
    pub keys: usize,
}

impl Namespace {
    pub(crate) fn new(writer: StoreWriter, kind: &'static str, flow: &str, step: &str) -> Self {
        Self { writer, kind, flow: flow.into(), step: step.into() }
    }

    /// The value that was last put under `key`.
    pub async fn get(&self, key: &str) -> Result<Option<Value>, Error> {
        let Self { kind, flow, step, .. } = self.clone();
        let key = key.to_string();
        let rows = self.run(move |database| {
            let sql = "SELECT value FROM shelves WHERE (kind, flow, step, key) = (?1, ?2, ?3, ?4)";
            database.rows(sql, params![kind, &*flow, &*step, &*index_key(&key)], |row| row.text())
        });
        let Some(json) = rows.await?.pop() else { return Ok(None) };
        json.parse().map(Some).map_err(|error| Error::at(self, ErrorKind::Damaged, error))
    }

    /// Stores `value`, whether or not the future is polled. It is ready when the value is on the disk.
    pub fn put(&self, key: &str, value: &Value) -> impl Future<Output = Result<(), Error>> + Send + use<> {
        let value = self.value(key, value);
        self.run(move |database| value.store(database))
    }

    /// The JSON of all its values, in no order.
    pub fn values(&self) -> impl Future<Output = Result<Vec<String>, Error>> + Send + use<> {
        let Self { kind, flow, step, .. } = self.clone();
        self.run(move |database| {
            let sql = "SELECT value FROM shelves WHERE (kind, flow, step) = (?1, ?2, ?3)";
            database.rows(sql, params![kind, &*flow, &*step], |row| row.text())
        })
    }

    /// Removes the values with these `keys`, or all without any, and stores `values`, in one transaction. Those may be of
    /// any namespace. It does so whether or not the future is polled.
    pub fn replace(
        &self,
        keys: Option<Vec<String>>,
        values: Vec<NamespaceValue>,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<> {
        let Self { kind, flow, step, .. } = self.clone();
        self.run(move |database| {
            let all = "DELETE FROM shelves WHERE (kind, flow, step) = (?1, ?2, ?3)";
            let one = "DELETE FROM shelves WHERE (kind, flow, step, key) = (?1, ?2, ?3, ?4)";
            if keys.is_none() {
                database.execute(all, params![kind, &*flow, &*step])?;
            }
            for key in keys.iter().flatten() {
                database.execute(one, params![kind, &*flow, &*step, &*index_key(key)])?;
            }
            values.iter().try_for_each(|value| value.store(database))
        })
    }

    /// An error of `once` or of a task would make a dead letter of a good message. So where the whole process has lost its state, that
    /// gets no answer, and the message is abandoned with the run.
    fn run<T, W>(&self, work: W) -> impl Future<Output = Result<T, Error>> + Send + use<T, W>
    where
        T: Send + 'static,
        W: Fn(&Database) -> Result<T, Error> + Send + 'static,
    {
        let result = self.writer.run(work);
        let writer = (self.kind != POSITION).then(|| self.writer.clone());
        async move {
            let result = result.await;
            if result.is_err() && writer.is_some_and(|writer| writer.has_lost_cluster()) {
                std::future::pending::<()>().await;
            }
            result
        }
    }

    /// What [`Self::put`] would store, to be [written with a checkpoint](crate::Checkpoint::write_with).
    pub fn value(&self, key: &str, value: &Value) -> NamespaceValue {
        self.json_value(key, value.to_string())
    }

    /// The same for a value that is JSON already.
    pub fn json_value(&self, key: &str, json: String) -> NamespaceValue {
        let Self { kind, flow, step, .. } = self.clone();
        NamespaceValue { kind, flow, step, key: key.into(), json }
    }

    /// All keys, in order. A very long one is given as its start and a hash, which stand for it in any call. Blocks.
    pub fn keys(&self) -> Result<Vec<String>, Error> {
        let Self { kind, flow, step, .. } = self.clone();
        let mut keys = self.writer.run_blocking(move |database| {
            let sql = "SELECT key FROM shelves WHERE (kind, flow, step) = (?1, ?2, ?3)";
            database.rows(sql, params![kind, &*flow, &*step], |row| row.text())
        })?;
        keys.sort_unstable();
        Ok(keys)
    }

    /// Removes `key`, and says whether it was there. Blocks.
    pub fn remove(&self, key: &str) -> Result<bool, Error> {
        let Self { kind, flow, step, .. } = self.clone();
        let key = key.to_string();
        let removed = self.writer.run_blocking(move |database| {
            let sql = "DELETE FROM shelves WHERE (kind, flow, step, key) = (?1, ?2, ?3, ?4)";
            database.execute(sql, params![kind, &*flow, &*step, &*index_key(&key)])
        })?;
        Ok(removed > 0)
    }

    /// Removes all keys, and says how many there were. Blocks.
    pub fn clear(&self) -> Result<usize, Error> {
        let Self { kind, flow, step, .. } = self.clone();
        self.writer.run_blocking(move |database| {
            let sql = "DELETE FROM shelves WHERE (kind, flow, step) = (?1, ?2, ?3)";
            database.execute(sql, params![kind, &*flow, &*step])
        })
    }
}

impl NamespaceValue {
    /// Whether storing this makes it needless to store `earlier`.
    pub fn replaces(&self, earlier: &Self) -> bool {
        (self.kind, &self.flow, &self.step, &self.key)
            == (earlier.kind, &earlier.flow, &earlier.step, &earlier.key)
    }

    pub(crate) fn store(&self, database: &Database) -> Result<(), Error> {
        let Self { kind, flow, step, key, json } = self;
        let sql = "INSERT INTO shelves VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (kind, flow, step, key) DO UPDATE SET value = ?5";
        database.execute(sql, params![*kind, &**flow, &**step, &*index_key(key), &**json]).map(drop)
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.flow, self.step)
    }
}

impl NamespaceSummary {
    pub(crate) fn list(writer: &StoreWriter, flow: Option<&str>) -> Result<Vec<Self>, Error> {
        let flow = flow.map(String::from);
        let mut summaries = writer.run_blocking(move |database| {
            let sql = "SELECT flow, step, count(*) FROM shelves
                       WHERE kind = ?1 AND (?2 IS NULL OR flow = ?2) GROUP BY flow, step";
            let mut summaries = Vec::new();
            for kind in [ONCE, POSITION, GRAPH] {
                summaries.extend(database.rows(sql, params![kind, flow.as_deref()], |row| Self {
                    flow: row.text(),
                    step: row.text(),
                    kind,
                    keys: row.number() as usize,
                })?);
            }
            Ok(summaries)
        })?;
        // Here and not in SQL, where the order would depend on the server's collation.
        summaries.sort();
        Ok(summaries)
    }
}
