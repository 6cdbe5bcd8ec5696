//! A server's jobs in each released format, in `tests/stored`, go on in this version.

use serde_json::json;

use super::{SETTINGS, Server};
use crate::stored::{fixture, on_both_stores, refresh_events, restore, restore_sqlite};
use crate::test_dir::{Store, TestDir, eventually};

on_both_stores!(
    a_running_flow_goes_on_with_its_files_parameters_and_keys,
    jobs_that_have_ended_stay_as_they_were,
    a_waiting_workflow_goes_on_and_its_job_finishes,
    schedules_go_on_with_their_count_and_half_a_convoy,
);

fn start_in(home: TestDir) -> Server {
    home.put("settings.yaml", SETTINGS);
    let mut server =
        Server { home, dir: TestDir::new(), url: String::new(), process: None, state: "state".into() };
    server.restart();
    server
}

fn start_restored(store: Store) -> Server {
    let home = restore("format-2/server", store);
    // A job runs from the files that were submitted with it.
    for name in home.list("").iter().filter(|name| name.ends_with(".yaml")) {
        std::fs::remove_file(home.path(name)).unwrap();
    }
    start_in(home)
}

fn a_running_flow_goes_on_with_its_files_parameters_and_keys(store: Store) {
    let server = start_restored(store);
    server.home.put("in/b.jsonl", "{\"id\": 1}\n{\"id\": 2}\n");
    eventually(|| server.home.path("done/b.jsonl").exists());
    assert_eq!(server.home.lines("out.jsonl"), ["\"A-1\"", "\"A-2\""]);
    let job = server.get("jobs/inbox");
    assert_eq!(job["status"], "running");
    assert_eq!(job["threading"]["chosen"], "dedicated");
}

fn jobs_that_have_ended_stay_as_they_were(store: Store) {
    let mut server = start_restored(store);
    for (id, status) in [("short", "finished"), ("broken", "failed"), ("hourly", "cancelled")] {
        assert_eq!(server.get(&format!("jobs/{id}"))["status"], status);
    }
    assert!(server.get("jobs/broken").to_string().contains("out of stock"));
    server.stop();
    assert_eq!(server.home.lines("short.jsonl"), ["0", "1", "2"]);
}

fn a_waiting_workflow_goes_on_and_its_job_finishes(store: Store) {
    let server = start_restored(store);
    server.signal("approved", r#""Ann""#);
    let instance = server.await_status("instances/approval", "completed");
    assert_eq!(instance["output"], json!({"order": 7, "by": "Ann"}));
    server.await_status("jobs/approval", "finished");
}

fn schedules_go_on_with_their_count_and_half_a_convoy(store: Store) {
    let server = start_restored(store);
    assert_eq!(server.await_status("instances/daily-2", "completed")["output"], json!({"order": 7}));
    server.signal("paid", r#"{"order": 1, "by": "card"}"#);
    assert_eq!(server.await_status("instances/ship-1", "completed")["output"], json!(["card", "Dock B"]));
}

#[test]
fn jobs_from_format_2_go_on_with_their_files_overrides_keys_and_events() {
    let home = TestDir::with_store(Store::Sqlite);
    let dump = std::fs::read_to_string(fixture("format-2/state.sql")).unwrap();
    restore_sqlite(&home, "state", &(dump + &refresh_events("events")));
    home.put("out.jsonl", "\"A-1\"\n").put("in/b.jsonl", "{\"id\": 1}\n{\"id\": 2}\n");
    let server = start_in(home);
    server.signal("paid", r#"{"order": 1, "by": "card"}"#);
    eventually(|| server.home.path("done/b.jsonl").exists());
    assert_eq!(server.home.lines("out.jsonl"), ["\"A-1\"", "\"A-2\""]);
    assert_eq!(server.get("jobs/inbox")["threading"]["chosen"], "dedicated");
    assert_eq!(server.get("jobs/short")["status"], "finished");
    assert_eq!(server.await_status("instances/ship-1", "completed")["output"], json!(["card", "Dock B"]));
}
