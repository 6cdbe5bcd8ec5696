//! Adding a run's output to a file that others may add to.

use std::fs;

use flyball_component::state::Publication;

/// What the file has after `own\nlines\n` has been added, which was to go after `old\n`.
fn after(found: &str, publish: fn(&Publication) -> std::io::Result<()>) -> String {
    let folder = tempfile::tempdir().unwrap();
    let from = folder.path().join("staged");
    let to = folder.path().join("out");
    fs::write(&from, "own\nlines\n").unwrap();
    fs::write(&to, found).unwrap();
    let append_at = if found.starts_with("old\n") { 4 } else { 0 };
    publish(&Publication { from: from.clone(), to: to.clone(), append_at: Some(append_at) }).unwrap();
    assert!(!from.exists());
    fs::read_to_string(to).unwrap()
}

#[test]
fn what_others_have_added_meanwhile_is_kept() {
    for found in ["old\n", "old\nother\n", "old\nown\nlines\n", "other\n"] {
        assert_eq!(after(found, Publication::perform), format!("{found}own\nlines\n"));
    }
}

#[test]
fn after_a_crash_only_what_is_missing_is_added() {
    for (found, expected) in [
        ("old\n", "old\nown\nlines\n"),
        ("old\nown\nli", "old\nown\nlines\n"),
        ("old\nown\nlines\nother\n", "old\nown\nlines\nother\n"),
        ("old\nother\n", "old\nother\nown\nlines\n"),
    ] {
        assert_eq!(after(found, Publication::resume), expected);
    }
}
