//! Jobs that start again after a failure.

use super::{Server, answer};
use crate::test_dir::{eventually, steps};

const QUICKLY: &str = "restart: {delay: 10ms, max_delay: 50ms}\n";

#[test]
fn an_applied_job_outlasts_a_port_that_is_taken_and_a_submitted_one_does_not() {
    let server = Server::start();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flow = |path: &str| {
        format!("steps: [read_http: {{listen: {}, path: {path}}}]", taken.local_addr().unwrap().port())
    };
    server.submit("submitted", &flow("a"), &[]);
    assert_eq!(server.await_status("jobs/submitted", "failed")["restarts"], 0);
    server.dir.put("flows/applied.yaml", flow("b"));
    server.apply(&[]);
    eventually(|| server.get("jobs/applied")["next_restart"].is_string());

    drop(taken);
    server.http_url("applied");
    let job = server.get("jobs/applied");
    assert!(
        job["status"] == "running" && job["restarts"].as_u64() > Some(0) && job["error"].is_null(),
        "{job}"
    );
    let metrics = server.metrics();
    assert!(
        metrics.contains(&format!("flyball_job_restarts_total{{job_id=\"applied\"}} {}", job["restarts"])),
        "{metrics}"
    );
    let places = [
        job["last_error"].to_string(),
        metrics,
        server.call(&["jobs"]).ok(),
        answer(server.request("GET", "/console/jobs/applied")).1,
    ];
    assert!(places.iter().all(|text| text.contains("cannot listen")), "{places:?}");
    assert_eq!(server.get("jobs/submitted")["status"], "failed");
    server.call(&["restart", "submitted"]).fails(0, &["`submitted` is running"]);
}

#[test]
fn a_message_that_fails_each_time_is_named_and_the_job_goes_on_from_its_checkpoint_once_that_ends() {
    let server = Server::start();
    server.home.put("in.jsonl", "1\n2\n3\n4\n");
    let call = "name: gate\nrun: [sh, -c, '[ $0 != 3 ] || [ -e open ] && printf $0', '${ . }']";
    server.submit(
        "load",
        &format!(
            "{QUICKLY}{}",
            steps(&["read_file: in.jsonl", call, "map: .stdout | tonumber", "write_file: out.jsonl"])
        ),
        &[],
    );
    eventually(|| {
        server.get("jobs/load")["cause"]
            .as_str()
            .is_some_and(|cause| cause.contains("in.jsonl:3, in step `gate`"))
    });
    assert!(server.call(&["jobs", "load"]).ok().contains("the same message fails the job each time"));
    server.home.put("open", "");
    assert!(server.await_status("jobs/load", "finished")["cause"].is_null());
    assert_eq!(server.home.lines("out.jsonl"), ["1", "2", "3", "4"]);
}

#[test]
fn a_job_gives_up_after_its_attempts_and_one_that_has_finished_never_restarts() {
    let server = Server::start();
    let flow = |restart: &str, code: u32| {
        format!("restart: {restart}\nsteps: [generate: 1, run: [sh, -c, 'echo >> ran-{code}; exit {code}']]")
    };
    server.submit("good", &flow("always", 0), &[]);
    server.await_status("jobs/good", "finished");
    server.submit("bad", &flow("{attempts: 2, delay: 10ms}", 1), &[]);
    assert_eq!(server.await_status("jobs/bad", "failed")["restarts"], 2);
    assert_eq!([server.home.lines("ran-0").len(), server.home.lines("ran-1").len()], [1, 3]);
    server.try_submit("bad", &flow("allways", 1), &[]).fails(2, &["flow.yaml:1:10", "did you mean `always`"]);
}

#[test]
fn a_job_that_waits_for_its_restart_outlasts_its_server_and_can_be_cancelled() {
    let mut server = Server::start();
    server.submit("bad", "restart: {delay: 1h}\nsteps: [generate: 1, map: error]", &[]);
    assert!(server.await_status("jobs/bad", "restarting")["ended"].is_null());
    assert!(server.metrics().contains("flyball_job_restarting{job_id=\"bad\"} 1"));
    server.restart();
    eventually(|| {
        server.get("jobs/bad")["restarts"] == 1 && server.get("jobs/bad")["status"] == "restarting"
    });
    server.call(&["cancel", "bad"]).fails(0, &["`bad` is cancelled"]);
    server.restart();
    assert_eq!(server.get("jobs/bad")["status"], "cancelled");
}
