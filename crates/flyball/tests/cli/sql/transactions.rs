use super::database::Database;
use crate::test_dir::{PRINT, Run, eventually};

on!([sqlite, postgres, mysql] [
    a_thousand_read_then_write_scopes_lose_no_update,
    writes_are_invisible_until_the_commit,
    a_failure_rolls_back_rows_and_output,
    an_inner_transaction_is_a_savepoint,
]);

fn transaction(steps: &[&str]) -> String {
    format!("scope: {{transaction: @db, steps: [{}]}}", steps.join(", "))
}

const INSERT: &str = "write_sql: {table: @t, rows: '{n: .}'}";

fn a_thousand_read_then_write_scopes_lose_no_update(db: &Database) {
    db.ask("create table @t (id int primary key, n int); insert into @t values (1, 0)");
    let scope = transaction(&[
        "call_sql: select n from @t where id = 1",
        "call_sql: {query: update @t set n = $1 where id = 1, args: '[.[0].n + 1]'}",
    ]);
    let printed = db.run(&["generate: 1000", &format!("{scope}\nconcurrency: 1000"), PRINT]).ok();
    assert_eq!((printed.lines().count(), db.ask("select n from @t").as_str()), (1000, "[1000]"));
}

fn writes_are_invisible_until_the_commit(db: &Database) {
    db.ask("create table @t (n int)");
    let pause = "run: [sh, -c, 'touch written; until [ -e go ]; do sleep 0.01; done']";
    let child = db.start(&["generate: 1", &transaction(&[INSERT, pause])], &[]);
    eventually(|| db.dir.path("written").exists());
    let before = db.ask("select count(*) from @t");
    db.dir.put("go", "");
    Run::of(child).ok();
    assert_eq!([before, db.ask("select count(*) from @t")], ["[0]", "[1]"]);
}

fn a_failure_rolls_back_rows_and_output(db: &Database) {
    db.ask("create table @t (n int)");
    let scope =
        transaction(&[INSERT, INSERT, "write_file: done.jsonl", "map: 'if . == 1 then error else . end'"]);
    assert_eq!(db.run(&["generate: 3", &scope, PRINT]).out, "0\n2\n");
    assert_eq!(db.ask("select n from @t order by n"), "[0,0,2,2]");
    assert_eq!(db.dir.read("done.jsonl"), "0\n2\n");
}

fn an_inner_transaction_is_a_savepoint(db: &Database) {
    db.ask("create table @t (n int)");
    let inner = format!("{{name: inner, {}}}", transaction(&["map: . + 10", INSERT, "map: error"]));
    db.run(&["generate: 1", &transaction(&[INSERT, &inner, "{input: inner.error, map: '5'}", INSERT])]).ok();
    assert_eq!(db.ask("select n from @t order by n"), "[0,5]");
}
