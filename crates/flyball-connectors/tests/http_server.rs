//! `read_http` and `reply`.
#![cfg(feature = "http")]

mod background;

use std::io::{Read, Write};
use std::net::TcpStream;

use background::{BackgroundFlow, load};
use flyball_component::Logger;
use hmac::{Hmac, KeyInit, Mac};

struct Server {
    flow: BackgroundFlow,
    address: String,
}

impl Server {
    fn start(steps: &[&str]) -> Self {
        let flow = BackgroundFlow::start(steps);
        let address = flow.await_log("listening on http://");
        Self { flow, address }
    }

    /// The status and the body of the response.
    fn post(&self, content_type: &str, body: &str) -> (u16, String) {
        self.send(&format!("Content-Type: {content_type}"), body.as_bytes())
    }

    fn send(&self, headers: &str, body: &[u8]) -> (u16, String) {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        let headers = format!("{headers}\r\nContent-Length: {}", body.len());
        write!(socket, "POST / HTTP/1.1\r\nHost: test\r\nConnection: close\r\n{headers}\r\n\r\n").unwrap();
        socket.write_all(body).unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
    }
}

#[test]
fn a_csv_body_is_one_message_with_the_list_of_its_rows() {
    let server = Server::start(&["read_http: {listen: 0, format: csv}", "reply: {}"]);
    let response = server.post("text/csv", "id,name\n1,\"Doe, Ann\"\n2,Bo\n");
    assert_eq!(response, (200, r#"[{"id":"1","name":"Doe, Ann"},{"id":"2","name":"Bo"}]"#.into()));
    let upload = "--b\r\ncontent-disposition: form-data; name=a\r\n\r\n1\r\n--b--";
    assert_eq!(server.post("multipart/form-data; boundary=b", upload).0, 400);
    server.flow.stop();
}

#[test]
fn a_body_that_is_not_in_the_format_gets_400_and_does_not_stop_the_flow() {
    let server = Server::start(&["read_http: {listen: 0, format: xml}", "reply: {}"]);
    let (status, problem) = server.post("application/json", "<a><b></a>");
    assert_eq!(status, 400);
    assert!(problem.contains("the body is not valid XML"), "{problem}");
    assert_eq!(server.post("application/json", "<a>1</a>"), (200, r#"{"a":"1"}"#.into()));
    server.flow.stop();
}

#[test]
fn with_a_format_nothing_is_guessed_from_the_request() {
    let server = Server::start(&["read_http: {listen: 0, format: text}", "map: type", "reply: {}"]);
    assert_eq!(server.post("application/json", "[1]"), (200, "string".into()));
    server.flow.stop();
}

#[test]
fn without_a_format_a_body_is_json_a_form_or_text() {
    let server = Server::start(&["read_http: {listen: 0}", "map: '[.]'", "reply: {}"]);
    let form = "application/x-www-form-urlencoded";
    assert_eq!(server.post(form, r#"{"a": 1}"#).1, r#"[{"a":1}]"#);
    assert_eq!(server.post(form, "a=1+2").1, r#"[{"a":"1 2"}]"#);
    assert_eq!(server.post("text/csv", "a,b\n1,2\n").1, r#"["a,b\n1,2\n"]"#);
    assert_eq!(server.post(form, "").1, "[null]");
    assert_eq!(server.post(form, "{a=1").0, 400);
    server.flow.stop();
}

#[test]
fn a_request_with_no_reply_gets_202_once_it_is_done() {
    let server = Server::start(&["read_http: {listen: 0}", "log: 'got ${ . }'"]);
    assert_eq!(server.post("application/json", "7"), (202, String::new()));
    assert_eq!(server.flow.await_log("got "), "7");
    server.flow.stop();
}

#[test]
fn meta_has_raw_only_if_an_expression_reads_it() {
    let reads = Server::start(&["read_http: {listen: 0}", "map: $meta.raw", "reply: {}"]);
    assert_eq!(reads.post("application/json", "[ 1 ]").1, "[ 1 ]");
    reads.flow.stop();

    let mentions = Server::start(&["read_http: {listen: 0} # raw", "map: $meta | keys", "reply: {}"]);
    assert_eq!(
        mentions.post("application/json", "1").1,
        r#"["headers","id","index","method","query","time"]"#
    );
    mentions.flow.stop();
}

#[test]
fn a_workbook_is_refused_when_the_flow_is_loaded() {
    let errors = load(&["read_http: {listen: 0, format: xlsx}"], Logger::none()).err().unwrap().to_string();
    assert!(errors.starts_with("flow.yaml:2:36: "), "{errors}");
    assert!(
        errors.contains("a workbook is not text") || errors.contains("this build leaves out"),
        "{errors}"
    );
}

#[test]
fn a_body_is_read_in_its_compression_charset_and_type() {
    let server = Server::start(&["read_http: {listen: 0}", "map: '[.]'", "reply: {}"]);
    let mut gzip = flyball_codec::Compression::Gzip.writer(Vec::new()).unwrap();
    gzip.write_all(b"1\r\n\n{\"a\":2}\n").unwrap();
    let lines = "Content-Type: application/x-ndjson\r\nContent-Encoding: gzip";
    assert_eq!(server.send(lines, &gzip.finish().unwrap()).1, r#"[[1,{"a":2}]]"#);
    assert_eq!(server.send(lines, b"1\n").0, 400);
    assert_eq!(server.send("Content-Encoding: br", b"1").0, 415);
    assert_eq!(server.post("application/x-ndjson", "1\n").1, "[[1]]");
    assert_eq!(server.send("Content-Type: application/json; charset=latin1", b"\"\xF8\"").1, r#"["ø"]"#);
    assert_eq!(server.post("application/json; charset=latin1", "\"ø\"").1, r#"["ø"]"#);
    let form = "--b\r\ncontent-disposition: form-data; name=a\r\n\r\n1\r\n--b--";
    assert_eq!(server.post("multipart/form-data; boundary=\"b\"", form).1, r#"[{"a":"1"}]"#);
    server.flow.stop();
}

#[test]
fn only_a_request_with_the_right_signature_makes_a_message() {
    // Test case 2 of RFC 4231.
    let body = "what do ya want for nothing?";
    let hex = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    let base64 = "W9zBRr9gdU5qBCQmCJV1x1oAPwidJzmDnexYuWTsOEM=";
    for (encoding, signature) in [("hex", hex), ("base64", base64)] {
        let settings = format!("{{header: X-Sig, secret: Jefe, prefix: v=, encoding: {encoding}}}");
        let source = format!("read_http: {{listen: 0, format: text, signature: {settings}}}");
        let server = Server::start(&[&source, "log: 'got ${ $meta.index }'"]);
        let right = format!("x-sig: v={signature}");
        assert_eq!(server.send(&right, b"another body").0, 401);
        for wrong in ["Other: 1", "X-Sig: v=", &format!("X-Sig: {signature}"), &right[..right.len() - 4]] {
            assert_eq!(server.send(wrong, body.as_bytes()).0, 401, "{wrong}");
        }
        assert_eq!(server.send(&right, body.as_bytes()).0, 202);
        assert_eq!(server.flow.await_log("got "), "0");
        server.flow.stop();
    }
}

#[test]
fn a_signature_from_stripe_covers_its_time_which_must_be_recent() {
    let server =
        Server::start(&["read_http: {listen: 0, signature: {header: Stripe-Signature, secret: whsec_1}}"]);
    let status = |signed_time: i64, sent_time: i64| {
        let mut mac = Hmac::<sha2::Sha256>::new_from_slice(b"whsec_1").unwrap();
        mac.update(format!("{signed_time}.{{ }}").as_bytes());
        let hex = String::from_iter(mac.finalize().into_bytes().iter().map(|byte| format!("{byte:02x}")));
        server.send(&format!("Stripe-Signature: t={sent_time},v1=00,v1={hex},v0=00"), b"{ }").0
    };
    let now = jiff::Timestamp::now().as_second();
    let old = now - 3600;
    assert_eq!([status(now, now), status(old, old), status(old, now)], [202, 401, 401]);
    server.flow.stop();
}

#[test]
fn a_path_is_found_in_its_percent_encoding_and_a_reply_has_its_true_length() {
    let server = Server::start(&[
        "read_http: {listen: 0, path: /Køge}",
        "reply: {body: hello, headers: {Content-Length: 2}}",
    ]);
    let mut socket = TcpStream::connect(&server.address).unwrap();
    socket.write_all(b"GET /K%C3%B8ge HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n").unwrap();
    let response = std::io::read_to_string(socket).unwrap();
    assert!(response.contains("content-length: 5\r\n") && response.ends_with("hello"), "{response}");
    server.flow.stop();
}

#[test]
fn a_body_that_is_not_json_gets_400_although_no_step_reads_it() {
    let server = Server::start(&["read_http: {listen: 0}"]);
    assert_eq!(server.post("application/json", "{").0, 400);
    server.flow.stop();
}

#[test]
fn a_signature_with_no_secret_is_refused_when_the_flow_is_loaded() {
    let source = "read_http: {listen: 0, signature: {header: X-Sig, secret: '${ $ENV.FLYBALL_NOT_SET }'}}";
    let errors = load(&[source], Logger::none()).err().unwrap().to_string();
    assert!(errors.contains("needs a `secret`"), "{errors}");
}
