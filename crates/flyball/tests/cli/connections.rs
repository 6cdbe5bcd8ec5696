//! `call_http` on the wire: where an answer ends, answers that come early or broken, kept connections, and tunnels.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use serde_json::json;

use crate::http::{call, with_tls};
use crate::service::{Service, answer, json};
use crate::test_dir::{Run, TestDir, json_lines};

/// More than the buffers of a socket hold.
const UPLOAD_BYTES: u64 = 12_000_000;

/// A server that leaves bodies and framing to its test.
struct RawService {
    url: String,
    /// The method and target of each request.
    requests: Arc<Mutex<Vec<String>>>,
}

#[derive(PartialEq)]
enum Then {
    Keep,
    Close,
}

impl RawService {
    /// `respond` gets a request's target, and the socket with the body still to be read.
    fn start(respond: impl Fn(&str, &mut TcpStream) -> Then + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let service = Self { url, requests: Arc::default() };
        let (requests, respond) = (service.requests.clone(), Arc::new(respond));
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let (requests, respond) = (requests.clone(), respond.clone());
                std::thread::spawn(move || {
                    while let Some(head) = read_head(&mut socket) {
                        let words: Vec<_> = head.split(' ').take(2).collect();
                        requests.lock().unwrap().push(words.join(" "));
                        if respond(words[1], &mut socket) == Then::Close {
                            break;
                        }
                    }
                });
            }
        });
        service
    }

    /// Calls it for one message after the other, with each as the path and with no body.
    fn call(&self, method: &str, messages: &str) -> Run {
        let body = if method == "post" { ", body: ''" } else { "" };
        let settings =
            format!("{{url: '${{ $params.base }}/${{ . }}', method: {method}{body}}}\nconcurrency: 1");
        call(&TestDir::new(), &self.url, messages, &settings, &[])
    }

    fn upload(&self) -> Run {
        let settings = format!("{{url: '${{ $params.base }}', body: '${{ \"x\" * {UPLOAD_BYTES} }}'}}");
        call(&TestDir::new(), &self.url, "1", &settings, &[])
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// Reads no byte past the head.
fn read_head(socket: &mut TcpStream) -> Option<String> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") {
        socket.read_exact(&mut byte).ok()?;
        head.extend(byte);
    }
    String::from_utf8(head).ok()
}

fn send(socket: &mut TcpStream, text: &str, then: Then) -> Then {
    socket.write_all(text.as_bytes()).map_or(Then::Close, |()| then)
}

#[test]
fn an_answer_ends_where_its_framing_says() {
    let chunked =
        "HTTP/1.1 200 X\r\ntransfer-encoding: chunked\r\n\r\n1\r\no\r\n1;a=b\r\nk\r\n0\r\nsum: 1\r\n\r\n";
    let service = RawService::start(move |target, socket| match target {
        "/chunked" => send(socket, chunked, Then::Keep),
        "/closed" => send(socket, "HTTP/1.0 200 X\r\n\r\nok", Then::Close),
        "/hinted" => send(socket, &format!("HTTP/1.1 103 X\r\n\r\n{}", answer(200, &[], "ok")), Then::Keep),
        // Its body never ends.
        "/moved" => send(socket, "HTTP/1.1 302 X\r\nlocation: /chunked\r\n\r\n", Then::Keep),
        _ => send(socket, "HTTP/1.1 200 X\r\ncontent-length: 5\r\n\r\n", Then::Keep),
    });
    let paths = ["chunked", "closed", "hinted", "moved"].map(|path| format!("\"{path}\"\n")).concat();
    assert_eq!(json_lines(&service.call("get", &paths).ok()), ["ok"; 4]);
    assert_eq!(service.call("head", "1\n2\n").ok(), "null\nnull\n");
    assert_eq!(service.requests().len(), 7);
}

#[test]
fn an_answer_that_is_cut_short_or_is_not_http_fails_and_is_not_asked_for_again() {
    for broken in [
        "HTTP/1.1 200 X\r\ncontent-length: 5\r\n\r\n12",
        "HTTP/1.1 200 X\r\ntransfer-encoding: chunked\r\n\r\n2\r\n12\r\n",
        "HTTP/1.1 200 X\r\ncontent-le",
        "220 mail is served here\r\n",
    ] {
        let service = RawService::start(move |target, socket| match target {
            "/1" => send(socket, &answer(200, &[], "ok"), Then::Keep),
            _ => send(socket, broken, Then::Close),
        });
        let run = service.call("get", "1\n2\n");
        run.fails(1, &["in.jsonl:2:", &format!("GET {} failed", service.url)]);
        assert_eq!(service.requests(), ["GET /1", "GET /2"], "{broken}");
    }
}

#[test]
fn only_a_safe_request_is_sent_again_and_only_once_if_a_kept_connection_closes_under_it() {
    let closing = |times: usize| {
        let left = Mutex::new(0..times);
        RawService::start(move |target, socket| {
            if target == "/2" && left.lock().unwrap().next().is_some() {
                return Then::Close;
            }
            send(socket, &answer(200, &[], "ok"), Then::Keep)
        })
    };
    let service = closing(1);
    assert_eq!(json_lines(&service.call("get", "1\n2\n").ok()), ["ok"; 2]);
    assert_eq!(service.requests(), ["GET /1", "GET /2", "GET /2"]);

    let service = closing(2);
    service.call("get", "1\n2\n").fails(1, &["in.jsonl:2:", "closed before an answer"]);
    assert_eq!(service.requests(), ["GET /1", "GET /2", "GET /2"]);

    let service = closing(1);
    service.call("post", "1\n2\n").fails(1, &["in.jsonl:2:", "closed before an answer"]);
    assert_eq!(service.requests(), ["POST /1", "POST /2"]);
}

#[test]
fn a_refusal_is_read_while_the_upload_is_stuck() {
    let service = RawService::start(|_, socket| {
        send(socket, &answer(413, &[], "too much"), Then::Keep);
        loop {
            std::thread::park();
        }
    });
    service.upload().fails(1, &["413", "too much"]);
}

#[test]
fn a_server_that_accepts_early_still_gets_the_whole_upload() {
    for header in ["connection: keep-alive", "connection: close"] {
        let (sender, received) = mpsc::channel();
        let service = RawService::start(move |_, socket| {
            send(socket, &answer(200, &[header], "ok"), Then::Keep);
            sender.send(io::copy(&mut socket.take(UPLOAD_BYTES), &mut io::sink()).ok()).unwrap();
            Then::Keep
        });
        assert_eq!(json_lines(&service.upload().ok()), ["ok"]);
        assert_eq!(received.recv_timeout(Duration::from_secs(60)), Ok(Some(UPLOAD_BYTES)), "{header}");
    }
}

#[test]
fn https_goes_through_a_tunnel_and_only_the_proxy_gets_its_login() {
    let dir = TestDir::new();
    let (secure, (sender, heads)) = (with_tls(&dir), mpsc::channel());
    // The proxy is the far end of its own tunnel.
    let tunnel = move |mut socket| {
        sender.send(read_head(&mut socket).unwrap()).unwrap();
        send(&mut socket, "HTTP/1.1 200 X\r\n\r\n", Then::Keep);
        secure(socket)
    };
    let service = Service::start_on("https", tunnel, |request| json(json!(request.target)));
    let address = service.url.trim_start_matches("https://");
    let env = [("HTTPS_PROXY", &*format!("http://ann:secret@{address}")), ("SSL_CERT_FILE", "authority.pem")];
    assert_eq!(json_lines(&call(&dir, &service.url, "1", "${ $params.base }/x", &env).ok()), ["/x"]);
    let head = heads.try_recv().unwrap();
    for part in [&format!("CONNECT {address} "), "authorization: Basic YW5uOnNlY3JldA==", "agent: flyball/"] {
        assert!(head.contains(part), "{head}");
    }
    assert!(!service.requests()[0].headers.contains_key("proxy-authorization"));
}

#[test]
fn no_proxy_names_the_servers_that_are_called_directly() {
    let (proxy, service) =
        (Service::start(|_| json(json!("proxy"))), Service::start(|_| json(json!("direct"))));
    let env = [("HTTP_PROXY", &*proxy.url), ("NO_PROXY", "127.0.0.1")];
    assert_eq!(
        json_lines(&call(&TestDir::new(), &service.url, "1", "${ $params.base }", &env).ok()),
        ["direct"]
    );
}
