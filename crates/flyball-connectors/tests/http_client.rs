//! The verb `call_http`.

#![cfg(feature = "http")]

mod capture;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

/// Answers one request with each status and JSON body, and runs a flow whose `call_http` has `settings`, in which
/// `SERVER` stands for the server's URL. Gives the run's result and the requests.
fn call(settings: &str, responses: &'static [(u16, &str)]) -> (Result<Vec<String>, String>, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = settings.replace("SERVER", &format!("http://{}", listener.local_addr().unwrap()));
    let (sender, requests) = std::sync::mpsc::channel();
    thread::spawn(move || {
        for (status, body) in responses {
            let (mut stream, _) = listener.accept().unwrap();
            sender.send(read_request(&stream)).unwrap();
            let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
            write!(stream, "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n\r\n{body}").unwrap();
        }
    });
    let flow = format!(
        r#"
steps:
  - generate: 1
  - map: '{{name: "a/b?c"}}'
  - call_http: {settings}
  - capture: {{}}
"#
    );
    let result = capture::run(Default::default(), &flow);
    (result, requests.try_iter().collect())
}

/// `METHOD PATH|AUTHORIZATION|BODY`.
fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |prefix| head.iter().find_map(|line| line.strip_prefix(prefix));
    let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    let target = head[0].trim_end_matches(" HTTP/1.1");
    format!("{target}|{}|{}", header("authorization: ").unwrap_or_default(), String::from_utf8(body).unwrap())
}

#[test]
fn a_value_stays_one_path_segment_and_the_answer_goes_into_a_field() {
    let (result, requests) = call("{url: 'SERVER/x/${ .name }', method: PUT, into: answer}", &[(200, "[1]")]);
    assert_eq!(requests, [r#"PUT /x/a%2Fb%3Fc||{"name":"a/b?c"}"#]);
    assert_eq!(result.unwrap(), [r#"{"name":"a/b?c","answer":[1]}"#]);
}

#[test]
fn an_error_shows_neither_the_path_nor_a_token_that_the_server_repeats() {
    let settings = "{url: 'SERVER/private', auth: {bearer: {token: hunter22}}}";
    let error = call(settings, &[(403, "hunter22 is wrong")]).0.unwrap_err();
    assert!(error.contains("was answered with 403 Forbidden: *** is wrong"), "{error}");
    assert!(!error.contains("private"), "{error}");
}

#[test]
fn a_refused_oauth_token_is_replaced_once() {
    let settings = "{url: 'SERVER/x', auth: {oauth2: {authority: 'SERVER', client: {id: me, secret: a b}}}}";
    let responses =
        &[(200, r#"{"access_token":"old"}"#), (401, ""), (200, r#"{"access_token":"new"}"#), (200, "7")];
    let (result, requests) = call(settings, responses);
    let fetch = "POST /oauth2/token||grant_type=client_credentials&client_id=me&client_secret=a+b";
    assert_eq!(requests, [fetch, "GET /x|Bearer old|", fetch, "GET /x|Bearer new|"]);
    assert_eq!(result.unwrap(), ["7"]);
}
