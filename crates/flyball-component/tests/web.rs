//! HTTP bodies and connections.
#![cfg(feature = "web")]

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::handler::HandlerWithoutStateExt;
use axum::http::{HeaderMap, Uri};
use bytes::Bytes;
use flyball_component::Services;
use flyball_component::web::{
    Client, CompressionError, Connections, ContentType, Uploads, decode_form, decode_multipart, decode_query,
    decode_text, decompress, encode_body,
};
use flyball_json::Value;
use futures_util::future::join_all;
use futures_util::{FutureExt, Stream, StreamExt, stream};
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
        let body = Bytes::from(encode_body(&text.as_str().into(), &mut headers).unwrap());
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
    assert_eq!(read(b"\0a\0\xF8", "text/plain; charset=UTF-16").unwrap(), "aø");
    assert_eq!(read(b"\xFF\xFE\0\0a\0\0\0", "text/plain"), None);
    assert_eq!(read(b"+APg-", "text/plain; charset=utf-7"), None);
    for mislabelled in ["application/json; charset=ISO-8859-1", "text/plain; charset=US-ASCII"] {
        assert_eq!(read("ø".as_bytes(), mislabelled).unwrap(), "ø");
    }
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
    let form = decode_form(b"c=%F8&_charset_=windows-1252", ContentType::default()).unwrap();
    assert_eq!(form.field("c"), Some(&"ø".into()));
}

#[test]
fn a_multipart_form_comes_back_whole_or_not_at_all() {
    let form: Value = r#"{"tag": ["a", "ø\r\n"], "empty": "", "files": [
        {"filename": "a;\"b\\.txt", "content_type": "text/plain", "content": "--x\r\n\r\n"},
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

#[test]
fn a_part_is_read_as_its_headers_say() {
    let parts: [&[u8]; 6] = [
        b"name=city\r\n\r\nK\xF8ge\r\n--b--not the end",
        b"name=_charset_\r\n\r\niso-8859-1",
        b"name=quoted\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\nK=F8=\r\nge",
        b"\r\n name=folded\r\n\r\n1",
        b"name=file; filename*=utf-8''%C3%B8\r\nContent-Transfer-Encoding: base64\r\n\r\naG\r\nk=",
        b"name=bytes\r\nContent-Type: application/octet-stream\r\n\r\n\xFF\xFEa\0",
    ];
    let parts = parts.map(|part| [b"--b\r\nContent-Disposition: form-data; ", part, b"\r\n"].concat());
    let body = [parts.concat(), b"--b--".into()].concat();
    let headers = header("content-type", "multipart/form-data; boundary=b");
    let expected = r#"{"city": "Køge\r\n--b--not the end", "_charset_": "iso-8859-1", "quoted": "Køge", "folded": "1",
        "file": {"filename": "ø", "content_type": "text/plain", "content": "hi"},
        "bytes": {"filename": null, "content_type": "application/octet-stream", "content_base64": "//5hAA=="}}"#;
    assert_eq!(decode_multipart(&body, ContentType::of(&headers)).unwrap(), expected.parse().unwrap());
}

/// A body of unknown length, in which no two chunks are alike.
fn chunks(mebibytes: u8) -> impl Stream<Item = std::io::Result<Bytes>> {
    stream::iter(0..mebibytes).map(|number| Ok(vec![number; 1 << 20].into()))
}

#[tokio::test]
async fn a_body_arrives_whole_although_stalled_ones_have_taken_the_memory() {
    let uploads = Uploads::of(&Services::default());
    let stalled_body = || Body::from_stream(chunks(7).chain(stream::pending()));
    let mut stalled = Box::pin(join_all((0..3).map(|_| uploads.receive(stalled_body()))));
    assert!((&mut stalled).now_or_never().is_none());

    let received = uploads.receive(Body::from_stream(chunks(16))).await.unwrap().into_bytes().unwrap();
    assert!(received == Vec::from_iter((0..16).map(|number| vec![number; 1 << 20])).concat());
}

#[tokio::test]
async fn a_body_that_is_too_large_is_told_from_one_that_is_cut_short() {
    let uploads = Uploads::of(&Services::default());
    let cut = chunks(1).chain(stream::iter([Err(std::io::ErrorKind::UnexpectedEof.into())]));
    assert_eq!(uploads.receive(Body::from_stream(cut)).await.err().unwrap().0, 400);
    assert_eq!(uploads.receive(Body::from_stream(chunks(17))).await.err().unwrap().0, 413);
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
