//! The SQL verbs and transactions, on SQLite.

#![cfg(feature = "sql")]

mod capture;

use flyball_component::Services;
use flyball_flow::Submission;
use flyball_json::Value;
use flyball_store::Store;
use tempfile::TempDir;

/// A database with the tables `odd` and `even`, and a store.
struct Fixture {
    dir: TempDir,
    store: Store,
}

impl Fixture {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(&dir.path().join("state")).unwrap();
        let fixture = Self { dir, store };
        fixture.query("create table odd (id integer check (id <> 3)); create table even (id integer)");
        fixture
    }

    /// `DB` stands for the database's address.
    fn run(&self, steps: &str) -> Result<Vec<String>, String> {
        let address = format!("'sqlite:{}'", self.dir.path().join("data.db").display());
        let services = Services { store: Some(self.store.clone()), ..Services::default() };
        capture::run(services, &format!("steps:{}", steps.replace("DB", &address)))
    }

    /// The rows, as JSON.
    fn query(&self, query: &str) -> String {
        let steps = format!(
            " [{{generate: 1}}, {{call_sql: {{query: '{query}', database: DB}}}}, {{capture: {{}}}}]"
        );
        self.run(&steps).unwrap().concat()
    }

    fn read_new_rows(&self, cursor: &str) -> Result<Vec<String>, String> {
        self.run(&format!(
            "
  - name: rows
    read_sql: {{query: 'select id, id as other from even', database: DB, cursor: {cursor}}}
  - map: .id
  - capture: {{}}"
        ))
    }

    fn saved_position(&self) -> Value {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let run_id = Submission::default().id;
        runtime.block_on(self.store.positions("test", "rows").get(&run_id)).unwrap().unwrap()
    }
}

#[test]
fn messages_choose_their_table_and_one_that_is_refused_fails_alone() {
    let fixture = Fixture::new();
    let failed = fixture.run(
        r#"
  - generate: 1
  - map: '{id: range(1; 6)}'
  - name: write
    write_sql: {table: '${ ["even", "odd"][.id % 2] }', database: DB}
  - input: write.error
    map: '[.message.id, .error.status]'
  - capture: {}"#,
    );
    assert_eq!(failed.unwrap(), ["[3,422]"]);
    assert_eq!(fixture.query("select id from odd"), r#"[{"id":1},{"id":5}]"#);
    assert_eq!(fixture.query("select id from even"), r#"[{"id":2},{"id":4}]"#);
}

#[test]
fn a_failure_rolls_back_its_transaction_with_the_savepoints_and_the_output_in_it() {
    let fixture = Fixture::new();
    let captured = fixture.run(
        "
  - generate: 1
  - map: '{id: (1, 3)}'
  - name: unit
    scope:
      transaction: DB
      steps:
        - scope:
            transaction: DB
            steps:
              - write_sql: {table: even}
              - capture: {}
        - call_sql: {query: insert into odd values ($1), args: '[.id]'}
  - input: unit.error
    filter: 'false'",
    );
    assert_eq!(captured.unwrap(), [r#"{"id":1}"#]);
    assert_eq!(fixture.query("select id from even union all select id from odd"), r#"[{"id":1},{"id":1}]"#);
}

#[test]
fn a_cursor_goes_on_where_the_last_run_ended_and_refuses_another_column() {
    let fixture = Fixture::new();
    fixture.query("insert into even values (2), (6)");
    assert_eq!(fixture.read_new_rows("id").unwrap(), ["2", "6"]);
    fixture.query("insert into even values (4), (8)");
    assert_eq!(fixture.read_new_rows("id").unwrap(), ["4", "8"]);

    let saved = fixture.saved_position().to_string();
    assert!(saved.starts_with(r#"{"column":"id","cursor":{"position":8,"#), "{saved}");
    let error = fixture.read_new_rows("other").unwrap_err();
    assert!(error.starts_with("the saved position is in the column `id`, not `other`"), "{error}");
}
