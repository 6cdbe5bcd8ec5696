//! Alerts, and `/readyz`.

use flyball_test_servers::MailServer;
use serde_json::Value;

use super::{Server, answer, http, workflow};
use crate::service::{self, Service};
use crate::test_dir::{eventually, json_lines, steps};

/// A server, and the receiver of its alerts, which refuses the first `refusals` attempts.
fn with_receiver(refusals: usize) -> (Server, Service) {
    let receiver = Service::start(move |request| {
        service::answer(if request.repeats < refusals { 503 } else { 204 }, &[], "")
    });
    let settings = format!(
        "alerts: [{{url: '{}/hook-secret', headers: {{x-key: '${{ $ENV.FILE_KEY }}'}}}}]",
        receiver.url
    );
    (Server::with_settings(&settings), receiver)
}

fn events(receiver: &Service, kind: &str) -> Vec<Value> {
    let all =
        receiver.requests().into_iter().map(|request| serde_json::from_str::<Value>(&request.body).unwrap());
    all.filter(|event| event["type"] == format!("flyball.{kind}")).collect()
}

#[track_caller]
fn await_event(receiver: &Service, kind: &str) -> Value {
    eventually(|| !events(receiver, kind).is_empty());
    events(receiver, kind).remove(0)
}

#[test]
fn a_job_that_fails_again_and_again_is_one_alert_and_its_recovery_another() {
    let (server, receiver) = with_receiver(0);
    let flow = steps(&[
        "generate: {every: 1h}",
        "run: [sh, -c, '[ -e open ] || { echo $0 >&2; exit 1; }', '${ $ENV.SHOP_KEY }']",
    ]);
    server.submit("shop", &format!("restart: {{delay: 1ms, max_delay: 1ms}}\n{flow}"), &[]);
    eventually(|| server.get("jobs/shop")["restarts"].as_u64() > Some(3));
    server.home.put("open", "");
    assert_eq!(await_event(&receiver, "job.recovered")["subject"], "shop");

    let [failed] = &events(&receiver, "job.failed")[..] else { panic!("{:?}", receiver.requests()) };
    assert_eq!(
        [&failed["specversion"], &failed["subject"], &failed["data"]["status"]],
        ["1.0", "shop", "restarting"]
    );
    assert!(failed["data"]["detail"].as_str().unwrap().contains("***"), "{failed}");
    let headers = &receiver.requests()[0].headers;
    assert_eq!(
        [&headers["content-type"], &headers["x-key"]],
        ["application/cloudevents+json", "swordfish-swordfish"]
    );
}

#[test]
fn an_alert_is_sent_again_with_the_same_id_until_it_is_taken() {
    let (server, receiver) = with_receiver(2);
    server.submit("bad", "steps: [generate: 1, map: error]", &[]);
    eventually(|| receiver.requests().len() == 3 && server.metrics().contains("flyball_alerts_unsent 0"));
    let sent = events(&receiver, "job.failed");
    assert!(sent.iter().all(|event| event["id"] == sent[0]["id"]));
    assert!(server.home.read("log").contains("503") && !server.home.read("log").contains("hook-secret"));
}

#[test]
fn a_thousand_dead_letters_or_faults_are_one_alert_at_once_and_their_count_follows() {
    let (mut server, receiver) = with_receiver(0);
    server.dir.put(
        "w.yaml",
        workflow(
            "do: [{fail: {raise: {error: {type: 'https://example.com/e', status: 500, detail: no stock}}}}]",
        ),
    );
    server.submit("letters", "dead_letter: dead.jsonl\nsteps: [generate: 1000, workflow: w.yaml]", &[]);
    server.await_status("jobs/letters", "finished");
    assert_eq!(await_event(&receiver, "instance.faulted")["data"]["detail"], "no stock");
    assert_eq!(await_event(&receiver, "job.dead_letters")["subject"], "letters");
    assert_eq!(receiver.requests().len(), 2);

    server.stop();
    for kind in ["instance.faulted", "job.dead_letters"] {
        let counts = Vec::from_iter(
            events(&receiver, kind).iter().map(|event| event["data"]["count"].as_u64().unwrap()),
        );
        assert!(counts.len() <= 2 && counts.iter().sum::<u64>() == 1000, "{kind}: {counts:?}");
    }
}

#[test]
fn a_step_that_gets_nothing_through_is_a_stall_but_an_idle_job_or_a_delay_is_none() {
    let (server, receiver) = with_receiver(0);
    let flow = |step: &str| format!("stall_after: 2500ms\n{}", steps(&["generate: {every: 1h}", step]));
    server.submit("idle", &flow("map: ."), &[]);
    server.submit("waits", &flow("delay: 1h"), &[]);
    server.submit("waits-inside", &flow("scope: {steps: [delay: 1h]}"), &[]);
    server.submit("stuck", &flow("name: call\nrun: [sh, -c, 'until [ -e go ]; do sleep 0.05; done']"), &[]);
    assert!(await_event(&receiver, "job.stalled")["data"]["detail"].as_str().unwrap().contains("`call`"));
    assert!(server.metrics().contains("flyball_job_stalled{job_id=\"stuck\"} 1"));
    server.home.put("go", "");
    await_event(&receiver, "job.recovered");
    assert!(receiver.requests().iter().all(|request| request.body.contains(r#""subject":"stuck""#)));
}

#[test]
fn requests_that_fail_through_no_fault_of_their_senders_are_an_alert() {
    let (server, receiver) = with_receiver(0);
    server.submit("shop", "steps: [read_http: {listen: 0}, map: 1 / ., run: ['false']]", &[]);
    let ask = |body: &'static str| answer(http().post(server.http_url("shop")).body(body)).0;
    assert_eq!([ask("0"), ask("1")], [400, 503]);
    assert_eq!(await_event(&receiver, "job.failed_requests")["data"]["count"], 1);
}

#[test]
#[ignore = "needs aiosmtpd"]
fn alerts_wait_for_a_mail_server_and_those_that_have_waited_share_a_mail() {
    let mut mail = MailServer::stopped();
    let server = Server::with_settings(&format!(
        "alerts: [mail: {{to: [ops@example.com, refuse@example.com], url: '{}'}}]",
        mail.url()
    ));
    for id in ["a", "b", "c"] {
        server.submit(id, "steps: [generate: 1, map: error]", &[]);
    }
    eventually(|| server.metrics().contains("flyball_alerts_unsent 6"));
    mail.restart();
    eventually(|| server.metrics().contains("flyball_alerts_unsent 0"));
    let mails = json_lines(&mail.mails());
    assert!(
        mails.len() <= 2
            && mails[0]["headers"]["Subject"].as_str().unwrap().starts_with("[Flyball] The job "),
        "{mails:?}"
    );
    assert!(["a", "b", "c"].iter().all(|id| mail.mails().contains(&format!("The job {id} has failed"))));
}

#[test]
fn a_server_is_ready_only_while_its_state_takes_writes() {
    let server = Server::on_state("own", "");
    let status = || answer(http().get(format!("{}/readyz", server.url))).0;
    assert_eq!(status(), 200);
    let database = rusqlite::Connection::open(server.home.path("own/state.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    eventually(|| status() == 503);
    drop(database);
    eventually(|| status() == 200);
}

#[test]
fn a_sink_or_a_source_whose_server_is_down_is_a_stall() {
    let (server, receiver) = with_receiver(0);
    let closed = flyball_test_servers::Port::reserve();
    let send =
        format!("send_mail: {{to: a@example.com, from: b@example.com, url: 'smtp://127.0.0.1:{closed}'}}");
    server.submit("sink", &format!("stall_after: 10ms\n{}", steps(&["generate: {every: 1h}", &send])), &[]);
    server.submit(
        "source",
        &format!("stall_after: 10ms\nsteps: [read_nats: {{subject: s, url: '127.0.0.1:{closed}'}}]"),
        &[],
    );
    eventually(|| events(&receiver, "job.stalled").len() == 2);
    eventually(|| {
        ["sink", "source"]
            .iter()
            .all(|id| server.get(&format!("jobs/{id}"))["stalled"].to_string().contains("cannot connect to"))
    });
}
