//! `read_http` and `reply`.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::test_dir::{TestDir, eventually, steps};

pub fn address(dir: &TestDir) -> String {
    dir.await_log("listening on").rsplit("//").next().unwrap().into()
}

fn send(address: &str, path: &str, headers: &str, body: &str) -> TcpStream {
    let mut socket = TcpStream::connect(address).unwrap();
    let request = format!(
        "POST {path} HTTP/1.1\r\nhost: x\r\nconnection: close\r\n{headers}content-length: {}\r\n\r\n{body}",
        body.len()
    );
    socket.write_all(request.as_bytes()).unwrap();
    socket
}

fn answer(mut socket: TcpStream) -> (u16, String) {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    (text[9..12].parse().unwrap(), text)
}

/// The status of the answer, if there is one.
pub fn post(address: &str, body: &str) -> Option<u16> {
    let mut socket = TcpStream::connect(address).ok()?;
    let length = body.len();
    let request =
        format!("POST / HTTP/1.1\r\nhost: x\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}");
    socket.write_all(request.as_bytes()).ok()?;
    std::io::read_to_string(socket).ok()?.get(9..12)?.parse().ok()
}

#[test]
fn a_request_is_accepted_only_once_it_is_done() {
    let dir = TestDir::new();
    let hold = "run: {command: [sh, -c, 'touch started; until [ -e go ]; do sleep 0.01; done'], into: ran}";
    let run = dir.serve(
        &steps(&["read_http: {path: /orders, listen: 0}", hold, "map: .id", "write_file: out.jsonl"]),
        &[],
    );
    let socket = send(&address(&dir), "/orders", "", r#"{"id": 9007199254740995}"#);
    eventually(|| dir.path("started").exists());
    socket.set_nonblocking(true).unwrap();
    assert!(socket.peek(&mut [0]).is_err());
    socket.set_nonblocking(false).unwrap();
    run.signal("TERM");
    dir.put("go", "");
    assert_eq!((answer(socket).0, dir.read("out.jsonl").as_str()), (202, "9007199254740995\n"));
    run.wait().ok();
}

#[test]
fn steps_share_an_address_and_reply_with_what_they_have_made() {
    let dir = TestDir::new();
    let reply = "reply: {status: 201, headers: {X-Shop: '${ $meta.query.shop }'}, body: {seen: '${ . }', secret: '${ $meta.headers.authorization }'}}";
    let run = dir.serve(
        &steps(&[
            "read_http: {path: /a, listen: 0, token: s3cret}",
            reply,
            "read_http: {path: /b, listen: 0}",
            "reply: pong",
        ]),
        &[],
    );
    let address = address(&dir);
    let ask = |path, headers, body: &str| answer(send(&address, path, headers, body));
    let (status, text) = ask("/a?shop=x%20y", "authorization: Bearer s3cret\r\n", "[1]");
    assert!(
        status == 201 && text.contains("x-shop: x y") && text.ends_with(r#"{"seen":[1],"secret":null}"#),
        "{text}"
    );
    assert!(ask("/b", "", "").1.ends_with("\r\n\r\npong"));
    let refused = [
        ask("/a", "", "1"),
        ask("/a", "authorization: Bearer s3cre\r\n", "1"),
        ask("/c", "", "1"),
        ask("/b", "", "{"),
        ask("/b", "", &"1".repeat(2000)),
    ];
    assert_eq!(refused.map(|(status, _)| status), [401, 401, 404, 400, 413]);
    dir.run(&steps(&[&format!("read_http: {{listen: '{address}'}}")]), &[]).fails(1, &["cannot listen on"]);
    dir.run(&steps(&["read_http: {token: '${ $ENV.FLYBALL_UNSET }'}"]), &[]).fails(2, &["flow.yaml:2:"]);
    run.stop().ok();
}

#[test]
fn a_full_flow_answers_429_and_loses_nothing_that_it_has_accepted() {
    let dir = TestDir::new();
    let hold = "run: [sh, -c, 'until [ -e go ]; do sleep 0.01; done']\nconcurrency: 2";
    let run = dir.serve(&steps(&["read_http: {listen: 0}", hold]), &[]);
    let address = address(&dir);
    // Its clients need not stay for a message to count.
    let is_refused = |_| {
        let socket = send(&address, "/", "", "1");
        socket.set_read_timeout(Some(std::time::Duration::from_millis(1))).unwrap();
        socket.peek(&mut [0]).is_ok() && answer(socket).0 == 429
    };
    assert!((0..20_000).any(is_refused));
    dir.put("go", "");
    eventually(|| answer(send(&address, "/", "", "1")).0 == 202);
    run.stop().ok();
}

#[test]
fn a_stuck_branch_holds_up_no_request_of_another() {
    for flags in [&[][..], &crate::test_dir::STATE] {
        let dir = TestDir::new();
        let flow = steps(&[
            "name: requests\nread_http: {listen: 0}",
            "generate: {every: 1ms}",
            "name: stuck\nrun: [sh, -c, 'touch started; exec sleep 1000']",
            "input: [requests, stuck]\nwrite_file: out.jsonl",
        ]);
        let _run = dir.serve(&flow, flags);
        let address = address(&dir);
        dir.await_log("holds the flow up");
        for n in 0..50 {
            assert_eq!(post(&address, &n.to_string()), Some(202));
        }
    }
}
