//! PostgreSQL. Values go out as text, which every type reads, and come back in binary.

mod connect;
mod copy;
mod decode;
mod encode;
mod errors;
mod layout;
mod prepare;
mod verifier;
mod write;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use connect::{Connector, config};
pub(crate) use copy::copy_text;
use flyball_json::Value;
use futures_util::TryStreamExt;
use hashlink::LruCache;
use prepare::{Prepared, Signature};
use tokio::task::JoinHandle;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::sink::RowSink;
use crate::text::Statement;
use crate::{Error, Kind};

pub(crate) struct Driver {
    client: Client,
    /// Moves the bytes. It ends by itself once the client is gone and nothing is under way.
    socket: JoinHandle<()>,
    tls: MakeRustlsConnect,
    prepared: LruCache<Signature, Arc<Prepared>>,
}

impl Driver {
    pub async fn control(&mut self, sql: &str) -> Result<(), Error> {
        Ok(self.client.batch_execute(sql).await?)
    }

    pub async fn ping(&mut self) -> Result<(), Error> {
        Ok(self.client.check_connection().await?)
    }

    pub async fn run(
        &mut self,
        statement: &Statement,
        sink: &mut RowSink,
        in_transaction: bool,
    ) -> Result<(), Error> {
        if statement.word_is(0, &["copy"]) && statement.mentions(&["stdin", "stdout"]) {
            return Err(Error::new(
                Kind::Query,
                "COPY cannot use STDIN or STDOUT here; use `write_sql` or `read_sql`",
            ));
        }
        let (sql, args) = statement.renumbered('$');
        let only_reads = !args.is_empty() && statement.only_reads();
        let signature = Signature::new(sql, &args);
        let (prepared, rows) = loop {
            let was_cached = self.prepared.contains_key(&signature);
            let prepared = self.prepare(&signature, in_transaction).await?;
            let params = encode::params(prepared.statement.params(), &args, only_reads);
            let params = params.inspect_err(|_| drop(self.prepared.remove(&signature)))?;
            let error = match self.client.query_raw(&prepared.statement, params).await {
                Ok(rows) => break (prepared, rows),
                Err(error) => error,
            };
            // Nothing has run yet, and the types may be those of a table that has changed since.
            self.prepared.remove(&signature);
            let class = error.code().map(|code| &code.code()[..2]);
            if !was_cached || !matches!(class, Some("0A" | "22" | "42")) {
                return Err(error.into());
            } else if in_transaction && error.code() == Some(&SqlState::FEATURE_NOT_SUPPORTED) {
                return Err(Error::new(Kind::Conflict, "a table changed after the statement was prepared"));
            } else if in_transaction {
                return Err(error.into());
            }
        };
        let mut rows = pin!(rows);
        while let Some(row) = rows.try_next().await? {
            // The remaining rows are skipped, but the statement might go on to commit.
            sink.push(decode::row(&prepared, &row, sink.streams()).map_err(Error::fatal)?).await?;
        }
        Ok(())
    }

    pub async fn lowest(&mut self, statement: &Statement, _column: &str) -> Result<Value, Error> {
        let prepared = self.client.prepare(&statement.text).await?;
        Ok(match *prepared.params().first().unwrap_or(&Type::TEXT) {
            Type::INT2 => i64::from(i16::MIN).into(),
            Type::INT4 => i64::from(i32::MIN).into(),
            Type::INT8 => i64::MIN.into(),
            Type::NUMERIC => "-1e1000".into(),
            Type::FLOAT4 | Type::FLOAT8 | Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ => {
                "-infinity".into()
            }
            Type::UUID => "00000000-0000-0000-0000-000000000000".into(),
            _ => "".into(),
        })
    }

    pub async fn holds_bytes(&mut self, _statement: &Statement, _column: &str) -> Result<bool, Error> {
        Ok(false)
    }

    pub async fn close(self, mut cancel: bool) {
        let _socket = AbortOnDrop(self.socket);
        // A request that arrives before its statement has started is ignored, so it may have to be repeated.
        while cancel && self.client.cancel_token().cancel_query(self.tls.clone()).await.is_ok() {
            cancel = tokio::time::timeout(Duration::from_millis(200), self.client.check_connection())
                .await
                .is_err();
        }
    }
}

struct AbortOnDrop(JoinHandle<()>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}
