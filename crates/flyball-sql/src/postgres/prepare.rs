//! Preparing statements, and choosing the types of their parameters.

use std::sync::Arc;

use flyball_json::{Number, Text, Value};
use tokio_postgres::Statement;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::encode::column_type;
use super::{Driver, decode};
use crate::original::fingerprint;
use crate::values::{ColumnType, distinct_names};
use crate::{Error, Kind};

/// Each costs two round trips, for a statement that may simply be wrong.
const MAX_TRIED_SINGLY: usize = 8;

/// A statement's text, and the types that its arguments have by themselves.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    sql: String,
    natural: Vec<Type>,
}

impl Signature {
    pub fn new(sql: String, args: &[Value]) -> Self {
        let natural = args.iter().map(|arg| match arg {
            Value::Null | Value::String(_) => Type::UNKNOWN,
            Value::Bool(_) => Type::BOOL,
            Value::Number(Number::Int(_)) => Type::INT8,
            Value::Number(_) => Type::NUMERIC,
            Value::Array(_) | Value::Object(_) => Type::JSON,
        });
        Self { sql, natural: natural.collect() }
    }
}

pub(super) struct Prepared {
    pub statement: Statement,
    pub names: Vec<Text>,
    /// Their texts follow the named columns, in this order.
    pub literals: Vec<Literal>,
}

/// A column that is also read as text, because its JSON does not tell all that it holds.
pub(super) struct Literal {
    pub column: usize,
    pub type_fingerprint: i64,
}

type Attempt = Result<Statement, tokio_postgres::Error>;

impl Driver {
    pub(super) async fn prepare(
        &mut self,
        signature: &Signature,
        in_transaction: bool,
    ) -> Result<Arc<Prepared>, Error> {
        if let Some(prepared) = self.prepared.get(signature) {
            return Ok(prepared.clone());
        }
        let mut statement = self.choose_types(signature, in_transaction).await?;
        let names = distinct_names(statement.columns().iter().map(|column| column.name()));
        let literals = literals(&statement);
        if let Some(unknown) = statement.columns().iter().find(|column| !decode::knows(column.type_())) {
            let sql = converting(&signature.sql, &statement, &literals);
            let converted = self.client.prepare_typed(&sql, statement.params()).await;
            statement = converted.map_err(|error| match Error::from(error) {
                error if error.is_fatal() => error,
                _ => Error::new(
                    Kind::Query,
                    format!("cast the column `{}` to text to read it", unknown.name()),
                ),
            })?;
        }
        let prepared = Arc::new(Prepared { statement, names, literals });
        self.prepared.insert(signature.clone(), prepared.clone());
        Ok(prepared)
    }

    /// The server infers what types it can. Where it has no clue it says text or gives up, and the
    /// arguments' own types are tried.
    async fn choose_types(
        &self,
        Signature { sql, natural }: &Signature,
        in_transaction: bool,
    ) -> Result<Statement, Error> {
        let attempt = |types| self.attempt(sql, types, in_transaction && !natural.is_empty());
        let inferred = attempt(Vec::new()).await?;
        let or_text = |own: &Type| if *own == Type::UNKNOWN { Type::TEXT } else { own.clone() };
        let undecided =
            [SqlState::INDETERMINATE_DATATYPE, SqlState::AMBIGUOUS_FUNCTION, SqlState::AMBIGUOUS_PARAMETER];
        let alternatives = match &inferred {
            Ok(statement) => {
                let chosen = statement.params().iter().zip(natural).map(|(inferred, own)| match *inferred {
                    Type::TEXT => or_text(own),
                    _ => inferred.clone(),
                });
                let chosen: Vec<_> = chosen.collect();
                if chosen == statement.params() { Vec::new() } else { vec![chosen] }
            }
            Err(error) if natural.is_empty() || error.code().is_none() => Vec::new(),
            Err(error) if undecided.iter().any(|code| error.code() == Some(code)) || lacks_a_type(error) => {
                let whole = [natural.clone(), natural.iter().map(or_text).collect()];
                whole.into_iter().chain(partly_inferred(natural)).collect()
            }
            Err(_) => Vec::new(),
        };
        for types in alternatives {
            if let Ok(statement) = attempt(types).await? {
                return Ok(statement);
            }
        }
        Ok(inferred?)
    }

    /// With `use_savepoint`, a failure does not abort the transaction.
    async fn attempt(&self, sql: &str, types: Vec<Type>, use_savepoint: bool) -> Result<Attempt, Error> {
        if use_savepoint {
            self.client.batch_execute("savepoint flyball_prepare").await?;
        }
        let attempt = self.client.prepare_typed(sql, &types).await;
        if use_savepoint {
            let undo = if attempt.is_ok() { "" } else { "rollback to flyball_prepare; " };
            self.client.batch_execute(&format!("{undo}release flyball_prepare")).await?;
        }
        Ok(attempt)
    }
}

/// The arguments' own types for all but one, and then for only one. The server infers the rest.
fn partly_inferred(natural: &[Type]) -> impl Iterator<Item = Vec<Type>> {
    let typed = (0..natural.len()).filter(|&at| natural[at] != Type::UNKNOWN).take(MAX_TRIED_SINGLY);
    [false, true].into_iter().flat_map(move |is_only| {
        typed.clone().map(move |single| {
            let pick = |(at, own): (usize, &Type)| {
                if (at == single) == is_only { own.clone() } else { Type::UNKNOWN }
            };
            natural.iter().enumerate().map(pick).collect()
        })
    })
}

/// As in `to_json($1)`, or an operator that does not exist for the text that was assumed.
fn lacks_a_type(error: &tokio_postgres::Error) -> bool {
    matches!(error.code(), Some(&SqlState::DATATYPE_MISMATCH | &SqlState::UNDEFINED_FUNCTION))
}

fn literals(statement: &Statement) -> Vec<Literal> {
    let columns = statement.columns().iter().enumerate().filter(|(_, column)| !decode::knows(column.type_()));
    let typed = columns.map(|(position, column)| (position, column_type(column.type_(), -1)));
    typed
        .filter(|(_, of)| matches!(of, ColumnType::Record(_) | ColumnType::List(_)))
        .map(|(column, of)| Literal { column, type_fingerprint: fingerprint(&of) })
        .collect()
}

/// The same statement, with the server turning into JSON the columns whose binary form we do not read.
fn converting(sql: &str, statement: &Statement, literals: &[Literal]) -> String {
    let mut names = Vec::new();
    let mut outputs = Vec::new();
    for (position, column) in statement.columns().iter().enumerate() {
        let name = format!("c{position}");
        outputs.push(if decode::knows(column.type_()) { name.clone() } else { format!("to_json({name})") });
        names.push(name);
    }
    // Another connection could take the days of another style for months.
    let has_iso_dates = "current_setting('datestyle') like 'ISO%'";
    for literal in literals {
        outputs.push(format!("case when {has_iso_dates} then {}::text end", names[literal.column]));
    }
    format!(
        "with flyball_result ({}) as ({sql}) select {} from flyball_result",
        names.join(","),
        outputs.join(",")
    )
}
