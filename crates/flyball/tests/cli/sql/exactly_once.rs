//! `write_sql` with `exactly_once`. The module `kills` kills it at random moments.

use std::process::Command;

use super::database::Database;
use crate::test_dir::{Background, Run, STATE, TestDir, eventually, json_lines, steps};

const WRITE: &str = "write_sql: {table: @t, database: @db, exactly_once: true}";
const WATCH: &str = "read_file: {path: 'in/*.jsonl', watch: true, settle: 0s}";

fn rows(numbers: std::ops::Range<u32>) -> String {
    numbers.map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

fn count(database: &Database) -> String {
    database.ask("select count(*) as a, count(distinct n) as b from @t")
}

fn it_may_die_just_before_or_after_any_commit_with_refused_rows_among_the_others(database: &Database) {
    let dir = &database.dir;
    database.ask("create table @t (n int check (n % 50 <> 7))");
    dir.put("in.jsonl", rows(0..200));
    let flow = ["read_file: in.jsonl", "throttle: 600/s", WRITE, "write_file: out.jsonl"];
    let written = String::from_iter((0..200).filter(|n| n % 50 != 7).map(|n| rows(n..n + 1)));
    let mut doubts = 0;
    for point in 1.. {
        let (id, letters) = (point.to_string(), format!("bad-{point}.jsonl"));
        let flags = ["--state", "state", "--id", &id];
        database.ask("delete from @t");
        let text = format!("dead_letter: {letters}\n{}", steps(&flow));
        let mut crashing = database.command_as("flow.yaml", &text, &flags);
        let first = Run::of(crashing.env("FLYBALL_CRASH_AT", &id).spawn().unwrap());
        doubts += usize::from(!["[0,0]", "[196,196]"].contains(&&*count(database)));
        Run::of(database.start_as("flow.yaml", &text, &flags)).fails(1, &["4 messages failed"]);
        assert_eq!(count(database), "[196,196]", "at point {point}");
        assert_eq!(
            (dir.read("out.jsonl"), dir.lines(&letters).len()),
            (written.clone(), 4),
            "at point {point}"
        );
        if first.code == Some(1) {
            return assert!(doubts > 0);
        }
    }
}

fn a_process_that_has_been_replaced_commits_nothing(database: &Database) {
    let dir = &database.dir;
    database.ask("create table @t (n int)");
    dir.put("in/a.jsonl", rows(0..10));
    let flow = [WATCH, WRITE, "write_file: '-'"];
    let old = Background::new(database.start(&flow, &["--state", "old"]));
    eventually(|| count(database) == "[10,10]");
    old.signal("STOP");
    assert!(
        Command::new("cp").args(["-a", "old", "new"]).current_dir(dir.path("")).status().unwrap().success()
    );
    let new = Background::new(database.start(&flow, &["--state", "new"]));
    dir.put("next", rows(10..20));
    std::fs::rename(dir.path("next"), dir.path("in/b.jsonl")).unwrap();
    eventually(|| count(database) == "[20,20]");
    old.signal("CONT");
    old.wait().fails(1, &["a later run of this flow has taken over"]);
    new.stop().ok();
    assert_eq!(count(database), "[20,20]");
}

fn a_run_that_has_failed_is_not_begun_again_from_its_start(database: &Database) {
    let dir = &database.dir;
    database.ask("create table @t (n int check (n <> 30))");
    let flow = steps(&["read_file: in.jsonl", WRITE]);
    let run = |flow: &str| Run::of(database.start_as("flow.yaml", flow, &STATE));
    dir.put("in.jsonl", rows(0..60));
    run(&flow).fails(1, &["in.jsonl:31"]);
    run(&flow.replace("  - write_sql", "  - name: load\n    write_sql")).fails(1, &["in.jsonl:31"]);
    run(&format!("{flow}  - write_file: new.jsonl\n")).fails(2, &["may have written rows"]);
    run(&format!("dead_letter: bad.jsonl\n{flow}")).fails(1, &["1 message failed"]);
    assert_eq!(count(database), "[59,59]");

    database.ask("delete from @t");
    dir.put("in.jsonl", rows(1..60));
    run(&flow).fails(1, &["in.jsonl:30"]);
    dir.put("in.jsonl", rows(1..30));
    run(&flow).fails(2, &["in.jsonl has changed since a run that may have written rows"]);
}

fn messages_may_choose_their_table(database: &Database) {
    database.ask("create table @t (n int); create table @t_odd (n int)");
    let write = "write_sql: {table: '@t${ if .n % 2 == 1 then \"_odd\" else \"\" end }', database: @db, exactly_once: true}";
    Run::of(database.start(&["generate: 101", "map: '{n: .}'", write], &STATE)).ok();
    assert_eq!((&*count(database), &*database.ask("select count(*) from @t_odd")), ("[51,51]", "[50]"));
}

fn a_backfill_that_is_made_endless_goes_on_from_its_cursor_at_each_start(database: &Database) {
    database.ask("create table @t (n int); create table @t_from (n int)");
    database.run(&["generate: 400", "map: '{n: .}'", "write_sql: {table: @t_from, database: @db}"]).ok();
    let start = |more: &str| {
        let read = format!("read_sql: {{query: select n from @t_from, database: @db, cursor: n{more}}}");
        Background::new(database.start(&[&read, "throttle: 300/s", WRITE], &STATE))
    };
    let backfill = start("");
    eventually(|| count(database) != "[0,0]");
    drop(backfill);
    for last in [400, 401] {
        let run = start(", every: 10ms");
        database.ask(&format!("insert into @t_from values ({last})"));
        eventually(|| database.ask("select max(n) from @t") == format!("[{last}]"));
        run.stop().ok();
    }
    assert_eq!(count(database), "[402,402]");
}

on!([sqlite, postgres, mysql] [
    it_may_die_just_before_or_after_any_commit_with_refused_rows_among_the_others,
    a_process_that_has_been_replaced_commits_nothing,
    a_run_that_has_failed_is_not_begun_again_from_its_start,
    messages_may_choose_their_table,
    a_backfill_that_is_made_endless_goes_on_from_its_cursor_at_each_start,
]);

#[test]
fn a_row_that_ends_the_transaction_fails_alone() {
    let database = Database::new("sqlite");
    database.ask("create table @t (n int unique on conflict rollback)");
    Run::of(database.start(&["generate: 40", "map: '{n: (if . == 20 then 3 else . end)}'", WRITE], &STATE))
        .fails(1, &["1 message failed"]);
    assert_eq!(count(&database), "[39,39]");
    assert_eq!(json_lines(&database.dir.read("bad.jsonl"))[0]["meta"]["index"], 20);
}

#[test]
#[ignore = "needs the server"]
fn a_table_without_transactions_is_refused() {
    let database = Database::new("mysql");
    database.ask("create table @t (n int) engine = MyISAM");
    Run::of(database.start(&["generate: 1", "map: '{n: .}'", WRITE], &STATE)).fails(1, &["use InnoDB"]);
}

#[test]
fn a_flow_that_cannot_keep_the_promise_is_refused() {
    let write = "write_sql: {table: t, database: 'sqlite:t.db', exactly_once: true}";
    for (flow, phrase) in [
        (&["read_http: {listen: 0}", write][..], "`read_http-1` cannot go back"),
        (&["read_file: '-'", write], "`read_file-1` cannot go back"),
        (&["generate: 1", write, "write_file: out.xlsx"], "`write_file-3` keeps its file in memory"),
        (&["generate: 1", &format!("scope: {{steps: [{write}]}}")], "move this step out"),
        (&["generate: 1", "split: '[{}]'", write, "join: {}"], "after the `join`"),
        (&["generate: 1", &format!("{write}\ntimeout: 1s")], "`timeout`"),
        (&["generate: 1", &write.replace("'sqlite:t.db'", "'${ .db }'")], "the same for all messages"),
    ] {
        TestDir::new().run(&steps(flow), &[]).fails(2, &["flow.yaml:", phrase]);
    }
}

#[test]
fn rows_that_are_committed_do_not_fail_when_the_rerun_cannot_write() {
    let database = Database::new("sqlite");
    database.ask("create table @t (n int)");
    // No checkpoint gets past the last step once it has a message, so the rows come again.
    let hold = "run: [sh, -c, 'touch started; until [ -e go ]; do sleep 0.01; done']";
    let flow = ["generate: 1", "map: '{n: .}'", WRITE, hold, "write_file: out.jsonl"];
    let run = Background::new(database.start(&flow, &STATE));
    eventually(|| database.dir.path("started").exists());
    drop(run);
    database.ask("alter table @t rename to gone");
    database.dir.put("go", "");
    Run::of(database.start(&flow, &STATE)).ok();
    assert_eq!(database.dir.lines("out.jsonl").len(), 1);
}
