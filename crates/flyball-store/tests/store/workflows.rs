use flyball_store::{InstanceInfo, InstanceSet, NewEvent};

use crate::StateDir;

pub fn instance(id: &str) -> InstanceInfo {
    InstanceInfo {
        id: id.into(),
        workflow: "orders".into(),
        root: None,
        parent: None,
        channel: None,
        definition: 1,
        file: "orders.yaml".into(),
    }
}

#[test]
fn an_id_is_taken_only_once_its_transaction_has_committed() {
    let folder = StateDir::new();
    let store = folder.open();
    let mut abandoned = store.workflow_store().unwrap();
    assert!(abandoned.begin().unwrap().create(instance("a"), 0).unwrap().is_some());
    drop(abandoned);

    let mut workflows = store.workflow_store().unwrap();
    let transaction = workflows.begin().unwrap();
    assert!(transaction.create(instance("a"), 0).unwrap().is_some());
    assert!(transaction.commit().unwrap());
    let transaction = workflows.begin().unwrap();
    assert!(transaction.create(instance("a"), 0).unwrap().is_none());
    assert!(!transaction.commit().unwrap());
}

#[test]
fn an_event_wakes_the_instance_that_waits_for_its_key_and_is_taken_once() {
    const KEY: i64 = 77;
    let folder = StateDir::new();
    let mut workflows = folder.open().workflow_store().unwrap();
    let transaction = workflows.begin().unwrap();
    let mut record = transaction.create(instance("a"), 0).unwrap().unwrap();
    record.state = Some("{}".into());
    transaction.update(&mut record, vec![KEY], 0).unwrap();
    let all = InstanceSet::Workflow("orders".into());
    assert_eq!(transaction.due(&all, false, 10).unwrap(), []);

    let event = NewEvent { identity: "1", kind: "paid", time: 5, body: "{}", ..NewEvent::default() };
    let number = transaction.add_event(event).unwrap().unwrap();
    assert_eq!(transaction.add_event(event).unwrap(), None);
    transaction.add_key(KEY, number, 5).unwrap();
    assert_eq!(transaction.due(&all, false, 10).unwrap(), [(record.number, 5)]);

    let next =
        || transaction.next_event(KEY, 0, record.number, record.family()).unwrap().map(|event| event.number);
    assert_eq!(next(), Some(number));
    transaction.take_event(number, "1", record.number).unwrap();
    assert_eq!(next(), None);
}
