//! `flyball backup`.

use std::collections::BTreeSet;

use super::{Server, answer, http, workflow};
use crate::test_dir::{Run, eventually, steps};

#[test]
fn a_copy_of_a_running_server_has_its_jobs_instances_tokens_and_buffered_messages() {
    let mut server = Server::on_state("own", "");
    let token = server.new_token("ann", "viewer");
    server.submit("order", &workflow("do: [{wait: {listen: {to: {one: {with: {type: paid}}}}}}]"), &[]);
    let slow = "name: slow\nbuffer: 10MiB\nrun: [sh, -c, 'until [ -e go ]; do sleep 0.05; done; echo $0 >> sent', '${ . }']";
    server.submit("shop", &steps(&["read_http: {listen: 0}", slow]), &[]);
    server.submit("busy", "steps: [generate: {every: 1ms}, {buffer: 10MiB, dedupe: .}]", &[]);
    let url = server.http_url("shop");
    for n in 0..20 {
        assert_eq!(answer(http().post(&url).body(n.to_string())).0, 202);
    }

    let back_up =
        || Run::of(server.home.command(&["backup", "copies/first", "--state", "own"]).spawn().unwrap());
    back_up().ok();
    back_up().fails(1, &["exists already"]);
    assert_eq!(server.home.list("copies"), ["first"]);
    server.call(&["cancel", "order"]).ok();

    server.process = None;
    std::fs::remove_dir_all(server.home.path("own")).unwrap();
    std::fs::rename(server.home.path("copies/first"), server.home.path("own")).unwrap();
    server.restart();
    server.home.put("go", "");
    eventually(|| BTreeSet::from_iter(server.home.lines("sent")).len() == 20);
    server.signal("paid", "1");
    server.await_status("jobs/order", "finished");
    assert!(server.ask_as(&token, "GET", "/api/v1/jobs/busy").1.contains(r#""status":"running""#));
}

#[test]
fn after_a_restore_exactly_once_refuses_however_often_it_restarts_and_then_loses_no_row() {
    let mut server = Server::on_state("own", "");
    let shop = rusqlite::Connection::open(server.home.path("shop.db")).unwrap();
    shop.execute_batch("PRAGMA busy_timeout = 60000; CREATE TABLE t (n INTEGER)").unwrap();
    let count = || shop.query_row("SELECT count(*) FROM t", [], |row| row.get::<_, i64>(0)).unwrap();
    let drop_in = |server: &Server, name: &str, rows: usize| {
        server.home.put("next", "{\"n\": 1}\n".repeat(rows)).put("in/.keep", "");
        std::fs::rename(server.home.path("next"), server.home.path(&format!("in/{name}.jsonl"))).unwrap();
    };
    let read = "read_file: {path: 'in/*.jsonl', watch: true, settle: 0s, done_dir: done}";
    let write = "write_sql: {table: t, database: 'sqlite:shop.db', exactly_once: true}";
    server.submit(
        "load",
        &format!("restart: {{delay: 1ms, max_delay: 1ms}}\n{}", steps(&[read, write])),
        &[],
    );
    drop_in(&server, "a", 1);
    eventually(|| server.home.path("done/a.jsonl").exists());
    Run::of(server.home.command(&["backup", "copy", "--state", "own"]).spawn().unwrap()).ok();
    drop_in(&server, "b", 3);
    eventually(|| count() == 4 && server.home.path("done/b.jsonl").exists());

    server.stop();
    server.state = "copy".into();
    server.restart();
    drop_in(&server, "c", 4);
    eventually(|| server.get("jobs/load")["restarts"].as_u64() > Some(3));
    assert_eq!(count(), 4);
    let error = server.get("jobs/load")["last_error"].to_string();
    shop.execute(error.split('`').find(|part| part.starts_with("delete from")).unwrap(), []).unwrap();
    eventually(|| count() >= 8);
}
