//! CSV gives the same records however it is split into reads. The first byte chooses the settings.

#![no_main]

use flyball_codec::{ReadOptions, ShortRows};
use serde_json::{from_value, json};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _timer = flyball_fuzz::abort_on_hang();
    let Some((&choice, bytes)) = input.split_first() else { return };
    let has_bit = |bit: u8| choice >> bit & 1 == 1;
    let marker = |bit, text| has_bit(bit).then(|| from_value(json!(text)).unwrap());
    let mut options = ReadOptions {
        escape: marker(2, "\\"),
        comment: marker(3, "#"),
        quote: marker(4, "'"),
        ..ReadOptions::default()
    };

    // A guess is made from the rows that have arrived, so it may depend on the split.
    let given = ReadOptions {
        delimiter: from_value(json!([",", ";", " ", "||"][usize::from(choice % 4)])).unwrap(),
        skip_rows: Some(usize::from(has_bit(5))),
        ..options.clone()
    };
    flyball_fuzz::read_in_any_split("csv", &given, bytes);

    if has_bit(6) {
        let types = json!({"a": "decimal", "b": "date", "c": "boolean", "d": "integer"});
        options.columns = from_value(types).unwrap();
    }
    if has_bit(7) {
        options.short_rows = ShortRows::Pad;
        options.header = Some(has_bit(0));
        options.header_rows = has_bit(0).then_some(2);
    }
    flyball_fuzz::read("csv", &options, bytes, usize::MAX);
});
