//! What a flow does follows from its steps and expressions, never from the text of its file.

use serde_json::{Value, json};

use crate::test_dir::{PRINT, Run, STATE, TestDir, json_lines, steps};

const RECORD: &str = r#"{"n":  1}"#;
/// The SHA-256 of `RECORD`.
const FILE_HASH: &str = "f49e0d7ebe069d4745463523c1d1c9e77d354dfd49e6e8a95226dea295a3a0b1";
const SECRET: &str = "hunter2hunter2";

fn with_record() -> TestDir {
    let dir = TestDir::new();
    dir.put("in.jsonl", RECORD);
    dir
}

/// What `step` makes of the record.
fn result_of(dir: &TestDir, step: &str) -> Value {
    json_lines(&dir.run(&steps(&["read_file: in.jsonl", step, PRINT]), &[]).ok()).remove(0)
}

#[test]
fn a_comment_adds_nothing_to_meta() {
    let dir = with_record();
    let flow = steps(&["read_file: in.jsonl", "map: $meta | keys", PRINT]);
    let plain = dir.run(&flow, &[]).ok();
    for word in ["raw", "file_hash", "$meta.raw", "$meta.file_hash"] {
        assert_eq!(dir.run(&format!("# {word}\n{flow}"), &[]).ok(), plain, "{word}");
    }
}

#[test]
fn a_comment_adds_nothing_to_a_dead_letter() {
    let flow = steps(&["read_file: in.jsonl", "map: error(\"no\")"]);
    let meta_keys = |comment: &str| {
        let dir = with_record();
        dir.run(&format!("{comment}dead_letter: bad.jsonl\n{flow}"), &[]).fails(1, &["1 message failed"]);
        Vec::from_iter(dir.json("bad.jsonl")["meta"].as_object().unwrap().keys().cloned())
    };
    assert_eq!(meta_keys("# raw, file_hash\n"), meta_keys(""));
}

#[test]
fn a_comment_does_not_declare_a_parameter() {
    let dir = TestDir::new();
    let flow = format!("# $params.x\n{}", steps(&["generate: 1"]));
    dir.run(&flow, &["--set", "x=1"]).fails(2, &["--set x", "no such parameter"]);
}

#[test]
fn a_comment_does_not_declare_a_parameter_of_a_scope_file() {
    let dir = TestDir::new();
    dir.put("inner.yaml", format!("# $params.x\n{}", steps(&["map: ."])));
    let flow = steps(&["generate: 1", "scope: {file: inner.yaml, params: {x: 1}}"]);
    dir.run(&flow, &[]).fails(2, &["has no parameter `x`"]);
}

#[test]
fn a_comment_does_not_read_the_port_unclaimed() {
    let flow = steps(&["generate: 1", "name: x\nsignal: {type: paid}", PRINT]);
    assert_eq!(TestDir::new().run(&format!("# x.unclaimed\n{flow}"), &STATE).ok(), "0\n");
}

/// A statement is only wrapped in a savepoint if the transaction could survive its failure.
/// The wrapping shows in the row's `xmin`, which is then that of a subtransaction.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_comment_does_not_read_an_error_port() {
    let dir = TestDir::new();
    dir.database().execute("create table t (n int)");
    let scope = format!(
        "scope:
  transaction: '{}'
  steps:
    - call_sql: insert into t values (1) returning xmin::text = pg_current_xact_id()::text as direct",
        dir.database().url()
    );
    let flow = steps(&["generate: 1", &scope, "map: .[0].direct", PRINT]);
    let plain = dir.run(&flow, &[]).ok();
    assert_eq!(dir.run(&format!("# call_sql-1.error\n{flow}"), &[]).ok(), plain);
}

#[test]
fn a_scope_file_can_read_the_raw_record_and_the_hash_of_its_file() {
    let dir = with_record();
    dir.put("inner.yaml", steps(&["map: '[$meta.raw, $meta.file_hash]'"]));
    assert_eq!(result_of(&dir, "scope: {file: inner.yaml}"), json!([RECORD, FILE_HASH]));
}

#[test]
fn meta_can_be_read_through_a_pipe_an_index_or_a_pattern() {
    let dir = with_record();
    for expression in ["$meta | .raw", r#"$meta["raw"]"#, "$meta as {$raw} | $raw", "$meta | {raw} | .[]"] {
        assert_eq!(result_of(&dir, &format!("map: '{expression}'")), RECORD, "{expression}");
    }
    assert_eq!(result_of(&dir, "map: $meta | .file_hash"), FILE_HASH);
}

/// A step whose program prints the value of `expression` and fails.
fn leak(expression: &str) -> String {
    format!("run: [sh, -c, 'echo \"refused $0\" >&2; exit 1', '${{ {expression} }}']")
}

#[track_caller]
fn assert_masked(dir: &TestDir, step: &str) {
    dir.put("flow.yaml", steps(&["generate: 1", step]));
    // The variable's name does not give it away as a secret.
    let run = Run::of(dir.command(&["run", "flow.yaml"]).env("SHOP", SECRET).spawn().unwrap());
    run.fails(1, &["refused ***"]);
    assert!(!run.err.contains(SECRET), "{}", run.err);
}

#[test]
fn a_variable_is_masked_in_errors_however_it_is_read() {
    for expression in ["$ENV.SHOP", "env.SHOP", r#"$ENV["SHOP"]"#, "$ENV | .SHOP"] {
        assert_masked(&TestDir::new(), &leak(expression));
    }
}

#[test]
fn a_variable_that_a_scope_file_reads_is_masked_inside_it() {
    let dir = TestDir::new();
    dir.put("inner.yaml", steps(&[&leak("$ENV.SHOP")]));
    assert_masked(&dir, "scope: {file: inner.yaml}");
}

#[test]
fn a_variable_that_a_scope_file_reads_is_masked_after_it() {
    let dir = TestDir::new();
    dir.put("inner.yaml", steps(&["map: $ENV.SHOP"]));
    assert_masked(&dir, &format!("scope:\n  steps:\n    - scope: {{file: inner.yaml}}\n    - {}", leak(".")));
}

#[test]
fn a_variable_that_is_passed_to_a_scope_file_is_masked_inside_it() {
    let dir = TestDir::new();
    dir.put("inner.yaml", steps(&[&leak("$params.login")]));
    assert_masked(&dir, "scope: {file: inner.yaml, params: {login: '${ $ENV.SHOP }'}}");
}
