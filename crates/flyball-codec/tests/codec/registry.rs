use std::path::Path;

use flyball_codec::Formats;

use crate::support::format;

fn of_path(path: &str) -> String {
    match Formats::default().of_path(Path::new(path)) {
        Ok(format) => format.name().into(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn a_name_is_found_in_any_case_and_a_wrong_one_gets_advice() {
    assert_eq!(format("CSV").name(), "csv");
    let error = Formats::default().get("jsnol").err().unwrap();
    assert_eq!(error.to_string(), "cannot be `jsnol`; did you mean `jsonl`?");
}

#[test]
fn the_extension_before_that_of_compression_chooses_the_format() {
    assert_eq!(of_path("a.TAB.gz"), "tsv");
    assert_eq!(of_path("a.zst"), "jsonl");
    assert_eq!(of_path("-"), "jsonl");
    assert_eq!(of_path("a.xls"), "only workbooks in the format `.xlsx` can be used; save it as that");
}

#[test]
#[cfg(feature = "xlsx")]
fn an_unknown_extension_lists_the_formats() {
    assert_eq!(
        of_path("a.dat"),
        "`.dat` names no known format; set `format` to `jsonl`, `json`, `csv`, `tsv`, `xml`, `xlsx`, `rushti` or `lines`"
    );
}

#[test]
#[cfg(not(feature = "xlsx"))]
fn a_format_that_is_left_out_names_its_feature() {
    assert!(of_path("a.xlsx").ends_with("`--features xlsx`"));
    assert!(Formats::default().get("xlsx").err().unwrap().to_string().ends_with("`--features xlsx`"));
}

#[test]
fn a_setting_of_another_format_is_refused() {
    let is_given = |key: &str| key == "delimiter";
    assert!(format("tsv").capabilities().check_settings(is_given).is_ok());
    let error = format("xml").capabilities().check_settings(is_given).unwrap_err();
    assert_eq!(error.key, "delimiter");
    assert_eq!(error.message, "`delimiter` is for tables; remove it, or set `format: csv`");
}
