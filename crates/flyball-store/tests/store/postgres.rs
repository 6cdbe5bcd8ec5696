//! What differs on PostgreSQL. Each `Store` is a node of its own, as a process would be.

use std::future::poll_fn;
use std::path::Path;
use std::task::{Context, Waker};

use flyball_json::Value;
use flyball_store::{ClusterLockRequest, Error, ErrorKind, Store};
use flyball_test_servers::{Engine, TestDatabase};

use crate::block_on;

fn open(database: &TestDatabase) -> Result<Store, Error> {
    Store::open(Path::new(&database.url()))
}

pub fn write(store: &Store) -> Result<(), Error> {
    store.checkpoint("flow", "id").write(vec![("step".into(), "key".into(), Some("1".into()))])
}

pub fn wait_for(request: &ClusterLockRequest) {
    block_on(poll_fn(|context| request.poll(context)));
}

#[test]
fn one_node_lists_and_removes_what_another_has_stored() {
    let database = TestDatabase::new(Engine::Postgres);
    let first = open(&database).unwrap();
    write(&first).unwrap();
    for key in ["b", "B", "a"] {
        block_on(first.once("flow", "step").put(key, &Value::Null)).unwrap();
    }

    let second = open(&database).unwrap();
    assert_eq!(second.runs().unwrap(), [("flow".into(), "id".into())]);
    let summaries = second.namespaces(None).unwrap();
    assert_eq!(summaries[0].keys, 3);
    assert_eq!(second.namespaces(Some("flow")).unwrap(), summaries);
    assert_eq!(second.namespaces(Some("other")).unwrap(), []);
    let namespace = second.namespace(&summaries[0]);
    assert_eq!(namespace.keys().unwrap(), ["B", "a", "b"]);
    assert!(namespace.remove("a").unwrap());
    assert_eq!(namespace.clear().unwrap(), 2);
}

#[test]
fn nodes_share_a_workflow_but_not_a_run_or_their_jobs() {
    let database = TestDatabase::new(Engine::Postgres);
    let first = open(&database).unwrap();
    let second = open(&database).unwrap();
    let _workflow = first.lease("orders", None).unwrap().unwrap();
    assert!(second.lease("orders", None).unwrap().is_some());
    let _run = first.lease_run("flow", "id").unwrap().unwrap();
    assert!(second.lease_run("flow", "id").unwrap().is_none());

    let jobs = first.job_store().unwrap().unwrap();
    jobs.put("job", "queued".into(), "{}".into()).unwrap();
    assert!(second.job_store().unwrap().unwrap().summaries().unwrap().is_empty());
}

#[test]
fn a_lock_passes_to_the_next_node_when_it_is_given_up() {
    let database = TestDatabase::new(Engine::Postgres);
    let first = open(&database).unwrap();
    let second = open(&database).unwrap();
    let held = first.cluster().unwrap().request_locks(&["account".into()]);
    wait_for(&held);

    let waiting = second.cluster().unwrap().request_locks(&["account".into()]);
    // A node handles its requests in order, so the one above has been looked at once this is granted.
    wait_for(&second.cluster().unwrap().request_locks(&["other".into()]));
    assert!(waiting.poll(&Context::from_waker(Waker::noop())).is_pending());
    drop(held);
    wait_for(&waiting);
}

#[test]
fn a_node_that_others_have_removed_has_lost_its_lease() {
    let database = TestDatabase::new(Engine::Postgres);
    let store = open(&database).unwrap();
    database.execute("delete from flyball.nodes");
    assert_eq!(write(&store).unwrap_err().kind(), ErrorKind::LeaseLost);
    assert_eq!(store.workflow_store().unwrap().begin().err().unwrap().kind(), ErrorKind::LeaseLost);
}

#[test]
fn a_session_that_the_server_ends_is_a_lost_connection() {
    let database = TestDatabase::new(Engine::Postgres);
    let store = open(&database).unwrap();
    database.execute(
        "select pg_terminate_backend(pid, 60000) from pg_stat_activity
         where datname = current_database() and application_name = 'flyball'",
    );
    assert_eq!(write(&store).unwrap_err().kind(), ErrorKind::ConnectionLost);
}

#[test]
fn an_older_format_is_migrated_and_a_newer_one_refused() {
    let database = TestDatabase::new(Engine::Postgres);
    open(&database).unwrap().close();
    database.execute(
        "set search_path = flyball;
         drop table instance_keys, ended_children, leases, last_commits;
         drop index instances_by_root_and_due, instances_by_root_and_node;
         drop table servers, server_requests, tokens, audit, audit_outcomes;
         drop index jobs_by_id, instances_by_end, instances_by_family;
         alter table jobs drop revision, drop holder, drop figures",
    );
    database.execute("update flyball.format set version = 2");
    open(&database).unwrap().close();
    database.execute("update flyball.format set version = version + 1");

    let error = open(&database).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::NewerFormat);
    assert!(error.to_string().contains("in format 5, and this one reads up to 4"), "{error}");
}

#[test]
fn a_lease_can_be_dropped_in_an_asynchronous_task() {
    let database = TestDatabase::new(Engine::Postgres);
    let jobs = open(&database).unwrap().job_store().unwrap().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async move { drop(jobs) });
}
