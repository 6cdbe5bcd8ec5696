//! A program reports what it reads, from its syntax tree and never from its text.

use flyball_jq::{Program, Scope, reads};
use flyball_json::{Object, Value};

fn assert_reads(variable: &str, fields: &[&str], whole: bool, sources: &[&str]) {
    for source in sources {
        let reads = reads(source).unwrap_or_else(|error| panic!("{source}: {error}"));
        assert_eq!(reads.fields(variable).collect::<Vec<_>>(), fields, "{source}");
        assert_eq!(reads.uses_whole(variable), whole, "{source}");
    }
}

#[test]
fn a_field_is_seen_however_it_is_written() {
    assert_reads(
        "meta",
        &["raw"],
        false,
        &[
            "$meta.raw",
            r#"$meta["raw"]"#,
            r#"$meta.["raw"]"#,
            r#"$meta."raw""#,
            r#"$meta."r\u0061w""#,
            "$meta.raw?",
            "$meta?.raw",
            "$meta.raw.inner[0]",
            "$meta | .raw",
            "$meta | . | {raw}",
            r#"$meta | {"raw"}"#,
            "$meta | {line: .raw}",
            "$meta as {raw: $r} | $r",
            "$meta as {$raw} | $raw",
            "$meta as {raw: {$inner}} | $inner",
            "$meta as $m | $m.raw",
            "$meta | . as $m | 1 | $m as $n | $n.raw",
            "$meta as $m ?// {raw: $m} | $m.raw",
            "reduce $meta as $m (0; $m.raw)",
            "foreach $meta as {$raw} (0; 1; $raw)",
            r#""line \($meta.raw)""#,
            r#"$meta | @base64 "\(.raw)""#,
            "def f: $meta.raw; f",
            "$meta as $m | def f: $m.raw; f",
            "map($meta.raw)",
            "($meta // {}).raw",
            "(if .a then $meta else . end).raw",
            "try $meta.raw catch .other",
            "$meta | select(.raw) | .raw",
            r#"$meta | has("raw")"#,
            r#"$meta | getpath(["raw", "inner"])"#,
            "$meta | pick(.raw)",
            ".line = $meta.raw",
            ".[$meta.raw]",
            "label $out | $meta.raw, break $out",
        ],
    );
    assert_reads("meta", &["id", "raw"], false, &[r#"$meta["raw", "id"]"#, "$meta | .raw + .id"]);
}

#[test]
fn any_other_use_is_a_use_of_the_whole() {
    assert_reads(
        "meta",
        &[],
        true,
        &[
            "$meta",
            "[$meta]",
            "{$meta}",
            "$meta[]",
            "$meta[.key]",
            r#"$meta["r" + "aw"]"#,
            r#"$meta | {"\(1)"}"#,
            "$meta | keys",
            "$meta | ..",
            "$meta | @json",
            r#""\($meta)""#,
            "$meta + {}",
            ".all = $meta",
            "$meta | select(true)",
            "$meta | getpath($path)",
            "$meta | getpath([])",
            "$meta as $m | $m",
            "$meta as $m ?// [$m] | $m",
            "$meta as {($key): $value} | $value",
            "reduce 1 as $n ($meta; .raw)",
            "def f: .raw; $meta | f",
            "def f: $meta; f.raw",
            "def f($m): $m.raw; f($meta)",
            r#"def has(key): .; $meta | has("raw")"#,
        ],
    );
    assert_reads("meta", &["raw"], true, &["$meta.raw, $meta", "$meta | .raw |= .inner"]);
}

#[test]
fn comments_strings_and_other_values_do_not_count() {
    let sources = ["1 # $meta.raw", r#""$meta.raw""#, ".meta.raw", "$metadata.raw", "{meta: 1}"];
    assert_reads("meta", &[], false, &sources);
    assert!(sources.iter().all(|source| !reads(source).unwrap().uses("meta")));
}

#[test]
fn a_bound_variable_hides_the_free_one_within_its_scope() {
    assert_reads(
        "meta",
        &[],
        false,
        &[
            ". as $meta | $meta.raw",
            ". as {$meta} | $meta",
            ". as [$a] ?// $meta | $meta",
            "def f($meta): $meta.raw; f(1)",
            "reduce .[] as $meta (0; $meta.raw)",
            "$meta as $m | 1 as $m | $m.raw",
        ],
    );
    assert_reads(
        "meta",
        &["raw"],
        false,
        &[
            "(. as $meta | $meta.id), $meta.raw",
            "$meta.raw as $meta | $meta.id",
            "def f($meta): $meta.id; $meta.raw",
            "def f(meta): $meta.raw; f(1)",
            "def f: $meta.raw; . as $meta | f",
            "reduce .[] as $meta ($meta.raw; $meta.id)",
            "label $meta | $meta.raw",
        ],
    );
}

#[test]
fn env_is_one_variable_under_both_its_names() {
    assert_reads("ENV", &["HOME"], false, &["$ENV.HOME", "env.HOME", "env | .HOME", "1 as $ENV | env.HOME"]);
    assert_reads("ENV", &[], true, &["env", "$ENV | keys"]);
    assert_reads("ENV", &[], false, &["def env: {}; env.HOME", "def f($env): env.HOME; f(1)", ".env.HOME"]);
}

#[test]
fn a_key_is_named_by_reading_it_from_any_value() {
    let naming = [
        ".a.raw",
        r#".["raw"]"#,
        "{raw}",
        ". as [{raw: $r}] | $r",
        ". as {$raw} | 1",
        r#"has("raw")"#,
        r#"getpath(["a", "raw"])"#,
        "pick(.raw)",
        "def f: .raw; 1",
    ];
    for source in naming {
        assert!(reads(source).unwrap().names_key("raw"), "{source}");
    }
    for source in [r#""raw""#, r#".a == "raw""#, "1 # .raw", "{raw: 1}", "$raw", "{$raw}", ".raw_text"] {
        assert!(!reads(source).unwrap().names_key("raw"), "{source}");
    }
}

#[test]
fn a_program_reports_what_constant_folding_removes() {
    let params = Value::Object([("limit", Value::from(true))].into_iter().collect());
    let scope = Scope::new(Object::new()).constant("params", params).variable("meta");
    let program = Program::compile("if $params.limit then $ENV.HOME else $meta.raw end", &scope).unwrap();
    assert!(program.reads().fields("params").eq(["limit"]));
    assert!(program.reads().fields("ENV").eq(["HOME"]));
    assert!(program.reads().fields("meta").eq(["raw"]));
}

#[test]
fn only_bad_syntax_prevents_an_answer() {
    let unknown = reads("no_such_function($params.a; $other)").unwrap();
    assert!(unknown.variables().eq(["other", "params"]));
    assert!(unknown.fields("params").eq(["a"]));
    assert!(reads(&format!("$meta{}", ".raw".repeat(50_000))).unwrap().fields("meta").eq(["raw"]));
    assert_eq!(reads("($params.a").unwrap_err().offset(), 0);
}

#[test]
fn merging_gives_what_either_reads() {
    let mut merged = reads("$meta.id, $params").unwrap();
    merged.merge(&reads("$meta.raw, $params.a, .b").unwrap());
    assert_eq!(merged, reads("$meta.id, $params, $meta.raw, $params.a, .b").unwrap());
}
