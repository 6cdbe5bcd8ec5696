//! The query that a cursor runs for one poll.

use std::sync::atomic::Ordering;
use std::time::Duration;

use flyball_json::Value;

use super::Cursor;
use super::key::{Key, Lookback};
use crate::connection::Connection;
use crate::text::{Dialect, Script, Statement};
use crate::values::IsoTime;
use crate::{Error, Kind};

impl Cursor {
    /// Turns the user's query into the one for the next poll.
    pub(crate) async fn poll(&self, script: Script, connection: &mut Connection) -> Result<Script, Error> {
        let Ok([query]) = <[Statement; 1]>::try_from(script.0) else {
            return Err(Error::new(Kind::Query, "a query with a cursor must be one statement"));
        };
        let dialect = query.dialect;
        let filters_itself = match query.args_wanted() {
            0 => false,
            1 => true,
            _ => {
                return Err(Error::new(
                    Kind::Query,
                    "a query with a cursor can have only $1, for its position",
                ));
            }
        };
        let is_limited = query.mentions(&["limit", "fetch"]);
        self.is_limited.store(is_limited, Ordering::Relaxed);
        self.is_paged.store(is_limited && filters_itself, Ordering::Relaxed);

        let margin = if filters_itself { Duration::ZERO } else { self.margin(dialect) };
        let mut bound = self.lower_bound(margin)?;
        let column = format!("polled.{}", dialect.quote(&self.column));
        let filter = match &bound {
            Some(bound) if !filters_itself => {
                let is_text = matches!(self.position, Some((Key::Text(_), _)));
                let holds_bytes = is_text && connection.holds_bytes(&query, &self.column).await?;
                format!(" where {}", filter(dialect, &column, bound, holds_bytes))
            }
            _ => String::new(),
        };
        let order = order(dialect, &column, bound.as_ref());
        if dialect != Dialect::Postgres
            && let Some(utc) = bound.as_ref().and_then(iso_time).and_then(|time| time.without_zone())
        {
            // As text too, this form is not above any other of the same time.
            bound = Some(utc.replace('T', " ").into());
        }
        if filters_itself && bound.is_none() {
            bound = Some(connection.lowest(&query, &self.column).await?);
        }
        let text = format!("select * from ({}) as polled{filter} order by {order}", query.text);
        let mut statement = Statement::new(dialect, text, bound.into_iter().collect());
        self.keep_in_range(&mut statement, connection).await?;
        self.reads.fetch_add(1, Ordering::Relaxed);
        Ok(Script(vec![Statement { wraps: Some(Box::new(query)), ..statement }]))
    }

    /// How much earlier to start, because the column may hold its timestamps as text, which sorts differently.
    fn margin(&self, dialect: Dialect) -> Duration {
        match self.position.as_ref().and_then(|(_, value)| iso_time(value)) {
            _ if dialect == Dialect::Sqlite => Duration::ZERO,
            Some(time) if time.has_offset() => Duration::from_secs(86_400),
            // `10:00:00.5Z` is before `10:00:00Z`.
            Some(time) if time.has_zone() && dialect == Dialect::Postgres => Duration::from_secs(1),
            _ => Duration::ZERO,
        }
    }

    fn lower_bound(&self, margin: Duration) -> Result<Option<Value>, Error> {
        if let Some(start) = self.pages.start() {
            return Ok(Some(start.clone()));
        }
        let (Some(floor), Some((_, position))) = (self.window_start()?, &self.position) else {
            return Ok(self.start.clone());
        };
        if floor == Key::Lowest {
            return Ok(self.start.clone());
        }
        let floor = floor.back(Some(&Lookback::Time(margin))).unwrap_or(floor);
        let bound = floor.formatted_like(position);
        let start = self.start.as_ref().and_then(|start| match (&floor, start) {
            (Key::Text(_), _) => None,
            (Key::Number(_), Value::String(digits)) => Key::of_digits(digits),
            _ => Key::of(start),
        });
        Ok(if start > Key::of(&bound) { self.start.clone() } else { Some(bound) })
    }

    /// PostgreSQL refuses a bound that is below what the column's type can hold.
    async fn keep_in_range(
        &self,
        statement: &mut Statement,
        connection: &mut Connection,
    ) -> Result<(), Error> {
        let (Dialect::Postgres, [Value::Number(bound)]) = (statement.dialect, &statement.args[..]) else {
            return Ok(());
        };
        let bound = bound.to_f64();
        if bound < f64::from(i16::MIN)
            && let Value::Number(lowest) = connection.lowest(statement, &self.column).await?
            && bound < lowest.to_f64()
        {
            statement.args = vec![lowest.into()];
        }
        Ok(())
    }
}

fn iso_time(value: &Value) -> Option<IsoTime<'_>> {
    value.as_str().and_then(IsoTime::parse)
}

/// The condition for rows from `bound` on. It may let earlier ones through.
fn filter(dialect: Dialect, column: &str, bound: &Value, holds_bytes: bool) -> String {
    match (dialect, bound) {
        _ if holds_bytes => format!("{column} >= from_base64($1)"),
        // SQLite compares timestamps as text, whose forms do not sort together. The date is for an index.
        // It does not read all forms, such as an offset of `+0200`.
        (Dialect::Sqlite, _) if iso_time(bound).is_some() => format!(
            "{column} >= date($1, '-1 day') and coalesce(julianday({column}) >= julianday($1), {column} like '____-__-__%')"
        ),
        // The cast has a `decimal text` column compared as numbers.
        (Dialect::Sqlite, Value::Number(_)) => format!("{column} >= cast($1 as numeric)"),
        _ => format!("{column} >= $1"),
    }
}

fn order(dialect: Dialect, column: &str, bound: Option<&Value>) -> String {
    match (dialect, bound) {
        (Dialect::Sqlite, Some(bound)) if iso_time(bound).is_some() => {
            format!("julianday({column}), {column}")
        }
        (Dialect::Sqlite, None) => {
            format!("iif({column} like '____-__-__%', julianday({column}), null), {column}")
        }
        _ => column.into(),
    }
}
