use flyball_json::Value;
use flyball_store::{Namespace, NamespaceSummary};

use crate::{StateDir, block_on};

fn fill(namespace: &Namespace, keys: &[&str]) {
    for &key in keys {
        block_on(namespace.put(key, &key.into())).unwrap();
    }
}

fn get(namespace: &Namespace, key: &str) -> Option<String> {
    block_on(namespace.get(key)).unwrap().map(|value| value.to_string())
}

#[test]
fn a_value_is_stored_by_close_even_if_nobody_awaits_it() {
    let folder = StateDir::new();
    let store = folder.open();
    let value: Value = r#"{"total":1.50}"#.parse().unwrap();
    drop(store.once("flow", "step").put("key", &Value::Null));
    drop(store.once("flow", "step").put("key", &value));
    store.close();

    let store = folder.open();
    assert_eq!(get(&store.once("flow", "step"), "key"), Some(value.to_string()));
    assert_eq!(get(&store.positions("flow", "step"), "key"), None);
}

#[test]
fn namespaces_are_listed_with_their_number_of_keys() {
    let folder = StateDir::new();
    let store = folder.open();
    fill(&store.once("b", "post"), &["1"]);
    fill(&store.once("a", "write"), &["2", "1"]);
    fill(&store.positions("a", "read"), &["default"]);

    let summary = |kind, flow: &str, step: &str, keys| NamespaceSummary {
        kind,
        flow: flow.into(),
        step: step.into(),
        keys,
    };
    let all = [
        summary("position", "a", "read", 1),
        summary("once", "a", "write", 2),
        summary("once", "b", "post", 1),
    ];
    assert_eq!(store.namespaces(None).unwrap(), all);
    assert_eq!(store.namespaces(Some("a")).unwrap(), all[..2]);
    assert_eq!(store.namespaces(Some("")).unwrap(), []);
    assert_eq!(store.namespace(&all[1]).keys().unwrap(), ["1", "2"]);
}

#[test]
fn removing_keys_leaves_other_namespaces_alone() {
    let folder = StateDir::new();
    let store = folder.open();
    let namespace = store.once("flow", "step");
    let others = [store.positions("flow", "step"), store.once("flow", "other"), store.once("other", "step")];
    fill(&namespace, &["1", "2", "3"]);
    for other in &others {
        fill(other, &["1"]);
    }

    assert!(namespace.remove("1").unwrap());
    assert!(!namespace.remove("1").unwrap());
    assert_eq!(namespace.clear().unwrap(), 2);
    assert!(namespace.keys().unwrap().is_empty());
    for other in &others {
        assert_eq!(other.keys().unwrap(), ["1"]);
    }
}

#[test]
fn long_keys_stay_apart_and_can_be_removed_as_given_or_as_listed() {
    let folder = StateDir::new();
    let namespace = folder.open().once("flow", "step");
    let first = "é".repeat(5000) + "1";
    let second = "é".repeat(5000) + "2";
    fill(&namespace, &[&first, &second]);
    assert_eq!(get(&namespace, &first), Some(format!("\"{first}\"")));

    assert!(namespace.remove(&first).unwrap());
    assert!(namespace.remove(&namespace.keys().unwrap()[0]).unwrap());
    assert_eq!(get(&namespace, &second), None);
}
