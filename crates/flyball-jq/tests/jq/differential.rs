//! Random programs give the same results and errors as in jq 1.8, to the letter.

use std::borrow::Cow;

use fastrand::Rng;
use flyball_jq::Program;

use crate::random::{self, expand};
use crate::support::{compile, json, run, scope, seeds, transcript, transcripts_of_jq};

/// Runs the program and the inputs that `case` makes for each seed.
fn compare(count: u64, case: impl Fn(&mut Rng) -> (String, Vec<String>)) {
    let mut differences = Vec::new();
    let mut unanswered = 0;
    let seeds = seeds(0..count);
    for seed in seeds.clone() {
        let (source, inputs) = case(&mut Rng::with_seed(seed));
        let Some(expected) = transcripts_of_jq(&source, &inputs) else {
            unanswered += 1;
            continue;
        };
        // Under `try`, an error that is certain is left for run time, as in jq.
        let program = compile(&format!("try ({source}) catch error"), &scope());
        let program = Program::compile(&source, &scope()).unwrap_or(program);
        let mut runs = inputs.iter().zip(expected).map(|(input, expected)| {
            (input, transcript(&program, Cow::Owned(json(input))).join(" "), expected.join(" "))
        });
        if let Some((input, ours, theirs)) = runs.find(|(_, ours, theirs)| differ(ours, theirs)) {
            differences.push(format!("seed {seed}: {input} | {source}\n  ours: {ours}\n  jq's: {theirs}"));
        }
    }
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    assert!(unanswered * 50 <= seeds.count(), "jq failed on {unanswered} programs");
}

/// Whole numbers are exact here, so none is `-0`. Mathematical libraries disagree in the last digits.
fn differ(ours: &str, theirs: &str) -> bool {
    let agree = |(ours, theirs): (&str, &str)| match (ours.parse::<f64>(), theirs.parse::<f64>()) {
        (Ok(number), Ok(other)) if ours.len().max(theirs.len()) > 15 => {
            (number - other).abs() <= number.abs() * 1e-13
        }
        _ => ours.replace("-0", "0") == theirs.replace("-0", "0"),
    };
    ours.split(' ').count() != theirs.split(' ').count() || !ours.split(' ').zip(theirs.split(' ')).all(agree)
}

#[test]
#[ignore = "needs FLYBALL_JQ"]
fn programs_agree_with_jq() {
    compare(3000, |random| (random::program(random), random::inputs("§V", random)));
}

#[test]
#[ignore = "needs FLYBALL_JQ"]
fn standard_functions_agree_with_jq() {
    /// These never end for some arguments, depend on the surroundings, or get sensible inputs in another
    /// test.
    #[rustfmt::skip]
    const LEFT_OUT: &[&str] = &[
        "repeat", "until", "while", "recurse", "range", "halt", "input", "now", "env", "builtins", "get_",
        "modulemeta", "fromstream", "mktime", "strf", "todate",
    ];

    /// jq lacks these.
    const ADDED: &[&str] = &["many", "text", "decimal_", "md5", "sha", "hmac_", "in_zone"];

    let (functions, _) = run(&compile("builtins[]", &scope()), Cow::Owned(json("null")));
    let functions: Vec<_> = functions
        .iter()
        .map(|function| function.as_str().unwrap().split_once('/').unwrap())
        .filter(|(name, _)| !LEFT_OUT.iter().chain(ADDED).any(|start| name.starts_with(start)))
        .collect();
    compare(3000, |random| {
        let (name, arity) = random.choice(&functions).unwrap();
        let arguments: Vec<_> = (0..arity.parse().unwrap())
            .map(|_| *random.choice(&["§S", "§S", "§V", "§Q", "(§S, §S)"]).unwrap())
            .collect();
        let call =
            if arguments.is_empty() { name.to_string() } else { format!("{name}({})", arguments.join("; ")) };
        let inputs = [random::inputs("§V", random), random::inputs("§S", random)].concat();
        // jq finds an empty match twice at a character of two bytes.
        let call = expand(&call, 1, random);
        let is_risky = call.contains(r#"("""#) || ["scan", "splits", "gsub"].contains(name);
        (call, inputs.into_iter().filter(|input| input.is_ascii() || !is_risky).collect())
    });
}

#[test]
#[ignore = "needs FLYBALL_JQ"]
fn regexes_agree_with_jq() {
    const USES: &[&str] = &[
        r#"test("§R"), test("a|[é]B"; "i")"#,
        r#"match("§R"; "g")"#,
        r#"capture("§R"; "m")"#,
        r#"scan("§R")"#,
        r#"split("§R"; null)"#,
        r#"sub("§R"; "<\(.x)>"), gsub("§R"; "_", "=")"#,
        r#"("§R" | tostring) as $computed | match($computed)"#,
    ];
    compare(1000, |random| {
        (expand(random.choice(USES).unwrap(), 3, random), random::inputs(r#""§T§T§T""#, random))
    });
}

#[test]
#[ignore = "needs FLYBALL_JQ"]
fn formats_and_fromjson_agree_with_jq() {
    compare(500, |random| {
        let format = random
            .choice(["csv", "tsv", "sh", "html", "uri", "urid", "base64", "base64 | @base64d"])
            .unwrap();
        let inputs = ["§V", r#""§T§J""#, r#"["§T§J",§S]"#].map(|template| random::inputs(template, random));
        (format!("(try fromjson catch .), (@{format})"), inputs.concat())
    });
}

#[test]
#[ignore = "needs FLYBALL_JQ"]
fn dates_agree_with_jq() {
    compare(1000, |random| {
        let mut directives = |letters: &str| -> String {
            let directive = |letter| format!("%{}{letter}/", random.choice(["", "", "-", "_", "^"]).unwrap());
            letters.chars().map(directive).collect()
        };
        let everything = directives("aAbBcCdDeFgGhHIjklmMnprRsStTuUVwWxXyYZ%");
        let wholes =
            ["FT", "c", "s", "Dr", "YjR", "YUwIp", "YWuk", "AeBCyHMS", "by", "XZ", "d"].map(directives);
        let whole = random.choice(wholes).unwrap();
        let source = format!(
            r#"gmtime, (todate | fromdate), strftime("{everything}"), (strftime("{whole}") | strptime("{whole}") | ., mktime)"#
        );
        (source, (0..8).map(|_| random.i64(-3_000_000_000..9_000_000_000).to_string()).collect())
    });
}
