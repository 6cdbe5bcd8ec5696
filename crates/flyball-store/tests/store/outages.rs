//! Locks and leases of nodes that wait out outages.

use std::path::Path;
use std::task::{Context, Waker};
use std::time::Duration;

use flyball_store::{ErrorKind, OutagePolicy, Store};
use flyball_test_servers::{DatabaseServer, Engine, Profile};

use crate::postgres::{wait_for, write};

fn open(server: &DatabaseServer, timeout: Option<Duration>) -> Store {
    let store = Store::open(Path::new(&server.url(DatabaseServer::DATABASE))).unwrap();
    store.wait_out_outages(OutagePolicy { timeout, must_stop: Default::default(), report: Box::new(drop) });
    store
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lock_keeps_its_holder_and_its_queue_through_a_crash() {
    let mut server = DatabaseServer::start(Engine::Postgres, Profile::Durable);
    let (first, second) = (open(&server, None), open(&server, None));
    let request = |store: &Store, name: &str| store.cluster().unwrap().request_locks(&[name.into()]);
    let (held, released) = (request(&first, "account"), request(&first, "other"));
    wait_for(&held);
    wait_for(&released);
    let waiting = request(&second, "account");

    server.kill();
    drop(released);
    server.restart();
    // A node handles its requests in order, so the one that waits has been looked at once this is granted.
    wait_for(&request(&second, "other"));
    assert!(waiting.poll(&Context::from_waker(Waker::noop())).is_pending());
    drop(held);
    wait_for(&waiting);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lease_is_taken_again_after_a_crash_and_is_free_once_dropped() {
    let mut server = DatabaseServer::start(Engine::Postgres, Profile::Durable);
    let first = open(&server, None);
    let lease = first.lease_run("flow", "id").unwrap().unwrap();
    server.restart();
    wait_for(&first.cluster().unwrap().request_locks(&["once it is back".into()]));
    write(&first).unwrap();

    let second = open(&server, None);
    assert!(first.lease_run("flow", "id").unwrap().is_none());
    assert!(second.lease_run("flow", "id").unwrap().is_none());
    drop(lease);
    // Commands are handled in order, so the lease has been released by then.
    wait_for(&first.cluster().unwrap().request_locks(&["later".into()]));
    assert!(second.lease_run("flow", "id").unwrap().is_some());
    write(&first).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_outage_that_outlasts_the_timeout_ends_the_store() {
    let mut server = DatabaseServer::start(Engine::Postgres, Profile::Fast);
    let store = open(&server, Some(Duration::from_millis(100)));
    server.kill();
    let error = write(&store).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectionLost);
    assert!(error.to_string().ends_with("gave up after 100ms"), "{error}");
    assert!(store.cluster().unwrap().failure().is_some());
}
