//! `read_http` in a server's job.

use std::net::TcpStream;

use flyball_test_servers::Port;
use reqwest::Certificate;
use reqwest::blocking::Client;

use super::{Server, answer, http};
use crate::test_dir::{eventually, steps};

#[test]
fn a_request_that_fails_gets_its_error_and_the_job_goes_on() {
    let server = Server::start();
    let flow = steps(&[
        "read_http: {listen: 0}",
        "name: parts\nsplit: .n",
        "name: divide\nscope: {steps: [map: 10 / .]}",
        "join: parts",
        "name: call\nrun: [sh, -c, '[ $0 != 5 ] || { echo inner-detail >&2; exit 1; }', '${ add }']",
        "reply: ok",
    ]);
    server.submit("shop", &flow, &[]);
    let url = server.http_url("shop");
    let ask =
        |body: &'static str| answer(http().post(&url).header("content-type", "application/json").body(body));
    for (body, step) in [(r#"{"n": 1}"#, "parts"), (r#"{"n": [0, 1, "x"]}"#, "divide")] {
        let (status, text) = ask(body);
        assert!(status == 400 && text.contains(step), "{status} {text}");
    }
    let (status, text) = ask(r#"{"n": [2]}"#);
    assert!(status == 503 && text.contains("`call`") && !text.contains("inner-detail"), "{status} {text}");
    server.home.await_log("inner-detail");
    assert_eq!(ask(r#"{"n": [1]}"#), (200, "ok".into()));
    assert_eq!(server.get("jobs/shop")["status"], "running");
}

#[test]
fn with_tls_only_https_is_served_and_a_restart_brings_a_new_certificate() {
    let (server, port) = (Server::start(), Port::reserve());
    let new_client = || {
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        server.home.put("cert.pem", made.cert.pem()).put("key.pem", made.signing_key.serialize_pem());
        flyball_component::tls::install_crypto_provider();
        Client::builder()
            .no_proxy()
            .tls_certs_only([Certificate::from_der(made.cert.der()).unwrap()])
            .build()
            .unwrap()
    };
    let ask = |client: &Client| {
        client.post(format!("https://localhost:{port}/a")).send().is_ok_and(|answer| answer.status() == 202)
    };
    let flow =
        format!("steps: [read_http: {{listen: {port}, path: a, tls: {{cert: cert.pem, key: key.pem}}}}]");
    server.submit("shop", &flow, &[]);
    assert!(
        server.await_status("jobs/shop", "failed")["error"]
            .as_str()
            .unwrap()
            .contains("cert.pem: cannot be used for TLS")
    );

    let first = new_client();
    server.call(&["restart", "shop"]).ok();
    assert!(server.http_url("shop").starts_with("https://"));
    let _silent = TcpStream::connect(("127.0.0.1", port.number)).unwrap();
    assert!(ask(&first));
    assert!(http().post(format!("http://127.0.0.1:{port}/a")).send().is_err());
    server
        .try_submit("plain", &format!("steps: [read_http: {{listen: {port}, path: b}}]"), &[])
        .fails(2, &["has another `tls`"]);

    let second = new_client();
    assert!(!ask(&second));
    server.call(&["restart", "shop"]).ok();
    eventually(|| ask(&second));
}
