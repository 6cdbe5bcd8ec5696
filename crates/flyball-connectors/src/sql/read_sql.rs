//! The verb `read_sql`.

use std::sync::Arc;

use flyball_component::settings::{Duration, Template};
use flyball_component::{BuildContext, Built, Capabilities, Component, PositionKind, Role, SourceEnd};
use flyball_json::Value;
use flyball_sql::{Cursor, Lookback};
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::position::Position;
use super::settings::{DatabaseSetting, query_text};
use super::source::QuerySource;

/// A source of the rows of a query, as they arrive. See [SQL](../how-to/sql.md#reading).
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
    /// A column that grows with each new or changed row. Each is then read once, and with `--state` also across runs.
    cursor: Option<String>,
    /// How far back from the cursor to look for rows that commit late: a number, or a duration for a timestamp.
    /// Default: `100` or `1m`.
    #[schemars(with = "Option<String>")]
    lookback: Option<LookbackSetting>,
    /// Whether a row that changes within the `lookback` is read again. Default: `true`, unless the `cursor` is `id`.
    changes: Option<bool>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct LookbackSetting(Lookback);

impl Component for ReadSql {
    const NAME: &'static str = "read_sql";
    const ROLE: Role = Role::Source;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let DatabaseSetting::Fixed(server) = DatabaseSetting::compile(Some(self.database), context)? else {
            return Err(context.error("database", "a source has no message to take its `database` from"));
        };
        if self.lookback.is_some() && self.cursor.is_none() {
            return Err(context.error("lookback", "`lookback` counts back from a `cursor`; name that column"));
        }
        if self.changes.is_some() && self.cursor.is_none() {
            return Err(context.error("changes", "`changes` are found with a `cursor`; name that column"));
        }
        let query = query_text(&self.query, context)?;
        let poll_interval = self.every.map(|every| every.0);
        let lookback = self.lookback.map(|lookback| lookback.0);
        let position = self
            .cursor
            .as_deref()
            .and_then(|column| Position::new(column, &query, server.database.address(), context));
        let mut cursor = self.cursor.map(|column| Cursor::new(&column, lookback));
        if let Some(changes) = self.changes {
            cursor = cursor.map(|cursor| cursor.with_changes(changes));
        }

        let is_replayable = cursor.is_some();
        let source = QuerySource::new(server, query, poll_interval, cursor, position, context);
        Ok(Built::source(source).with(Capabilities {
            end: if poll_interval.is_some() { SourceEnd::Never } else { SourceEnd::WithInput },
            is_replayable,
            position: PositionKind::Lasting,
            has_unversioned_input: true,
            // It never learns its total, so the flow reports no fraction.
            progress: Some(Arc::default()),
            ..Capabilities::default()
        }))
    }
}

impl TryFrom<String> for LookbackSetting {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Ok(Value::Number(amount)) = text.parse()
            && amount.to_f64() >= 0.0
        {
            return Ok(Self(Lookback::Amount(amount)));
        }
        match text.parse() {
            Ok(Duration(time)) => Ok(Self(Lookback::Time(time))),
            Err(_) => Err(format!("must be a number or a duration such as `30s`, not `{text}`")),
        }
    }
}
