//! What the loader does follows from declarations, and not from names or from the text of a file.

use std::sync::Arc;

use flyball_component::{Built, Capabilities, FlowInfo, Role, Verb};
use parking_lot::Mutex;

use crate::fixture::{Collect, Fixture};

fn add_alias(fixture: &mut Fixture, name: &'static str, of: &str) {
    let verb = Verb { name, ..fixture.registry.get(of).unwrap().clone() };
    fixture.registry.add_verb(verb);
}

#[test]
fn a_split_and_a_join_pair_up_under_any_name() {
    let mut fixture = Fixture::new();
    add_alias(&mut fixture, "scatter", "split");
    add_alias(&mut fixture, "gather", "join");
    add_alias(&mut fixture, "batch", "aggregate");
    assert_eq!(fixture.run("generate: 1, scatter: '[1, 2]', map: . * 2, gather: {}").unwrap(), "[2,4]");
    let regrouped = fixture.run("generate: 1, scatter: '[1, 2]', batch: {}, gather: {}").unwrap_err();
    assert!(regrouped.contains("put one before it"), "{regrouped}");
}

#[test]
fn a_source_with_an_error_is_not_also_blamed_for_having_no_input() {
    let mut fixture = Fixture::new();
    add_alias(&mut fixture, "tick", "generate");
    let errors = fixture.run("generate: 1, tick: {cuont: 1}").unwrap_err();
    assert_eq!(errors.lines().count(), 1, "{errors}");
    let errors = fixture.load("steps: [tick: {cuont: 1}]", &[]).err().unwrap();
    assert!(errors.contains("did you mean `count`") && errors.lines().count() == 1, "{errors}");
}

#[test]
fn a_verb_that_the_build_leaves_out_names_its_feature() {
    let mut fixture = Fixture::new();
    fixture.registry.omit("pigeon", &["write_pigeon"]);
    let error = fixture.run("generate: 1, write_pigeon: loft").unwrap_err();
    assert!(error.contains("leaves out `write_pigeon`") && error.contains("--features pigeon"), "{error}");
}

#[test]
fn what_a_sink_declares_is_checked_against_the_whole_flow() {
    let mut fixture = Fixture::new();
    fixture.registry.add_verb(Verb::new::<()>("archive", Role::Sink, |context| {
        Ok(Built::transform(Collect(Arc::default())).with(Capabilities {
            output_file: Some("/archive".into()),
            error_if_unbounded: Some(context.settings.error("an archive needs an end")),
            ..Capabilities::default()
        }))
    }));
    assert_eq!(fixture.run("generate: 1, archive: {}").unwrap(), "0");
    assert!(fixture.run("archive: {}, generate: {}").unwrap_err().contains("an archive needs an end"));
    let twice = fixture.run("generate: 1, archive: {}, archive: {}").unwrap_err();
    assert!(twice.contains("`archive-2` already writes this file"), "{twice}");
}

#[test]
fn a_field_of_meta_is_wanted_only_if_an_expression_can_see_it() {
    let mut fixture = Fixture::new();
    let info = Arc::<Mutex<Option<Arc<FlowInfo>>>>::default();
    let shared = info.clone();
    fixture.registry.add_verb(Verb::new::<()>("probe", Role::Operator, move |context| {
        *shared.lock() = Some(context.flow.info.clone());
        Ok(Built::transform(Collect(Arc::default())))
    }));
    for (steps, is_wanted) in [
        ("map: $meta.raw", true),
        ("scope: {steps: [map: '$meta | .raw']}", true),
        ("map: $meta, map: .raw", true),
        ("map: .meta.raw", true),
        ("map: '{f: \"raw\"}', map: '$meta[.f]'", true),
        ("map: .raw", false),
        ("map: '{raw: $meta.id}'", false),
        ("map: '[$meta, \"$meta.raw\"]'", false),
    ] {
        fixture.load(&format!("# $meta.raw\nsteps: [generate: 1, probe: {{}}, {steps}]"), &[]).unwrap();
        assert_eq!(info.lock().take().unwrap().facts().reads_meta("raw"), is_wanted, "{steps}");
    }
}

#[test]
fn a_parameter_without_a_default_has_to_be_read_by_an_expression() {
    let fixture = Fixture::new();
    for read in ["$params.size", "$params[\"size\"]", "$params | .size"] {
        fixture.load(&format!("steps: [generate: 1, map: '{read}']"), &[("size", "1")]).unwrap();
    }
    let error = fixture.load("steps: [generate: 1, map: $params.size]", &[("sise", "1")]).err().unwrap();
    assert!(error.starts_with("--set sise: flow has no such parameter"), "{error}");
    let error = fixture.load("# $params.size\nsteps: [generate: 1]", &[("size", "1")]).err().unwrap();
    assert!(error.starts_with("--set size: flow has no such parameter"), "{error}");
}
