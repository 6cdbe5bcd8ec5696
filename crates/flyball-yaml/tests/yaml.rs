//! Settings are read as they were meant, and errors name their location and fix.

use std::num::NonZeroUsize;

use flyball_json::Value;
use flyball_yaml::{ConfigError, Document, Expand, Scalar, Verbatim};
use serde::Deserialize;

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Settings {
    name: String,
    count: Option<NonZeroUsize>,
    fast: bool,
    tags: Vec<String>,
    size: Option<Size>,
    inner: Option<Box<Settings>>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Size {
    Small,
    Large,
}

/// Reads `=JSON` as that value.
struct Json;

impl Expand for Json {
    fn expand(&self, scalar: &Scalar) -> Result<Option<Value>, ConfigError> {
        let Some(json) = scalar.text().strip_prefix('=') else { return Ok(None) };
        json.parse()
            .map(Some)
            .map_err(|error: flyball_json::SyntaxError| scalar.error_within(error.offset() + 1, "bad"))
    }
}

fn read(yaml: &str) -> Result<Settings, String> {
    let document = Document::parse("a.yaml", yaml).map_err(|invalid| invalid.to_string())?;
    document.root().read("the file", &Json).map_err(|error| document.explain(&error).to_string())
}

fn value(yaml: &str) -> String {
    Document::parse("a.yaml", yaml).unwrap().root().to_value(&Verbatim).unwrap().to_string()
}

#[test]
fn the_type_decides_what_a_scalar_is() {
    let settings =
        read("{name: 007, count: '1_000', fast: Yes, tags: no, size: LARGE, inner: short}").unwrap();
    let inner = Some(Box::new(Settings { name: "short".into(), ..Settings::default() }));
    let count = NonZeroUsize::new(1000);
    let tags = vec!["no".into()];
    let size = Some(Size::Large);
    assert_eq!(settings, Settings { name: "007".into(), count, fast: true, tags, size, inner });
}

#[test]
fn an_expanded_setting_keeps_its_type_and_is_not_expanded_again() {
    assert_eq!(
        read(r#"{count: =3, size: =null, tags: '=["=1", 2]'}"#),
        read(r#"{count: 3, tags: ['="=1"', 2]}"#)
    );
    assert_eq!(read(r#"tags: '=["=1"]'"#).unwrap().tags, ["=1"]);
}

#[test]
fn values_keep_their_digits_and_doubtful_ones_stay_text() {
    assert_eq!(
        value("[1.10, 00420, no, True, '1', ~, 1E3, 1:30]"),
        r#"[1.10,"00420","no",true,"1",null,1E3,"1:30"]"#
    );
    assert_eq!(value("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}"), r#"{"a":{"x":1,"y":2},"b":{"y":3,"x":1}}"#);
}

#[test]
fn an_error_names_its_location_and_its_fix() {
    for (yaml, message) in [
        ("inner:\n  cuont: 1", "2:3: `inner` has no setting `cuont`; did you mean `count`?"),
        ("count: 0", "1:8: `count` must be 1 or more, not 0"),
        ("count: many", "1:8: `count` must be a whole number that is not negative, not `many`"),
        ("size: smal", "1:7: `size` cannot be `smal`; did you mean `small`?"),
        ("size: huge", "1:7: `size` cannot be `huge`; the choices are `small`, `large`"),
        ("name: [a]", "1:7: `name` must be text, not a list"),
        ("name: a\nname: b", "2:1: `name` is given twice; remove one"),
        ("name: a\n---\nname: b", "3:1: a second document starts here; keep one in a file"),
        ("name: '=[\"é''\", ?]'", "1:17: bad"),
        ("name: >\n  =[1,\n  2, ?]", "3:6: bad"),
    ] {
        assert_eq!(read(yaml).unwrap_err(), format!("a.yaml:{message}"));
    }
    assert!(read("name: {a: .b} | .a").unwrap_err().ends_with("put all of it in single quotes"));
    assert!(read("inner:\n\tname: a").unwrap_err().ends_with("indent with spaces, not tabs"));
}

#[test]
fn deep_nesting_and_multiplying_aliases_are_refused() {
    let levels = |level: fn(usize) -> String| {
        (1..120).map(level).fold("a0: &a0 x\n".to_string(), |all, next| all + &next)
    };
    assert!(
        read(&levels(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))).unwrap_err().contains("128 MiB")
    );
    assert!(read(&levels(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))).unwrap_err().contains("100 levels"));
    assert!(read(&"- ".repeat(5000)).unwrap_err().contains("100 levels"));
}

#[test]
fn any_text_is_read_or_refused_with_a_location() {
    let pieces = [
        "name", "tags", "inner", ": ", "- ", "\n", "  ", "[", "]", "{", "}", "'", "\"", "&a ", "*a", "é",
        "=", "|", ",",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let texts = (0..20_000)
        .map(|_| (0..random.usize(..12)).map(|_| random.choice(pieces).unwrap()).collect::<String>());
    let refusals: Vec<_> = texts.filter_map(|text| read(&text).err()).collect();
    assert!((1000..19_000).contains(&refusals.len()));
    assert!(refusals.iter().all(|message| message.split(':').nth(2).unwrap().parse::<usize>().is_ok()));
}
