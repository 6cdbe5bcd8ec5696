use flyball_engine::Work;
use flyball_json::Value;
use flyball_sql::{Cursor, Lookback};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::Duration;
use crate::context::Context;
use crate::settings::Template;
use crate::sql::{DatabaseSetting, Position, Reading, query_text};

/// A source of the rows of a query, as they arrive. See [SQL](sql.md#reading).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadSql {
    /// The query.
    #[schemars(with = "String")]
    query: Template,
    /// `sqlite:PATH`, `postgres://…` or `mysql://…`.
    #[schemars(with = "String")]
    database: Template,
    /// Runs the query again this long after it has ended, without end. Default: it runs once.
    every: Option<Duration>,
    /// A column that grows with each new row. Each row is then read once, and with `--state` also across runs.
    cursor: Option<String>,
    /// How far back from the cursor to look for rows that commit late: a number, or a duration for a timestamp.
    /// Default: `100` or `1m`.
    #[schemars(with = "Option<String>")]
    lookback: Option<LookbackSetting>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct LookbackSetting(Lookback);

impl Verb for ReadSql {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let DatabaseSetting::Fixed(server) = DatabaseSetting::compile(Some(self.database), context)? else {
            return Err(context.error("database", "a source has no message to take its `database` from"));
        };
        if self.lookback.is_some() && self.cursor.is_none() {
            return Err(context.error("lookback", "`lookback` counts back from a `cursor`; name that column"));
        }
        if self.every.is_some() {
            context.outputs.expect_no_end();
        }
        context.progress.add_source();
        let position = self.cursor.as_deref().and_then(|column| Position::new(column, context));
        let cursor = self.cursor.map(|column| Cursor::new(&column, self.lookback.map(|lookback| lookback.0)));
        let (query, every) = (query_text(&self.query, context)?, self.every.map(|every| every.0));
        Ok(Work::Source(Box::new(Reading::new(server, query, every, cursor, position, context))))
    }
}

impl TryFrom<String> for LookbackSetting {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.parse(), text.parse()) {
            (Ok(Value::Number(amount)), _) if amount.to_f64() >= 0.0 => Ok(Self(Lookback::Amount(amount))),
            (_, Ok(Duration(time))) => Ok(Self(Lookback::Time(time))),
            _ => Err(format!("must be a number or a duration such as `30s`, not `{text}`")),
        }
    }
}
