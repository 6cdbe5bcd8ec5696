//! On PostgreSQL a transaction holds back writes and reads ahead. Neither may show.

use std::path::Path;

use flyball_store::{InstanceRow, InstanceSet, NewEvent, Status, Store, WorkflowStore, WorkflowTransaction};
use flyball_test_servers::{Engine, TestDatabase};

use crate::workflows::instance;

fn with_store(test: impl FnOnce(&mut WorkflowStore)) {
    let database = TestDatabase::new(Engine::Postgres);
    let store = Store::open(Path::new(&database.url())).unwrap();
    test(&mut store.workflow_store().unwrap());
}

fn waiting(transaction: &WorkflowTransaction<'_>, id: &str, keys: Vec<i64>) -> InstanceRow {
    let mut record = transaction.create(instance(id), 0).unwrap().unwrap();
    record.state = Some("{}".into());
    transaction.update(&mut record, keys, 0).unwrap();
    record
}

#[test]
fn of_instances_created_together_the_first_with_each_new_id_is_kept() {
    with_store(|store| {
        let transaction = store.begin().unwrap();
        waiting(&transaction, "old", Vec::new());
        let ids = ["b", "old", "a\0", "b", "NULL"];
        let records = transaction.create_all(ids.map(instance).into(), 0).unwrap();
        assert_eq!(Vec::from_iter(records.iter().map(Option::is_some)), [true, false, true, false, true]);
        assert!(records.iter().flatten().is_sorted_by_key(|record| record.number));
        for record in records.iter().flatten() {
            assert_eq!(transaction.instances_named(&record.fixed.id).unwrap()[0].number, record.number);
        }
    });
}

#[test]
fn any_text_is_stored_as_it_is_and_notices_keep_their_order() {
    let texts = ["", "NULL", " a, b ", r#"{"a":"\"\\"}"#, "\\", "?1 $1 '", "é\n😀"];
    with_store(|store| {
        let transaction = store.begin().unwrap();
        for text in texts {
            let mut record = waiting(&transaction, text, Vec::new());
            transaction.add_history(&record, 1, text).unwrap();
            record.state = Some(text.into());
            transaction.update(&mut record, Vec::new(), 1).unwrap();
            transaction.announce("outputs", text).unwrap();
        }
        assert!(transaction.commit().unwrap());

        let transaction = store.begin().unwrap();
        for text in texts {
            let record = transaction.instances_named(text).unwrap().remove(0);
            assert_eq!((record.state.as_deref(), record.outcome, record.turns), (Some(text), None, 2));
            assert_eq!(transaction.history(record.number).unwrap(), [(1, text.into())]);
        }
        let notices = transaction.claim_notices("outputs", 1, 100).unwrap();
        assert_eq!(Vec::from_iter(notices.iter().map(|(_, body)| body.as_str())), texts);
    });
}

#[test]
fn an_event_wakes_exactly_those_that_wait_for_it_at_that_point() {
    with_store(|store| {
        let transaction = store.begin().unwrap();
        let mut gone = waiting(&transaction, "gone", vec![7]);
        let mut back = waiting(&transaction, "back", vec![7]);
        transaction.commit().unwrap();

        let transaction = store.begin().unwrap();
        transaction.update(&mut gone, vec![8], 0).unwrap();
        transaction.update(&mut back, Vec::new(), 0).unwrap();
        transaction.update(&mut back, vec![7], 0).unwrap();
        let new = waiting(&transaction, "new", vec![7]);
        let event = NewEvent { identity: "1", kind: "paid", body: "{}", ..NewEvent::default() };
        transaction.add_key(7, transaction.add_event(event).unwrap().unwrap(), 5).unwrap();
        waiting(&transaction, "late", vec![7]);
        let mut due = transaction.due(&InstanceSet::Workflow("orders".into()), false, 10).unwrap();
        due.sort_unstable();
        assert_eq!(due, [(back.number, 5), (new.number, 5)]);
    });
}

#[test]
fn a_row_that_changes_after_it_was_read_ahead_is_read_again() {
    with_store(|store| {
        let transaction = store.begin().unwrap();
        let [mut ended, woken, mut orphan] = ["a", "b", "c"].map(|id| waiting(&transaction, id, Vec::new()));
        orphan.node = Some(transaction.node + 1);
        transaction.update(&mut orphan, Vec::new(), 0).unwrap();
        transaction.change_parts(ended.number, &[(1, "large".into())], &[]).unwrap();
        transaction.read_ahead(&[ended.number, woken.number, orphan.number]).unwrap();
        let read = |record: &InstanceRow| transaction.instance(record.number).unwrap().unwrap();

        ended.status = Status::Cancelled;
        ended.state = None;
        transaction.update(&mut ended, Vec::new(), 1).unwrap();
        assert_eq!(transaction.parts(ended.number).unwrap(), []);
        assert_eq!(read(&ended).status, Status::Cancelled);
        transaction.wake(woken.number, 9).unwrap();
        assert_eq!(read(&woken).due, Some(9));
        transaction.recover(&InstanceSet::Workflow("orders".into())).unwrap();
        assert_eq!(read(&orphan).due, Some(0));
    });
}
