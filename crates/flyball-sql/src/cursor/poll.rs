//! The query that a cursor runs for one poll.

use std::sync::atomic::Ordering;

use flyball_json::Value;

use super::Cursor;
use super::key::Key;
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
        self.is_limited.store(query.mentions(&["limit", "fetch"]), Ordering::Relaxed);
        let mut bound = self.lower_bound()?;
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
        let iso_time = bound.as_ref().and_then(Value::as_str).and_then(IsoTime::parse);
        let column = format!("polled.{}", dialect.quote(&self.column));
        // SQLite compares timestamps as text, whose forms do not sort together. The date is for an index.
        let (filter, order) = match (dialect, &bound, &iso_time) {
            (Dialect::Sqlite, _, Some(_)) => (
                format!("{column} >= date($1, '-1 day') and julianday({column}) >= julianday($1)"),
                format!("julianday({column}), {column}"),
            ),
            (Dialect::Sqlite, None, _) => (
                String::new(),
                format!("iif({column} like '____-__-__%', julianday({column}), null), {column}"),
            ),
            _ => (format!("{column} >= $1"), column),
        };
        let filter =
            if filters_itself || bound.is_none() { String::new() } else { format!(" where {filter}") };
        if dialect != Dialect::Postgres
            && let Some(utc) = iso_time.and_then(|iso_time| iso_time.without_zone())
        {
            // As text too, this form is not above any other of the same time.
            bound = Some(utc.replace('T', " ").into());
        }
        if filters_itself && bound.is_none() {
            bound = Some(connection.lowest(&query, &self.column).await?);
        }
        let text = format!("select * from ({}) as polled{filter} order by {order}", query.text);
        let statement = Statement::new(dialect, text, bound.into_iter().collect());
        self.reads.fetch_add(1, Ordering::Relaxed);
        Ok(Script(vec![Statement { wraps: Some(Box::new(query)), ..statement }]))
    }

    fn lower_bound(&self) -> Result<Option<Value>, Error> {
        let (Some(floor), Some((_, position))) = (self.window_start()?, &self.position) else {
            return Ok(self.start.clone());
        };
        if floor == Key::Lowest {
            return Ok(self.start.clone());
        }
        let bound = floor.formatted_like(position);
        let start = self.start.as_ref().and_then(|start| match (&floor, start) {
            (Key::Text(_), _) => None,
            (Key::Number(_), Value::String(digits)) => Key::of_digits(digits),
            _ => Key::of(start),
        });
        Ok(if start > Key::of(&bound) { self.start.clone() } else { Some(bound) })
    }
}
