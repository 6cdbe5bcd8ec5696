//! Reading and writing through the public interface, with serde_json as the judge of syntax.

use flyball_json::{Array, MAX_DEPTH, Object, Projection, Reader, Style, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Reference, json};

fn read(json: &str) -> Value {
    json.parse().unwrap()
}

fn any_json() -> impl Strategy<Value = Reference> {
    let scalar = prop_oneof![
        Just(json!(null)),
        any::<bool>().prop_map(Reference::from),
        any::<i64>().prop_map(Reference::from),
        (-9999..9999).prop_map(|eighths| json!(f64::from(eighths) / 8.0)),
        prop::collection::vec(any::<char>(), 0..24).prop_map(|text| json!(String::from_iter(text))),
    ];
    scalar.prop_recursive(4, 40, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Reference::from),
            prop::collection::vec(("[abc\"é]{0,2}|a_key_that_is_long_[ab]", inner), 0..6)
                .prop_map(Reference::from_iter),
        ]
    })
}

fn any_projection() -> impl Strategy<Value = Projection> {
    prop_oneof![Just(Projection::all()), Just(Projection::surface())].prop_recursive(3, 12, 2, |inner| {
        prop_oneof![
            ("[abc\"é]|a_key_that_is_long_a", inner.clone())
                .prop_map(|(name, inside)| Projection::field(name, inside)),
            inner.clone().prop_map(Projection::each),
            (inner.clone(), inner).prop_map(|(left, right)| left.union(&right)),
        ]
    })
}

fn projected(value: &Value, projection: &Projection) -> Value {
    match value {
        Value::Array(items) => Value::Array(
            items.iter().filter_map(|item| Some(projected(item, projection.of_items()?))).collect(),
        ),
        Value::Object(fields) => Value::Object(
            fields
                .iter()
                .filter_map(|(key, value)| Some((key.clone(), projected(value, projection.of_field(key)?))))
                .collect(),
        ),
        scalar => scalar.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn values_survive_reading_and_writing(reference in any_json()) {
        prop_assert_eq!(read(&format!("{reference:#}")).to_string(), reference.to_string());
    }

    #[test]
    fn one_reader_builds_exactly_what_is_needed(references in prop::collection::vec(any_json(), 1..4), projection in any_projection()) {
        let mut reader = Reader::new();
        for json in references.iter().chain(&references).map(Reference::to_string) {
            let whole = read(&json);
            prop_assert_eq!(reader.read(&json, &projection).unwrap().to_string(), projected(&whole, &projection).to_string());
            prop_assert!(!reader.was_compact() || whole.to_string() == json);
        }
    }

    #[test]
    fn damage_is_found_whether_or_not_its_field_is_needed(
        reference in any_json(),
        projection in any_projection(),
        position in any::<prop::sample::Index>(),
        damage in "[\\]\\[{},:\"\\\\0 .xt\\-\n]?",
    ) {
        let mut characters: Vec<char> = reference.to_string().chars().collect();
        let position = position.index(characters.len());
        characters.splice(position..=position, damage.chars());
        let damaged = String::from_iter(characters);
        let mut reader = Reader::new();
        reader.read(&reference.to_string(), &projection).unwrap();
        let valid = serde_json::from_str::<serde::de::IgnoredAny>(&damaged).is_ok();
        prop_assert_eq!(reader.read(&damaged, &projection).is_ok(), valid, "{}", damaged);
    }
}

#[test]
fn numbers_keep_every_digit() {
    let json = "[9007199254740995,12345678901234567.10,1e400,-0,0.00000001,-9223372036854775808,123456789012345678901234567890]";
    assert_eq!(read(json).to_string(), json);
}

#[test]
fn numbers_compare_exactly() {
    let rising = [
        "-1e400",
        "-9007199254740993",
        "-9007199254740992.5",
        "0",
        "0.1",
        "0.10000000000000000001",
        "1e400",
        "1e401",
    ];
    for pair in rising.windows(2) {
        assert!(read(pair[0]).compare(&read(pair[1])).is_lt(), "{pair:?}");
    }
    assert_eq!(read("[1, -0, 100e-2]"), read("[1.00, 0, 1]"));
}

#[test]
fn floats_are_spelled_as_jq_spells_them() {
    let floats = [3.0, -0.0, 0.1, 1e-4, 1e-5, 1e15, 1e16, 1.5e16, 1.25e300, f64::INFINITY, f64::NAN];
    assert_eq!(
        Value::Array(floats.into_iter().map(Value::from).collect()).to_string(),
        "[3,-0,0.1,0.0001,1e-05,1000000000000000,1e+16,15000000000000000,1.25e+300,1.7976931348623157e+308,null]"
    );
}

#[test]
fn jq_style_normalises_exponents() {
    let mut json = Vec::new();
    flyball_json::write(&read("[100e-2,1e3,1.5e-9,0e0,12.50]"), Style::Jq, &mut json).unwrap();
    assert_eq!(json, b"[1.00,1E+3,1.5E-9,0,12.50]");
}

#[test]
fn the_last_of_a_repeated_key_wins() {
    assert_eq!(read(r#"{"a":1,"b":2,"\u0061":3}"#).to_string(), r#"{"a":3,"b":2}"#);
}

#[test]
fn surrogates_pair_up_or_are_replaced() {
    assert_eq!(read(r#""\ud83d\ude00 \ud83d \ud83d\u0041""#), Value::from("😀 \u{fffd} \u{fffd}A"));
}

#[test]
fn a_large_object_keeps_its_order_and_its_clones_apart() {
    let original: Object = (0..200_i64).map(|number| (format!("k{number}"), number.into())).collect();
    let mut changed = original.clone();
    changed.remove(&"k0".into());
    changed.insert("k1".into(), Value::Null);
    assert_eq!(changed.at(0), (&"k1".into(), &Value::Null));
    assert_eq!((original.len(), original.get(&"k1".into())), (200, Some(&1_i64.into())));
}

#[test]
fn nesting_past_the_limit_is_refused() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(read(&nested(MAX_DEPTH)).to_string(), nested(MAX_DEPTH));
    for projection in [Projection::all(), Projection::surface()] {
        let error = Reader::new().read(&nested(MAX_DEPTH + 1), &projection).unwrap_err();
        assert!(error.to_string().contains("limit of 1000"), "{error}");
    }
}

#[test]
fn a_value_of_any_depth_can_be_compared_and_dropped() {
    let deep = (0..300_000).fold(Value::Null, |inner, _| Array::from_iter([inner]).into());
    assert!(deep.compare(&deep.clone()).is_eq());
    assert!(flyball_json::write(&deep, Style::AsRead, &mut Vec::new()).is_err());
}

/// An object whose keys mostly follow a pattern, but may be missing, repeated, escaped or never seen before.
fn similar_object(random: &mut fastrand::Rng, depth: usize) -> String {
    let usual = [
        "id",
        "",
        "é",
        "thirteen_long",
        "fourteen_longA",
        "a_key_longer_than_a_window_1",
        "a_key_longer_than_a_window_2",
        "i\\u0064",
    ];
    let count = if random.u8(..) == 0 { 260 } else { random.usize(..=usual.len()) };
    let field = |position: usize| {
        let key = match random.u8(..12) {
            _ if position >= usual.len() => format!("k{}", random.u16(..999)),
            0 => random.choice(usual).unwrap().into(),
            _ => usual[position].into(),
        };
        let value = match random.u8(..8) {
            0 if depth > 0 => similar_object(random, depth - 1),
            1 if depth > 0 => format!("[{}, {}]", similar_object(random, depth - 1), random.u8(..)),
            2 => format!("\"{}\\n\"", "x".repeat(random.usize(..40))),
            _ => random.i32(..).to_string(),
        };
        format!("\"{key}\"{}{value}", [":", ":", ":", ": ", " :"][random.usize(..5)])
    };
    format!("{{{}}}", (0..count).map(field).collect::<Vec<_>>().join(", "))
}

#[test]
fn what_a_reader_has_learned_never_changes_a_result() {
    let some = Projection::field("id", Projection::each(Projection::field("é", Projection::all())))
        .union(&Projection::field("fourteen_longA", Projection::all()));
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut reused = Reader::new();
        for round in 0..200 {
            let projection = if (round / 100 + seed) % 2 == 0 { &Projection::all() } else { &some };
            let mut json = similar_object(&mut random, 2);
            if random.u8(..10) == 0 {
                json.remove(json.floor_char_boundary(random.usize(..json.len())));
            }
            let read = |reader: &mut Reader| reader.read(&json, projection).map(|value| value.to_string());
            let result = read(&mut reused);
            assert_eq!(result, read(&mut Reader::new()), "seed {seed}: {json}");
            let oracle = serde_json::from_str::<serde_json::Value>(&json).ok();
            assert_eq!(result.is_ok(), oracle.is_some(), "seed {seed}: {json}");
            if let (Ok(result), true) = (result, projection.is_all()) {
                assert_eq!(serde_json::from_str(&result).ok(), oracle, "seed {seed}: {json}");
            }
        }
    }
}

#[test]
fn a_scalar_is_read_alike_wherever_it_stands() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut reader = Reader::new();
    // The end of a long text is read without looking ahead.
    let long_start = " ".repeat(70_000);
    for round in 0..20_000 {
        let alphabet =
            [&b"0123456789"[..], b"00019-.e+E", b"aaaaaaaaaaaaaaaaaa\\\"nu0", b"truefalsn"][round % 4];
        let mut scalar =
            String::from_iter((0..random.usize(1..36)).map(|_| *random.choice(alphabet).unwrap() as char));
        match round % 4 {
            0 if random.bool() => scalar.insert(random.usize(..scalar.len()), ['.', '-'][random.usize(..2)]),
            2 => scalar = format!("\"{scalar}\""),
            1 | 3 => scalar.truncate(random.usize(1..7)),
            _ => {}
        }
        let alone = scalar.parse::<Value>().ok().map(|value| format!("[{value}]"));
        let listed = format!("{}[{scalar}]", if round % 199 == 0 { &long_start } else { "" });
        assert_eq!(
            reader.read(&listed, &Projection::all()).ok().map(|value| value.to_string()),
            alone,
            "{scalar}"
        );
        assert_eq!(reader.read(&listed, &Projection::surface()).is_ok(), alone.is_some(), "{scalar}");
        if let Ok(Value::Number(number)) = scalar.parse() {
            assert_eq!(alone, Some(format!("[{scalar}]")));
            assert_eq!(number.to_f64().to_bits(), scalar.parse::<f64>().unwrap().to_bits(), "{scalar}");
        }
    }
}

#[test]
fn whole_numbers_of_every_length_are_written_right() {
    let numbers =
        (0..19).flat_map(|power| [-1, 0, 1, 7].map(|more| 10_i64.pow(power) + more)).chain(0..20_000);
    for number in numbers.flat_map(|number| [number, -number]) {
        assert_eq!(Value::Array(Array::from_iter([number.into()])).to_string(), format!("[{number}]"));
    }
}
