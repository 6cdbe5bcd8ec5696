use flyball_store::ErrorKind;

use crate::StateDir;

fn format(folder: &StateDir) -> i64 {
    folder.sqlite().query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

#[test]
fn state_in_format_2_is_migrated_and_keeps_its_rows() {
    let folder = StateDir::new();
    let script = concat!(
        include_str!("../../src/schema/format-1.sql"),
        include_str!("../../src/schema/format-2.sql"),
        "PRAGMA application_id = 1181514082; PRAGMA user_version = 2;
         INSERT INTO checkpoints VALUES ('6 orders default', 'read', 'offset', '7');"
    );
    folder.sqlite().execute_batch(script).unwrap();

    let saved = folder.open().checkpoint("orders", "default").read().unwrap();
    assert_eq!(saved, [("read".into(), "offset".into(), "7".into())]);
    assert_eq!(format(&folder), 4);
}

#[test]
fn state_in_a_newer_format_is_refused_and_left_as_it_is() {
    let folder = StateDir::new();
    folder.open().close();
    folder.sqlite().pragma_update(None, "user_version", 5).unwrap();

    let error = folder.open_error();
    assert_eq!(error.kind(), ErrorKind::NewerFormat);
    let cause = "a newer Flyball has written it in format 5, and this one reads up to 4; upgrade Flyball";
    assert_eq!(error.to_string(), format!("{}: the state cannot be used: {cause}", folder.file().display()));
    assert_eq!(format(&folder), 5);
}
