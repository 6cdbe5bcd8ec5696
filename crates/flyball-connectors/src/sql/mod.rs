//! SQLite, PostgreSQL and MySQL: the verbs `read_sql`, `call_sql` and `write_sql`, and the `transaction` of a scope.

mod call_sql;
mod error;
mod exactly_once;
mod outage;
mod position;
mod read_sql;
mod server;
mod settings;
mod source;
mod table;
mod target;
mod transaction;
mod write_sql;

use flyball_component::Registry;

pub(crate) fn register(registry: &mut Registry) {
    registry.add::<read_sql::ReadSql>();
    registry.add::<call_sql::CallSql>();
    registry.add::<write_sql::WriteSql>();
    registry.transactions = Some(transaction::runner);
}
