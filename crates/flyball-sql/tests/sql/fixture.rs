use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use flyball_json::{Object, Value};
use flyball_sql::{Database, Error, Kind, Session, Table};
use flyball_test_servers::{self as servers, TestDatabase};
use tempfile::TempDir;

/// Makes a test of each function for each of the databases.
macro_rules! contract {
    ([$($engine:ident),*] $tests:tt) => { $(contract!(@engine $engine $tests);)* };
    ($($test:ident),* $(,)?) => { contract!([sqlite, postgres, mysql] [$($test),*]); };
    (@engine sqlite $tests:tt) => { contract!(@module sqlite Sqlite {cfg(test)} $tests); };
    (@engine postgres $tests:tt) => { contract!(@module postgres Postgres {ignore = "needs PostgreSQL"} $tests); };
    (@engine mysql $tests:tt) => { contract!(@module mysql Mysql {ignore = "needs MariaDB"} $tests); };
    (@module $module:ident $engine:ident $attribute:tt [$($test:ident),* $(,)?]) => {
        mod $module { $(contract!(@test $engine $attribute $test);)* }
    };
    (@test $engine:ident {$attribute:meta} $test:ident) => {
        #[test]
        #[$attribute]
        fn $test() {
            crate::fixture::run(crate::fixture::Engine::$engine, super::$test);
        }
    };
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Engine {
    Sqlite,
    Postgres,
    Mysql,
}

pub const ROOM: usize = 1 << 30;

/// A database of the test's own, and two table names that no other test has. In its SQL they are written `@t` and `@u`.
pub struct Fixture {
    pub engine: Engine,
    pub url: String,
    pub database: Database,
    pub name: String,
}

pub fn run(engine: Engine, test: impl AsyncFnOnce(&Fixture)) {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let folder = TempDir::new().unwrap();
    let on_server = match engine {
        Engine::Sqlite => None,
        Engine::Postgres => Some(TestDatabase::new(servers::Engine::Postgres)),
        Engine::Mysql => Some(TestDatabase::new(servers::Engine::Mariadb)),
    };
    let url = match &on_server {
        Some(database) => database.url(),
        None => format!("sqlite:{}", folder.path().join("test.db").display()),
    };
    // Some tests find their statements by the table's name in the server's list of all that run.
    let name = format!("flyball_sql_{}", MADE.fetch_add(1, Ordering::Relaxed));
    let db = Fixture { engine, database: open(&url), url, name };
    block_on(limited(test(&db)));
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .unwrap()
        .block_on(future)
}

/// Turns a hang into a failure.
pub async fn limited<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(200), future).await.expect("the test hangs")
}

pub fn open(url: &str) -> Database {
    Database::new(url.parse().unwrap())
}

pub fn json(text: &str) -> Value {
    text.parse().unwrap()
}

pub fn list(text: &str) -> Vec<Value> {
    let Value::Array(items) = json(text) else { panic!("not a list: {text}") };
    items.to_vec()
}

/// From a list whose items are a row or a list of rows.
pub fn messages(text: &str) -> Vec<Vec<Object>> {
    fn rows(message: &Value) -> Vec<Object> {
        match message {
            Value::Object(row) => vec![row.clone()],
            Value::Array(several) => several.iter().flat_map(rows).collect(),
            _ => panic!("not a row: {message}"),
        }
    }
    list(text).iter().map(rows).collect()
}

/// One row for each message.
pub fn numbered(count: usize, row: impl Fn(usize) -> String) -> String {
    format!("[{}]", (0..count).map(row).collect::<Vec<_>>().join(","))
}

/// The values of the rows, as in `1,"a" 2,"b"`.
pub fn cells(rows: &[Value]) -> String {
    let line = |row: &Value| {
        let Value::Object(fields) = row else { panic!("not a row: {row}") };
        fields.values().map(Value::to_string).collect::<Vec<_>>().join(",")
    };
    rows.iter().map(line).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T, Error>, kind: Kind, words: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "expected {kind:?} with {words}: {error:?}"
    );
}

pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    while !holds().await {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

impl Fixture {
    pub fn pick<T>(&self, sqlite: T, postgres: T, mysql: T) -> T {
        match self.engine {
            Engine::Sqlite => sqlite,
            Engine::Postgres => postgres,
            Engine::Mysql => mysql,
        }
    }

    pub fn sql(&self, text: &str) -> String {
        text.replace("@t", &self.name).replace("@u", &format!("{}_u", self.name))
    }

    pub fn with_pool_size(&self, size: usize) -> Database {
        open(&format!("{}{}pool_size={size}", self.url, if self.url.contains('?') { '&' } else { '?' }))
    }

    pub async fn query_in(&self, session: &Session, sql: &str, args: &str) -> Result<Vec<Value>, Error> {
        session.query(&self.sql(sql), list(args), ROOM).await
    }

    pub async fn query(&self, sql: &str, args: &str) -> Result<Vec<Value>, Error> {
        self.query_in(&self.database.session(), sql, args).await
    }

    pub async fn run_in(&self, session: &Session, sql: &str) -> String {
        cells(&self.query_in(session, sql, "[]").await.unwrap())
    }

    pub async fn run(&self, sql: &str) -> String {
        self.run_in(&self.database.session(), sql).await
    }

    pub async fn run_with(&self, sql: &str, args: &str) -> String {
        cells(&self.query(sql, args).await.unwrap())
    }

    pub fn table(&self, upsert_on: &[&str]) -> Table {
        Table::new(&self.name, upsert_on.iter().map(|&column| column.into()).collect())
    }

    pub async fn write(&self, upsert_on: &[&str], rows: &str) -> Result<Vec<(usize, Error)>, Error> {
        self.database.session().write(&self.table(upsert_on), messages(rows)).await
    }

    /// The positions of the messages that were refused.
    pub async fn refused(&self, upsert_on: &[&str], rows: &str) -> Vec<usize> {
        self.write(upsert_on, rows).await.unwrap().into_iter().map(|(position, _)| position).collect()
    }

    pub async fn write_all(&self, upsert_on: &[&str], rows: &str) {
        assert_eq!(self.write(upsert_on, rows).await.unwrap(), []);
    }

    /// Why the one row is refused.
    pub async fn refusal(&self, row: &str) -> Result<(), Error> {
        self.write(&[], &format!("[{row}]")).await.unwrap().pop().map_or(Ok(()), |(_, error)| Err(error))
    }
}
