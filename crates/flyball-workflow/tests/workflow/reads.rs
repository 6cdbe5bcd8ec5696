//! What an expression reads comes from the compiler, never from a search of its text.

use flyball_json::{Object, Value};
use flyball_workflow::{ExpressionConfig, Instance, Library, Problem};

use crate::support::{Simulated, library};

fn source(name: &str, tasks: &str) -> String {
    format!("document: {{dsl: 1.0.3, namespace: a, name: {name}, version: 1.0.0}}\ndo: {tasks}")
}

fn first_turn(tasks: &str) -> (Library, Instance) {
    let library = library(&source("main", tasks)).unwrap();
    let workflow = library.get("w.yaml").unwrap();
    let mut instance = Instance::new(workflow, "id", Value::Null, 1, 0);
    instance.advance(workflow, &mut Simulated::default(), 0);
    (library, instance)
}

fn evaluate(expression: &str) -> Result<Value, Problem> {
    let (_, instance) = first_turn(&format!("[only: {{set: '{expression}'}}]"));
    instance.ending().unwrap()
}

/// Whether a `listen` that correlates by `from` is woken only by events with the expected value.
fn is_indexed(from: &str) -> bool {
    let filter = format!("{{with: {{type: paid}}, correlate: {{id: {{from: '{from}', expect: x}}}}}}");
    let (library, instance) = first_turn(&format!("[only: {{listen: {{to: {{one: {filter}}}}}}}]"));
    instance.interests(library.get("w.yaml").unwrap())[0].shape.extractors != "[]"
}

#[test]
fn a_library_names_the_environment_variables_that_any_of_its_workflows_reads() {
    let main = r#"
  # Not $ENV.COMMENTED.
  - first: {if: 'env["BRACKETS"]', set: {a: '${ $ENV.DOTTED }', b: $ENV.PLAIN_TEXT, c: '${ .env.FIELD }'}}
  - second: {run: {workflow: {namespace: a, name: child}}}"#;
    let child = "[only: {set: 'env | .IN_CHILD'}]";
    let files = Object::from_iter([
        ("main.yaml", source("main", main).into()),
        ("child.yaml", source("child", child).into()),
    ]);
    let library =
        Library::restore(&Value::from(files).to_string(), "main.yaml", &ExpressionConfig::default()).unwrap();
    assert_eq!(Vec::from_iter(library.environment_reads()), ["BRACKETS", "DOTTED", "IN_CHILD"]);
}

#[test]
fn a_missing_secret_is_refused_only_where_it_is_named_with_a_dot() {
    let problem = evaluate("$secrets.key").unwrap_err();
    assert_eq!(problem.status(), 403);
    assert!(problem.to_string().contains("FLYBALL_SECRET_KEY"), "{problem}");
    let asked = evaluate(r#"${ [($secrets | has("key")), $secrets["key"], ($secrets | .key)] }"#);
    assert_eq!(asked.unwrap().to_string(), "[false,null,null]");

    let bearer = "{uri: 'http://shop.invalid', authentication: {bearer: {use: key}}}";
    let (_, instance) =
        first_turn(&format!("[only: {{call: http, with: {{method: get, endpoint: {bearer}}}}}]"));
    assert_eq!(instance.ending().unwrap().unwrap_err().status(), 403);
    assert_eq!(evaluate(r#""$secrets.key""#).unwrap().as_str(), Some("$secrets.key"));
}

#[test]
fn an_error_is_hidden_only_if_its_expression_reads_secrets() {
    let hidden = evaluate("$secrets | error").unwrap_err().to_string();
    assert!(hidden.starts_with("an expression with `$secrets` failed"), "{hidden}");
    let shown = evaluate(r#"error("no $secrets here")"#).unwrap_err().to_string();
    assert!(shown.starts_with("no $secrets here"), "{shown}");
}

#[test]
fn a_correlation_is_indexed_if_it_reads_only_the_event() {
    for from in [".data.id", r#".data."$id""#, ".data.env.id", ".data as $data | $data.id"] {
        assert!(is_indexed(from), "{from}");
    }
    for from in [".data[$context.key]", ".data[env.KEY]", r#".data[env["KEY"]]"#] {
        assert!(!is_indexed(from), "{from}");
    }
}
