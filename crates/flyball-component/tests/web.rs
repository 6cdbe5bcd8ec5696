//! HTTP bodies and connections.
#![cfg(feature = "web")]

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::handler::HandlerWithoutStateExt;
use axum::http::{HeaderMap, Uri};
use flyball_component::web::{
    Client, CompressionError, Connections, ContentType, decode_form, decode_multipart, decode_query,
    decode_text, decompress, encode_body,
};
use flyball_json::Value;
use tokio::runtime::Runtime;

fn header(name: &'static str, value: &str) -> HeaderMap {
    HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())])
}

fn encode(json: &str, content_type: &str) -> Result<Vec<u8>, String> {
    encode_body(&json.parse().unwrap(), &mut header("content-type", content_type))
        .map_err(|error| error.to_string())
}

#[test]
fn each_compression_is_undone_up_to_the_limit_and_a_cut_stream_is_an_error() {
    let text = "0123456789".repeat(100);
    for coding in ["gzip", "X-Gzip", "deflate", "zstd", "gzip, zstd"] {
        let mut headers = header("content-encoding", coding);
        let body = bytes::Bytes::from(encode_body(&text.as_str().into(), &mut headers).unwrap());
        assert!(body.len() < 200, "{coding}");
        assert_eq!(decompress(&headers, body.clone(), 1000).unwrap(), text);
        assert!(matches!(decompress(&headers, body.clone(), 999), Err(CompressionError::TooLarge(_))));
        let cut = decompress(&headers, body.slice(..body.len() - 6), 1000);
        assert!(matches!(cut, Err(CompressionError::Invalid(..))), "{coding}");
    }
}

#[test]
fn every_member_of_a_gzip_body_is_read() {
    let mut headers = header("content-encoding", "gzip");
    let members = ["a", "b"].map(|text| encode_body(&text.into(), &mut headers).unwrap());
    assert_eq!(decompress(&headers, members.concat().into(), 10).unwrap(), "ab");
}

#[test]
fn text_is_read_in_its_charset_and_never_patched() {
    let read = |body: &[u8], content_type| {
        decode_text(body, ContentType::of(&header("content-type", content_type))).ok().map(String::from)
    };
    assert_eq!(read(b"K\xF8ge", "text/plain; a=\"charset=x;\"; Charset=\"ISO-8859-1\"").unwrap(), "Køge");
    assert_eq!(read(b"\xFF\xFE\xF8\0", "text/plain").unwrap(), "ø");
    assert!(
        read(b"<?xml version='1.0' encoding='latin1'?><a>\xF8</a>", "text/xml").unwrap().ends_with("ø</a>")
    );
    assert_eq!(read(b"K\xF8ge", "text/plain"), None);
}

#[test]
fn a_body_is_written_as_its_type_says() {
    let form = "application/x-www-form-urlencoded";
    assert_eq!(encode(r#"[1, {"a": 2}]"#, "application/x-ndjson").unwrap(), b"1\n{\"a\":2}\n");
    assert_eq!(
        encode(r#"{"a": [1, "b c"], "n": null, "j": [{}]}"#, form).unwrap(),
        b"a=1&a=b+c&j=%5B%7B%7D%5D"
    );
    assert_eq!(encode(r#"{"a": "ø"}"#, &format!("{form}; charset=latin1")).unwrap(), b"a=%F8");
    assert_eq!(encode(r#""ø""#, "text/plain; charset=utf-16be").unwrap(), b"\0\xF8");
    assert!(encode(r#""€""#, "text/plain; charset=ISO-8859-1").unwrap_err().contains("iso-8859-1"));
}

#[test]
fn a_repeated_field_is_a_list_and_bad_text_is_not_replaced() {
    assert_eq!(
        decode_query("a=1&b&a=2+%2B&a=3&c=%F8").to_string(),
        r#"{"a":["1","2 +","3"],"b":"","c":"%F8"}"#
    );
    assert!(decode_form(b"c=%F8", ContentType::default()).is_err());
}

#[test]
fn a_multipart_form_comes_back_whole_or_not_at_all() {
    let form: Value = r#"{"tag": ["a", "ø\r\n"], "empty": "", "files": [
        {"filename": "a;b\\.txt", "content_type": "text/plain", "content": "--x\r\n\r\n"},
        {"filename": "ø.bin", "content_type": "image/png", "content_base64": "/wA="}]}"#
        .parse()
        .unwrap();
    let mut headers = header("content-type", "multipart/form-data");
    let body = encode_body(&form, &mut headers).unwrap();
    assert_eq!(decode_multipart(&body, ContentType::of(&headers)).unwrap(), form);
    for length in 0..body.len() - 2 {
        assert!(decode_multipart(&body[..length], ContentType::of(&headers)).is_err(), "{length}");
    }
}

/// Answers at once, except that it works on `/slow` until the test gives it a permit.
struct Server {
    address: SocketAddr,
    started: std::sync::mpsc::Receiver<()>,
    finish: std::sync::Arc<tokio::sync::Notify>,
    _runtime: Runtime,
}

impl Server {
    fn start(max_connections: usize, idle_timeout: Duration) -> Self {
        let runtime = Runtime::new().unwrap();
        let socket = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = socket.local_addr().unwrap();
        let (start, started) = std::sync::mpsc::channel();
        let finish = std::sync::Arc::new(tokio::sync::Notify::new());
        let permit = finish.clone();
        let handler = move |ConnectInfo(client): ConnectInfo<Client>, uri: Uri| async move {
            let mut request = client.begin_request();
            request.begin_work();
            if uri.path() == "/slow" {
                start.send(()).unwrap();
                permit.notified().await;
            }
            "done"
        };
        let listener = Connections::new(max_connections, idle_timeout).limit(socket);
        runtime.spawn(
            axum::serve(listener, handler.into_make_service_with_connect_info::<Client>()).into_future(),
        );
        Self { address, started, finish, _runtime: runtime }
    }

    fn send(&self, text: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        socket.write_all(text.as_bytes()).unwrap();
        socket
    }

    fn get(&self, path: &str) -> TcpStream {
        self.send(&format!("GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n"))
    }
}

fn until_closed(socket: TcpStream) -> String {
    std::io::read_to_string(socket.take(1000)).unwrap()
}

#[test]
fn an_idle_client_makes_room_for_a_new_one_and_a_waiting_one_does_not() {
    let server = Server::start(2, Duration::from_secs(3600));
    let waiting = server.get("/slow");
    server.started.recv().unwrap();
    let idle = server.send("");
    assert!(until_closed(server.get("/")).ends_with("done"));
    assert_eq!(until_closed(idle), "");
    server.finish.notify_one();
    assert!(until_closed(waiting).ends_with("done"));
}

#[test]
fn only_clients_with_no_request_in_work_time_out() {
    let server = Server::start(10, Duration::from_secs(1));
    let waiting = server.get("/slow");
    server.started.recv().unwrap();
    let silent = server.send("");
    let half_a_head = server.send("GET / HT");
    let kept_alive = server.send("GET / HTTP/1.1\r\nHost: test\r\n\r\n");
    assert_eq!(until_closed(silent), "");
    assert_eq!(until_closed(half_a_head), "");
    assert!(until_closed(kept_alive).ends_with("done"));
    server.finish.notify_one();
    assert!(until_closed(waiting).ends_with("done"));
}
