//! MySQL and MariaDB.

mod args;
mod connect;
mod decode;
mod errors;
mod layout;
mod write;

use std::borrow::Cow;
use std::sync::Arc;

use args::Args;
pub(crate) use connect::{Connector, options};
use decode::{Decoder, may_be_json};
use flyball_json::Value;
use hashlink::LruCache;
use mysql_async::consts::StatusFlags;
use mysql_async::prelude::{Protocol, Queryable};
use mysql_async::{Column, Conn, QueryResult};

use crate::sink::RowSink;
use crate::text::{Dialect, Statement};
use crate::values::TextArgs;
use crate::{Error, Kind};

pub(crate) struct Driver {
    conn: Conn,
    connector: Arc<Connector>,
    max_packet_bytes: usize,
    is_mariadb: bool,
    /// What `show create table` said, by quoted name. It is empty for anything but a table.
    definitions: LruCache<String, Arc<str>>,
    /// What [`Self::plain_texts`] has found, by statement.
    described: LruCache<String, Vec<usize>>,
}

/// The statements that are prepared even without arguments, and that fail as a whole.
const ORDINARY: &[&str] = &["select", "with", "insert", "update", "delete", "replace"];

impl Driver {
    pub async fn control(&mut self, sql: &str) -> Result<(), Error> {
        let result = self.conn.query_iter(sql).await?;
        receive(result, &mut RowSink::default(), &[], &TextArgs::new([])).await
    }

    pub async fn ping(&mut self) -> Result<(), Error> {
        Ok(self.conn.ping().await?)
    }

    pub fn in_transaction(&self) -> Option<bool> {
        Some(self.conn.last_ok_packet()?.status_flags().contains(StatusFlags::SERVER_STATUS_IN_TRANS))
    }

    pub async fn run(
        &mut self,
        statement: &Statement,
        sink: &mut RowSink,
        _in_transaction: bool,
    ) -> Result<(), Error> {
        let result = self.run_statement(statement, sink).await;
        self.notice_hang_up(result).await
    }

    /// A server that ends a connection, as when it shuts down, may first report only that the statement was interrupted.
    async fn notice_hang_up(&mut self, result: Result<(), Error>) -> Result<(), Error> {
        if result.as_ref().is_err_and(|error| error.kind() == Kind::Query && !error.is_fatal()) {
            self.ping().await?;
        }
        result
    }

    /// MySQL keeps the type of a number for its parameter, and would convert a later `"007"` or long decimal to that.
    fn text_to_prepare<'a>(&self, sql: &'a str, values: &[mysql_async::Value]) -> Cow<'a, str> {
        if self.is_mariadb { sql.into() } else { args::tagged_with_types(sql, values) }
    }

    async fn run_statement(&mut self, statement: &Statement, sink: &mut RowSink) -> Result<(), Error> {
        let (sql, mut args) = Args::bind(statement)?;
        let text_args = TextArgs::new(&statement.args);
        let is_ordinary = statement.word_is(0, ORDINARY);
        if args.values.is_empty() && !is_ordinary {
            self.definitions.clear();
            self.described.clear();
            return receive(self.conn.query_iter(sql).await?, sink, &[], &text_args).await;
        }
        self.check_size(&args.values)?;
        let described = statement.wraps.as_deref().map(Args::bind).transpose()?;
        let plain_texts = self.plain_texts(described.as_ref().map_or(&sql, |(sql, _)| sql)).await?;
        if !is_ordinary || sink.streams() {
            args.drop_all_zones();
        } else if args.has_zones() && statement.word_is(0, &["delete"]) {
            // A DELETE only warns of a zone that it ignores, and by then the wrong rows are gone.
            let trial = format!("select count(*) {}", sql.get("delete".len()..).unwrap_or_default());
            match self.execute(&trial, &mut args, true, &mut RowSink::default(), &[], &text_args).await {
                // Not every DELETE reads as a SELECT.
                Err(error) if error.kind() == Kind::Query && !error.is_fatal() => args.drop_all_zones(),
                tried => tried?,
            }
        }
        self.execute(&sql, &mut args, statement.only_reads(), sink, &plain_texts, &text_args).await
    }

    /// Runs the statement again for as long as the server complains of a timestamp's zone.
    async fn execute(
        &mut self,
        sql: &str,
        args: &mut Args,
        only_reads: bool,
        sink: &mut RowSink,
        plain_texts: &[usize],
        text_args: &TextArgs,
    ) -> Result<(), Error> {
        loop {
            let sql = self.text_to_prepare(sql, &args.values);
            let result = match self.conn.exec_iter(&*sql, args.values.clone()).await {
                Ok(result) => receive(result, sink, plain_texts, text_args).await,
                Err(error) => Err(error.into()),
            };
            let messages = match &result {
                Err(error) if error.kind() == Kind::Data => vec![error.to_string()],
                Ok(()) if only_reads && args.has_zones() && self.conn.get_warnings() > 0 => {
                    self.conn.query_map("show warnings", |(_, _, text): (String, u32, String)| text).await?
                }
                _ => return result,
            };
            if !messages.iter().any(|message| args.adjust_for(message)) {
                return result;
            }
            sink.take();
        }
    }

    /// The positions of the result's columns that look like MariaDB's JSON but are not.
    async fn plain_texts(&mut self, sql: &str) -> Result<Vec<usize>, Error> {
        if let Some(positions) = self.described.get(sql) {
            return Ok(positions.clone());
        }
        // A statement from the driver's cache has the columns of when it was first prepared.
        let cached = self.conn.prep(sql).await?;
        self.conn.close(cached).await?;
        let mut positions = Vec::new();
        let columns = self.conn.prep(sql).await?.columns();
        for (position, column) in columns.iter().enumerate().filter(|(_, column)| may_be_json(column)) {
            let table = [column.schema_str(), column.org_table_str()].map(|name| Dialect::Mysql.quote(&name));
            let definition = self.definition(&table.join(".")).await?;
            if !definition.is_empty() && !layout::checks_json(&definition, &column.org_name_str()) {
                positions.push(position);
            }
        }
        self.described.insert(sql.into(), positions.clone());
        Ok(positions)
    }

    /// The server would answer a packet that is too large by hanging up.
    fn check_size(&self, values: &[mysql_async::Value]) -> Result<(), Error> {
        let limit = self.max_packet_bytes;
        if values.iter().map(|value| value.bin_len() as usize + 3).sum::<usize>() + 16 < limit {
            return Ok(());
        }
        Err(Error::new(
            Kind::Data,
            format!("the values exceed the server's max_allowed_packet of {limit} bytes"),
        ))
    }

    pub async fn lowest(&mut self, statement: &Statement, name: &str) -> Result<Value, Error> {
        Ok(match &self.result_column(statement, name).await? {
            Some(column) if column.column_type().is_numeric_type() => i64::MIN.into(),
            // MySQL may refuse to compare with the text of a zero date.
            Some(column) if decode::has_date(column) && self.is_mariadb => "0000-00-00".into(),
            Some(column) if decode::has_date(column) => 0_i64.into(),
            _ => "".into(),
        })
    }

    pub async fn holds_bytes(&mut self, statement: &Statement, name: &str) -> Result<bool, Error> {
        Ok(self.result_column(statement, name).await?.is_some_and(|column| decode::holds_bytes(&column)))
    }

    async fn result_column(&mut self, statement: &Statement, name: &str) -> Result<Option<Column>, Error> {
        let columns = self.conn.prep(Args::bind(statement)?.0).await?.columns();
        Ok(columns.iter().find(|column| column.name_str().eq_ignore_ascii_case(name)).cloned())
    }

    pub async fn close(self, cancel: bool) {
        if cancel && let Ok(mut other) = self.connector.connect().await {
            let _ = other.conn.query_drop(format!("kill connection {}", self.conn.id())).await;
            let _ = other.conn.disconnect().await;
        }
        let _ = self.conn.disconnect().await;
    }
}

/// Reads every result. A procedure can give several, of which the last with columns counts.
async fn receive<P: Protocol>(
    mut result: QueryResult<'_, '_, P>,
    sink: &mut RowSink,
    plain_texts: &[usize],
    text_args: &TextArgs,
) -> Result<(), Error> {
    while let Some(columns) = result.columns() {
        if !columns.is_empty() && !sink.streams() {
            sink.take();
        }
        let decoder = Decoder::new(&columns, plain_texts, text_args);
        while let Some(row) = result.next().await? {
            sink.push(decoder.row(&row, sink.streams())).await?;
        }
    }
    Ok(result.drop_result().await?)
}
