//! Whatever runs away is stopped with the name of its limit, and ordinary large jobs are not.

use std::borrow::Cow;

use flyball_jq::{Limits, Program};
use flyball_json::Value;

use crate::support::{compile, run, scope};

fn limits(steps: u64, memory: usize, depth: usize) -> Limits {
    let mut limits = Limits::default();
    limits.steps = steps;
    limits.memory = memory;
    limits.depth = depth;
    limits
}

fn assert_stopped(limits: Limits, setting: &str, sources: &[&str]) {
    for source in sources {
        let program = compile(&format!("try ({source}) catch 0"), &scope().limits(limits));
        let error = run(&program, Cow::Owned(Value::Null)).1.unwrap_or_else(|| panic!("{source} ended"));
        assert!(error.is_limit() && error.to_string().contains(setting), "{source}: {error}");
    }
}

fn assert_finish(limits: Limits, cases: &[(&str, &str)]) {
    for (source, expected) in cases {
        let (results, error) = run(&compile(source, &scope().limits(limits)), Cow::Owned(Value::Null));
        assert!(error.is_none(), "{source}: {}", error.unwrap());
        assert_eq!(results[0].to_string(), *expected, "{source}");
    }
}

#[test]
fn endless_work_passes_the_limit_on_steps() {
    assert_stopped(
        limits(500_000, 1 << 30, 1 << 20),
        "`limits.steps`",
        &[
            "def f: f; f",
            "repeat(empty)",
            "last(range(infinite))",
            "0 | until(false; . + 1)",
            "last(0 | while(true; . + 1))",
            "reduce range(1e18) as $n (0; . + $n)",
            "2 | until(false; . * .)",
            "[range(30) | [0, 1]] | combinations | empty",
            r#""A" * 100000 | gsub(".*[^A-Z]|[A-Z]"; "")"#,
            r#""a" * 40 | test("^(a|a)*\\1b")"#,
            r#"range(infinite) as $n | "a" | test("\($n)") | empty"#,
        ],
    );
}

#[test]
fn growing_values_pass_the_limit_on_memory() {
    assert_stopped(
        limits(u64::MAX, 1 << 20, 1 << 20),
        "`limits.memory`",
        &[
            "repeat(1)",
            "[range(infinite)]",
            r#""x" * 1e12"#,
            ".[1e12] = 1",
            r#""x" | until(false; . + .)"#,
            r#""x" | until(false; "\(.)\(.)")"#,
            r#""xx" | until(false; gsub("x"; "xxxx"))"#,
            r#""\"" | until(false; tojson)"#,
            r#""'" | until(false; @sh)"#,
            r#""x" | until(false; @base64)"#,
            "[1] | until(false; . + .)",
            "reduce range(infinite) as $n ({}; .[$n | tostring] = $n)",
            "reduce range(60) as $_ (0; [., .]) | tojson",
            "reduce range(60) as $_ (0; [., .]) | flatten",
            "reduce range(60) as $_ (0; [., .]) | sort | length",
            "reduce range(60) as $_ (0; [., .])",
        ],
    );
}

#[test]
fn endless_recursion_passes_the_limit_on_depth() {
    assert_stopped(
        limits(u64::MAX, 1 << 30, 20_000),
        "`limits.depth`",
        &[
            "def f: 1 + f; f",
            "def f: [f]; f",
            "def f: f, 1; f",
            "def f(g): f(g | g); f(.)",
            "def f: .a |= f; f",
        ],
    );
}

/// A copy in each round would take thousands of steps for each item.
#[test]
fn building_a_value_bit_by_bit_takes_linear_time() {
    assert_finish(
        limits(20_000 * 150, 64 << 20, 100),
        &[
            ("reduce range(20000) as $n ([]; . + [$n]) | length", "20000"),
            ("reduce range(20000) as $n ([]; .[$n] = $n) | length", "20000"),
            ("reduce range(20000) as $n ([]; .[length] = $n) | length", "20000"),
            (r#"reduce range(20000) as $n (""; . + "0123456789") | length"#, "200000"),
            ("reduce range(20000) as $n ({}; .[$n | tostring] += 1) | length", "20000"),
            (r#"reduce range(20000) as $n ({}; . + {"\($n)": 1}) | length"#, "20000"),
            (r#"reduce range(20000) as $n ({}; . * {a: {"\($n)": 1}}) | .a | length"#, "20000"),
            ("reduce range(20000) as $n ({}; .a.b += [$n]) | .a.b | length", "20000"),
            ("reduce range(20000) as $n ({}; .a |= (. // []) + [$n]) | .a | length", "20000"),
            ("reduce range(20000) as $n ({}; .a = .a + [$n]) | .a | length", "20000"),
            (r#"reduce range(20000) as $n ({}; .["k"] = (.["k"] // []) + [$n]) | .k | length"#, "20000"),
            ("reduce range(20000) as $n ({}; {a: (.a + [$n]), n: (.n + 1)}) | .a | length", "20000"),
            (r#"reduce range(20000) as $n (null; setpath(["a", $n]; 1)) | .a | length"#, "20000"),
            ("reduce range(20000) as $n ([]; if $n >= 0 then . + [$n] end) | length", "20000"),
            ("[foreach range(20000) as $n ([]; . + [$n]; length)] | last", "20000"),
            ("[] | until(length == 20000; . + [0]) | length", "20000"),
            ("[range(20000) | [.]] | add | length", "20000"),
            (r#"[range(20000) | "0123456789"] | add | length"#, "200000"),
            (r#"[range(20000) | {"\(.)": 1}] | add | length"#, "20000"),
            ("[range(20000)] | del(.[] | select(. % 2 == 0)) | length", "10000"),
            ("[range(20000) | {id: (. * 7919 % 20000), tags: [1, 2]}] | unique | length", "20000"),
            ("[range(20000)] - [range(10000)] | length", "10000"),
            (r#""é," * 20000 | gsub(","; "") | length"#, "20000"),
            (r#""é," * 20000 | last(match(","; "g")).offset"#, "39999"),
        ],
    );
}

#[test]
fn memory_that_is_given_back_is_not_counted() {
    assert_finish(
        limits(u64::MAX, 1 << 20, 100),
        &[
            ("reduce range(5000) as $n (0; . + ([range(100)] | length))", "500000"),
            (r#"[range(5000) | "x" * 5000 | length] | add"#, "25000000"),
            (r#"{n: 0} | until(.n == 5000; .n += 1 | .text = "x" * (5000 + .n)) | .n"#, "5000"),
            (r#""x" * 5000 | gsub("x"; "y" * (5000 + length) | .[:1]) | length"#, "5000"),
        ],
    );
}

#[test]
fn large_jobs_stay_within_the_default_limits() {
    assert_finish(
        Limits::default(),
        &[
            ("reduce range(1000000) as $n (0; . + $n)", "499999500000"),
            ("def depth: if . == 0 then 0 else 1 + (. - 1 | depth) end; 20000 | depth", "20000"),
            ("reduce range(100000) as $_ (0; [.]) | flatten", "[0]"),
            (r#""é" * 300 | test("^\\w{1,500}$")"#, "true"),
        ],
    );
}

#[test]
fn deeply_nested_source_is_refused_and_overflows_no_stack() {
    for (open, close) in
        [("(", ")"), ("[", "]"), ("{a:", "}"), ("-", ""), ("1+", ""), (".|", ""), (r#""\("#, r#")""#)]
    {
        let nested = |levels| format!("{}.{}", open.repeat(levels), close.repeat(levels));
        let program = compile(&nested(2000), &scope());
        program.needs();
        assert!(run(&program, Cow::Owned(1i64.into())).1.is_none(), "{open}");
        let error = Program::compile(&nested(20_000), &scope()).unwrap_err();
        assert!(error.to_string().contains("deeper than the limit"), "{open}: {error}");
    }
}
