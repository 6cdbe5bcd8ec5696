use std::fmt;
use std::sync::Arc;

use flyball_json::Value;
use rusqlite::OptionalExtension;

use crate::Error;
use crate::clerk::Clerk;

/// One step's values, by key. It displays as the names of the flow and the step.
#[derive(Clone)]
pub struct Shelf {
    clerk: Clerk,
    kind: &'static str,
    flow: Arc<str>,
    step: Arc<str>,
}

impl Shelf {
    pub(crate) fn new(clerk: Clerk, kind: &'static str, flow: &str, step: &str) -> Self {
        Self { clerk, kind, flow: flow.into(), step: step.into() }
    }

    /// The value that was last put under `key`.
    pub async fn get(&self, key: &str) -> Result<Option<Value>, Error> {
        let (Self { kind, flow, step, .. }, key) = (self.clone(), key.to_string());
        let json = self.clerk.ask(move |connection| {
            connection
                .prepare_cached("SELECT value FROM shelves WHERE (kind, flow, step, key) = (?, ?, ?, ?)")?
                .query_row((kind, &*flow, &*step, key), |row| row.get::<_, String>(0))
                .optional()
        });
        json.await?
            .map(|json| json.parse().map_err(|error| Error::about(&self.clerk.file, error)))
            .transpose()
    }

    /// Stores `value`, whether or not the future is polled. It is ready when the value is on the disk.
    pub fn put(&self, key: &str, value: &Value) -> impl Future<Output = Result<(), Error>> + Send + use<> {
        let (Self { kind, flow, step, .. }, key, json) = (self.clone(), key.to_string(), value.to_string());
        self.clerk.ask(move |connection| {
            let mut statement = connection.prepare_cached("REPLACE INTO shelves VALUES (?, ?, ?, ?, ?)")?;
            statement.execute((kind, &*flow, &*step, key, json)).map(drop)
        })
    }
}

impl fmt::Display for Shelf {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.flow, self.step)
    }
}
