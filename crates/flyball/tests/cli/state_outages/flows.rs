//! `flyball run`, with checkpoints, locks, `once` and workflows.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use flyball_test_servers::{DatabaseServer, Engine, PASSWORD, Profile};

use super::proxy::{Fate, Proxy};
use super::{BACK, WAITING, WORKFLOW, ask, drop_in, numbers, postgres, url};
use crate::test_dir::{Background, Run, TestDir, eventually, steps};

/// Returns once the message 1 is through.
fn start(url: &str) -> (TestDir, Background) {
    let dir = TestDir::new();
    drop_in(dir.put("w.yaml", WORKFLOW), 1);
    let flow = steps(&[
        "read_file: {path: 'in/*.jsonl', watch: true, settle: 0s}",
        "dedupe: .",
        "run: [sh, -c, 'echo $1 >> ran; echo $1', sh, '${ . }']\nonce: .\nsynchronized: ledger",
        "map: .stdout | rtrimstr(\"\\n\") | tonumber",
        "workflow: {file: w.yaml, id: '${ . }'}",
        "map: .n",
        "write_file: done",
    ]);
    let run = dir.serve(&format!("flow: orders\ndead_letter: bad.jsonl\n{flow}"), &["--state", url]);
    eventually(|| numbers(&dir, "done") == [1]);
    (dir, run)
}

/// Checks that the messages up to `last` get through, each once.
#[track_caller]
fn assert_each_once(dir: &TestDir, run: Background, last: usize) {
    eventually(|| numbers(dir, "done").contains(&last));
    run.stop().ok();
    for file in ["ran", "called", "done"] {
        assert_eq!(numbers(dir, file), Vec::from_iter(1..=last), "{file}");
    }
    assert_eq!(dir.lines("bad.jsonl"), [""; 0]);
}

fn assert_waited_out(begin: impl FnOnce(&mut DatabaseServer), end: impl FnOnce(&mut DatabaseServer)) {
    let mut server = postgres();
    let (dir, run) = start(&url(&server));
    begin(&mut server);
    drop_in(&dir, 2);
    dir.await_log(WAITING);
    end(&mut server);
    dir.await_log(BACK);
    assert_each_once(&dir, run, 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_crash_is_waited_out() {
    assert_waited_out(DatabaseServer::kill, DatabaseServer::restart);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_is_waited_for_until_it_is_promoted() {
    let demote = |server: &mut DatabaseServer| {
        std::fs::write(server.path("data/standby.signal"), "").unwrap();
        std::fs::set_permissions(server.path("data/standby.signal"), Permissions::from_mode(0o666)).unwrap();
        server.restart();
        // Only a client that has connected to the standby can have been refused a write.
        let sql = "select sum(xact_rollback) > 0 from pg_stat_database";
        eventually(|| ask(server, sql) == "t");
    };
    assert_waited_out(demote, |server| drop(ask(server, "select pg_promote()")));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn any_session_can_be_terminated() {
    let server = postgres();
    let (dir, run) = start(&url(&server));
    let sessions = ask(&server, "select pid from pg_stat_activity where application_name = 'flyball'");
    let mut last = 1;
    for session in sessions.lines() {
        ask(&server, &format!("select pg_terminate_backend({session}, 60000)"));
        last += 1;
        drop_in(&dir, last);
        eventually(|| numbers(&dir, "done").contains(&last));
    }
    assert_each_once(&dir, run, last);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn silent_connections_are_replaced_and_the_run_keeps_others_out() {
    let server = postgres();
    let proxy = Proxy::to(&server);
    let (dir, run) = start(&proxy.url);
    let old = proxy.connections();
    proxy.set(move |connection, _| if connection <= old { Fate::Vanish } else { Fate::Pass });
    drop_in(&dir, 2);
    dir.await_log(BACK);
    let second = dir.command(&["run", "flow.yaml", "--state", &url(&server)]).spawn().unwrap();
    Run::of(second).fails(2, &["another run of `orders`"]);
    assert_each_once(&dir, run, 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_whose_lease_has_gone_rejoins_as_a_new_one() {
    let server = postgres();
    let (dir, run) = start(&url(&server));
    let old = ask(&server, "delete from flyball.nodes returning node");
    drop_in(&dir, 2);
    dir.await_log("rejoined as a new one");
    assert_ne!(ask(&server, "select node from flyball.nodes"), old);
    assert_each_once(&dir, run, 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_that_another_has_taken_over_commits_nothing_more_even_if_that_has_ended() {
    let server = postgres();
    let proxy = Proxy::to(&server);
    let (dir, run) = start(&proxy.url);
    proxy.set(|_, _| Fate::Cut);
    drop_in(&dir, 2);
    eventually(|| ask(&server, "select count(*) from pg_locks where locktype = 'advisory'") == "0");

    let other = dir.command(&["run", "flow.yaml", "--state", &url(&server)]).spawn().unwrap();
    let other = Background::new(other);
    eventually(|| numbers(&dir, "done").contains(&2));
    other.stop().ok();
    drop_in(&dir, 3);
    let stored = || ask(&server, "select * from flyball.checkpoints order by 1, 2, 3; table flyball.shelves");
    let before = stored();
    proxy.set(|_, _| Fate::Pass);
    run.wait().fails(1, &["another process has taken over the run `default` of `orders`"]);
    assert_eq!(stored(), before);
    assert_eq!(dir.lines("bad.jsonl"), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_signal_ends_the_wait_with_no_dead_letters_and_other_commands_do_not_wait() {
    let mut server = DatabaseServer::start(Engine::Postgres, Profile::Strict);
    let url = url(&server);
    let dir = TestDir::new();
    let flow = steps(&["generate: {every: 10ms}", "run: [touch, ran]\nonce: $meta.index"]);
    let run = dir.serve(&format!("dead_letter: bad.jsonl\n{flow}"), &["--state", &url]);
    eventually(|| dir.path("ran").exists());
    server.kill();
    dir.await_log(WAITING);
    for command in
        [&["instances", "list"][..], &["state", "list"], &["signal", "paid"], &["run", "flow.yaml"]]
    {
        let command = dir.command(command).args(["--state", &url]).spawn().unwrap();
        Run::of(command).fails(2, &["the state cannot be used"]);
    }
    run.stop().fails(1, &["stopped waiting"]);
    assert_eq!(dir.lines("bad.jsonl"), [""; 0]);
    assert!(!dir.read("log").contains(PASSWORD) && !dir.read("log").contains(BACK));
}
