//! Whose saved state is, when a flow changes.

use flyball_flow::{ForgetError, StateFilter, forget_state, list_state};

use crate::fixture::Fixture;

fn forget(fixture: &Fixture, step: &str, key: Option<&str>) -> Result<(), ForgetError> {
    let key = key.map(|key| key.parse().unwrap());
    forget_state(&fixture.store, &fixture.registry, StateFilter::default(), step, key.as_ref()).map(drop)
}

fn entries(fixture: &Fixture) -> Vec<(String, usize)> {
    let states = list_state(&fixture.store, &fixture.registry, StateFilter::default()).unwrap();
    states.into_iter().map(|state| (state.step, state.entries)).collect()
}

#[test]
fn keys_follow_a_step_that_is_changed_named_and_renamed() {
    let fixture = Fixture::new();
    let steps = [
        "dedupe: .",
        "dedupe: {key: ., within: 1h}",
        "name: a, dedupe: {key: '${ . }', within: 9d}",
        "name: b, dedupe: {key: '${ . }', within: 9d}",
        "name: b, dedupe: .",
    ];
    for (newest, step) in steps.iter().enumerate() {
        assert_eq!(
            fixture.run(&format!("generate: {}, {{{step}}}", newest + 1)).unwrap(),
            newest.to_string(),
            "{step}"
        );
    }
    assert_eq!(entries(&fixture), [("b".into(), 5)]);
    assert!(fixture.log.lock().is_empty());
}

#[test]
fn named_steps_with_equal_settings_keep_their_own_keys_in_any_order() {
    let fixture = Fixture::new();
    fixture.run("generate: 4, {name: a, dedupe: .}, filter: . < 2, {name: b, dedupe: .}").unwrap();
    assert_eq!(
        fixture.run("generate: 4, {name: b, dedupe: .}, filter: false, {name: a, dedupe: .}").unwrap(),
        ""
    );
    assert_eq!(entries(&fixture), [("a".into(), 4), ("b".into(), 4)]);
}

#[test]
fn another_key_is_refused_until_the_state_is_forgotten() {
    let fixture = Fixture::new();
    fixture.run("generate: 2, {name: seen, dedupe: .}").unwrap();
    let changed = "generate: 2, {name: seen, dedupe: . + 1}";
    let refusal = fixture.run(changed).unwrap_err();
    assert!(
        refusal.contains("its `key` was `.` and is now `. + 1`")
            && refusal.contains("`flyball state forget seen`"),
        "{refusal}"
    );
    assert!(matches!(forget(&fixture, "sean", None), Err(ForgetError::UnknownStep { .. })));
    forget(&fixture, "seen", None).unwrap();
    assert_eq!(fixture.run(changed).unwrap(), "0 1");
}

#[test]
fn a_forgotten_key_passes_again_though_nothing_else_has_changed() {
    let fixture = Fixture::new();
    let steps = "generate: 3, {name: seen, dedupe: .}";
    fixture.run(steps).unwrap();
    assert_eq!(fixture.run(steps).unwrap(), "done already");
    assert!(matches!(forget(&fixture, "seen", Some("\"1\"")), Err(ForgetError::UnknownKey { .. })));
    forget(&fixture, "seen", Some("1")).unwrap();
    assert_eq!(fixture.run(steps).unwrap(), "1");
}

#[test]
fn the_keys_of_a_step_that_is_gone_are_never_dropped_silently() {
    let fixture = Fixture::new();
    fixture.run("generate: 2, {name: seen, dedupe: .}, dedupe: '[.]'").unwrap();
    assert_eq!(fixture.run("generate: 2").unwrap(), "0 1");
    let warnings = fixture.log.lock().join("\n");
    assert!(
        warnings.contains("the state of `seen` is kept") && warnings.contains("`dedupe: [.]` is dropped"),
        "{warnings}"
    );
    assert_eq!(fixture.run("generate: 3, {name: seen, dedupe: .}").unwrap(), "2");
}

#[test]
fn steps_in_scopes_without_names_keep_their_keys_when_a_step_is_added() {
    for (first, second) in [("s", "s"), ("s", "t")] {
        let fixture = Fixture::new();
        let scope = |name: &str| format!("scope: {{steps: [{{name: {name}, dedupe: .}}, map: . + 10]}}");
        let scopes = format!("{}, {}", scope(first), scope(second));
        assert_eq!(fixture.run(&format!("generate: 2, {scopes}")).unwrap(), "20 21");
        assert_eq!(fixture.run(&format!("generate: 3, map: ., {scopes}")).unwrap(), "22");
        assert!(entries(&fixture).iter().all(|(_, keys)| *keys == 3));
    }
}
