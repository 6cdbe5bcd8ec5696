use serde_json::json;

use super::Server;
use crate::test_dir::{eventually, json_lines, steps};

#[test]
fn a_tap_gives_whole_messages_of_any_step_with_secrets_masked() {
    let server = Server::start();
    let flow = steps(&[
        "generate: {every: 10ms}",
        "map: '{n: ., key: \"key \\($ENV.SHOP_KEY)\", token: 1}'",
        "write_file: out.jsonl",
    ]);
    server.submit("job", &flow, &[]);
    for step in ["map-2", "write_file-3"] {
        let samples = json_lines(&server.call(&["tap", "job", step, "--count", "3"]).ok());
        let first = samples[0]["n"].as_u64().unwrap();
        assert_eq!(
            samples,
            [0, 1, 2].map(|later| json!({"n": first + later, "key": "key ***", "token": "***"}))
        );
    }
    server.call(&["tap", "job", "map-3"]).fails(1, &["did you mean `map-2`"]);
}

#[test]
fn a_tap_that_is_not_read_does_not_hold_up_its_job_and_ends_with_it() {
    let server = Server::start();
    server.submit("job", &steps(&["generate: {}", "map: '\"x\" * 100000'"]), &[]);
    let mut tap = server.request("GET", "/api/v1/jobs/job/tap?step=map-2").send().unwrap();
    let sent = || server.get("jobs/job")["steps"][1]["sent"].as_u64().unwrap();
    let before = sent();
    eventually(|| sent() > before + 20_000);
    server.call(&["cancel", "job"]).ok();
    let samples = tap.copy_to(&mut std::io::sink()).unwrap() / 100_003;
    assert!((1..10_000).contains(&samples), "{samples}");
}
