use flyball_store::Edit;

use crate::StateDir;

fn put(step: &str, key: &str, value: &str) -> Edit {
    (step.into(), key.into(), Some(value.into()))
}

#[test]
fn edits_apply_in_order_and_outlast_the_process() {
    let folder = StateDir::new();
    let removal = ("a".into(), "gone".into(), None);
    let edits = vec![put("a", "k", "1"), put("a", "gone", "2"), put("a", "k", "3"), removal];
    folder.open().checkpoint("flow", "id").write(edits).unwrap();

    let checkpoint = folder.open().checkpoint("flow", "id");
    assert_eq!(checkpoint.read().unwrap(), [("a".into(), "k".into(), "3".into())]);
    assert_eq!(checkpoint.keys().unwrap(), [("a".into(), "k".into())]);
}

#[test]
fn a_write_that_fails_half_way_leaves_nothing() {
    let folder = StateDir::new();
    let checkpoint = folder.open().checkpoint("flow", "id");
    let trigger = "CREATE TRIGGER refuse BEFORE INSERT ON checkpoints WHEN NEW.key = 'bad'
                   BEGIN SELECT RAISE(ABORT, 'refused'); END";
    folder.sqlite().execute_batch(trigger).unwrap();

    checkpoint.write(vec![put("a", "good", "1"), put("a", "bad", "2")]).unwrap_err();
    assert_eq!(checkpoint.keys().unwrap(), []);
}

#[test]
fn runs_are_listed_and_cleared_apart_whatever_their_names_hold() {
    let folder = StateDir::new();
    let store = folder.open();
    let runs = [("a", "b c"), ("a b", "c"), ("größe 1", "")];
    for (flow, id) in runs.into_iter().rev() {
        store.checkpoint(flow, id).write(vec![put("s", "1", "x"), put("s", "2", "y")]).unwrap();
    }
    let runs = runs.map(|(flow, id)| (flow.to_string(), id.to_string()));
    assert_eq!(store.runs().unwrap(), runs);

    store.checkpoint("a", "b c").clear().unwrap();
    assert_eq!(store.runs().unwrap(), runs[1..]);
}
