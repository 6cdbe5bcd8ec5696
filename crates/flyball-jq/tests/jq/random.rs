//! Random programs and inputs, from a grammar in which each capital letter after `§` stands for a part.

use fastrand::Rng;

/// `§E`: any expression.
#[rustfmt::skip]
const EXPRESSIONS: &[&str] = &[
    "§E | §E", "§E | §E", "§P | §E", "§P | §E", "§P", "§P", "(§E), (§E)", "[§E]", "[§E]", "(§E)?", "(§E) // (§E)",
    "(§E) + (§E)", "(§E) - (§E)", "(§E) * 2", "(§E) / (§E)", "(§E) % (§E)", "(§E) == (§E)", "(§E) < (§E)",
    "(§E) != §S", "(§E) and (§E)", "(§E) or (§E)", "{a: (§E), b: (§E)}", "{a, c: (§E)}", "{(§E | tostring): (§E)}",
    r#""x\(§E)y\(§E)""#, r#"@json "<\(§E)>""#, "if §E then §E else §E end", "if §E then §E end",
    "try (§E) catch (§E)", "try error(§E) catch .", "(§E) as $x | §E", "(§E) as $y | §E", "(§E) as [$x, $y] | §E",
    "(§E) as {a: $x, b: [$y]} | §E", "[. as [$x] ?// {a: $x} ?// $x | $x]", "reduce (§E) as $x (§A; §E)",
    "reduce (§P) as {a: $x, b: $y} (§A; §E)", "foreach (§E) as $x (§A; §E)", "foreach (§E) as $y (§A; §E; §E)",
    "label $out | §E | ., break $out", "def f: §E; f | f", "def f(g): g | g; f(§E)", "def f($x; g): [$x, g]; f(§E; §E)",
    "def f($n): if $n > 0 then §E | f($n - 1) else . end; f(2)", "def f(g; $n): if $n > 0 then g, f(g | g; $n - 1) else . end; f(§E; 2)",
    "(§P) = (§E)", "(§P) |= (§E)", "(§P) += (§E)", "(§P) //= (§E)", "del(§P)", "[path(§P)]", "pick(§P)",
    ".a = .a + (§E)", ".[$x] = (.[$x] // 1) + (§E)", ".b[0] = .b[0] - (§E)", "{a: (.a + (§E)), b: (§E), c: (§E)}",
    "map(§E)", "map_values(§E)", "select(§E)", "with_entries(.value |= (§E))", "first(§E)", "last(§E)", "limit(2; §E)",
    "skip(1; §E)", "isempty(§E)", "any(§E)", "all(§E)", "add(§E)", "map(§E) | add", "sort_by(§E)", "group_by(§E)",
    "unique_by(§E)", "min_by(§E)", "max_by(§E)", "IN(§E)", "INDEX(§E)", "[paths(§E)]", "walk(§A)", "fromstream(tostream)",
    "has(§E)", "contains(§E)", "join(§E)", "setpath([§K]; §E)", r#"test("a|b")"#, r#"gsub("(?<a>[ab])"; §E)"#,
];

/// `§A`: an expression without parts.
#[rustfmt::skip]
const ATOMS: &[&str] = &[
    ".", ".", ".a", ".a", ".b", ".c", ".a.b", ".[0]", ".[]", ".[]?", ".a?", "$x", "$y", "$x.a", "$y[0]", "§S", "§S", "[]", "{}",
    "empty", "length", "type", "scalars", r#"(type == "array")"#, "keys", "not", "add", "tojson", "tostring", "to_entries", "sort", "unique", "reverse", "flatten",
    "min", "values", "numbers", "error", "range(2)", "[paths]",
];

/// `§P`: a path expression.
#[rustfmt::skip]
const PATHS: &[&str] = &[
    "§Q", "§Q", "§Q", "§Q | §P", "§Q | §P", "(§P), (§P)", "§Q | select(§A)", "(§P)?", "(§P) // (§P)", "first(§P)",
    "if §A then §P else §P end", "limit(2; §P)",
];

/// `§Q`: one step of a path.
#[rustfmt::skip]
const STEPS: &[&str] = &[
    ".a", ".a", ".b", ".b", ".c", ".a.b", ".[0]", ".[-1]", ".[2]", ".[]", ".[]?", ".[]?", ".a?", ".[1:]", ".[:1]", ".", "..",
    "getpath([§K])", ".[§K]?", "empty",
];

/// `§V`: a value.
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "§S", "[]", "{}", "[§V]", "[§V,§V,§V]", "[§O,§O]", "[§S,§S,§S]", "§O", "§O", "§O",
];

/// `§O`: an object.
const OBJECTS: &[&str] = &[r#"{"a":§V}"#, r#"{"b":§V,"a":§V}"#, r#"{"a":§V,"b":§V,"c":§V}"#];

/// `§S`: a scalar.
#[rustfmt::skip]
const SCALARS: &[&str] = &[
    "null", "null", "true", "false", "0", "1", "2", "3", "-1", "1.5", "2.50", r#""""#, r#""a""#, r#""b""#, r#""ab, é""#, r#""12""#,
];

/// `§K`: a key.
const KEYS: &[&str] = &[r#""a""#, r#""b""#, "0", "1", r#""a","b""#];

/// `§R`: a regex that cannot match the empty string, as the inside of a string.
#[rustfmt::skip]
const REGEXES: &[&str] = &[
    "§C", "§C+", "§C§R", "§C*§R", "§R§C?", "(§R)", "(§R)§R", "(?<x>§C)§C", "(?:§R|§R)", "(§C)?§R", "^§R", "§R$", "§C{1,2}", "§C+?",
    r"\\b§R", "§R(?=§C)", "(?<!§C)§R", r"(§C)\\1",
];

/// `§C`: a regex for one character.
#[rustfmt::skip]
const CLASSES: &[&str] = &[
    "a", "b", "é", ".", r"\\w", r"\\d", r"\\s", r"\\W", "[ab]", "[^a]", "[a-c1]", "[[:alpha:]]", "[[:^upper:]1]", r"[\\w-]", r"[]\\-a]", r"\\p{Lu}",
];

/// `§T`: a piece of text, as the inside of a string.
const TEXTS: &[&str] = &["§T§T", "§T§T§T", "§T§T§T", "a", "b", "ab", "A", "É", "é", "1", " ", "-", r"\n"];

/// `§J`: a piece of something like JSON, as the inside of a string.
#[rustfmt::skip]
const NEAR_JSON: &[&str] = &[
    "§J§J", "[§J]", "[§J,§J]", r#"{\"a\":§J}"#, r#"{\"a\":§J,§J}"#, "{§J}", "§J §J", "1", "01", "nan", "null", "tru", "x", r#"\"a\""#,
    r#"\""#, ",", ":", "[", "]", "}", r"\n", "",
];

/// Replaces each part in `template`. Below `depth`, parts are chosen that have as few parts as can be.
pub fn expand(template: &str, depth: usize, random: &mut Rng) -> String {
    let mut pieces = template.split('§');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (letter, rest) = piece.split_at(1);
        let choices = match (letter, depth == 0) {
            ("E", false) if random.u8(..4) > 0 => EXPRESSIONS,
            ("E" | "A", _) => ATOMS,
            ("P", false) => PATHS,
            ("P" | "Q", _) => STEPS,
            ("V", false) => VALUES,
            ("O", _) => OBJECTS,
            ("V" | "S", _) => SCALARS,
            ("K", _) => KEYS,
            ("R", false) => REGEXES,
            ("R" | "C", _) => CLASSES,
            ("T", is_leaf) => &TEXTS[if is_leaf { 3 } else { 0 }..],
            ("J", is_leaf) => &NEAR_JSON[if is_leaf { 7 } else { 0 }..],
            _ => panic!("the grammar has no §{letter}"),
        };
        text += &expand(random.choice(choices).unwrap(), depth.saturating_sub(1), random);
        text += rest;
    }
    text
}

pub fn program(random: &mut Rng) -> String {
    expand("§S as $x | §S as $y | §E", random.usize(1..=4), random)
}

pub fn inputs(template: &str, random: &mut Rng) -> Vec<String> {
    (0..8).map(|_| expand(template, 3, random)).collect()
}
