use crate::StateDir;

#[test]
fn a_run_has_one_holder_until_its_lease_is_dropped() {
    let folder = StateDir::new();
    let other = folder.open();
    let lease = folder.open().lease_run("flow", "a").unwrap().unwrap();
    assert!(other.lease_run("flow", "a").unwrap().is_none());
    assert!(other.lease_run("flow", "b").unwrap().is_some());
    drop(lease);
    assert!(other.lease_run("flow", "a").unwrap().is_some());
}

#[test]
fn a_whole_workflow_and_one_of_its_instances_exclude_each_other() {
    let folder = StateDir::new();
    let store = folder.open();
    let instance = store.lease("orders", Some("1")).unwrap().unwrap();
    assert!(store.lease("orders", None).unwrap().is_none());
    drop(instance);

    let _workflow = store.lease("orders", None).unwrap().unwrap();
    assert!(store.lease("orders", Some("1")).unwrap().is_none());
    assert!(store.lease("invoices", Some("1")).unwrap().is_some());
}
