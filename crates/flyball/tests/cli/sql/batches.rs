use super::database::Database;
use crate::test_dir::{PRINT, Run, TestDir, steps};

on!([sqlite, postgres, mysql] [
    small_batches_keep_the_order,
    nothing_is_written_after_the_batch_that_ends_the_run,
    unordered_batches_write_each_good_row_once,
    an_unordered_upsert_still_keeps_the_last_version,
]);

const ONE_BAD_ROW: &str = "map: '{id: ., qty: (if . == 123 then null else 1 end)}'";

fn numbers(numbers: impl Iterator<Item = u32>) -> Vec<String> {
    numbers.map(|number| number.to_string()).collect()
}

fn small_batches_keep_the_order(db: &Database) {
    let place = match db.engine {
        "sqlite" => "integer primary key",
        _ => "serial",
    };
    db.ask(&format!("create table @t (place {place}, id int)"));
    let write = "write_sql: {table: @t, database: @db, batch_size: 7}";
    let passed = db.run(&["generate: 100", "map: '{id: .}'", write, "map: .id", PRINT]).ok();
    assert_eq!(Vec::from_iter(passed.lines()), numbers(0..100));
    assert_eq!(db.ask("select id from @t order by place"), format!("[{}]", numbers(0..100).join(",")));
}

#[test]
#[ignore = "needs the server"]
fn a_commit_on_postgres_has_no_more_than_the_batch_size() {
    let db = Database::new("postgres");
    db.ask("create table @t (id int, tx bigint default txid_current())");
    db.run(&["generate: 100", "map: '{id: .}'", "write_sql: {table: @t, database: @db, batch_size: 7}"]).ok();
    assert_eq!(db.ask("select count(*) from @t"), "[100]");
    assert_eq!(db.ask("select tx from @t group by tx having count(*) > 7"), "[]");
}

#[test]
#[ignore = "needs the server"]
fn a_batch_with_far_more_text_than_its_messages_is_written_whole_on_postgres() {
    let db = Database::new("postgres");
    db.ask("create table @t (id int, note text)");
    let rows = r#"rows: '("a\tb\\" * 5000) as $note | {id: range(1000), $note}'"#;
    db.run(&["generate: 2", &format!("write_sql: {{table: @t, database: @db, {rows}}}")]).ok();
    assert_eq!(
        db.ask("select count(*) from @t where note = repeat('a' || chr(9) || 'b' || chr(92), 5000)"),
        "[2000]"
    );
}

fn nothing_is_written_after_the_batch_that_ends_the_run(db: &Database) {
    db.ask("create table @t (id int primary key, qty int not null)");
    let flow = ["generate: 1000", ONE_BAD_ROW, "write_sql: {table: @t, database: @db, batch_size: 20}"];
    Run::of(db.start_as("flow.yaml", &steps(&flow), &[])).fails(1, &["qty"]);
    assert_eq!(db.ask("select count(*) from @t where id <= 123"), "[123]");
    assert_eq!(db.ask("select count(*) from @t where id >= 143"), "[0]");
}

fn unordered_batches_write_each_good_row_once(db: &Database) {
    db.ask("create table @t (id int, qty int not null)");
    let write = "write_sql: {table: @t, database: @db, batch_size: 100}\nordered: false";
    let run = db.run(&["generate: 2000", ONE_BAD_ROW, write, "map: .id", PRINT]);
    let good = numbers((0..2000).filter(|&id| id != 123));
    let mut passed = Vec::from_iter(run.out.lines());
    passed.sort_by_key(|id| (id.len(), *id));
    assert_eq!(passed, good);
    assert_eq!(db.dir.json("bad.jsonl")["message"]["id"], 123);
    assert_eq!(db.ask("select id from @t order by id"), format!("[{}]", good.join(",")));
}

fn an_unordered_upsert_still_keeps_the_last_version(db: &Database) {
    db.ask("create table @t (id int primary key, version int)");
    let write = "write_sql: {table: @t, database: @db, upsert_on: [id], batch_size: 25}\nordered: false";
    db.run(&["generate: 300", "map: '{id: (. % 3), version: .}'", write]).ok();
    assert_eq!(db.ask("select version from @t order by id"), "[297,298,299]");
}

#[test]
fn a_batch_size_must_be_a_whole_number_above_zero() {
    for size in ["0", "-1", "2.5", "many"] {
        let write = format!("write_sql: {{table: t, database: 'sqlite::memory:', batch_size: {size}}}");
        TestDir::new().run(&steps(&["generate: 1", &write]), &[]).fails(2, &["flow.yaml:3:", "batch_size"]);
    }
}
