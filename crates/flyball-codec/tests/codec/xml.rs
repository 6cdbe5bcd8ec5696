use std::io::Cursor;

use flyball_codec::{RecordReader, ignore_warnings};
use flyball_json::{Projection, Reader, Value};

use crate::support::{format, read_quietly, with};

/// The parts of `value` that `projection` asks for.
fn projected(value: &Value, projection: &Projection) -> Value {
    match value {
        Value::Array(items) => Value::Array(
            items.iter().filter_map(|item| Some(projected(item, projection.of_items()?))).collect(),
        ),
        Value::Object(fields) => {
            let kept = fields
                .iter()
                .filter_map(|(key, value)| Some((key.clone(), projected(value, projection.of_field(key)?))));
            Value::Object(kept.collect())
        }
        scalar => scalar.clone(),
    }
}

fn any_element(random: &mut fastrand::Rng, depth: u32) -> String {
    let name = random.choice(["a", "b"]).unwrap();
    let attribute = random.choice(["", "", " c='>'", " c='1' c='2'"]).unwrap();
    let child = |_| match random.u8(..8) {
        0..4 if depth > 0 => any_element(random, depth - 1),
        _ => random.choice(["x", " ", "&lt;", "<![CDATA[<a>]]>", "<!-- </a> -->", "<b/>"]).unwrap().into(),
    };
    let content = String::from_iter((0..depth + 1).map(child));
    format!("<{name}{attribute}>{content}</{name}>")
}

#[test]
fn the_needed_parts_of_a_record_are_those_of_the_whole() {
    let field = Projection::field;
    let projections = [
        Projection::surface(),
        field("a", Projection::surface()),
        field("a", field("b", Projection::all())),
        field("b", Projection::each(field("a", Projection::surface()))),
        Projection::each(field("@c", Projection::all())).union(&field("#text", Projection::all())),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..1000 {
        let document = any_element(&mut random, 2);
        let options = with(|options| options.record = (round % 2 == 0).then(|| document[1..2].into()));
        let bytes = Cursor::new(document.clone());
        let chunk =
            RecordReader::new(&*format("xml"), &options, bytes, ignore_warnings()).unwrap().next_chunk(1);
        let chunk = chunk.unwrap().unwrap();
        for projection in &projections {
            let read = |built: &Projection| {
                let value = chunk.decode(0, built, &mut Reader::new());
                value
                    .map(|value| projected(&value, projection).to_string())
                    .map_err(|error| error.to_string())
            };
            assert_eq!(read(projection), read(&Projection::all()), "{document}");
        }
    }
}

#[test]
fn tags_may_have_spaces_and_quotes_in_them() {
    let options = with(|options| options.record = Some("r".into()));
    let document = "<all><r ><a\n>1</a ><b x = \"/>\"\t/><c/><other>r</other></r\n><r/></all>";
    assert_eq!(
        read_quietly("xml", &options, document),
        "{'a':'1','b':{'@x':'/>'},'c':null,'other':'r'} null"
    );
}
