//! A server's jobs in each released format, in `tests/stored`, go on in this version.

use serde_json::json;

use super::{SETTINGS, Server};
use crate::desk::{Desk, eventually};
use crate::stored::restore;

#[test]
fn jobs_from_format_2_go_on_with_their_files_overrides_keys_and_events() {
    let home = Desk::new();
    // Events are only kept for 30 days.
    restore(&home, "format-2", "state")
        .execute("update events set time = unixepoch() * 1000000", [])
        .unwrap();
    home.put("settings.yaml", SETTINGS)
        .put("out.jsonl", "\"A-1\"\n")
        .put("in/b.jsonl", "{\"id\": 1}\n{\"id\": 2}\n");
    let mut server = Server { home, desk: Desk::new(), url: String::new(), process: None };
    server.restart();
    server.signal("paid", r#"{"order": 1, "by": "card"}"#);
    eventually(|| server.home.path("done/b.jsonl").exists());
    assert_eq!(server.home.lines("out.jsonl"), ["\"A-1\"", "\"A-2\""]);
    assert_eq!(server.get("jobs/inbox")["threading"]["chosen"], "dedicated");
    assert_eq!(server.get("jobs/short")["status"], "finished");
    assert_eq!(server.await_status("instances/ship-1", "completed")["output"], json!(["card", "Dock B"]));
}
