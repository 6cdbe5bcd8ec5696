//! `flyball check --json`.

use serde_json::Value;

use crate::test_dir::{Run, TestDir, json_lines, steps};

const FILE: &str = "read_file: in.csv";
const BROKER: &str = "read_amqp: orders";
const TO_FILE: &str = "write_file: out.jsonl";
const TO_SQL: &str = "write_sql: {table: t, database: 'sqlite:t.db'}";

fn writers(flow: &[&str]) -> Vec<Value> {
    let dir = TestDir::new();
    dir.put("flow.yaml", steps(flow));
    let lines = json_lines(&Run::of(dir.command(&["check", "--json", "flow.yaml"]).spawn().unwrap()).ok());
    assert_eq!(lines[0]["file"], "flow.yaml");
    lines[0]["writers"].as_array().unwrap().clone()
}

#[test]
fn a_guarantee_follows_from_the_writer_and_its_sources() {
    for (flow, guarantee, phrase) in [
        (&[FILE, TO_FILE][..], "exactly_once", "checkpoint"),
        (&["generate: {every: 1s}", TO_FILE], "exactly_once", "checkpoint"),
        (&[FILE, "write_file: {path: out.jsonl, append: true}"], "exactly_once", "nothing else adds"),
        (&[FILE, "write_file: out.xlsx"], "exactly_once", "whole"),
        (&[FILE, TO_SQL], "at_least_once", "undone"),
        (&[FILE, "write_file: '-'"], "at_least_once", "undone"),
        (&[BROKER, TO_FILE], "at_least_once", "`read_amqp-1`"),
        (
            &["read_nats: orders", TO_FILE],
            "exactly_once",
            "no other process shares the messages of `read_nats-1`",
        ),
        (
            &["read_sql: {query: q, database: 'sqlite:t.db', cursor: id, every: 1s}", TO_FILE],
            "exactly_once",
            "checkpoint",
        ),
        (
            &["read_sql: {query: q, database: 'sqlite:t.db', every: 1s}", TO_FILE],
            "at_least_once",
            "`read_sql-1`",
        ),
        (
            &[FILE, "write_sql: {table: t, database: 'sqlite:t.db', exactly_once: true}"],
            "exactly_once",
            "commits",
        ),
        (&[BROKER, "generate: {every: 1s}", TO_FILE], "at_least_once", "another step"),
        (&["read_http: 8080", TO_FILE, "reply: {}"], "at_least_once", "`read_http-1`"),
        (&["read_http: 8080", "reply: {}", TO_FILE], "at_most_once", "`reply-2`"),
        (
            &[FILE, "name: s\nonce: '${ .id }'\nscope: {steps: [write_file: out.jsonl]}"],
            "at_most_once",
            "`once`",
        ),
        (&["read_file: '-'", "map: .", TO_FILE], "at_most_once", "pipe"),
        (&["read_mqtt: {topic: a, qos: 0}", TO_SQL], "at_most_once", "`read_mqtt-1`"),
        (&[FILE, "write_mqtt: {topic: a, qos: 0}"], "at_most_once", "qos: 0"),
    ] {
        let [writer] = &writers(flow)[..] else { panic!("{flow:?} has one writer") };
        assert_eq!(writer["guarantee"], guarantee, "{flow:?}");
        assert!(writer["because"].as_str().unwrap().contains(phrase), "{flow:?}: {writer}");
    }
}

#[test]
fn writers_inside_steps_are_listed_with_the_sources_that_reach_them() {
    let inner = format!("name: outer\nscope: {{steps: [map: ., {{name: inner, {TO_SQL}}}]}}");
    let listed = writers(&["read_file: '-'", &inner, BROKER, &format!("name: last\n{TO_FILE}")]);
    let pairs = Vec::from_iter(listed.iter().map(|it| format!("{} {}", it["step"], it["guarantee"])));
    assert_eq!(pairs, [r#""inner" "at_most_once""#, r#""last" "at_least_once""#]);
}

#[test]
fn a_file_with_mistakes_gets_no_line() {
    let dir = TestDir::new();
    dir.put("good.yaml", steps(&[FILE])).put("bad.yaml", steps(&["raed_file: in.csv"]));
    let run = Run::of(dir.command(&["check", "--json", "bad.yaml", "good.yaml"]).spawn().unwrap());
    run.fails(2, &["bad.yaml:2"]);
    assert_eq!(json_lines(&run.out), [serde_json::json!({"file": "good.yaml", "writers": []})]);
}
