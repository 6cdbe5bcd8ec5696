//! `send_mail`.

use flyball_test_servers::{MailServer, PASSWORD};
use serde_json::json;

use crate::test_dir::{PRINT, Run, TestDir, json_lines, steps};

fn one_mail(url: &str) -> String {
    steps(&[
        "generate: 1",
        &format!("send_mail: {{to: a@example.com, from: b@example.com, url: '{url}'}}"),
        PRINT,
    ])
}

#[test]
#[ignore = "needs aiosmtpd"]
fn a_mail_arrives_with_its_text_and_attachments_and_no_text_adds_a_header() {
    let (server, dir) = (MailServer::running(), TestDir::new());
    let order = json!({"id": 7, "who": "Zoë\r\nBcc: thief@example.com", "lines": [{"sku": "a", "n": 2}], "to": ["ann@example.com", "Bo <bo@example.com>; cy@example.com"]});
    dir.put("order.json", order.to_string()).put("bills/7.pdf", b"\xff\x00\n\r.\r\n");
    let send = format!(
        "send_mail:\n  to: ${{ .to }}\n  from: Orders <orders@example.com>\n  subject: Order of ${{ .who }}\n  body: \"Grüße\\n.\\n${{ .id }}\"\n  url: {}
  attachments: ['bills/${{ .id }}.pdf', {{name: Übersicht.csv, content: '${{ .lines }}', format: csv}}]",
        server.url()
    );
    dir.run(&steps(&["read_file: order.json", &send]), &[]).ok();
    let mail = json_lines(&server.mails()).remove(0);
    assert_eq!(mail["to"], json!(["ann@example.com", "bo@example.com", "cy@example.com"]));
    assert_eq!(mail["headers"]["Subject"], "Order of Zoë  Bcc: thief@example.com");
    assert!(mail["headers"]["Bcc"].is_null() && mail["headers"]["Message-ID"].is_string(), "{mail}");
    assert_eq!(mail["body"].as_str().unwrap().trim_end(), "Grüße\r\n.\r\n7");
    assert_eq!(mail["attachments"], json!({"7.pdf": "\u{ff}\0\n\r.\r\n", "Übersicht.csv": "sku,n\na,2\n"}));
}

#[test]
#[ignore = "needs aiosmtpd"]
fn tls_and_a_login_are_used_and_a_wrong_one_of_either_ends_the_run() {
    let (server, dir) = (MailServer::running(), TestDir::new());
    let run = |url: &str, authority: &str| {
        let mut command = dir.put("flow.yaml", one_mail(url)).command(&["run", "flow.yaml"]);
        Run::of(
            command.env("SSL_CERT_FILE", server.path(authority)).env_remove("SSL_CERT_DIR").spawn().unwrap(),
        )
    };
    for url in [server.starttls_url(), server.tls_url()] {
        run(&url, "authority.pem").ok();
        run(&url, "stranger.pem").fails(1, &["certificate"]);
        let refused = run(&url.replace(PASSWORD, "wrong-password"), "authority.pem");
        refused.fails(1, &["535"]);
        assert!(!refused.err.contains("wrong-password"));
    }
    run(&format!("{}?tls=required", server.url()), "authority.pem").fails(1, &["does not offer STARTTLS"]);
    let mails = json_lines(&server.mails());
    assert_eq!(mails.len(), 2);
    assert!(mails.iter().all(|mail| mail["is_encrypted"] == true && mail["has_login"] == true));
}

#[test]
#[ignore = "needs aiosmtpd"]
fn a_server_that_is_down_is_waited_for_and_a_passing_refusal_is_retried() {
    let (mut server, dir) = (MailServer::stopped(), TestDir::new());
    let flow = one_mail(&server.url())
        .replace("a@example", "later@example")
        .replace("'}\n", "'}\n    retry: {attempts: 2}\n");
    let run = dir.serve(&flow, &[]);
    dir.await_log("warning");
    server.restart();
    assert_eq!(run.wait().ok(), "0\n");
    assert_eq!(json_lines(&server.mails()).len(), 1);
}

#[test]
fn a_message_cannot_choose_the_folder_of_an_attachment_and_a_wrong_address_is_named() {
    let dir = TestDir::new();
    let send = "send_mail: {to: a@example.com, from: b@example.com, url: 'smtp://127.0.0.1:0', attachments: ['out/${ . }']}";
    dir.run(&steps(&["generate: 1", "map: '\"../token\"'", send]), &[])
        .fails(1, &["cannot be a part of an attachment's path"]);
    dir.run(&steps(&["generate: 1", &send.replace("a@example.com", "ops")]), &[])
        .fails(2, &["flow.yaml:3:", "not `ops`"]);
}
