//! Every way to read a text gives the same: with any instructions, in place or from a copy, and in any order of keys.

use fastrand::Rng;
use flyball_json::{Projection, Reader, SyntaxError, Value};

/// Their lengths lie around those of a word, a half block and a block.
const KEYS: [&str; 14] = [
    "",
    "a",
    "id",
    "i\\u0064",
    "é",
    "items",
    "eight_ch",
    "nine_char",
    "sixteen_letters_",
    "same_start_A_same_end",
    "same_start_B_same_end",
    "thirty_one_letters_in_this_key_",
    "thirty_two_letters_in_this_key__",
    "thirty_three_letters_in_this_key_",
];

fn projections() -> [Projection; 4] {
    let fields = |names: &[&str]| {
        let field = |name: &&str| Projection::field(*name, Projection::all());
        names.iter().map(field).fold(Projection::surface(), |all, field| all.union(&field))
    };
    let items = Projection::field("items", Projection::each(fields(&["a"])));
    [
        Projection::all(),
        Projection::surface(),
        fields(&["id", "é", KEYS[6], KEYS[9], KEYS[12]]).union(&items),
        fields(&["", "a", KEYS[7], KEYS[8], KEYS[11], KEYS[13]]),
    ]
}

/// Plain runs of any length put the other characters on both sides of a block's edge.
fn string(random: &mut Rng) -> String {
    let others = ["", "\\n", "\\\"", "\\\\", "\\u00e9", "\\ud83d\\ude00", "é", "€", "😀", "\u{7f}"];
    let piece = |random: &mut Rng| "x".repeat(random.usize(..36)) + random.choice(others).unwrap();
    format!("\"{}\"", String::from_iter((0..random.usize(..3)).map(|_| piece(random))))
}

fn value(random: &mut Rng, depth: usize) -> String {
    match random.u8(..12) {
        0 if depth > 0 => record(random, depth - 1),
        1 if depth > 0 => {
            format!(
                "[{}]",
                Vec::from_iter((0..random.usize(..6)).map(|_| value(random, depth - 1))).join(",")
            )
        }
        2 => random.choice(["true", "false", "null", "0", "-0", "1.50", "2e-3"]).unwrap().into(),
        3 => "9".repeat(random.usize(1..40)),
        4..8 => string(random),
        _ => random.i16(..).to_string(),
    }
}

/// Its keys come in any order, and may be missing or doubled.
fn record(random: &mut Rng, depth: usize) -> String {
    let mut keys = Vec::from_iter(
        KEYS.into_iter().filter(|key| random.u8(..8) < if key.contains('\\') { 1 } else { 6 }),
    );
    if random.u8(..4) == 0 {
        keys.extend(random.choice(KEYS));
    }
    random.shuffle(&mut keys);
    let field = |key| {
        let colon = if random.u8(..20) == 0 { random.choice([": ", " :"]).unwrap() } else { ":" };
        format!("\"{key}\"{colon}{}", value(random, depth))
    };
    format!("{{{}}}", Vec::from_iter(keys.into_iter().map(field)).join(","))
}

/// One in three is damaged.
fn text(random: &mut Rng) -> String {
    let mut json = if random.u8(..8) == 0 { value(random, 1) } else { record(random, 1) };
    let at = json.floor_char_boundary(random.usize(..json.len()));
    match random.u8(..9) {
        0 => json.truncate(at),
        1 => drop(json.remove(at)),
        2 => json.insert(at, random.choice(Vec::from_iter("[]{},:\"\\0-. \t\0é".chars())).unwrap()),
        _ => {}
    }
    json
}

fn shown(result: Result<Value, SyntaxError>) -> Result<String, SyntaxError> {
    result.map(|value| value.to_string())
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

/// Calls `check` with enough texts for two readers to learn that keys have no order.
fn for_many_texts(mut check: impl FnMut(&mut Rng, [&mut Reader; 2], &Projection), other: fn() -> Reader) {
    for (seed, projection) in (0..).zip(projections()) {
        let mut random = Rng::with_seed(seed);
        let mut readers = [Reader::new(), other()];
        for _ in 0..1500 {
            check(&mut random, readers.each_mut(), &projection);
        }
    }
}

#[test]
fn the_portable_reader_gives_the_same_values_and_errors() {
    let check = |random: &mut Rng, [default, portable]: [&mut Reader; 2], projection: &Projection| {
        let json = text(random);
        assert_eq!(shown(default.read(&json, projection)), shown(portable.read(&json, projection)), "{json}");
        assert_eq!(default.was_compact(), portable.was_compact(), "{json}");
    };
    for_many_texts(check, Reader::portable);
}

#[test]
fn keys_in_any_order_give_the_parts_of_a_whole_read() {
    let check = |random: &mut Rng, readers: [&mut Reader; 2], projection: &Projection| {
        let json = text(random);
        let expected = shown(json.parse().map(|whole| projected(&whole, projection)));
        for reader in readers {
            assert_eq!(shown(reader.read(&json, projection)), expected, "{json}");
        }
    };
    for_many_texts(check, Reader::portable);
}

#[test]
fn a_part_is_read_like_its_copy_whatever_follows_it() {
    let check = |random: &mut Rng, [in_place, copying]: [&mut Reader; 2], projection: &Projection| {
        let before = text(random);
        let json = text(random);
        let gap = random.choice(["\n", "\r\n", ",", " ", "", "0"]).unwrap();
        let whole = format!("{before}{json}{gap}{}", text(random));
        let part = &whole[before.len()..][..json.len()];
        let expected = shown(copying.read(&json, projection));
        assert_eq!(shown(in_place.read_part(&whole, part, projection)), expected, "{json} in {whole}");
        assert_eq!(shown(in_place.read_part(&whole, &json, projection)), expected, "{json}");
    };
    for_many_texts(check, Reader::new);
}

#[test]
fn a_part_that_is_cut_short_is_not_continued_by_the_text_after_it() {
    let mut random = Rng::with_seed(1);
    let lists = format!("[{}[]]", "1,".repeat(60));
    for projection in projections() {
        let mut reader = Reader::new();
        for whole in (0..12).map(|_| record(&mut random, 1)).chain([lists.clone()]) {
            for (end, _) in whole.char_indices() {
                let part = &whole[..end];
                let expected = shown(Reader::new().read(part, &projection));
                assert_eq!(shown(reader.read_part(&whole, part, &projection)), expected, "{part}");
            }
        }
    }
}
