//! `flyball backup`.

use std::collections::BTreeSet;

use super::{Server, answer, http, workflow};
use crate::test_dir::{Run, eventually, steps};

#[test]
fn a_copy_of_a_running_server_has_its_jobs_instances_tokens_and_buffered_messages() {
    let mut server = Server::on_state("own", "");
    let token = server.new_token("ann", "viewer");
    server.submit("order", &workflow("do: [{wait: {listen: {to: {one: {with: {type: paid}}}}}}]"), &[]);
    let slow = "name: slow\nbuffer: 10MiB\nrun: [sh, -c, 'until [ -e go ]; do sleep 0.05; done; echo $0 >> sent', '${ . }']";
    server.submit("shop", &steps(&["read_http: {listen: 0}", slow]), &[]);
    server.submit("busy", "steps: [generate: {every: 1ms}, {buffer: 10MiB, dedupe: .}]", &[]);
    let url = server.http_url("shop");
    for n in 0..20 {
        assert_eq!(answer(http().post(&url).body(n.to_string())).0, 202);
    }

    let back_up =
        || Run::of(server.home.command(&["backup", "copies/first", "--state", "own"]).spawn().unwrap());
    back_up().ok();
    back_up().fails(1, &["exists already"]);
    assert_eq!(server.home.list("copies"), ["first"]);
    server.call(&["cancel", "order"]).ok();

    server.process = None;
    std::fs::remove_dir_all(server.home.path("own")).unwrap();
    std::fs::rename(server.home.path("copies/first"), server.home.path("own")).unwrap();
    server.restart();
    server.home.put("go", "");
    eventually(|| BTreeSet::from_iter(server.home.lines("sent")).len() == 20);
    server.signal("paid", "1");
    server.await_status("jobs/order", "finished");
    assert!(server.ask_as(&token, "GET", "/api/v1/jobs/busy").1.contains(r#""status":"running""#));
}
