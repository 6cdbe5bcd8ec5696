//! Flows with no end, while their database is down.

use std::fs::Permissions;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use flyball_test_servers::{DatabaseServer, Engine, Profile};

use crate::test_dir::{Background, TestDir, eventually, steps};

const WAITING: &str = "retrying until it answers";

/// Each way to write, with the table that it writes to.
const WRITERS: [(&str, &str); 3] = [
    ("batched", "write_sql: {table: batched, database: @db}"),
    ("called", "call_sql: {query: insert into called values ($1), args: '[.n]', database: @db}"),
    (
        "scoped",
        "scope: {transaction: @db, steps: [call_sql: {query: insert into scoped values ($1), args: '[.n]'}]}",
    ),
];

fn ask(server: &DatabaseServer, script: &str) -> String {
    server.query(DatabaseServer::DATABASE, script).unwrap().trim().into()
}

/// A flow for each writer, which takes the files that are dropped into its folder `in`.
fn start_writers(server: &DatabaseServer) -> [(TestDir, Background); 3] {
    WRITERS.map(|(table, writer)| {
        ask(server, &format!("create table {table} (n int);"));
        let dir = TestDir::new();
        std::fs::create_dir(dir.path("in")).unwrap();
        let writer = writer.replace("@db", &format!("'{}'", server.url(DatabaseServer::DATABASE)));
        let read = "read_file: {path: 'in/*.jsonl', watch: true, settle: 0s}";
        let flow = steps(&[read, &writer, "write_file: done.jsonl"]);
        let run = dir.serve(&format!("dead_letter: bad.jsonl\n{flow}"), &[]);
        (dir, run)
    })
}

fn drop_in(dir: &TestDir, n: usize) {
    dir.put("next", format!("{{\"n\": {n}}}\n"));
    std::fs::rename(dir.path("next"), dir.path(&format!("in/{n}.jsonl"))).unwrap();
}

/// Has the flows write one row before the outage that `begin` and `end` make, and one during it.
fn assert_waited_out(
    mut server: DatabaseServer,
    begin: impl FnOnce(&mut DatabaseServer),
    end: impl FnOnce(&mut DatabaseServer),
) {
    let flows = start_writers(&server);
    for (dir, _) in &flows {
        drop_in(dir, 1);
        eventually(|| dir.lines("done.jsonl").len() == 1);
    }
    begin(&mut server);
    for (dir, _) in &flows {
        drop_in(dir, 2);
        dir.await_log(WAITING);
    }
    end(&mut server);
    for ((dir, run), (table, _)) in flows.into_iter().zip(WRITERS) {
        eventually(|| dir.lines("done.jsonl").len() == 2);
        dir.await_log("connected to");
        run.stop().ok();
        assert_eq!(ask(&server, &format!("select n from {table} order by n;")), "1\n2", "{table}");
    }
}

#[test]
#[ignore = "needs the servers"]
fn a_restart_is_waited_out() {
    for engine in [Engine::Postgres, Engine::Mariadb] {
        assert_waited_out(
            DatabaseServer::start(engine, Profile::Durable),
            DatabaseServer::kill,
            DatabaseServer::restart,
        );
    }
}

#[test]
#[ignore = "needs the server"]
fn a_server_that_takes_no_writes_is_waited_for() {
    let set_read_only = |value: &'static str| {
        move |server: &mut DatabaseServer| {
            let change = format!("alter database test set default_transaction_read_only = {value}");
            ask(server, &format!("begin read write; {change}; commit;"));
            // As in a failover. When writes are allowed again, the flows have to connect anew by themselves.
            if value == "on" {
                server.restart();
            }
        }
    };
    assert_waited_out(
        DatabaseServer::start(Engine::Postgres, Profile::Durable),
        set_read_only("on"),
        set_read_only("off"),
    );
}

#[test]
#[ignore = "needs the server"]
fn a_standby_is_waited_for_until_it_is_promoted() {
    let demote = |server: &mut DatabaseServer| {
        std::fs::write(server.path("data/standby.signal"), "").unwrap();
        std::fs::set_permissions(server.path("data/standby.signal"), Permissions::from_mode(0o666)).unwrap();
        server.restart();
    };
    let promote = |server: &mut DatabaseServer| drop(ask(server, "select pg_promote();"));
    assert_waited_out(DatabaseServer::start(Engine::Postgres, Profile::Durable), demote, promote);
}

#[test]
#[ignore = "needs the server"]
fn a_full_disk_is_waited_out() {
    let server = DatabaseServer::start(Engine::Postgres, Profile::Fast);
    ask(&server, "create table space (n int);");
    let query = "do $$ begin if not exists (table space) then raise disk_full; end if; end $$";
    let call =
        format!("call_sql: {{query: '{query}', database: '{}'}}", server.url(DatabaseServer::DATABASE));
    let dir = TestDir::new();
    let run = dir.serve(&steps(&["generate: {every: 1h}", &call, "write_file: done.jsonl"]), &[]);
    dir.await_log(WAITING);
    ask(&server, "insert into space values (1);");
    eventually(|| dir.lines("done.jsonl").len() == 1);
    run.stop().ok();
}

#[test]
#[ignore = "needs the server"]
fn a_statement_that_only_looks_like_an_outage_still_fails() {
    let server = DatabaseServer::start(Engine::Postgres, Profile::Fast);
    let url = server.url(DatabaseServer::DATABASE);
    for (query, status) in [
        ("select pg_terminate_backend(pg_backend_pid())", 503),
        ("do $$ begin raise read_only_sql_transaction; end $$", 403),
    ] {
        let call = format!("call_sql: {{query: '{query}', database: '{url}'}}");
        let dir = TestDir::new();
        let _run =
            dir.serve(&format!("dead_letter: bad.jsonl\n{}", steps(&["generate: {every: 1h}", &call])), &[]);
        eventually(|| !dir.lines("bad.jsonl").is_empty());
        assert_eq!(dir.json("bad.jsonl")["error"]["status"], status);
    }
}

#[test]
fn a_step_waits_for_its_database_unless_it_has_a_retry_or_messages_choose_the_address() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://ann:s3cret@{}/shop", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let start = |write: &str| {
        let dir = TestDir::new();
        let flow = steps(&["generate: {every: 1h}", &format!("map: '{{url: \"{url}\"}}'"), write]);
        let run = dir.serve(&format!("dead_letter: bad.jsonl\n{flow}"), &[]);
        (dir, run)
    };
    let fixed = format!("write_sql: {{table: t, database: '{url}'}}");
    let (waiting, _run) = start(&fixed);
    assert!(!waiting.await_log(WAITING).contains("s3cret"));
    for write in [&format!("{fixed}\nretry: {{attempts: 1}}"), "write_sql: {table: t, database: '${ .url }'}"]
    {
        let (dir, _run) = start(write);
        eventually(|| !dir.lines("bad.jsonl").is_empty());
    }
    assert!(waiting.lines("bad.jsonl").is_empty());
}
