use std::fmt;
use std::sync::Arc;

use flyball_json::Value;

use crate::clerk::Clerk;
use crate::database::cells;
use crate::{Error, as_key};

/// One step's values, by key. It displays as the names of the flow and the step.
#[derive(Clone)]
pub struct Namespace {
    clerk: Clerk,
    kind: &'static str,
    flow: Arc<str>,
    step: Arc<str>,
}

impl Namespace {
    pub(crate) fn new(clerk: Clerk, kind: &'static str, flow: &str, step: &str) -> Self {
        Self { clerk, kind, flow: flow.into(), step: step.into() }
    }

    /// The value that was last put under `key`.
    pub async fn get(&self, key: &str) -> Result<Option<Value>, Error> {
        let (Self { kind, flow, step, .. }, key) = (self.clone(), key.to_string());
        let json = self.clerk.ask(move |database| {
            let sql = "SELECT value FROM shelves WHERE (kind, flow, step, key) = (?1, ?2, ?3, ?4)";
            database.rows(sql, cells![kind, &*flow, &*step, &*as_key(&key)], |row| row.text())
        });
        json.await?.pop().map(|json| json.parse().map_err(|error| Error::about(self, error))).transpose()
    }

    /// Stores `value`, whether or not the future is polled. It is ready when the value is on the disk.
    pub fn put(&self, key: &str, value: &Value) -> impl Future<Output = Result<(), Error>> + Send + use<> {
        let (Self { kind, flow, step, .. }, key, json) = (self.clone(), key.to_string(), value.to_string());
        self.clerk.ask(move |database| {
            let sql = "INSERT INTO shelves VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (kind, flow, step, key) DO UPDATE SET value = ?5";
            database.run(sql, cells![kind, &*flow, &*step, &*as_key(&key), &*json]).map(drop)
        })
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.flow, self.step)
    }
}
