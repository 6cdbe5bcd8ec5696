use super::database::Database;
use crate::test_dir::{PRINT, Run, TestDir, json_lines, steps};

on!([sqlite, postgres, mysql] [
    every_digit_survives_map_csv_and_sql,
    a_copy_keeps_json_strings_and_nulls,
    a_bad_row_is_dead_lettered_alone,
    an_upsert_updates_and_values_stay_values,
    a_missing_table_or_column_is_named,
    a_row_that_commits_late_is_delivered_once,
]);

const WRITE: &str = "write_sql: {table: @t, database: @db}";

fn every_digit_survives_map_csv_and_sql(db: &Database) {
    let amount = if db.engine == "sqlite" { "decimal text" } else { "decimal(30, 2)" };
    db.ask(&format!("create table @t (id bigint, amt {amount})"));
    let row = "{\"id\":9007199254740995,\"amt\":12345678901234567.10}\n";
    db.dir.put("in.jsonl", row);
    db.run(&["read_file: in.jsonl", "map: '{id, amt}'", "write_file: mid.csv"]).ok();
    db.run(&["read_file: mid.csv", WRITE]).ok();
    assert_eq!(db.run(&["read_sql: {query: select * from @t, database: @db}", PRINT]).ok(), row);
}

fn a_copy_keeps_json_strings_and_nulls(db: &Database) {
    db.ask("create table @t (id int, doc json)");
    db.ask(r#"insert into @t values (1, '"[1]"'), (2, 'null'), (3, null), (4, '""'), (5, 'null')"#);
    let edit = "map: '.id += 10 | if .id == 15 then .doc = [5] else . end'";
    db.run(&["read_sql: {query: select * from @t, database: @db}", edit, WRITE]).ok();
    let copies =
        "read_sql: {query: select doc from @t where id > 10 and doc is not null order by id, database: @db}";
    assert_eq!(
        db.run(&[copies, "map: .doc", "map: '[.]'", PRINT]).ok(),
        "[\"[1]\"]\n[null]\n[\"\"]\n[[5]]\n"
    );
}

fn a_bad_row_is_dead_lettered_alone(db: &Database) {
    db.ask("create table @t (id int primary key, qty int not null)");
    let run =
        db.run(&["generate: 5000", "map: '{id: ., qty: (if . == 1234 then null else 1 end)}'", WRITE, PRINT]);
    assert_eq!((run.code, run.out.lines().count()), (Some(1), 4999));
    assert_eq!(db.dir.json("bad.jsonl")["message"]["id"], 1234);
    assert_eq!(db.ask("select count(*) from @t"), "[4999]");
}

fn an_upsert_updates_and_values_stay_values(db: &Database) {
    db.ask("create table @t (id int primary key, note text)");
    let rows = r#"map: '{lines: [{id: 1, note: "old"}, {id: (. + 2), note: "\u0027); drop table @t; --"}, {id: 1, note: "new"}]}'"#;
    db.run(&["generate: 2", rows, "write_sql: {table: @t, database: @db, rows: .lines, upsert_on: [id]}"])
        .ok();
    let call =
        "call_sql: {query: select note from @t where id = $1, args: '[.id]', database: @db, into: found}";
    let notes = db.run(&["generate: 3", "map: '{id: (. + 1)}'", call, "map: .found[0].note[:3]", PRINT]).ok();
    assert_eq!(json_lines(&notes), ["new", "');", "');"]);
}

fn a_missing_table_or_column_is_named(db: &Database) {
    let flow = ["generate: 1", "map: '{totl: 1}'", WRITE];
    db.run(&flow);
    db.ask("create table @t (total int)");
    db.run(&flow);
    let letters = db.dir.lines("bad.jsonl");
    assert!(letters[0].contains("no table `flyball_cli_"), "{letters:?}");
    assert!(letters[1].contains("no column `totl`; did you mean `total`?"), "{letters:?}");
}

fn a_row_that_commits_late_is_delivered_once(db: &Database) {
    let flow = ["read_sql: {query: select id from @t, database: @db, cursor: id}", "map: .id", PRINT];
    let poll = || Run::of(db.start(&flow, &["--state", "state", "--id", "polling"])).ok();
    db.ask("create table @t (id int primary key); insert into @t values (6), (8)");
    assert_eq!(poll(), "6\n8\n");
    db.ask("insert into @t values (7), (9)");
    assert_eq!(poll(), "7\n9\n");
    assert_eq!(poll(), "");
}

#[test]
fn a_message_cannot_be_pasted_into_a_query() {
    let call = "call_sql: {query: 'select ${ . }', database: 'sqlite::memory:'}";
    TestDir::new().run(&steps(&["generate: 1", call]), &[]).fails(2, &["flow.yaml:3:", "`args`"]);
}
