use flyball_json::Object;
use flyball_store::{Status, Store};
use flyball_workflow_host::event;

use crate::fake::{Process, json, wait_until};

const ON_PAYMENT: &str = "schedule: {on: {one: {with: {type: paid}}}}\ndo: [ship: {set: {done: true}}]";

fn pay(process: &Process) {
    let paid = event(&Object::from_iter([("type", "paid".into())])).unwrap();
    assert_eq!(process.workflows.signal(vec![paid], None).unwrap(), [true]);
}

fn has_completed(process: &Process, id: &str) -> bool {
    let statuses = process.workflows.statuses(vec![("test/order".into(), id.into())]).unwrap();
    statuses[0].as_ref().is_some_and(|instance| instance.status == Status::Completed)
}

#[test]
fn a_schedule_catches_up_with_the_events_that_came_while_it_was_away() {
    let state = tempfile::tempdir().unwrap();
    let process = Process::server(state.path());
    process.workflows.submit("ship", process.load(ON_PAYMENT), json("{}"), false).unwrap();
    process.workflows.unschedule("ship").unwrap();
    pay(&process);
    assert!(!has_completed(&process, "ship-1"));
    drop(process);

    let process = Process::server(state.path());
    process.workflows.submit("ship", process.load(ON_PAYMENT), json("{}"), true).unwrap();
    wait_until(|| has_completed(&process, "ship-1"));
}

#[test]
fn a_schedule_keeps_its_bookmarks_under_their_released_names() {
    let state = tempfile::tempdir().unwrap();
    let process = Process::server(state.path());
    pay(&process);
    process.workflows.submit("ship", process.load(ON_PAYMENT), json("{}"), false).unwrap();
    pay(&process);
    wait_until(|| has_completed(&process, "ship-1"));
    process
        .workflows
        .submit("daily", process.load("schedule: {every: P1D}\ndo: [a: {set: {}}]"), json("{}"), false)
        .unwrap();
    drop(process);

    let store = Store::open(state.path()).unwrap();
    let mut workflows = store.workflow_store().unwrap();
    let transaction = workflows.begin().unwrap();
    let reader_position = |key| transaction.reader_position(key).unwrap();
    assert_eq!(reader_position("schedule Instances ship"), 1);
    assert_eq!(reader_position("schedule Origin ship"), 1);
    assert_eq!(reader_position("schedule Event ship"), 2);
    assert!(reader_position("schedule Time daily") > 0);
}
