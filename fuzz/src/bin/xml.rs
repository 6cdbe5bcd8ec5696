//! XML gives the same records however it is split into reads, and a valid document can always be framed.

#![no_main]

use flyball_codec::ReadOptions;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _timer = flyball_fuzz::abort_on_hang();
    let document = flyball_fuzz::read_in_any_split("xml", &ReadOptions::default(), bytes);
    let is_valid = matches!(document[..], [Ok(_)]);
    for name in ["a", "row"] {
        let options = ReadOptions { record: Some(name.into()), ..ReadOptions::default() };
        let records = flyball_fuzz::read_in_any_split("xml", &options, bytes);
        let has_record = records.iter().any(Result::is_ok);
        if is_valid && has_record {
            assert!(records.iter().all(Result::is_ok), "a valid document gave {records:?}");
        }
    }
});
